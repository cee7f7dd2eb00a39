"""Poisson counts with jointly normal log rates, by expectation propagation (Minka 2001).

Each count's likelihood is replaced by a normal factor, its site, exp(pull v - precision v^2 / 2).
The sites are adjusted until swapping any one for the real likelihood leaves its mean and variance
as they are. v is the log rate minus ln(count + 1/2), which keeps large counts accurate.
"""

import math

import numpy as np
from scipy.linalg import lapack
from scipy.special import gammaln

from bayesdir.arrays import Floats, Ints
from bayesdir.special import simd
from bayesdir.special.gamma import HALF_LOG_TWO_PI
from bayesdir.special.jit import inlined, vector_kernel

_NODES, _DROP = 40, 18.0  # the trapezoid rule, out to where the integrand has fallen by e^18
_MOST_SWEEPS = 200  # five are usual
_FLATTEST = 1e-9  # the least precision of a site or of what the others leave for it
_SMALL = 12  # larger matrices repay a call to LAPACK each


def inverses(matrices: Floats) -> tuple[Floats, Floats]:
    """Return the inverses and ln determinants of positive definite matrices, which are used up.

    Any other matrix, as at a wild proposal, gets NaN for its determinant.
    """
    if matrices.shape[-1] <= _SMALL:
        return matrices, _sweep(matrices)
    diagonals = np.empty(matrices.shape[:2])
    for matrix, diagonal in zip(matrices, diagonals, strict=True):
        factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
        diagonal[:] = np.nan if failed else factor.diagonal()
        matrix.T[:] = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    _mirror(matrices)
    return matrices, 2 * np.log(diagonals).sum(axis=1)


def first_sites(counts: Floats) -> Floats:
    """Return precisions and pulls, (2, rows, parts), in which a zero says next to nothing."""
    return np.array([counts + 1e-3, -0.5 * (counts > 0)])


def propagate(
    counts: Floats, precision: Floats, pull: Floats, sites: Floats, tolerance: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """Integrate exp(pull . y - y' precision y / 2) prod Poisson(count | e^y) over y, for each row.

    `counts` is (rows, parts), `precision` (k, parts, parts) and `pull` (k, rows, parts); y is
    measured from ln(count + 1/2). Returns, each (k, rows, ...), the log of the integral, the
    correction that it includes, and the mean and covariance of y. `sites`, (2, k, rows, parts), are
    updated in place until no mean would move by `tolerance` standard deviations.
    """
    (k, rows, d), count = pull.shape, pull[..., 0].size
    pull, sites = pull.reshape(count, d), sites.reshape(2, count, d, copy=False)
    logs, corrections, means = np.empty(count), np.empty(count), np.empty((count, d))
    covariances, own = np.empty((count, d, d)), np.arange(d)
    at, steps, last = np.arange(count), np.ones(count), np.full(count, np.inf)
    for sweep in range(_MOST_SWEEPS):
        (tight, lean), matrices = sites[:, at], precision[at // rows]
        matrices[:, own, own] += tight
        covariance, log_det = inverses(matrices)
        mean, variance = np.matvec(covariance, pull[at] + lean), covariance[:, own, own]
        cavity = np.maximum(1 / variance - tight, _FLATTEST), mean / variance - lean
        log_mass, centre, spread, third, fourth = tilted(counts[at % rows], *cavity)

        new = np.array([np.maximum(1 / spread - cavity[0], _FLATTEST), centre / spread - cavity[1]])
        misfit = np.abs(centre - mean) / np.sqrt(variance) + np.abs(spread / variance - 1)
        change = misfit.max(axis=1)
        # Sites that all move at once can overshoot together.
        steps = np.where(change > last, np.maximum(steps / 2, 0.05), np.minimum(1.1 * steps, 1))
        sites[:, at] += steps[:, None] * (new - sites[:, at])

        done = ~(change > tolerance) | (sweep == _MOST_SWEEPS - 1)
        by_site = log_mass + mean * (pull[at] + lean - mean / variance) / 2 - np.log(variance) / 2
        logs[at] = by_site.sum(axis=1) - log_det / 2
        means[at] = mean + np.matvec(covariance, new[1] - lean - (new[0] - tight) * mean)
        covariances[at[done]] = covariance[done]
        corrections[at[done]] = _pair_terms(covariance, third, fourth, np.flatnonzero(done))
        if done.all():
            break
        at, steps, last = at[~done], steps[~done], change[~done]
    logs = (logs + corrections).reshape(k, rows) + _log_poisson(counts).sum(axis=1)
    moments = means.reshape(k, rows, d), covariances.reshape(k, rows, d, d)
    return logs, corrections.reshape(k, rows), *moments


def _log_poisson(counts: Floats) -> Floats:
    """Return ln Poisson(count | count + 1/2), by Stirling's series where its terms would cancel."""
    rates = counts + 0.5
    exact = counts * np.log(rates) - rates - gammaln(counts + 1)
    return np.where(counts < 1e4, exact, 1 / (24 * rates) - np.log(rates) / 2 - HALF_LOG_TWO_PI)


def tilted(counts: Floats, precision: Floats, pull: Floats) -> Floats:
    """Integrate exp((pull + count) v - precision v^2 / 2 - (count + 1/2) (e^v - 1)) over v.

    Returns ln of the integral, the mean, the variance, the skewness and the excess kurtosis.
    """
    return _tilted(counts.ravel(), precision.ravel(), pull.ravel()).reshape(5, *counts.shape)


@inlined
def peak(rate: float, precision: float, slope: float) -> tuple[float, float]:
    """Return the v that maximises slope v - precision v^2 / 2 - rate e^v, and rate e^v there."""
    # That is precision e^w, where w + e^w = level. Newton's steps come from above.
    shift = simd.log(rate / precision)
    level = shift + slope / precision
    w = level if level < 1 else simd.log(level)
    for _ in range(6):
        grown = simd.exp(w)
        w -= (w + grown - level) / (1 + grown)
    return w - shift, precision * simd.exp(w) + 1e-300


@vector_kernel
def _tilted(counts: Floats, precision: Floats, pull: Floats) -> Floats:
    out = np.empty((5, len(counts)))
    for cell in range(len(counts)):
        slope = pull[cell] + counts[cell]
        out[0, cell], out[1, cell] = peak(counts[cell] + 0.5, precision[cell], slope)
    for cell in range(len(counts)):
        g, rate = precision[cell], out[1, cell]
        low = high = math.sqrt(2 * _DROP / (g + rate))
        for _ in range(3):
            fallen = 1 - simd.exp(-low)
            low -= (g * low**2 / 2 + rate * (low - fallen) - _DROP) / (g * low + rate * fallen)
        high = min(high, simd.log(1 + _DROP / rate + math.sqrt(2 * _DROP / rate)))
        out[2, cell], out[3, cell] = -low, (low + high) / (_NODES - 1)
    for cell in range(len(counts)):
        g, mode, rate, low, step = (
            precision[cell], out[0, cell], out[1, cell], out[2, cell], out[3, cell],
        )  # fmt: skip
        mass = first = second = third = fourth = 0.0
        for node in range(_NODES):
            t = low + node * step
            height = simd.exp(-g * t * t / 2 - rate * (simd.exp(t) - 1 - t))
            mass += height
            first += height * t
            second += height * t * t
            third += height * t * t * t
            fourth += height * t * t * t * t
        a, b, c, e = first / mass, second / mass, third / mass, fourth / mass
        variance = b - a * a
        top = (pull[cell] + counts[cell] - g * mode / 2) * mode
        out[0, cell] = top - (counts[cell] + 0.5) * math.expm1(mode) + math.log(mass * step)
        out[1, cell], out[2, cell] = mode + a, variance
        out[3, cell] = (c - 3 * a * b + 2 * a**3) / (variance * math.sqrt(variance))
        out[4, cell] = (e - 4 * a * c + 6 * a * a * b - 3 * a**4) / variance**2 - 3
    return out


@vector_kernel
def _pair_terms(covariances: Floats, third: Floats, fourth: Floats, rows: Ints) -> Floats:
    """What pairs of skewed sites add to ln of the integral (Opper, Paquet and Winther 2013)."""
    out, scale = np.zeros(len(rows)), np.empty(third.shape[1])
    for at, row in enumerate(rows):
        for j in range(len(scale)):
            scale[j], total = 1 / math.sqrt(covariances[row, j, j]), 0.0
            skew, excess = third[row, j] / 6, fourth[row, j] / 24
            for k in range(j):
                r = covariances[row, j, k] * scale[j] * scale[k]
                total += r * r * r * (skew * third[row, k] + r * excess * fourth[row, k])
            out[at] += total
    return out


@vector_kernel
def _sweep(matrices: Floats) -> Floats:
    """Invert in place by Gauss-Jordan elimination, and return the ln determinants."""
    log_dets = np.zeros(len(matrices))
    for at, matrix in enumerate(matrices):
        for j in range(len(matrix)):
            pivot, matrix[j, j] = matrix[j, j], 1.0
            log_dets[at] += math.log(pivot) if pivot > 0 else math.nan
            for column in range(len(matrix)):
                matrix[j, column] /= pivot
            for row in range(len(matrix)):
                if row != j:
                    factor, matrix[row, j] = matrix[row, j], 0.0
                    for column in range(len(matrix)):
                        matrix[row, column] -= factor * matrix[j, column]
    return log_dets


@vector_kernel
def _mirror(matrices: Floats) -> None:
    """Copy each upper triangle to the lower."""
    for matrix in matrices:
        for j in range(len(matrix)):
            for k in range(j):
                matrix[j, k] = matrix[k, j]
