"""Normalised gamma variates, made by loops that the compiler turns into SIMD.

The gammas are Marsaglia and Tsang's. Their uniforms come from SplitMix64, keyed by the caller's
generator: its n-th value needs only n, so neighbouring cells do not wait for one another.
"""

import math
from typing import Any

import numba
import numpy as np

from bayesdir.arrays import Floats
from bayesdir.special import simd
from bayesdir.special.blocks import BLOCK_CELLS, map_blocks
from bayesdir.special.jit import kernel

_TILE_CELLS = 1024
_UNDERFLOWS_BELOW = 0.06  # above this shape, uniform ** (1 / shape) is a normal float
_inline: Any = numba.njit(fastmath={"contract"}, error_model="numpy", forceinline=True)


@_inline
def _uniform(key: np.uint64, counter: int) -> float:
    """Return value `counter` of the stream `key`, strictly between 0 and 1."""
    z = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(12))) + 0.5) * 2.0**-52


@_inline
def _sine(x: float) -> float:
    """Return sin x for |x| <= pi/2."""
    s = x * x
    tail = 1 / 6227020800 - s * (1 / 1307674368000 - s * (1 / 355687428096000))
    tail = 1 / 5040 - s * (1 / 362880 - s * (1 / 39916800 - s * tail))
    return x * (1 - s * (1 / 6 - s * (1 / 120 - s * tail)))


@_inline
def _try_gamma(centre: float, spread: float, key: np.uint64, counter: int) -> float:
    """Return a Gamma(centre + 1/3) variate, or 0 on rejection. Uses three uniforms."""
    radius = math.sqrt(-2 * simd.log(_uniform(key, counter)))
    normal = radius * _sine(math.pi * (_uniform(key, counter + 1) - 0.5))
    w = spread * normal
    cube = (1 + w) * (1 + w) * (1 + w)
    direct = normal * normal / 2 + centre * (1 - cube + simd.log(cube if cube > 0 else 1.0))
    series = -centre * (w * w) * (w * w) * (0.75 - w * (0.6 - 0.5 * w))
    log_acceptance = direct if centre < 1e6 else series
    accepted = (cube > 0) & (simd.log(_uniform(key, counter + 2)) < log_acceptance)
    return centre * cube if accepted else 0.0


@kernel
def _fill_gammas(centre: Floats, spread: Floats, key: np.uint64, used: int, out: Floats) -> int:
    """Fill `out` with gamma variates; return how many uniforms are used so far."""
    for i in range(out.size):
        out[i] = _try_gamma(centre[i], spread[i], key, used + 3 * i)
    used += 3 * out.size
    for i in range(out.size):
        while out[i] == 0:
            out[i] = _try_gamma(centre[i], spread[i], key, used)
            used += 3
    return used


@kernel
def _close(values: Floats, parts: int) -> None:
    for row in range(values.size // parts):
        cells = values[row * parts : (row + 1) * parts]
        total = 0.0
        for j in range(parts):
            total += cells[j]
        scale = 1 / total
        for j in range(parts):
            cells[j] *= scale


@kernel
def _subtract_largest(values: Floats, parts: int) -> None:
    for row in range(values.size // parts):
        cells = values[row * parts : (row + 1) * parts]
        largest = cells[0]
        for j in range(1, parts):
            largest = max(largest, cells[j])
        for j in range(parts):
            cells[j] -= largest


@kernel
def _close_logs(values: Floats, parts: int) -> None:
    """Normalise rows of logs whose largest is 0, keeping that one's distance from 0."""
    for row in range(values.size // parts):
        cells = values[row * parts : (row + 1) * parts]
        ties, rest = -1.0, 0.0
        for j in range(parts):
            if cells[j] == 0:
                ties += 1
            else:
                rest += simd.exp(cells[j])
        log_total = math.log1p(ties + rest)
        for j in range(parts):
            cells[j] -= log_total


@kernel
def _fill_dirichlet(alpha: Floats, parts: int, key: np.uint64, logs: bool, out: Floats) -> None:
    """Fill the flat `out` with draws, cycling through the flat `alpha`."""
    tile = min(out.size, alpha.size * max(1, _TILE_CELLS // alpha.size))
    centre, spread, exponent = np.empty(tile), np.empty(tile), np.empty(tile)
    smallest = math.inf
    for i in range(tile):
        # A shape below 1 is raised by 1, and its variate multiplied by uniform ** (1 / shape).
        shape = alpha[i % alpha.size]
        centre[i] = shape + (2 / 3 if shape < 1 else -1 / 3)
        spread[i] = 1 / math.sqrt(9 * centre[i])
        exponent[i] = 1 / shape if shape < 1 else 0.0
        smallest = min(smallest, shape)
    used: Any = np.int64(0)  # a literal 0 would compile the callee a second time
    for index in range((out.size + tile - 1) // tile):
        cells = out[index * tile : (index + 1) * tile]
        used = _fill_gammas(centre, spread, key, used, cells)
        if logs or smallest < _UNDERFLOWS_BELOW:
            for i in range(cells.size):
                cells[i] = simd.log(cells[i]) + exponent[i] * simd.log(_uniform(key, used + i))
            _subtract_largest(cells, parts)
            if not logs:
                for i in range(cells.size):
                    cells[i] = simd.exp(cells[i])
        elif smallest < 1:
            for i in range(cells.size):
                cells[i] *= simd.exp(exponent[i] * simd.log(_uniform(key, used + i)))
        used += cells.size
        if logs:
            _close_logs(cells, parts)
        else:
            _close(cells, parts)


def dirichlet_variates(
    alpha: Floats, size: tuple[int, ...], rng: np.random.Generator, *, logs: bool
) -> Floats:
    """Return Dirichlet draws, or their logs, of shape `size + alpha.shape`."""
    out = np.empty(size + alpha.shape)
    if out.size == 0:
        return out
    shapes, cells, parts = alpha.flatten(), out.reshape(-1), alpha.shape[-1]
    block = alpha.size * max(1, BLOCK_CELLS // alpha.size)
    if out.size <= block:
        _fill_dirichlet(shapes, parts, np.uint64(int(rng.random() * 2.0**53)), logs, cells)
        return out
    keys = (rng.random(-(-out.size // block)) * 2.0**53).astype(np.uint64)

    def fill(piece: slice) -> None:
        _fill_dirichlet(shapes, parts, keys[piece.start // block], logs, cells[piece])

    map_blocks(fill, out.size, block)
    return out


def log_gamma_draws(shape: Floats, rng: np.random.Generator) -> Floats:
    """Return the logs of a few Gamma(shape) draws, which may be far below the smallest float."""
    return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape
