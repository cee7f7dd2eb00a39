"""Scalar relatives of the gamma function, for use inside compiled loops."""

import math

from bayesdir.special import simd
from bayesdir.special.jit import inlined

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


@inlined
def rising_polynomial(x: float) -> tuple[float, float, float]:
    """Return P(x) = x (x + 1) ... (x + 9) and its first two derivatives.

    Gamma(x) = Gamma(x + 10) / P(x) takes any argument to where the series are exact, without the
    branches that would keep a loop from using SIMD.
    """
    value, slope, bend = x, 1.0, 0.0
    for shift in range(1, 10):
        bend = bend * (x + shift) + 2 * slope
        slope = slope * (x + shift) + value
        value *= x + shift
    return value, slope, bend


@inlined
def log_gamma(x: float) -> float:
    """Return ln Gamma(x) for 1e-300 < x < 1e30."""
    high = x + ASYMPTOTIC
    leading = (high - 0.5) * simd.log(high) - high + HALF_LOG_TWO_PI
    return leading + stirling_series(high) - simd.log(rising_polynomial(x)[0])


@inlined
def digamma(x: float) -> float:
    """Return psi(x) for 0 <= x < 1e30."""
    value, slope, _ = rising_polynomial(x)
    return simd.log(x + ASYMPTOTIC) - digamma_series(x + ASYMPTOTIC) - slope / value


@inlined
def scaled_trigamma(x: float) -> float:
    """Return x^2 psi1(x) for 0 < x < 1e30. It tends to one as x goes to zero."""
    value, slope, bend = rising_polynomial(x)
    high, ratio = x + ASYMPTOTIC, x / value
    return x * x * (1 / high + trigamma_series(high)) + (ratio * slope) ** 2 - x * ratio * bend
