"""Scalar relatives of the gamma function, for use inside compiled loops."""

import math

from bayesdir.special.jit import inlined, kernel

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
ASYMPTOTIC = 10.0  # from here on the series below are exact in float64


@inlined
def stirling_series(x: float) -> float:
    """Return ln Gamma(x) - (x - 1/2) ln x + x - ln(2 pi)/2 for x >= ASYMPTOTIC."""
    r = 1 / x
    s = r * r
    tail = 1 / 1188 - s * (691 / 360360 - s * (1 / 156))
    return r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * tail))))


@inlined
def digamma_series(x: float) -> float:
    """Return ln x - psi(x) for x >= ASYMPTOTIC."""
    r = 1 / x
    s = r * r
    tail = 1 / 132 - s * (691 / 32760 - s * (1 / 12))
    return r / 2 + s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s * tail))))


@inlined
def trigamma_series(x: float) -> float:
    """Return psi1(x) - 1/x for x >= ASYMPTOTIC."""
    r = 1 / x
    s = r * r
    tail = 5 / 66 - s * (691 / 2730 - s * (7 / 6))
    return s / 2 + s * r * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * tail))))


@kernel
def digamma(x: float) -> float:
    """Return psi(x) for x >= 0."""
    shifted = 0.0
    while x < ASYMPTOTIC:
        shifted += 1 / x
        x += 1
    return math.log(x) - digamma_series(x) - shifted


@kernel
def trigamma(x: float) -> float:
    """Return psi1(x) for x >= 0."""
    shifted = 0.0
    while x < ASYMPTOTIC:
        shifted += 1 / (x * x)
        x += 1
    return 1 / x + trigamma_series(x) + shifted
