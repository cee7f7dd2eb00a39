"""The probability of a sequence, and of its counts, once a Dirichlet is integrated out."""

import math

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.distributions import arguments
from bayesdir.special.blocks import BLOCK_CELLS, map_blocks
from bayesdir.special.gamma import ASYMPTOTIC, HALF_LOG_TWO_PI, stirling_series
from bayesdir.special.jit import kernel
from bayesdir.special.stirling import deviance, log_rising_ratio, stirling_remainder
from bayesdir.special.sums import sum_after, sum_before, sum_others

_REMEMBERED_COUNTS = 4096
_ALLOWED_CANCELLATION = 2e4


def log_beta_ratio(alpha: Floats, powers: Floats) -> Floats:
    """Return ln B(alpha + powers) - ln B(alpha) for real powers > -alpha.

    The urn gives the colours one after another, so for counts every term has the same sign.
    """
    others = sum_before(alpha + powers) + sum_after(alpha)
    return log_rising_ratio(alpha, others, powers).sum(axis=-1)


def log_beta_moment(alpha: Floats, powers: Floats) -> Floats:
    """Return ln E prod x ** powers under Dir(alpha), which is inf where that diverges."""
    exists = (alpha + powers > 0).all(axis=-1)
    value = log_beta_ratio(alpha, np.where(exists[..., None], powers, 0.0))
    return np.where(exists, value, np.inf)[()]


def multinomial_log_mass(probabilities: Floats, counts: Floats) -> Floats:
    """Return the multinomial log mass; SciPy's loses six digits at a billion trials."""
    total = counts.sum(axis=-1, keepdims=True)

    def scale(count: Floats) -> Floats:
        n = np.maximum(count, 1)
        return np.where(count > 0, stirling_remainder(n) + np.log(n) / 2 + HALF_LOG_TWO_PI, 0)

    expected = total * probabilities
    with np.errstate(divide="ignore", invalid="ignore"):
        misfit = deviance(counts, counts - expected, np.log(counts / expected))
    return scale(total)[..., 0] - (scale(counts) + misfit).sum(axis=-1)


def careful_log_mass(alpha: Floats, counts: Floats) -> Floats:
    """Return the Dirichlet-multinomial log mass without subtracting large log-gammas."""
    alpha, counts = np.broadcast_arrays(alpha, counts)
    precision = alpha.sum(axis=-1, keepdims=True)
    total = counts.sum(axis=-1, keepdims=True)

    def scale(shape: Floats, count: Floats) -> Floats:
        n = np.maximum(count, 1)
        rest = stirling_remainder(shape + n) - stirling_remainder(shape) - stirling_remainder(n)
        return np.where(
            count > 0, rest - (np.log1p(n / shape) + np.log(n)) / 2 - HALF_LOG_TWO_PI, 0
        )

    # Prior and counts are each compared with the posterior mean.
    mean = (alpha + counts) / (precision + total)
    gap = (counts * sum_others(alpha) - alpha * (total - counts)) / (precision + total)
    with np.errstate(divide="ignore", invalid="ignore"):
        misfit = deviance(counts, gap, np.log(counts / (total * mean)))
    misfit += deviance(alpha, -gap, np.log(alpha / (precision * mean)))
    value = np.array((scale(alpha, counts) - misfit).sum(axis=-1) - scale(precision, total)[..., 0])
    # Counts of one colour have one ordering, and may be so likely that the terms above cancel.
    pure = np.count_nonzero(counts, axis=-1) <= 1
    if pure.any():
        value[pure] = log_beta_ratio(alpha[pure], counts[pure])
    return value


@kernel
def _log_multiset(shape: float, count: float) -> float:
    """Return ln[(shape)_count / count!]."""
    if count == 0:
        return 0.0
    low, high = min(shape, count + 1), max(shape, count + 1)
    if high < ASYMPTOTIC + 1:
        return math.lgamma(shape + count) - math.lgamma(low) - math.lgamma(high)
    rising = (high - 0.5) * math.log1p((low - 1) / high) + (low - 1) * (math.log(shape + count) - 1)
    return rising + stirling_series(shape + count) - stirling_series(high) - math.lgamma(low)


@kernel
def _quick_rows(alpha: Floats, counts: Floats, out: Floats) -> int:
    """Score the rows; leave NaN where care is needed and return how often."""
    parts = alpha.size
    precision = 0.0
    for j in range(parts):
        precision += alpha[j]
    # Small counts recur, so their terms are kept; 0 stands for one not yet seen.
    kept = max(1, min(out.size, _REMEMBERED_COUNTS))
    terms = np.zeros((parts + 1, kept))
    doubtful = 0
    for row in range(out.size):
        value = total = 0.0
        size = 1.0
        for j in range(parts + 1):
            count = counts[row, j] if j < parts else total
            if not (0 <= count < 2.0**62 and count == int(count)):
                value = math.nan
                break
            term = terms[j, int(count)] if count < kept else 0.0
            if term == 0 and count > 0:
                term = _log_multiset(alpha[j] if j < parts else precision, count)
                if count < kept:
                    terms[j, int(count)] = term
            total += count
            value += term if j < parts else -term
            size += abs(term)
        sound = size < _ALLOWED_CANCELLATION * abs(value) or (total == 0 and value == 0)
        out[row] = value if sound else math.nan
        doubtful += not sound
    return doubtful


def log_mass(alpha: Floats, counts: Floats) -> Floats:
    """Return the Dirichlet-multinomial log mass, broadcasting the leading axes of both."""
    if alpha.ndim > 1:
        return careful_log_mass(alpha, arguments.check_counts(counts))[()]
    table = np.ascontiguousarray(counts).reshape(-1, alpha.size)
    table.flags.writeable = False  # one compiled version serves all inputs
    out = np.empty(len(table))
    block = max(1, BLOCK_CELLS // alpha.size)
    if sum(map_blocks(lambda piece: _quick_rows(alpha, table[piece], out[piece]), len(out), block)):
        arguments.check_counts(counts)
        doubtful = np.isnan(out)
        out[doubtful] = careful_log_mass(alpha, table[doubtful])
    return out.reshape(counts.shape[:-1])[()]
