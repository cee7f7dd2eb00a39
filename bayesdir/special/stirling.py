"""What is left of the gamma function's relatives once their large leading terms are removed.

Densities, entropies and divergences are small differences of huge log-gammas. Written in these
remainders, the huge terms cancel on paper and not in floating point. All work elementwise.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from bayesdir.arrays import Floats
from bayesdir.special.gamma import (
    ASYMPTOTIC,
    HALF_LOG_TWO_PI,
    digamma_series,
    stirling_series,
    trigamma_series,
)

# The Stirling remainder is the sum of coefficient / x**power.
_STIRLING_TERMS = {
    1: 1 / 12,
    3: -1 / 360,
    5: 1 / 1260,
    7: -1 / 1680,
    9: 1 / 1188,
    11: -691 / 360360,
}


def _by_size(x: Floats, direct: Callable[[Floats], Floats], series: Any) -> Floats:
    small, large = np.minimum(x, ASYMPTOTIC), np.maximum(x, ASYMPTOTIC)
    # The uncompiled series works on whole arrays.
    return np.where(x < ASYMPTOTIC, direct(small), getattr(series, "py_func", series)(large))


def stirling_remainder(x: Floats) -> Floats:
    """Return ln Gamma(x) - (x - 1/2) ln x + x - ln(2 pi)/2."""

    def direct(x: Floats) -> Floats:
        return special.gammaln(x) - (x - 0.5) * np.log(x) + x - HALF_LOG_TWO_PI

    return _by_size(x, direct, stirling_series)


def digamma_remainder(x: Floats) -> Floats:
    """Return ln x - psi(x)."""
    return _by_size(x, lambda x: np.log(x) - special.digamma(x), digamma_series)


def trigamma_remainder(x: Floats) -> Floats:
    """Return psi1(x) - 1/x."""
    return _by_size(x, lambda x: special.zeta(2, x) - 1 / x, trigamma_series)


def deviance(x: Floats, gap: Floats, log_ratio: Floats) -> Floats:
    """Return x ln(x/y) + y - x, given gap = x - y and log_ratio = ln(x/y).

    The caller supplies both because only it can find them without cancellation.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        v = gap / (2 * x - gap)
        s = v * v
        tail = 1 / 9 + s * (1 / 11 + s * (1 / 13 + s * (1 / 15 + s / 17)))
        near = gap * v + 2 * x * v * s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * tail)))
        return np.where(np.abs(v) < 0.1, near, np.where(x > 0, x * log_ratio, 0) - gap)


def digamma_difference(x: Floats, step: Floats) -> Floats:
    """Return psi(x + step) - psi(x) for step >= 0, however small the step."""
    total = np.zeros(np.broadcast_shapes(np.shape(x), np.shape(step)))
    for _ in range(int(ASYMPTOTIC)):
        total += step / (x + step) / x
        x = x + 1
    growth = np.log1p(step / x)
    total += growth + step / (x + step) / (2 * x)
    for power, coefficient in _STIRLING_TERMS.items():
        total -= power * coefficient * x ** -(power + 1.0) * np.expm1(-(power + 1) * growth)
    return total


def log_rising_ratio(x: Floats, other: Floats, n: Floats) -> Floats:
    """Return ln[(x)_n / (x + other)_n] for other >= 0 and real n > -x.

    This is the log chance that an urn with mass `x` of one colour and `other` of the rest gives
    that colour n times running. It keeps its relative accuracy however near it is to 0.
    """
    sign = np.where(n < 0, 1.0, -1.0)
    x, n = x + np.minimum(n, 0), np.abs(n)

    def log_cross_ratio(x: Floats) -> Floats:
        return np.log1p(other / (x + other + n) * (n / x))

    total = np.zeros(np.broadcast_shapes(x.shape, np.shape(other)))
    for _ in range(int(ASYMPTOTIC)):
        total += log_cross_ratio(x)
        x = x + 1
    cross = log_cross_ratio(x)
    total += other * np.log1p(n / (x + other)) + n * np.log1p(other / (x + n)) - (x - 0.5) * cross
    by_other, by_n = np.log1p(other / x), np.log1p(n / x)
    for power, coefficient in _STIRLING_TERMS.items():
        apart = x ** -float(power) * np.expm1(-power * by_other) * np.expm1(-power * by_n)
        together = (x + other + n) ** -float(power) * np.expm1(-power * cross)
        total += coefficient * (apart - together)
    return sign * total + 0.0
