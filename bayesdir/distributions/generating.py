"""The moment generating function of the Dirichlet, as a series of positive terms."""

import math

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.errors import DataError
from bayesdir.special.jit import kernel

MAX_WORK = 1e9  # parts times the range of t; a few seconds


@kernel
def _log_series(alpha: Floats, shifted: Floats, precision: float, reach: float) -> float:
    """Return ln E exp(shifted . Y) for 0 <= shifted <= reach."""
    carried = np.zeros(alpha.size)
    term, leading, rest, rescalings, n = 1.0, 1.0, 0.0, 0, 0
    while n <= reach or term > 1e-17 * (1 - reach / (n + 1)) * rest:
        following = 0.0
        for j in range(alpha.size):
            carried[j] = shifted[j] * (carried[j] + term) / (precision + n)
            following += alpha[j] * carried[j]
        n += 1
        term = following / n
        rest += term
        if rest > 1e100:
            for j in range(alpha.size):
                carried[j] *= 1e-100
            term, leading, rest = term * 1e-100, leading * 1e-100, rest * 1e-100
            rescalings += 1
    if rescalings == 0:
        return math.log1p(rest)
    return math.log(leading + rest) + rescalings * math.log(1e100)


def log_mgf(alpha: Floats, t: Floats) -> Floats:
    """Return ln E exp(t . Y) for Y ~ Dir(alpha), broadcasting the leading axes of both."""
    alpha, t = np.broadcast_arrays(alpha, t)
    lowest = t.min(axis=-1)
    reach = t.max(axis=-1) - lowest
    work = reach.sum() * alpha.shape[-1]
    if work > MAX_WORK:
        raise DataError(
            f"The series needs {work:.3g} steps (parts times the range of t) and the limit is "
            f"{MAX_WORK:g}. Use a narrower t."
        )
    out = np.empty(lowest.shape)
    for index in np.ndindex(out.shape):
        shapes = alpha[index].copy()
        out[index] = _log_series(
            shapes, t[index] - lowest[index], shapes.sum(), float(reach[index])
        )
    return lowest + out
