"""The PyMC step that runs our moves."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep

from bayesdir.arrays import Seed
from bayesdir.errors import DataError
from bayesdir.families import Likelihood
from bayesdir.graphs.alphas import Point
from bayesdir.graphs.mixture import MixtureGraph
from bayesdir.mcmc.chain import Chain
from bayesdir.mcmc.draws import statistics_of
from bayesdir.mcmc.state import Target
from bayesdir.mcmc.tuning import TUNE
from bayesdir.seeds import generator
from bayesdir.special import blocks


class MixtureStep(BlockedStep):
    """Samples a model from `Mixture.to_pymc` or `DPMixture.to_pymc` with bayesdir's moves.

    The step brings its own density, so it refuses a model that has been changed; NUTS serves
    those. It also picks its own starting points. Use it as `pm.sample(step=MixtureStep())`.
    """

    name = "mixture"
    default_tune_steps = TUNE
    processes = 1  # that run chains at once; each keeps to its share of the cores
    thin = 1  # transitions for each draw after tuning
    stats_dtypes_shapes: ClassVar[dict[str, tuple[type, list]]] = {
        "table_log_likelihood": (np.float64, []),
        "n_clusters": (np.int64, []),  # 0 where the labels are summed out
        "last_stick_used": (np.bool_, []),
    }

    def __init__(
        self, *, model: Any = None, seed: Seed = 0, tune: int = TUNE, **_ignored: Any
    ) -> None:
        self.model = pm.modelcontext(model)
        graph = self._graph()
        self.vars = list(self.model.value_vars)
        self.target = Target(Likelihood.of(graph.family, graph.table), graph.weights)
        self.target.check_prior()
        self.starts = graph.weights.tuner.search(
            self.target, graph.table.values, generator(seed), tune
        )
        self.rng = generator(seed)
        self._names = [variable.name for variable in self.vars]
        self._to_point = graph.to_point

    def _graph(self) -> MixtureGraph:
        if (graph := MixtureGraph.of(self.model)) is None:
            raise DataError(
                "MixtureStep samples only an unchanged model from to_pymc, since it brings its own "
                "density. Sample this model with pm.sample() and no step, which uses NUTS."
            )
        return graph

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        """Start a chain. PyMC spawns one generator for each, which also tells its number."""
        self._graph()
        blocks.processes.set(self.processes)
        super().setup_chain(rng, tune, draws)
        index = (0, *getattr(rng.bit_generator.seed_seq, "spawn_key", ()))[-1]
        self._chain = Chain(self.target, self.starts, index, tune, self.rng)

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        """Return the chain's next draw."""
        state = self._chain.advance(self.thin)
        values = self._to_point(
            state.log_weights, state.theta.copy(), state.concentration, state.spread
        )
        values |= MixtureGraph.hidden(self.target, state)
        return {name: values[name] for name in self._names}, [statistics_of(state)]
