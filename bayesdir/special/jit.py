"""The numba settings that every compiled function shares."""

from collections.abc import Callable
from typing import cast

import numba


def kernel[F: Callable](function: F) -> F:
    """Compile with IEEE arithmetic, cache on disk and release the GIL."""
    return cast(F, numba.njit(function, cache=True, nogil=True, error_model="numpy"))


def vector_kernel[F: Callable](function: F) -> F:
    """As `kernel`, but sums may be reordered so that loops use SIMD. Infinities stay exact."""
    flags = {"reassoc", "contract", "nsz", "arcp"}
    return cast(
        F, numba.njit(function, cache=True, nogil=True, error_model="numpy", fastmath=flags)
    )


def inlined[F: Callable](function: F) -> F:
    """Compile a scalar function into its callers, so that their loops can still use SIMD."""
    return cast(
        F, numba.njit(function, forceinline=True, error_model="numpy", fastmath={"contract"})
    )
