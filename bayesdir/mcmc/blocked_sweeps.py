"""Gibbs sweeps that draw a lattice point for every cluster, and then all the labels.

A row then costs one look-up for each split, where a collapsed step sums over all its points. Small
clusters hold on to their rows in these sweeps, but large ones drift many times faster.
"""

import math
from typing import Any

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.mcmc.clusters import Clusters, assign
from bayesdir.mcmc.partition_moves import leave
from bayesdir.mcmc.shared_lattice import Tabulated
from bayesdir.special.jit import kernel, leaf_kernel
from bayesdir.special.lanes import STRIDE, load, repeated, store, total

SECONDS_PER_SEAT = 4.5e-8  # of a sweep, for each row and cluster


@kernel
def blocked_sweeps(
    count: int, table: Tabulated, clusters: Clusters, rng: np.random.Generator
) -> None:
    """Make so many sweeps in place. No cluster opens or closes."""
    used, rows = np.flatnonzero(clusters.sizes), len(clusters.labels)
    labels, sizes = clusters.labels.copy(), clusters.sizes[used]
    seats, own = np.searchsorted(used, labels), np.empty(len(used))
    scores: Any = np.empty((len(used), table.by_point.shape[1]), np.float32)
    points = np.empty(len(table.edges) - 1, np.uint64)
    for _ in range(count):
        for seat, slot in enumerate(used):
            _draw_points(table.edges, clusters.posteriors[slot], rng.random(len(points)), points)
            _score(table.by_point, points, math.log(rng.standard_gamma(sizes[seat])), scores[seat])
        backwards = rng.random() < 0.5  # which makes the sweep reversible
        for row in range(rows - 1, -1, -1) if backwards else range(rows):
            home = seats[row]
            if sizes[home] > 1:
                for seat, slot in enumerate(used):
                    own[seat] = scores[seat, row] + clusters.carried[row, slot]
                away = leave(home, own, rng)
                sizes[home] -= 1
                sizes[away] += 1
                seats[row], labels[row] = away, used[away]
        assign(table, clusters, labels)


@leaf_kernel
def _draw_points(edges: Ints, chances: Floats, luck: Floats, points: Any) -> None:
    """Draw a point at each split, by inverting the uniforms: first its lanes, and then the lane."""
    for s in range(len(points)):
        g, left, last = edges[s], np.float32(luck[s]), edges[s + 1] - STRIDE
        while g < last and left >= total(load(chances, g)):
            left -= total(load(chances, g))
            g += STRIDE
        point = g
        for at in range(g, g + STRIDE - np.uint64(1)):
            left -= chances[at]
            point += np.uint64(left >= 0)
        points[s] = point


@leaf_kernel
def _score(by_point: Floats, points: Any, log_weight: float, scores: Floats) -> None:
    """Set each row's score to the log weight plus its log-likelihood at these points."""
    for row in range(np.uint64(0), np.uint64(len(scores)), STRIDE):
        sums = repeated(np.float32(log_weight))
        for point in points:
            sums = sums + load(by_point[point], row)
        store(scores, row, sums)
