"""The Dirichlet log-likelihood, for rows in which any subset of the parts is present.

`present` is (patterns, parts), ones and zeros; a table without zeros has one pattern of ones.
`sizes` (batch, patterns) is the weight of the rows with each pattern, and `log_sums`
(batch, parts) is the weighted sum of ln x over the rows in which the part is present.
"""

import math

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.distributions.likelihoods import LOG_ALPHA_BOUNDS
from bayesdir.special.gamma import digamma, trigamma
from bayesdir.special.jit import vector_kernel
from bayesdir.special.newton import Derivatives, ascend


@vector_kernel
def coefficients(log_alpha: Floats, present: Floats) -> Floats:
    """Return -ln B(alpha of the present parts) for each pattern, followed by alpha - 1."""
    patterns, parts = present.shape
    out = np.empty((len(log_alpha), patterns + parts))
    alpha, log_gamma = np.empty(parts), np.empty(parts)
    for b in range(len(log_alpha)):
        for part in range(parts):
            alpha[part] = math.exp(log_alpha[b, part])
            log_gamma[part] = math.lgamma(alpha[part])
            out[b, patterns + part] = alpha[part] - 1
        for pattern in range(patterns):
            precision = product = 0.0
            for part in range(parts):
                precision += present[pattern, part] * alpha[part]
                product += present[pattern, part] * log_gamma[part]
            out[b, pattern] = math.lgamma(precision) - product
    return out


@vector_kernel
def gradient(log_alpha: Floats, present: Floats, sizes: Floats, log_sums: Floats) -> Floats:
    """Return alpha_l (log_sums_l + sum over patterns of size (psi(alpha_0) - psi(alpha_l)))."""
    patterns, parts = present.shape
    out = np.zeros(log_alpha.shape)
    alpha, psi = np.empty(parts), np.empty(parts)
    for b in range(len(log_alpha)):
        for part in range(parts):
            alpha[part] = math.exp(log_alpha[b, part])
            psi[part] = digamma(alpha[part])
        for pattern in range(patterns):
            precision = 0.0
            for part in range(parts):
                precision += present[pattern, part] * alpha[part]
            whole = digamma(precision)
            for part in range(parts):
                out[b, part] += sizes[b, pattern] * present[pattern, part] * (whole - psi[part])
        for part in range(parts):
            out[b, part] = alpha[part] * (out[b, part] + log_sums[b, part])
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
    value = np.zeros(len(log_alpha))
    diagonal, vectors = np.zeros(log_alpha.shape), np.zeros((len(log_alpha), 1, parts))
    alpha = np.empty(parts)
    for b in range(len(log_alpha)):
        for part in range(parts):
            alpha[part] = math.exp(log_alpha[b, part])
        along_precision = 1e-300
        for pattern in range(patterns):
            value[b] += sizes[b, pattern] * linear[b, pattern]
            precision = 0.0
            for part in range(parts):
                precision += present[pattern, part] * alpha[part]
            pull = sizes[b, pattern] * (1 / precision + precision * trigamma(precision + 1))
            along_precision += pull * precision
            for part in range(parts):
                diagonal[b, part] += sizes[b, pattern] * present[pattern, part]
                vectors[b, 0, part] += pull * present[pattern, part] * alpha[part]
        for part in range(parts):
            value[b] += log_sums[b, part] * linear[b, patterns + part]
            diagonal[b, part] *= 1 + alpha[part] ** 2 * trigamma(alpha[part] + 1)
            vectors[b, 0, part] /= math.sqrt(along_precision)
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
