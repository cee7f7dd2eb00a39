"""Tuning for a mixture whose number of clusters moves: every move, in every sweep."""

from collections import deque
from dataclasses import replace

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.forward_search import forward_search
from bayesdir.families.base import Values
from bayesdir.mcmc.annealing import SEARCH_SECONDS, annealed, surveyed
from bayesdir.mcmc.collapsed import Collapsed
from bayesdir.mcmc.kernel import Kernel
from bayesdir.mcmc.modes import mode_near
from bayesdir.mcmc.quick_sweeps import can_be_quick
from bayesdir.mcmc.singletons import Singletons
from bayesdir.mcmc.starts import Starts
from bayesdir.mcmc.state import State, Target
from bayesdir.mcmc.tuning import SHORT_TUNE, Tuner, label_free, slowest

_DISPERSED = (1, 3, 8, 20)
_COVERED = 10  # of a window's last states, from which the jumps must be able to leave


def _quick(target: Target) -> Kernel:
    """Beside compiled sweeps, a Gibbs sweep serves only for splits, merges and outliers.

    Among few rows an outlier's own cluster is much of the posterior, so it is then tried always.
    """
    chance = float(np.clip(80 / len(target.rows), 0.08, 1))
    return Kernel(gibbs=chance, splits=0.08 / chance, hamiltonian=chance, quick=True)


class OpenK(Tuner):
    """The tuner of a stick-breaking mixture.

    The components are integrated out where they can be. Where they cannot, or the rows are many,
    trajectories move the larger clusters.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._states: deque[State] = deque(maxlen=_COVERED)

    @staticmethod
    def search(target: Target, values: Values, rng: np.random.Generator, tune: int) -> Starts:
        if Collapsed.suffices(target):
            move = surveyed(target, min(tune / SHORT_TUNE, 1) ** 2, rng)
            seconds = move.seconds + target.pass_seconds / 2
            searched = SEARCH_SECONDS if move.modes else 0.0
            return Starts(clusters=_DISPERSED, collapsed=move, seconds=seconds, searched=searched)
        most = min(target.weights.k, len(target.rows))
        runs = forward_search(target.objective, values, most, rng)
        if can_be_quick(target):
            return Starts.at(target, runs, 0, rng)._replace(seconds=_quick(target).seconds(target))
        return Starts.at(target, runs, 1, rng)

    def choose(self, kernel: Kernel, state: State) -> tuple[Kernel, State]:
        if move := self.starts.collapsed:
            if not self.starts.states:
                state = annealed(self.target, move, state, self.rng)
            return Kernel(hamiltonian=0, collapsed=replace(move, passed=[])), state
        if can_be_quick(self.target):
            return self._for_clusters(_quick(self.target), state), state
        move = Collapsed.of(self.target, state, self.rng) if Collapsed.suits(self.target) else None
        return self._for_clusters(Kernel(modes=self.starts.modes, collapsed=move), state), state

    def watch(self, state: State) -> Floats:
        self._states.append(state)
        clusters = np.count_nonzero(state.allocation.sizes)
        return np.append(clusters, label_free(np.array(state.log_likelihood), state.log_weights))

    def review(
        self, kernel: Kernel, state: State, window: Floats, misfits: float
    ) -> tuple[Kernel, State]:
        if kernel.quick:
            return kernel, state
        move = kernel.collapsed and kernel.collapsed.reviewed(list(self._states))
        kernel = kernel._replace(collapsed=move)
        repeats = self.repeats(kernel, slowest(window))
        if self.starts.collapsed:
            return kernel._replace(repeats=repeats), state
        # The small clusters are the slow ones, so the costly moves are not repeated with the rest.
        kernel = kernel._replace(hamiltonian=min(1.5 / repeats, 1), splits=0.7 / repeats)
        return self._for_clusters(kernel._replace(repeats=repeats), state), state

    def _for_clusters(self, kernel: Kernel, state: State) -> Kernel:
        target, rows = self.target, len(self.target.rows)
        large = state.allocation.sizes >= max(5, 0.02 * rows)
        own = not kernel.quick and mode_near(target, state.mixture[large], kernel.modes, self.rng)
        singletons = (
            Singletons.of(target, state, self.rng) if rows > 1 and not kernel.collapsed else None
        )
        return kernel._replace(modes=(own,) if own else kernel.modes, singletons=singletons)
