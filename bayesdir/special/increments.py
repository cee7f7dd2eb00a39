"""f(a + count) - f(a) for log-gamma, digamma and trigamma, without branches or cancellation.

Both arguments are moved up by ten, where the asymptotic series are exact, and the ten skipped
terms come from `rising_polynomial`. Valid for 1e-280 < a < 1e14.
"""

import math

from bayesdir.special import simd
from bayesdir.special.gamma import (
    ASYMPTOTIC,
    digamma_series,
    rising_polynomial,
    stirling_series,
    trigamma_series,
)
from bayesdir.special.jit import inlined


@inlined
def log_gamma_increment(a: float, count: float) -> float:
    """Return ln Gamma(a + count) - ln Gamma(a)."""
    low = a + ASYMPTOTIC
    high = low + count
    leading = count * (simd.log(low) - 1) + (high - 0.5) * simd.log1p(count / low)
    # The ratio of the polynomials could be subnormal, so it is lifted where a is tiny.
    lift = 1e150 if a < 1e-150 else 1.0
    skipped = simd.log(lift * rising_polynomial(a)[0] / rising_polynomial(a + count)[0])
    skipped -= math.log(1e150) if a < 1e-150 else 0.0
    return leading + stirling_series(high) - stirling_series(low) + skipped


@inlined
def digamma_increment(a: float, count: float) -> float:
    """Return psi(a + count) - psi(a)."""
    low = a + ASYMPTOTIC
    before, after = rising_polynomial(a), rising_polynomial(a + count)
    skipped = before[1] / before[0] - after[1] / after[0]
    return simd.log1p(count / low) + digamma_series(low) - digamma_series(low + count) + skipped


@inlined
def scaled_trigamma_decrement(a: float, count: float) -> float:
    """Return a^2 (psi1(a) - psi1(a + count)), which stays finite as a goes to zero."""
    low = a + ASYMPTOTIC
    high = low + count
    before, after = rising_polynomial(a), rising_polynomial(a + count)
    near, far = a / before[0], a / after[0]
    skipped = (near * before[1]) ** 2 - (far * after[1]) ** 2
    skipped -= a * (near * before[2] - far * after[2])
    return skipped + a * a * (count / (low * high) + trigamma_series(low) - trigamma_series(high))
