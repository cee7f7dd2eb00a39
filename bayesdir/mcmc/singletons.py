"""Give an outlying row a cluster of its own, or take it back.

With many parts no draw from the prior suits such a row, and once it has a fitted component it
seldom leaves. Here its component comes from its own posterior, and stands for all the empty ones
(after algorithm 8 of Neal 2000). Those must be redrawn afterwards.
"""

from typing import Self

import numpy as np

from bayesdir.arrays import Ints
from bayesdir.families import Likelihood
from bayesdir.mcmc.state import Allocation, State, Target

_MOST_ROWS, _SCREENED = 16, 200


class Singletons:
    """The move for a fixed set of rows, between being alone and joining rows outside the set."""

    def __init__(self, likelihood: Likelihood, index: Ints) -> None:
        self.likelihood, self.index, self.own = likelihood, index, likelihood.take(index)
        self.alone = likelihood.conditional(self.own.rows.accumulate(np.eye(len(index))))

    @classmethod
    def of(cls, target: Target, state: State, rng: np.random.Generator) -> Self:
        """Choose the rows that would gain most by leaving a labelled state's larger clusters."""
        likelihood, sizes = target.likelihood, state.allocation.sizes
        density = likelihood.densities(state.mixture[sizes >= min(3, sizes.max())])
        worst = cls(likelihood, np.argsort(density)[:_SCREENED])
        with np.errstate(all="ignore"):
            evidence = [worst.alone.log_weight(worst.alone.draw(rng)) for _ in range(5)]
        order = np.argsort((density - likelihood.base)[worst.index] - np.median(evidence, axis=0))
        return cls(likelihood, worst.index[order[: min(_MOST_ROWS, 1 + len(density) // 4)]])

    def move(self, target: Target, state: State, rng: np.random.Generator) -> State:
        """Redraw these rows' labels given the weights."""
        every, _, likelihood = state.allocation
        if likelihood is not self.likelihood:
            return Singletons(likelihood, self.index).move(target, state, rng)
        labels, sizes, placed = every[self.index], state.allocation.sizes.copy(), state.theta.copy()
        hosts = np.flatnonzero(sizes > np.bincount(labels, minlength=len(sizes)))
        single, theta = sizes[labels] == 1, self.alone.draw(rng)
        theta[single] = state.theta[labels[single]]
        with np.errstate(all="ignore"):  # a draw that overflows is never chosen
            opening = np.where(target.supports(theta), self.alone.log_weight(theta), -np.inf)
        noise = state.log_weights + rng.gumbel(size=(len(labels), len(sizes)))
        joining = (self.own.by_component(placed[hosts]) - self.own.base).T + noise[:, hosts]
        for at in rng.permutation(np.flatnonzero(single | np.isin(labels, hosts))):
            sizes[labels[at]] -= 1
            empty = np.where(sizes == 0, noise[at], -np.inf)
            if opening[at] + empty.max() > joining[at].max(initial=-np.inf):
                labels[at] = empty.argmax()
                placed[labels[at]] = theta[at]
            elif len(hosts):
                labels[at] = hosts[joining[at].argmax()]
            sizes[labels[at]] += 1
        if (labels == every[self.index]).all():
            return state.changed(theta=placed)
        (every := every.copy())[self.index] = labels
        return state.changed(theta=placed, allocation=Allocation.of(likelihood, every, len(sizes)))
