"""Partial sums along the last axis, found by adding and never by subtracting from a total."""

import numpy as np

from bayesdir.arrays import Floats


def sum_before(values: Floats) -> Floats:
    """Return, for each entry, the sum of those before it."""
    sums = np.zeros(values.shape)
    np.cumsum(values[..., :-1], axis=-1, out=sums[..., 1:])
    return sums


def sum_after(values: Floats) -> Floats:
    """Return, for each entry, the sum of those after it."""
    return sum_before(values[..., ::-1])[..., ::-1]


def sum_others(values: Floats) -> Floats:
    """Return, for each entry, the sum of all the others."""
    return sum_before(values) + sum_after(values)
