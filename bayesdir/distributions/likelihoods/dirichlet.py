"""The Dirichlet log-likelihood, for rows in which any subset of the parts is present.

`present` is (patterns, parts), ones and zeros; a table without zeros has one pattern of ones.
`sizes` (batch, patterns) is the weight of the rows with each pattern, and `log_sums`
(batch, parts) is the weighted sum of ln x over the rows in which the part is present.
"""

import math

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.distributions.likelihoods import LOG_ALPHA_BOUNDS
from bayesdir.special import simd
from bayesdir.special.gamma import digamma, log_gamma, scaled_trigamma
from bayesdir.special.jit import vector_kernel
from bayesdir.special.newton import Derivatives, ascend


@vector_kernel
def _with_precisions(log_alpha: Floats, present: Floats) -> Floats:
    """Return the alphas, then each pattern's precision: all that a gamma function is taken of."""
    patterns, parts = present.shape
    out = np.zeros((len(log_alpha), parts + patterns))
    for b in range(len(log_alpha)):
        for part in range(parts):
            out[b, part] = simd.exp(min(log_alpha[b, part], 700.0))
        for pattern in range(patterns):
            precision = 0.0
            for part in range(parts):
                precision += present[pattern, part] * out[b, part]
            out[b, parts + pattern] = precision
    return out


@vector_kernel
def coefficients(log_alpha: Floats, present: Floats) -> Floats:
    """Return -ln B(alpha of the present parts) for each pattern, followed by alpha - 1."""
    patterns, parts = present.shape
    alpha = _with_precisions(log_alpha, present)
    out, logs = np.empty(alpha.shape), np.empty(alpha.shape)
    for cell in range(alpha.size):
        logs.flat[cell] = log_gamma(alpha.flat[cell])
    for b in range(len(alpha)):
        for part in range(parts):
            out[b, patterns + part] = alpha[b, part] - 1
        for pattern in range(patterns):
            product = 0.0
            for part in range(parts):
                product += present[pattern, part] * logs[b, part]
            out[b, pattern] = logs[b, parts + pattern] - product
    return out


@vector_kernel
def gradient(log_alpha: Floats, present: Floats, sizes: Floats, log_sums: Floats) -> Floats:
    """Return alpha_l (log_sums_l + sum over patterns of size (psi(alpha_0) - psi(alpha_l)))."""
    patterns, parts = present.shape
    alpha = _with_precisions(log_alpha, present)
    out, psi = np.zeros(log_alpha.shape), np.empty(alpha.shape)
    for cell in range(alpha.size):
        psi.flat[cell] = digamma(alpha.flat[cell])
    for b in range(len(alpha)):
        for pattern in range(patterns):
            size, whole = sizes[b, pattern], psi[b, parts + pattern]
            for part in range(parts):
                out[b, part] += size * present[pattern, part] * (whole - psi[b, part])
        for part in range(parts):
            out[b, part] = alpha[b, part] * (out[b, part] + log_sums[b, part])
    return out


@vector_kernel
def _value_and_information(
    log_alpha: Floats, present: Floats, sizes: Floats, log_sums: Floats, linear: Floats
) -> tuple[Floats, Floats, Floats]:
    """The Fisher information is diag - v v'.

    That is exact for one pattern. For several it is exact along the precision, and elsewhere an
    upper bound, which only shortens a Newton step.
    """
    patterns, parts = present.shape
    alpha = _with_precisions(log_alpha, present)
    value, bend = np.zeros(len(alpha)), np.empty(alpha.shape)
    diagonal, vectors = np.zeros(log_alpha.shape), np.zeros((len(alpha), 1, parts))
    for cell in range(alpha.size):
        bend.flat[cell] = scaled_trigamma(alpha.flat[cell])
    for b in range(len(alpha)):
        total, along_precision = 0.0, 1e-300
        for pattern in range(patterns):
            size, precision = sizes[b, pattern], alpha[b, parts + pattern]
            total += size * linear[b, pattern]
            pull = size * bend[b, parts + pattern] / precision
            along_precision += pull * precision
            for part in range(parts):
                diagonal[b, part] += size * present[pattern, part]
                vectors[b, 0, part] += pull * present[pattern, part] * alpha[b, part]
        for part in range(parts):
            total += log_sums[b, part] * linear[b, patterns + part]
            diagonal[b, part] *= bend[b, part]
            vectors[b, 0, part] /= math.sqrt(along_precision)
        value[b] = total
    return value, diagonal, vectors


def derivatives(log_alpha: Floats, present: Floats, sizes: Floats, log_sums: Floats) -> Derivatives:
    """Return the log-likelihood with its gradient and Fisher information in ln alpha."""
    arguments = (log_alpha, present, sizes, log_sums)
    value, diagonal, vectors = _value_and_information(*arguments, coefficients(log_alpha, present))
    return Derivatives(value, gradient(*arguments), diagonal, vectors)


def rough_log_alpha(mean_log: Floats) -> Floats:
    """Guess ln alpha from the means of ln x, (batch, parts), by psi(a) ~ ln(a - 1/2)."""
    geometric = np.exp(mean_log)
    shortfall = 1 - geometric.sum(axis=1, keepdims=True)
    precision = (mean_log.shape[1] - 1) / (2 * np.maximum(np.abs(shortfall), 1e-12))
    # Below 1/2 the expansion fails, and psi(a) ~ -1/a takes over.
    small = 1 / np.maximum(-mean_log - np.log(precision), 2.0)
    return np.log(precision * geometric + small)


def maximum_likelihood(mean_log: Floats) -> Floats:
    """Return the ln alpha, (batch, parts), at which E ln x equals `mean_log`."""
    present, sizes = np.ones((1, mean_log.shape[1])), np.ones((len(mean_log), 1))
    mean_log = np.ascontiguousarray(mean_log)
    return ascend(
        lambda log_alpha: derivatives(log_alpha, present, sizes, mean_log),
        rough_log_alpha(mean_log),
        1e-16,
        LOG_ALPHA_BOUNDS,
    )
