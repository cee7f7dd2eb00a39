"""Partial sums along the last axis, found by adding and never by subtracting from a total."""

import numpy as np

from bayesdir.arrays import Floats, Ints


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


def with_rest(amounts: Floats, parts: Ints) -> Floats:
    """Return some parts and the sum of any others, which leaves their law alone."""
    others = np.ones(amounts.shape[-1])
    others[parts] = 0
    rest = [(amounts @ others)[..., None]] if others.any() else []
    return np.concatenate([amounts[..., parts], *rest], axis=-1)


def largest(sizes: Floats, most: int) -> Ints:
    """Return the positions of the `most` largest sizes, in their own order."""
    return np.sort(np.argsort(-sizes, kind="stable")[:most])
