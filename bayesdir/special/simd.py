"""exp and log as branch-free polynomials, which the compiler turns into SIMD loops.

numba's own versions call the C library once per element and are five times slower.
"""

from typing import Any

import numba
from numba.extending import intrinsic

from bayesdir.special.jit import inlined

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits


@intrinsic
def _reinterpret(_context: Any, value: Any) -> Any:
    """Read a float64's bits as an int64, or the reverse."""
    target = numba.int64 if value == numba.float64 else numba.float64

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(value), generate


@inlined
def exp(x: float) -> float:
    """Return e**x for x <= 709, and 0 below -700."""
    clipped = -700.0 if x < -700.0 else x
    rounded = clipped * 1.4426950408889634 + _ROUNDER
    power = rounded - _ROUNDER
    r = (clipped - power * _LN2_HIGH) - power * _LN2_LOW
    series = 1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600)))
    series = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * series)))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * series))))
    value = series * _reinterpret((_reinterpret(rounded) + 1023) << 52)
    return 0.0 if x < -700.0 else value


@inlined
def log(x: float) -> float:
    """Return ln x for a positive, normal x; NaN for an infinite or NaN x."""
    bits = _reinterpret(x)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _reinterpret(bits - (power << 52))
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    series = 2 / 11 + z * (2 / 13 + z * (2 / 15 + z * (2 / 17 + z * (2 / 19))))
    series = 2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9 + z * series))))
    return power * _LN2_HIGH + (s * series + power * _LN2_LOW) + (x - x)


@inlined
def log1p(x: float) -> float:
    """Return ln(1 + x) for a finite x > -1."""
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded
