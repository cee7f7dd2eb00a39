"""Derivatives by central differences of batched functions."""

from collections.abc import Callable

import numpy as np

from bayesdir.arrays import Floats


def jacobian(
    function: Callable[[Floats], Floats], point: Floats, step: float = 1e-5, batch: int = 64
) -> Floats:
    """Return the (inputs, outputs) derivatives at `point` of a function that maps rows to rows."""
    slopes = []
    for first in range(0, len(point), batch):
        shifts = step * np.eye(min(batch, len(point) - first), len(point), first)
        values = function(np.concatenate([point + shifts, point - shifts]))
        slopes.append((values[: len(shifts)] - values[len(shifts) :]) / (2 * step))
    return np.concatenate(slopes)
