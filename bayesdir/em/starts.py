"""First partitions of the rows: k-means++ and fuzzy c-means."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesdir.arrays import Floats
from bayesdir.families import Rows
from bayesdir.special.blocks import row_blocks
from bayesdir.special.jit import kernel

_LLOYD_STEPS = 3  # EM takes over from there
_MANY = 8  # rows for each axis, and axes for each component, from which principal axes pay
_MOST_DENSE_CELLS = 2_000_000


@dataclass(frozen=True)
class Points:
    """Weighted rows in a Euclidean space: `coordinates` is (rows, axes), dense or sparse."""

    coordinates: Any
    weights: Floats

    @classmethod
    def of(cls, coordinates: Any, weights: Floats) -> "Points":
        """Wrap the coordinates, as a dense array unless that is wasteful."""
        if sparse.issparse(coordinates) and np.prod(coordinates.shape) <= _MOST_DENSE_CELLS:
            coordinates = coordinates.toarray()
        return cls(coordinates, weights)

    @cached_property
    def rows(self) -> Rows:
        """The points as features, so that the mixtures' pass can run on them."""
        if sparse.issparse(self.coordinates):
            return Rows(np.empty((0, len(self.weights))), self.weights, self.coordinates)
        return Rows(np.ascontiguousarray(self.coordinates.T), self.weights)

    @cached_property
    def norms(self) -> Floats:
        """The squared length of each point."""
        points, ones = self.coordinates, np.ones(self.coordinates.shape[1])
        return np.concatenate([points[rows] ** 2 @ ones for rows in row_blocks(points, most=16)])

    def at(self, index: Any) -> Floats:
        """Return some points as a dense array."""
        chosen = self.coordinates[index]
        return chosen.toarray() if sparse.issparse(chosen) else chosen

    def project(self, directions: Floats) -> Floats:
        """Return (directions, rows) inner products."""
        return self.rows.by_component(np.column_stack([np.zeros(len(directions)), directions]))

    def square_distances(self, centres: Floats) -> Floats:
        """Return (centres, rows) squared distances."""
        distances = self.project(-2 * centres)
        distances += self.norms
        distances += np.vecdot(centres, centres)[:, None]
        return distances

    def means(self, memberships: Floats) -> Floats:
        """Return the weighted mean under each row of memberships."""
        sums = self.rows.accumulate(memberships)
        return sums[:, 1:] / (sums[:, :1] + 1e-300)

    def on_leading_axes(self, count: int, rng: np.random.Generator) -> "Points":
        """Return the points on about their first principal axes, by subspace iteration."""
        centre, axes = self.means(np.ones((1, len(self.weights)))), self.coordinates.shape[1]
        directions = rng.standard_normal((count, axes))
        for _ in range(2):
            offsets = self.project(directions) - directions @ centre.T
            directions = np.linalg.qr(self.rows.accumulate(offsets)[:, 1:].T)[0].T
        return Points(self.project(directions).T, self.weights)


def seed_centres(points: Points, k: int, count: int, rng: np.random.Generator) -> Floats:
    """Return (count, k, axes) greedy k-means++ seeds (Arthur and Vassilvitskii 2007)."""
    tries = 2
    centres = np.empty((count, k, points.coordinates.shape[1]))
    nearest = np.full((count, len(points.weights)), 1e30)
    for j in range(k):
        chosen = _draw_far(nearest, points.weights, rng.random((count, tries)))
        candidates = points.at(chosen.ravel())
        distances = points.square_distances(candidates).reshape(count, tries, -1)
        np.minimum(distances, nearest[:, None], out=distances)
        best = (distances @ points.weights).argmin(axis=1) + tries * np.arange(count)
        centres[:, j], nearest = candidates[best], distances.reshape(count * tries, -1)[best]
    return centres


@kernel
def _draw_far(distances: Floats, weights: Floats, uniforms: Floats) -> Any:
    """Draw rows in proportion to weight times distance, by inverting the uniforms."""
    chosen = np.empty(uniforms.shape, np.int64)
    for start in range(len(uniforms)):
        total = 0.0
        for row in range(len(weights)):
            total += weights[row] * max(distances[start, row], 1e-30)
        for draw in range(uniforms.shape[1]):
            left, row = total * uniforms[start, draw], -1
            while left >= 0 and row < len(weights) - 1:
                row += 1
                left -= weights[row] * max(distances[start, row], 1e-30)
            chosen[start, draw] = row
    return chosen


def _nearest_centre(points: Points, centres: Floats) -> tuple[Floats, Floats]:
    """Return a mixture so sharp that the pass gives each point to its nearest centre."""
    sharp = 1e9 / (points.norms.max() + 1e-300) * centres
    return np.concatenate([0 * sharp[..., :1], sharp], axis=-1), -np.vecdot(sharp, centres) / 2


def k_means(points: Points, centres: Floats) -> Floats:
    """Improve (count, k, axes) centres by a few of Lloyd's steps."""
    for _ in range(_LLOYD_STEPS):
        sums = points.rows.expect(*_nearest_centre(points, centres))[1]
        centres = (sums[..., 1:] + 1e-12 * centres) / (sums[..., :1] + 1e-12)
    return centres


def fuzzy_c_means(points: Points, centres: Floats, steps: int = _LLOYD_STEPS) -> Floats:
    """Improve (k, axes) centres by fuzzy c-means with fuzzifier 2 (Bezdek 1981)."""
    for _ in range(steps):
        closeness = 1 / np.maximum(points.square_distances(centres), 1e-30)
        centres = points.means((closeness / closeness.sum(axis=0)) ** 2)
    return centres


def partition(points: Points, centres: Floats) -> Floats:
    """Return (k, rows) memberships that give each point to its nearest centre."""
    return points.rows.posterior(*_nearest_centre(points, centres))[1]


def first_statistics(
    rows: Rows, points: Points, k: int, count: int, rng: np.random.Generator
) -> Floats:
    """Return the statistics (count, k, width) of `count` partitions.

    The first is by fuzzy c-means. The last third are bare seeds, which vary more than k-means.
    """
    # The means span under k axes, and noise on the rest misleads k-means.
    if len(rows) / _MANY > points.coordinates.shape[1] > _MANY * k:
        points = points.on_leading_axes(2 * k, rng)
    centres = seed_centres(points, k, count, rng)
    centres[0] = fuzzy_c_means(points, centres[0])
    if (improved := count - count // 3) > 1:
        centres[1:improved] = k_means(points, centres[1:improved])
    return soften(np.stack([rows.accumulate(partition(points, each)) for each in centres]))


def random_statistics(
    rows: Rows, points: Points, k: int, count: int, rng: np.random.Generator
) -> Floats:
    """Return the statistics of `count` partitions around rows drawn at random."""
    seeds = (points.at(rng.choice(len(rows), k, replace=len(rows) < k)) for _ in range(count))
    return soften(np.stack([rows.accumulate(partition(points, each)) for each in seeds]))


def marks(statistics: Floats) -> Floats:
    """Return k numbers that tell partitions (..., k, width) apart, in any order of components."""
    return np.sort(statistics @ np.cos(np.arange(statistics.shape[-1])))


def soften(statistics: Floats, trace: float = 0.002) -> Floats:
    """Give each component a trace of every row, so that no start rules a part out."""
    return (1 - trace) * statistics + trace * statistics.mean(axis=-2, keepdims=True)
