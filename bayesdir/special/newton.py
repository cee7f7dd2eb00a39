"""Safeguarded Newton ascent on a batch of independent problems, O(size) a step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.special.jit import kernel
from bayesdir.special.metric import Metric

LONGEST_STEP = 2.0
NEGATIVE = np.array([-1.0])


class Derivatives(NamedTuple):
    """A function's value (batch,), gradient (batch, size) and curvature, as `Metric` takes it."""

    value: Floats
    gradient: Floats
    diagonal: Floats
    vectors: Floats
    signs: Floats = NEGATIVE
    edges: Ints | None = None

    def metric(self) -> Metric:
        """Return the factored curvature."""
        return Metric(self.diagonal, self.vectors, self.signs, self.edges)

    def plus(self, other: "Derivatives") -> "Derivatives":
        """Add a function whose rank-one terms are to be factored before this one's."""
        return Derivatives(
            self.value + other.value,
            self.gradient + other.gradient,
            self.diagonal + other.diagonal,
            np.concatenate([other.vectors, self.vectors], axis=1),
            np.concatenate([other.signs, self.signs]),
            self.edges,
        )


def ascend(
    derivatives: Callable[[Floats], Derivatives],
    start: Floats,
    tolerance: Floats | float,
    bounds: tuple[float, float],
    steps: int = 200,
) -> Floats:
    """Climb from each row of `start` until every Newton decrement g' G^-1 g is below `tolerance`.

    The last, small step is taken without being checked; any other that loses height is shortened.
    """
    point, here = start, derivatives(start)
    reach = np.ones(len(start))
    for _ in range(steps):
        metric = here.metric()
        step = metric.colour(metric.whiten(here.gradient))
        trial, decrement = _advance(point, step, here.gradient, reach, *bounds)
        if (decrement <= tolerance).all():
            return trial
        there = derivatives(trial)
        # Near the top the gain is below the rounding error of the value, but the slope is not.
        better = (there.value >= here.value) | (np.vecdot(there.gradient, step) >= 0)
        better |= decrement <= tolerance
        if better.all():
            point, here, reach = trial, there, np.ones(len(start))
        else:
            point = np.where(better[:, None], trial, point)
            here, reach = derivatives(point), np.where(better, 1.0, reach / 4)
    return point


@kernel
def _advance(
    point: Floats, step: Floats, gradient: Floats, reach: Floats, low: float, high: float
) -> tuple[Floats, Floats]:
    """Return the bounded step's end, and the decrement of the coordinates that are free to move."""
    trial = np.empty(point.shape)
    decrement = np.zeros(len(point))
    for b in range(len(point)):
        longest = LONGEST_STEP
        for p in range(point.shape[1]):
            longest = max(longest, abs(min(max(point[b, p] + step[b, p], low), high) - point[b, p]))
        for p in range(point.shape[1]):
            moved = point[b, p] + step[b, p] * reach[b] * LONGEST_STEP / longest
            trial[b, p] = min(max(moved, low), high)
            if trial[b, p] == high and point[b, p] == high:
                # The precision has run to its bound; nothing is left to find.
                decrement[b] = -np.inf
            elif trial[b, p] > low:
                decrement[b] += step[b, p] * gradient[b, p] * reach[b]
    return trial, decrement
