"""Drawing balls from a Polya urn, one at a time."""

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.errors import DataError
from bayesdir.special.jit import kernel

MAX_BALLS = 2e9
_BALLS_AT_ONCE = 1 << 20


@kernel
def _follow(edges: Floats, uniforms: Floats, colours: Ints) -> None:
    """Each draw hits the starting mass, or else an earlier ball, whose colour it copies."""
    start = edges[-1]
    for path in range(colours.shape[0]):
        for step in range(colours.shape[1]):
            position = uniforms[path, step] * (start + step)
            if position >= start and step > 0:
                colours[path, step] = colours[path, min(int(position - start), step - 1)]
            else:
                low, high = 0, edges.size - 1
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if edges[middle] <= position else (low, middle)
                colours[path, step] = low


def urn_paths(alpha: Floats, steps: int, paths: int, rng: np.random.Generator) -> Ints:
    """Return the colours drawn from one urn, of shape (paths, steps)."""
    colours = np.empty((paths, steps), dtype=np.int64)
    _follow(np.cumsum(alpha), rng.random((paths, steps)), colours)
    return colours


def urn_proportions(
    alpha: Floats, steps: int, size: tuple[int, ...], rng: np.random.Generator
) -> Floats:
    """Return the urns' proportions after `steps` draws, of shape `size + alpha.shape`."""
    parts = alpha.shape[-1]
    urns = alpha.reshape(-1, parts)
    mass = np.empty((int(np.prod(size)), *urns.shape))
    if steps * max(mass.size // parts, 20) > MAX_BALLS:
        raise DataError(
            f"Running each urn for {steps:,} steps would take too long (the limits are "
            f"{MAX_BALLS:g} balls in all and {MAX_BALLS / 20:g} an urn). Lower steps, or use "
            'method="gamma", which is exact.'
        )
    block = max(1, _BALLS_AT_ONCE // steps)
    for index, urn in enumerate(urns):
        for start in range(0, len(mass), block):
            paths = min(block, len(mass) - start)
            cells = urn_paths(urn, steps, paths, rng) + parts * np.arange(paths)[:, None]
            counts = np.bincount(cells.ravel(), minlength=paths * parts).reshape(paths, parts)
            mass[start : start + paths, index] = urn + counts
    return (mass / mass.sum(axis=-1, keepdims=True)).reshape(size + alpha.shape)
