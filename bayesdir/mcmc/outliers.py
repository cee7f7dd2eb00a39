"""Give an outlying row a cluster of its own, or take it back.

With many parts no draw from the prior suits such a row, and once it has a fitted component it
seldom leaves. Here its component comes from its own posterior, and stands for all the empty ones
(after algorithm 8 of Neal 2000). Those must be redrawn afterwards.
"""

from typing import Self

import numpy as np

from bayesdir.arrays import Ints
from bayesdir.mcmc.labels import set_labels
from bayesdir.mcmc.state import State, Target

_MOST_ROWS, _SCREENED = 16, 200


class Outliers:
    """The move for a fixed set of rows, between being alone and joining rows outside the set."""

    def __init__(self, target: Target, index: Ints) -> None:
        self.target, self.index = target, index
        self.features = target.rows.take(index).accumulate(np.eye(len(index)))
        self.alone = target.family.conditional(self.features, target.rows.layout)

    @classmethod
    def of(cls, target: Target, state: State, rng: np.random.Generator) -> Self:
        """Choose the rows that would gain most by leaving a labelled state's larger clusters."""
        rows, large = target.rows, state.sizes >= min(3, state.sizes.max())
        coefficients = target.family.coefficients(state.theta[large], rows.layout)
        coefficients[:, 0] += state.log_weights[large]
        density = rows.densities(coefficients)
        worst = cls(target, np.argsort(density)[:_SCREENED])
        density = (density if rows.base is None else density - rows.base)[worst.index]
        with np.errstate(all="ignore"):
            evidence = [worst.alone.log_weight(worst.alone.draw(rng)) for _ in range(5)]
        order = np.argsort(density - np.median(evidence, axis=0))
        return cls(target, worst.index[order[: min(_MOST_ROWS, 1 + len(rows) // 4)]])

    def move(self, state: State, rng: np.random.Generator) -> bool:
        """Redraw these rows' labels given the weights, and say whether any changed."""
        target, labels, sizes = self.target, state.labels[self.index], state.sizes.copy()
        hosts = np.flatnonzero(sizes > np.bincount(labels, minlength=len(sizes)))
        single, theta = sizes[labels] == 1, self.alone.draw(rng)
        theta[single] = state.theta[labels[single]]
        with np.errstate(all="ignore"):  # a draw that overflows is never chosen
            opening = np.where(target.supports(theta), self.alone.log_weight(theta), -np.inf)
        joining = (
            self.features @ target.family.coefficients(state.theta[hosts], target.rows.layout).T
        )
        noise = state.log_weights + rng.gumbel(size=(len(labels), len(sizes)))
        joining += noise[:, hosts]

        before = labels.copy()
        for at in rng.permutation(np.flatnonzero(single | np.isin(labels, hosts))):
            sizes[labels[at]] -= 1
            empty = np.where(sizes == 0, noise[at], -np.inf)
            if opening[at] + empty.max() > joining[at].max(initial=-np.inf):
                labels[at] = empty.argmax()
                state.theta[labels[at]] = theta[at]
            elif len(hosts):
                labels[at] = hosts[joining[at].argmax()]
            sizes[labels[at]] += 1
        if changed := bool((labels != before).any()):
            state.labels[self.index] = labels
            set_labels(target, state, state.labels)
        return changed
