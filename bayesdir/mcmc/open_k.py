"""Tuning for a mixture whose number of clusters moves: every move, in every sweep."""

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.forward_search import forward_search
from bayesdir.families.base import Values
from bayesdir.mcmc.collapsed import Collapsed
from bayesdir.mcmc.kernel import Kernel
from bayesdir.mcmc.modes import mode_near
from bayesdir.mcmc.singletons import Singletons
from bayesdir.mcmc.starts import Starts
from bayesdir.mcmc.state import State, Target
from bayesdir.mcmc.tuning import Tuner, label_free, slowest

_DISPERSED = (1, 3, 8, 20)


class OpenK(Tuner):
    """The tuner of a stick-breaking mixture. Trajectories move its larger clusters.

    Tree components are integrated out instead, and their lattices are fitted to the draws.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._clusters: list[tuple[Floats, Floats]] = []

    @staticmethod
    def search(target: Target, values: Values, rng: np.random.Generator, tune: int) -> Starts:
        if Collapsed.suits(target):
            return Starts(clusters=_DISPERSED)
        most = min(target.weights.k, len(target.rows))
        return Starts.at(target, forward_search(target.objective, values, most, rng), 1, rng)

    def choose(self, kernel: Kernel, state: State) -> tuple[Kernel, State]:
        if Collapsed.suits(self.target):
            return Kernel(collapsed=Collapsed(self.target)), state
        return self._for_clusters(Kernel(modes=self.starts.modes), state), state

    def watch(self, state: State) -> Floats:
        clusters = np.count_nonzero(sizes := state.allocation.sizes)
        self._clusters.append((state.theta[sizes > 0], sizes[sizes > 0]))
        return np.append(clusters, label_free(np.array(state.log_likelihood), state.log_weights))

    def review(
        self, kernel: Kernel, state: State, window: Floats, misfits: float
    ) -> tuple[Kernel, State]:
        seen, self._clusters = self._clusters, []
        if kernel.collapsed:
            theta, sizes = map(np.concatenate, zip(*seen, strict=True))
            return kernel._replace(
                collapsed=kernel.collapsed.refitted(self.target, theta, sizes)
            ), state
        # The small clusters are the slow ones, so the costly moves are not repeated with the rest.
        repeats = self.repeats(kernel, slowest(window))
        kernel = kernel._replace(hamiltonian=min(1.5 / repeats, 1), splits=0.7 / repeats)
        return self._for_clusters(kernel._replace(repeats=repeats), state), state

    def _for_clusters(self, kernel: Kernel, state: State) -> Kernel:
        target, rows = self.target, len(self.target.rows)
        large = state.allocation.sizes >= max(5, 0.02 * rows)
        own = mode_near(target, state.mixture[large], kernel.modes, self.rng)
        singletons = Singletons.of(target, state, self.rng) if rows > 1 else None
        return kernel._replace(modes=(own,) if own else kernel.modes, singletons=singletons)
