"""Positive definite matrices of the form diagonal plus a few signed rank-one terms."""

import math

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.special.jit import vector_kernel


class Metric:
    """A batch of matrices G = diag(diagonal) + sum_i signs[i] vectors[i] vectors[i]' = L L'.

    `diagonal` is (blocks, size) and `vectors` is (blocks, rank, size), positive signs first.
    A direction of negative curvature is mirrored. Every operation costs O(size), and takes any
    array with blocks * size entries, so one row may span several blocks. With `edges`, each
    piece `edges[j]:edges[j + 1]` of a vector is a term of its own, so G is block diagonal.
    """

    def __init__(
        self, diagonal: Floats, vectors: Floats, signs: Floats, edges: Ints | None = None
    ) -> None:
        edges = np.array([0, diagonal.shape[1]] if edges is None else edges, dtype=np.uint64)
        self._root, axes, self._stretch = _factor(diagonal, vectors, signs, edges)
        self._terms = axes, self._stretch, edges

    def whiten(self, gradient: Floats) -> Floats:
        """Return L^-1 gradient."""
        scaled = gradient.reshape(self._root.shape) / self._root
        return _stretch_along(scaled, *self._terms, -1, False).reshape(gradient.shape)

    def colour(self, noise: Floats) -> Floats:
        """Return L'^-1 noise, which has covariance G^-1 for standard normal noise."""
        white = noise.reshape(self._root.shape).copy()
        stretched = _stretch_along(white, *self._terms, -1, True)
        return (stretched / self._root).reshape(noise.shape)

    def standardize(self, offset: Floats) -> Floats:
        """Return L' offset, the inverse of `colour`."""
        scaled = offset.reshape(self._root.shape) * self._root
        return _stretch_along(scaled, *self._terms, 1, False).reshape(offset.shape)

    def log_determinant(self, rows: int) -> Floats:
        """Return ln det G, summed over the blocks of each of `rows` rows."""
        blocks = np.log(self._root).sum(axis=1) + np.log(self._stretch).sum(axis=(1, 2))
        return 2 * blocks.reshape(rows, -1).sum(axis=1)


@vector_kernel
def _factor(
    diagonal: Floats, vectors: Floats, signs: Floats, edges: Ints
) -> tuple[Floats, Floats, Floats]:
    """Write L as sqrt(diagonal) times one stretch along a unit axis for each rank-one term."""
    blocks, rank, size = vectors.shape
    root = np.empty((blocks, size))
    axes = np.empty((blocks, rank, size))
    stretch = np.empty((blocks, rank, len(edges) - 1))
    for b in range(blocks):
        for p in range(size):
            root[b, p] = math.sqrt(max(diagonal[b, p], 1e-200))
        for i in range(rank):
            for p in range(size):
                axes[b, i, p] = vectors[b, i, p] / root[b, p]
            for j in range(len(edges) - 1):
                for earlier in range(i):
                    along = 0.0
                    for p in range(edges[j], edges[j + 1]):
                        along += axes[b, i, p] * axes[b, earlier, p]
                    along *= 1 / stretch[b, earlier, j] - 1
                    for p in range(edges[j], edges[j + 1]):
                        axes[b, i, p] += along * axes[b, earlier, p]
                square = 0.0
                for p in range(edges[j], edges[j + 1]):
                    square += axes[b, i, p] ** 2
                stretch[b, i, j] = math.sqrt(max(abs(1 + signs[i] * square), 1e-14))
                for p in range(edges[j], edges[j + 1]):
                    axes[b, i, p] /= math.sqrt(square + 1e-300)
    return root, axes, stretch


@vector_kernel
def _stretch_along(
    x: Floats, axes: Floats, stretch: Floats, edges: Ints, power: int, reverse: bool
) -> Floats:
    blocks, rank, _ = axes.shape
    for b in range(blocks):
        for turn in range(rank):
            i = rank - 1 - turn if reverse else turn
            for j in range(len(edges) - 1):
                along = 0.0
                for p in range(edges[j], edges[j + 1]):
                    along += x[b, p] * axes[b, i, p]
                along *= (stretch[b, i, j] if power > 0 else 1 / stretch[b, i, j]) - 1
                for p in range(edges[j], edges[j + 1]):
                    x[b, p] += along * axes[b, i, p]
    return x
