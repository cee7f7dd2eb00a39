"""The two matrix products of a pass over some rows. BLAS would copy the rows, and start threads.

Features are (features, rows), and column 0 of the coefficients or statistics is the constant's.
Many features are read once for six components; a few, once for each, and three at a time.
"""

from typing import Any

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.special.jit import inlined, leaf_kernel
from bayesdir.special.lanes import STRIDE, load, repeated, store, total

_TOGETHER = 6  # the most sums that the registers hold


@inlined
def _in_sixes(components: int, features: int, count: Any) -> Any:
    """Return how many of the rows are quicker that way."""
    return (
        count - count % STRIDE if components > 2 and features > 6 and count >= 64 else np.uint64(0)
    )


@inlined
def _six(matrix: Floats, j: int) -> tuple[Floats, ...]:
    """Return six rows from j on. The last row stands in for any beyond it."""
    m, last = matrix, len(matrix) - 1
    first = m[j], m[min(j + 1, last)], m[min(j + 2, last)]
    return (*first, m[min(j + 3, last)], m[min(j + 4, last)], m[min(j + 5, last)])


@leaf_kernel
def combine(block: Floats, coefficients: Floats, dense: Floats, first: Any, count: Any) -> None:
    """Set block[:, :count] to coefficients @ (1, features) of `count` rows from `first` on."""
    done = _in_sixes(len(coefficients), len(dense), count)
    for j in range(0, len(coefficients) if done else 0, _TOGETHER):
        _combine_six(block, coefficients, j, dense, first, done)
    for j in range(len(coefficients) if done < count else 0):
        constant = coefficients[j, 0]
        for i in range(done, count):
            block[j, i] = constant
        for f in range(0, len(dense) - 2, 3):
            a, b, c = coefficients[j, f + 1], coefficients[j, f + 2], coefficients[j, f + 3]
            for i in range(done, count):
                row = first + i
                block[j, i] += a * dense[f, row] + b * dense[f + 1, row] + c * dense[f + 2, row]
        for f in range(len(dense) - len(dense) % 3, len(dense)):
            a = coefficients[j, f + 1]
            for i in range(done, count):
                block[j, i] += a * dense[f, first + i]


@leaf_kernel
def _combine_six(
    block: Floats, coefficients: Floats, j: int, dense: Floats, first: Any, count: Any
) -> None:
    own = _six(coefficients, j)
    for i in range(np.uint64(0), count, STRIDE):
        a = b = c = d = e = g = repeated(0.0)
        for f in range(len(dense)):
            x, at = load(dense[f], first + i), f + 1
            a, b, c = a + own[0][at] * x, b + own[1][at] * x, c + own[2][at] * x
            d, e, g = d + own[3][at] * x, e + own[4][at] * x, g + own[5][at] * x
        sums = a, b, c, d, e, g
        for at in range(min(_TOGETHER, len(coefficients) - j)):
            store(block[j + at], i, sums[at] + coefficients[j + at, 0])


@leaf_kernel
def add_weighted(statistics: Floats, block: Floats, dense: Floats, first: Any, count: Any) -> None:
    """Add block[:, :count] @ (1, features)' of those rows to the statistics."""
    done = _in_sixes(len(statistics), len(dense), count)
    for j in range(0, len(statistics) if done else 0, _TOGETHER):
        _add_six(statistics, block, j, dense, first, done)
    for j in range(len(statistics)):
        a = 0.0
        for i in range(count):
            a += block[j, i]
        statistics[j, 0] += a
    for j in range(len(statistics) if done < count else 0):
        for f in range(0, len(dense) - 2, 3):
            a = b = c = 0.0
            for i in range(done, count):
                a += block[j, i] * dense[f, first + i]
                b += block[j, i] * dense[f + 1, first + i]
                c += block[j, i] * dense[f + 2, first + i]
            statistics[j, f + 1] += a
            statistics[j, f + 2] += b
            statistics[j, f + 3] += c
        for f in range(len(dense) - len(dense) % 3, len(dense)):
            a = 0.0
            for i in range(done, count):
                a += block[j, i] * dense[f, first + i]
            statistics[j, f + 1] += a


@leaf_kernel
def _add_six(
    statistics: Floats, block: Floats, j: int, dense: Floats, first: Any, count: Any
) -> None:
    own = _six(block[: len(statistics)], j)
    for f in range(len(dense)):
        a = b = c = d = e = g = repeated(0.0)
        for i in range(np.uint64(0), count, STRIDE):
            x = load(dense[f], first + i)
            a, b, c = a + load(own[0], i) * x, b + load(own[1], i) * x, c + load(own[2], i) * x
            d, e, g = d + load(own[3], i) * x, e + load(own[4], i) * x, g + load(own[5], i) * x
        sums = total(a), total(b), total(c), total(d), total(e), total(g)
        for at in range(min(_TOGETHER, len(statistics) - j)):
            statistics[j + at, f + 1] += sums[at]
