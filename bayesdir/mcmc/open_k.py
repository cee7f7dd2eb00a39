"""Tuning for a mixture whose number of clusters moves: every move, in every sweep."""

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.forward_search import forward_search
from bayesdir.families.base import Values
from bayesdir.mcmc.kernel import Kernel
from bayesdir.mcmc.modes import mode_near
from bayesdir.mcmc.singletons import Singletons
from bayesdir.mcmc.starts import Starts
from bayesdir.mcmc.state import State, Target
from bayesdir.mcmc.tuning import Tuner, label_free, slowest


class OpenK(Tuner):
    """The tuner of a stick-breaking mixture. Trajectories move its larger clusters."""

    @staticmethod
    def search(target: Target, values: Values, rng: np.random.Generator, tune: int) -> Starts:
        most = min(target.weights.k, len(target.rows))
        return Starts.at(target, forward_search(target.objective, values, most, rng), 1, rng)

    def choose(self, kernel: Kernel, state: State) -> tuple[Kernel, State]:
        return self._for_clusters(Kernel(modes=self.starts.modes), state), state

    def watch(self, state: State) -> Floats:
        clusters = np.count_nonzero(state.allocation.sizes)
        return np.append(clusters, label_free(np.array(state.log_likelihood), state.log_weights))

    def review(
        self, kernel: Kernel, state: State, window: Floats, misfits: float
    ) -> tuple[Kernel, State]:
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
