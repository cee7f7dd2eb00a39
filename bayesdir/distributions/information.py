"""Entropy, divergence and mutual information of Dirichlet distributions."""

import numpy as np
from scipy import special

from bayesdir.arrays import Floats
from bayesdir.special import simd
from bayesdir.special.gamma import (
    ASYMPTOTIC,
    HALF_LOG_TWO_PI,
    digamma,
    digamma_series,
    log_gamma,
    stirling_series,
)
from bayesdir.special.jit import vector_kernel
from bayesdir.special.stirling import (
    deviance,
    digamma_remainder,
    stirling_remainder,
    trigamma_remainder,
)
from bayesdir.special.sums import sum_others

_ROOTS, _ROOT_WEIGHTS = np.polynomial.legendre.leggauss(12)
_NODES, _WEIGHTS = (_ROOTS + 1) / 2, _ROOT_WEIGHTS / 2  # Gauss-Legendre on (0, 1)
_CLOSE = 0.25  # a smaller relative change is integrated, not found by subtraction
_NEGLIGIBLE_REST = 1e-3


@vector_kernel
def _gamma_entropies(shapes: Floats) -> Floats:
    out = np.empty(len(shapes))
    for i in range(len(shapes)):
        small, large = min(shapes[i], ASYMPTOTIC), max(shapes[i], ASYMPTOTIC)
        direct = small + log_gamma(small) - (small - 1) * digamma(small)
        series = HALF_LOG_TWO_PI + simd.log(large) / 2 + stirling_series(large)
        out[i] = direct if shapes[i] < ASYMPTOTIC else series + (large - 1) * digamma_series(large)
    return out


def _gamma_entropy(shape: Floats) -> Floats:
    return _gamma_entropies(shape.flatten()).reshape(shape.shape)


def entropy(alpha: Floats) -> Floats:
    """Return the differential entropy of Dir(alpha)."""
    total = alpha.sum(axis=-1)
    scaling = (alpha.shape[-1] - 1) * special.digamma(total)
    return _gamma_entropy(alpha).sum(axis=-1) - _gamma_entropy(total) - scaling


def _remainder_along(start: Floats, change: Floats) -> Floats:
    return trigamma_remainder(start[..., None] + _NODES * change[..., None])


def _excess(start: Floats, end: Floats, change: Floats) -> Floats:
    """Return the integral of (end - x)(psi1(x) - 1/x) from start to end."""
    close = np.abs(change) < _CLOSE * start
    integrated = change**2 * (_remainder_along(start, change * close) @ ((1 - _NODES) * _WEIGHTS))
    direct = stirling_remainder(end) - stirling_remainder(start) - np.log(end / start) / 2
    return np.where(close, integrated, direct + change * digamma_remainder(start))


def _excess_slope(start: Floats, end: Floats, change: Floats) -> Floats:
    """Return the derivative of `_excess` in `end`."""
    close = np.abs(change) < _CLOSE * start
    integrated = change * (_remainder_along(start, change * close) @ _WEIGHTS)
    return np.where(close, integrated, digamma_remainder(start) - digamma_remainder(end))


def kl_divergence(alpha: Floats, beta: Floats) -> Floats:
    """Return KL(Dir(alpha) || Dir(beta))."""
    alpha, beta = np.broadcast_arrays(alpha, beta)
    change = beta - alpha
    alpha_rest, beta_rest, change_rest = sum_others(alpha), sum_others(beta), sum_others(change)
    alpha_total, beta_total = alpha.sum(axis=-1), beta.sum(axis=-1)

    # The move of the mean. Its gap has two equal forms; the one with smaller terms is sounder.
    smaller = np.abs(change) * alpha_rest + alpha * np.abs(change_rest)
    gap = np.where(
        smaller < beta * alpha_rest + alpha * beta_rest,
        change * alpha_rest - alpha * change_rest,
        beta * alpha_rest - alpha * beta_rest,
    )
    log_ratio = np.log(beta / beta_total[..., None] * (alpha_total[..., None] / alpha))
    shift = deviance(beta, gap / alpha_total[..., None], log_ratio).sum(axis=-1)

    # Where one part is nearly the whole, its term and the total's cancel: integrate between them.
    excess = _excess(alpha, beta, change)
    whole = (alpha_rest < _NEGLIGIBLE_REST * alpha) & (beta_rest < _NEGLIGIBLE_REST * beta)
    start, end, step = (
        values[whole][:, None] + _NODES * rest[whole][:, None]
        for values, rest in ((alpha, alpha_rest), (beta, beta_rest), (change, change_rest))
    )
    by_start = alpha_rest[whole] * ((step * trigamma_remainder(start)) @ _WEIGHTS)
    excess[whole] = by_start - beta_rest[whole] * (_excess_slope(start, end, step) @ _WEIGHTS)
    total_excess = _excess(alpha_total, beta_total, change.sum(axis=-1))
    return shift + excess.sum(axis=-1) - np.where(whole.any(axis=-1), 0, total_excess)


def _entropy_concavity(x: Floats) -> Floats:
    """Return minus the second derivative of the entropy of Gamma(x)."""
    small, r = np.minimum(x, 100), 1 / np.maximum(x, 100)
    series = 1 / 2 + r * (2 / 3 + r * (1 / 2 + r * (2 / 15 - r * (1 / 6 + r * (1 / 7 - r / 6)))))
    direct = special.zeta(2, small) - 2 * (small - 1) * special.zeta(3, small)
    return np.where(x < 100, direct, r * r * series)


def mutual_information(first: Floats, second: Floats, rest: Floats) -> Floats:
    """Return the mutual information of the first two parts of Dir(first, second, rest).

    It is a mixed second difference of the gamma entropy: the integral of that entropy's
    concavity against a trapezium, in which nothing cancels.
    """
    low, high = np.minimum(first, second), np.maximum(first, second)
    total = np.zeros(low.shape)
    sides = ((rest, low, 0, 1), (rest + low, high - low, 1, 0), (rest + high, low, 1, -1))
    for start, width, height, slope in sides:
        # The integrand is smooth in ln x, so panels are even on that scale.
        span = np.log1p(width / start)[..., None]
        panels = int(span.max() / 2) + 1
        nodes = (np.arange(panels)[:, None] + _NODES).ravel() / panels
        offset = start[..., None] * np.expm1(span * nodes)
        x = start[..., None] + offset
        integrand = _entropy_concavity(x) * x * (height * low[..., None] + slope * offset) * span
        total += integrand @ np.tile(_WEIGHTS, panels) / panels
    return total
