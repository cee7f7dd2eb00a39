"""Running `pm.sample` on a mixture, with our step or with nutpie."""

import os
import signal
import threading
import warnings
from collections.abc import Callable
from dataclasses import replace
from multiprocessing import current_process, parent_process
from typing import Any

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
from bayesdir.mcmc.draws import Draws, FreeVariables, Sampling, drawn_statistics
from bayesdir.mcmc.state import Weights
from bayesdir.mcmc.tuning import TUNE
from bayesdir.progress import Progress
from bayesdir.seeds import generator
from bayesdir.special.blocks import available_cores
from bayesdir.tables import Table

_NUTS_TUNE = 600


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

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        if os.getpid() != self.owner:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # the owner hears it too, and stops us
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            threading.Thread(target=_exit_with, args=[parent_process()], daemon=True).start()
        super().setup_chain(rng, tune, draws)

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        try:
            return super().step(point)
        except SystemError as error:  # how numba reports a Ctrl-C as a kernel returns
            raise error.__cause__ or error from None


def _exit_with(parent: Any) -> None:
    parent.join()
    os._exit(1)


def sample_mixture(
    family: Family, weights: Weights, table: Table, run: Sampling, progress: Progress
) -> Draws:
    """Sample the mixture's PyMC model, and return the draws in the moves' coordinates."""
    model = mixture_model(family, weights, table, keep_sparse=True)
    graph = MixtureGraph.of(model)
    assert graph is not None
    search_seed, chain_seed = generator(run.seed).spawn(2)
    # Chains have a core each, and one thread also makes the draws the same on any machine size.
    with threadpool_limits(1, "blas"):
        step = _TidyStep(model=model, seed=search_seed, tune=run.tune or TUNE)
        step.owner = os.getpid()
        sample = _with_nuts if run.sampler == "nuts" else _with_step
        values, statistics = sample(model, graph, step, run, chain_seed, progress)
    mixtures, statistics["concentration"] = graph.from_point(values)
    return Draws(mixtures, statistics, _free_variables(model, values))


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
    kept = {name: held[done - tune >= length, :length] for name, held in records.items()}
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
