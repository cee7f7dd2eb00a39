"""Where the chains start."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.loop import Run
from bayesdir.em.objective import log_shares
from bayesdir.mcmc.components import draw_components
from bayesdir.mcmc.labels import draw_labels, draw_weights
from bayesdir.mcmc.modes import Mode, mode_near
from bayesdir.mcmc.state import Allocation, State, Target

MOST_OPTIMA = 3  # one for each chain that does not start from a random partition
_OVERDISPERSION = 2.0  # in posterior standard deviations, so that R-hat means something


class Starts(NamedTuple):
    """What the chains share: EM's optima, best first, their modes, and any learned move."""

    optima: tuple[Floats, ...] = ()
    modes: tuple[Mode, ...] = ()
    learner: Any = None  # of independent proposals
    collapsed: Any = None  # the move of a process that needs no other
    groups: Any = None  # a proposal, if separate groups can be shared out in several ways
    quick: bool = False  # whether a draw will cost less than sending it from another process
    clusters: tuple[int, ...] = ()  # in the chains' random partitions, where EM is not run
    seconds: float = 0.0  # of a transition by the cost model, if it is known before tuning
    searched: float = 0.0  # seconds by that model, which a chain's first run gives up
    states: tuple[State, ...] = ()  # where the chains stopped, if they are to go on

    @classmethod
    def at(
        cls, target: Target, runs: list[Run], most: int, rng: np.random.Generator,
        kept: int = MOST_OPTIMA,
    ) -> "Starts":  # fmt: skip
        """Keep the first distinct optima, and approximate the posterior at `most` of them."""
        optima: tuple[Floats, ...] = ()
        modes: tuple[Mode, ...] = ()
        uncovered = (run for run in runs if not any(mode.covers(run.state) for mode in modes))
        for run in islice(uncovered, 3 * kept):
            if len(optima) == kept:
                break
            mode = mode_near(target, run.state, modes, rng) if len(modes) < most else None
            if mode and mode not in modes:
                optima, modes = (*optima, mode.centre), (*modes, mode)
            elif not (mode or run.collapsed):
                optima += (run.state,)
        return cls(optima, modes)

    def first_state(self, target: Target, chain: int, rng: np.random.Generator) -> State:
        """Start every fourth chain from a random partition, and the rest around the optima."""
        if self.states:
            return draw_labels(target, self.states[chain], rng)
        if self.clusters:
            clusters = self.clusters[chain % len(self.clusters)]
            return random_state(target, min(clusters, target.weights.k), rng)
        if chain % 4 == 3 or not self.optima:
            clusters = 2 * max(map(len, self.optima), default=len(target.rows))
            return random_state(target, min(clusters, target.weights.k), rng)
        centre = self.optima[(chain - chain // 4) % len(self.optima)]
        mode = next((mode for mode in self.modes if mode.centre is centre), None)
        return near(target, mode.scattered(target, _OVERDISPERSION, rng) if mode else centre, rng)


def near(target: Target, mixture: Floats, rng: np.random.Generator) -> State:
    """Return a labelled state with these components. Any others have no weight to speak of."""
    log_weights = np.full(target.weights.k, -700.0)
    log_weights[: len(mixture)] = log_shares(mixture[None, :, 0].copy())[0]
    theta = np.resize(mixture[:, 1:], (target.weights.k, target.family.size))
    return draw_labels(target, State(log_weights, theta, target.weights.concentration), rng)


def random_state(target: Target, clusters: int, rng: np.random.Generator) -> State:
    """Return a labelled state that is fitted to a random partition."""
    k, family = target.weights.k, target.family
    labels = rng.integers(clusters, size=len(target.rows))
    allocation = Allocation.of(target.likelihood, labels, k)
    theta = target.likelihood.conditional(allocation.statistics).draw(rng)
    theta = np.clip(theta, *family.bounds).clip(max=family.support[1] - 1)
    state = State(np.zeros(k), theta, target.weights.concentration, allocation)
    state = draw_weights(target, state, rng)
    return draw_labels(target, draw_components(target, state, rng), rng)
