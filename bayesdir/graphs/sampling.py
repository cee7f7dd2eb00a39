"""Running `pm.sample` on a mixture, with our step or with nutpie."""

import os
import signal
import threading
import warnings
from collections.abc import Callable
from dataclasses import replace
from multiprocessing import current_process, parent_process
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.backends.ndarray import NDArray
from scipy.special import expit
from threadpoolctl import threadpool_limits

from bayesdir.families import Family
from bayesdir.graphs.alphas import Point, from_simplex_values, from_zero_sum_values
from bayesdir.graphs.components import HIDDEN
from bayesdir.graphs.mixture import MixtureGraph, mixture_model
from bayesdir.graphs.step import MixtureStep
from bayesdir.mcmc.chain import Chain
from bayesdir.mcmc.draws import DRAWS, Draws, FreeVariables, Sampling, drawn_statistics
from bayesdir.mcmc.starts import Starts
from bayesdir.mcmc.state import State, Weights
from bayesdir.mcmc.tuning import SHORT_TUNE, TUNE
from bayesdir.progress import Progress
from bayesdir.seeds import generator
from bayesdir.special.blocks import available_cores
from bayesdir.tables import Table

_NUTS_TUNE = 600
_DEAR_TUNE = 40  # a dear transition goes far, and this allows one review
# Sampling goes on for no more than so many times its first length, and seconds for each chain.
MOST_GROWTH, BUDGET_SECONDS = 16, 180.0
_FIRST_SECONDS = 84.0  # of a chain, so that four on two cores end within three minutes


class _NoTrace(NDArray):
    """Spares PyMC compiling a function to record the draws, which a callback keeps instead."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings | {"vars": [], "fn": list, "var_shapes": {}, "var_dtypes": {}})

    def setup(self, draws: int, chain: int, sampler_vars: Any = None) -> None:
        super().setup(draws, chain, sampler_vars)
        self.draw_idx = draws  # PyMC takes a trace that Ctrl-C left short for an error

    def record(self, *draw: Any, **stage: Any) -> None:
        pass

    def __len__(self) -> int:
        return self.draw_idx


class _TidyStep(MixtureStep):
    """Ends with the process that asked for the draws, however that ends."""

    owner: int
    stats_dtypes_shapes: ClassVar = MixtureStep.stats_dtypes_shapes | {"seconds": (np.float64, [])}

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        if os.getpid() != self.owner:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # the owner hears it too, and stops us
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            threading.Thread(target=_exit_with, args=[parent_process()], daemon=True).start()
        super().setup_chain(rng, tune, draws)

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        try:
            point, (statistics,) = super().step(point)
            return point, [statistics | {"seconds": self._chain.kernel.seconds(self.target)}]
        except SystemError as error:  # how numba reports a Ctrl-C as a kernel returns
            raise error.__cause__ or error from None


def _exit_with(parent: Any) -> None:
    parent.join()
    os._exit(1)


class MixtureSampler:
    """Samples a mixture's PyMC model. `draws` are in the moves' coordinates."""

    def __init__(
        self, family: Family, weights: Weights, table: Table, run: Sampling, progress: Progress
    ) -> None:
        self._model = mixture_model(family, weights, table, keep_sparse=True)
        self._graph: Any = MixtureGraph.of(self._model)
        self._progress = progress
        search_seed, self._rng = generator(run.seed).spawn(2)
        with threadpool_limits(1, "blas"):
            self._step = _TidyStep(model=self._model, seed=search_seed, tune=run.tune or TUNE)
        self._step.owner = os.getpid()
        self._spent, run = 0.0, _affordable(run, self._step.starts)
        self._run, self.asked = run, run.draws * run.chains
        self.draws = self._packed(*self._sample(run, self._rng))

    def _sample(self, run: Sampling, rng: np.random.Generator) -> tuple[Point, dict[str, Any]]:
        self._step.thin, sample = run.thin, _with_nuts if run.sampler == "nuts" else _with_step
        # Chains have a core each, and one thread also makes the draws the same on any machine size.
        with threadpool_limits(1, "blas"):
            values, statistics = sample(
                self._model, self._graph, self._step, run, rng, self._progress
            )
        self._seconds = np.mean(statistics.pop("seconds", np.inf))
        self._spent += self._seconds * ((run.tune or TUNE) + run.draws * run.thin)
        return values, statistics

    def _packed(self, values: Point, statistics: dict[str, Any]) -> Draws:
        self._values, run = values, self._run
        # A chain at a time, since the way back from PyMC's values makes several copies.
        chains = (
            {name: own[None] for name, own in zip(values, chain, strict=True)}
            for chain in zip(*values.values(), strict=True)
        )
        found = zip(*map(self._graph.from_point, chains), strict=True)
        mixtures, statistics["concentration"] = map(np.concatenate, found)
        transitions = run.draws * run.thin if run.goes_on else None
        return Draws(mixtures, statistics, _free_variables(self._model, values), transitions)

    @property
    def room(self) -> int:
        """How many times their present length the budget lets the chains reach."""
        run, growth, spent = self._run, 1, self._spent
        while growth * (length := run.draws * run.thin) < MOST_GROWTH * DRAWS:
            spent += self._seconds * ((run.tune or TUNE) + growth * length)
            if spent > BUDGET_SECONDS:
                break
            growth *= 2
        return growth

    def go_on(self) -> bool:
        """Double the chains' length, and keep half as many of the draws. False after Ctrl-C.

        The chains tune again from where they stopped, since their kernels end with their processes.
        """
        (mixtures, statistics, free, _), run = self.draws, self._run
        spreads = free["spread"][1][:, -1] if "spread" in free else [None] * run.chains
        states = tuple(
            State(last[:, 0].copy(), last[:, 1:].copy(), c, spread=spread)
            for last, c, spread in zip(
                mixtures[:, -1], statistics["concentration"][:, -1], spreads, strict=True
            )
        )
        self._step.starts = self._step.starts._replace(states=states)
        more = replace(run, draws=run.draws // 2, thin=2 * run.thin)
        try:
            later = self._sample(more, self._rng.spawn(1)[0])
        except KeyboardInterrupt:
            return False
        if later[1]["n_clusters"].shape != (more.chains, more.draws):
            return False
        joined = [
            {name: np.concatenate([old[name][:, 1::2], new[name]], axis=1) for name in new}
            for old, new in zip((self._values, statistics), later, strict=True)
        ]
        del mixtures, self.draws
        self._run = replace(run, thin=more.thin)
        self.draws = self._packed(*joined)
        return True


def _affordable(run: Sampling, starts: Starts) -> Sampling:
    """Shorten a default run whose kernel is known before tuning, and is slow."""
    if not (run.goes_on and starts.seconds):
        return run
    transitions = (_FIRST_SECONDS - starts.searched) / starts.seconds
    if transitions >= run.draws * run.thin + (run.tune or SHORT_TUNE):
        return replace(run, tune=run.tune or SHORT_TUNE)
    tune, draws = run.tune or _DEAR_TUNE, DRAWS // 4
    return replace(run, tune=tune, draws=draws, thin=max(1, int((transitions - tune) / draws)))


def _cores(run: Sampling, worthwhile: bool) -> int:
    return min(run.cores or (available_cores() if worthwhile else 1), run.chains)


def _with_step(
    model: Any, graph: MixtureGraph, step: MixtureStep, run: Sampling, rng: Any, progress: Progress
) -> tuple[Point, dict[str, Any]]:
    tune, shape = run.tune or TUNE, (run.chains, run.draws)
    records: dict[str, Any] = {}
    done = np.zeros(run.chains, dtype=int)

    def keep(trace: Any, draw: Any) -> None:
        # In one process PyMC answers Ctrl-C by moving on to the next chain; stop those too.
        if cores == 1 and done[: draw.chain].sum() < draw.chain * (tune + run.draws):
            raise KeyboardInterrupt
        if not draw.tuning:
            for name, value in (draw.point | draw.stats[0]).items():
                if name == HIDDEN:
                    continue
                if name not in records:
                    records[name] = np.empty((*shape, *np.shape(value)), np.result_type(value))
                records[name][draw.chain, draw.draw_idx - tune] = value
        done[draw.chain] += 1
        if done.sum() % 20 == 0:
            progress(done.mean() / (tune + run.draws))

    # A daemon, such as a worker of multiprocessing.Pool, may not start processes.
    cores = 1 if current_process().daemon else _cores(run, worthwhile=not step.starts.quick)
    step.processes = cores
    pm.sample(
        run.draws, tune=tune, chains=run.chains, cores=cores, step=step, model=model,
        trace=_NoTrace(model=model), random_seed=rng, callback=keep, quiet=True, blas_cores=cores,
        compute_convergence_checks=False,
    )  # fmt: skip

    # After Ctrl-C, keep the most draws that chains of one length can give.
    length = max(done - tune, key=lambda length: length * np.sum(done - tune >= length))
    if length <= 0:
        raise KeyboardInterrupt
    whole = done - tune >= length
    kept = {
        name: held[slice(None) if whole.all() else whole, :length] for name, held in records.items()
    }
    return kept, {name: kept.pop(name) for name in step.stats_dtypes_shapes}


def _with_nuts(
    model: Any, graph: MixtureGraph, step: MixtureStep, run: Sampling, rng: Any, progress: Progress
) -> tuple[Point, dict[str, Any]]:
    """nutpie gives all chains of a call one starting point, so each chain is a call of its own."""
    import nutpie

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="numba|pytensor|nutpie")
        compiled = nutpie.compile_pymc_model(model, var_names=[], freeze_model=True)
    # Freezing reorders the variables. nutpie lists the free ones first, in its own order.
    target, names = step.target, compiled.shape_info[0][: len(model.value_vars)]

    def launch(index: int, chain_rng: np.random.Generator) -> Any:
        state = Chain(target, step.starts, index, TUNE, chain_rng).warmed_up()
        point = graph.to_point(state.log_weights, state.theta, state.concentration, state.spread)
        point |= graph.hidden(target, state)
        start = np.concatenate([point[name].ravel() for name in names])
        return nutpie.sample(
            replace(compiled, initial_point_func=lambda _seed: start.copy()),
            draws=run.draws, tune=run.tune or _NUTS_TUNE, chains=1, cores=1, blocking=False,
            seed=int(chain_rng.integers(2**31)), save_warmup=False, progress_bar=False,
            store_unconstrained=True, target_accept=0.9,
        )  # fmt: skip

    traces: list[Any] = []
    running: list[Any] = []
    waiting = list(enumerate(rng.spawn(run.chains)))
    try:
        while waiting or running:
            while waiting and len(running) < _cores(run, worthwhile=True):
                running.append(launch(*waiting.pop(0)))
            traces.append(running[0].wait())
            running.pop(0)
            progress(len(traces) / run.chains)
    except KeyboardInterrupt:
        partial = [sampler.abort() for sampler in running]
        traces = traces or [trace for trace in partial if trace["sample_stats"].sizes["draw"] > 3]
        if not traces:
            raise
    length = min(trace["sample_stats"].sizes["draw"] for trace in traces)

    def stacked(group: str, name: str) -> Any:
        return np.concatenate([trace[group][name].values[:, :length] for trace in traces])

    # nutpie files a variable that has no transform under the posterior.
    plain = set(traces[0]["posterior"].data_vars)
    values = {
        n: stacked("posterior" if n in plain else "unconstrained_posterior", n)
        for n in names
        if n != HIDDEN
    }
    statistics = drawn_statistics(target, graph.from_point(values)[0], rng)
    return values, statistics | {"diverging": stacked("sample_stats", "diverging")}


def _free_variables(model: Any, values: Point) -> FreeVariables:
    """Undo PyMC's transforms, so that its predictive functions can take our `idata`."""
    inverses: dict[str, Callable[[Any], Any]] = {
        "log": np.exp,
        "logodds": expit,
        "simplex": lambda value: np.exp(from_simplex_values(value)),
        "zerosum": from_zero_sum_values,
    }
    free = {}
    for rv in (each for each in model.free_RVs if each.name != HIDDEN):
        value, transform = values[model.rvs_to_values[rv].name], model.rvs_to_transforms[rv]
        axes = {dim: list(model.coords[dim]) for dim in model.named_vars_to_dims.get(rv.name, ())}
        free[rv.name] = axes, value if transform is None else inverses[transform.name](value)
    return free
