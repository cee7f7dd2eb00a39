"""Comparing partitions, and summarising many by one."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesdir.arrays import Floats, Ints
from bayesdir.special.blocks import map_blocks
from bayesdir.special.jit import kernel

_CANDIDATES, _MOST_SWEEPS, _SPARE_CLUSTERS = 12, 20, 3


def contingency(one: Ints, other: Ints, shape: tuple[int, int] | None = None) -> Ints:
    """Return how many rows have each pair of labels."""
    rows, columns = shape or (one.max() + 1, other.max() + 1)
    cells = np.bincount(one.astype(np.int64) * columns + other, minlength=int(rows) * int(columns))
    return cells.reshape(rows, columns)


def adjusted_rand_index(one: Ints, other: Ints) -> float:
    """Return Hubert and Arabie's index: 1 for equal partitions, about 0 for unrelated ones."""
    table = contingency(one, other).astype(float)
    both, first, second, pairs = (
        float((sizes * (sizes - 1)).sum())
        for sizes in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    chance = first * second / max(pairs, 1)
    room = (first + second) / 2 - chance
    return (both - chance) / room if room else 1.0


def coclustering(draws: Ints) -> NDArray[np.float32]:
    """Return how often each two rows share a label in draws (draws, rows), as a share."""
    by_row = np.ascontiguousarray(draws.T, dtype=np.int16)
    together = np.empty((len(by_row), len(by_row)), np.float32)
    map_blocks(lambda rows: _agreement(by_row[rows], by_row, together[rows]), len(by_row), 64)
    return together


@kernel
def _agreement(some: Any, every: Any, out: Any) -> None:
    for j in range(len(every)):
        for i in range(len(some)):
            count = np.int16(0)  # narrow, so that the loop takes many draws at once
            for draw in range(every.shape[1]):
                count = np.int16(count + np.int16(some[i, draw] == every[j, draw]))
            out[i, j] = count / every.shape[1]


def expected_variation(partition: Ints, draws: Ints) -> float:
    """Return the mean variation of information, in nats, from draws (draws, rows) of labels."""

    def mass(sizes: Ints) -> float:
        return float(sizes[sizes > 0] @ np.log(sizes[sizes > 0]))

    own = mass(np.bincount(partition))
    others = [mass(np.bincount(draw)) - 2 * mass(contingency(partition, draw)) for draw in draws]
    return (own + float(np.mean(others))) / len(partition)


def summarize(draws: Ints, candidates: Ints) -> Ints:
    """Return a partition of low expected variation of information, largest cluster first.

    The best of the candidates is improved one row at a time, and by merges, until nothing gains
    (after Wade and Ghahramani 2018, and Dahl, Johnson and Mueller 2022).
    """
    tried = candidates[:: max(1, len(candidates) // _CANDIDATES)]
    few = draws[:: max(1, len(draws) // 50)]
    best = _by_size(min(tried, key=lambda candidate: expected_variation(candidate, few)))
    by_row = np.ascontiguousarray(draws.T)
    sizes = np.arange(draws.shape[1] + 2.0)
    mass = sizes * np.log(np.maximum(sizes, 1))
    for _ in range(_MOST_SWEEPS):
        shape = (int(draws.max()) + 1, int(best.max()) + 1 + _SPARE_CLUSTERS)
        tables = np.array([contingency(draw, best, shape) for draw in draws])
        moved = _sweep(best, by_row, tables, np.diff(mass))
        if not (_merge_one(best, tables, mass) or moved):
            break
        best = _by_size(best)
    return _by_size(best)


def _by_size(labels: Ints) -> Ints:
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _merge_one(labels: Ints, tables: Ints, mass: Floats) -> bool:
    """Make the merge of two clusters that gains most, if any gains."""
    sizes, best = tables[0].sum(axis=0), (-1e-9, 0, 0)
    for a in np.flatnonzero(sizes):
        for b in np.flatnonzero(sizes[:a]):
            one, other = tables[..., a], tables[..., b]
            shared = (mass[one + other] - mass[one] - mass[other]).sum() / len(tables)
            change = mass[sizes[a] + sizes[b]] - mass[sizes[a]] - mass[sizes[b]] - 2 * shared
            best = min(best, (change, int(a), int(b)))
    labels[labels == best[1]] = best[2]
    return best[1] != best[2]


@kernel
def _sweep(labels: Ints, by_row: Ints, tables: Ints, growth: Floats) -> int:
    """Move each row to its best cluster. `growth[n]` is (n + 1) ln(n + 1) - n ln n."""
    draws, _, clusters = tables.shape
    sizes, cost, moved = np.zeros(clusters, np.int64), np.empty(clusters), 0
    for label in labels:
        sizes[label] += 1
    for row in range(len(labels)):
        old = labels[row]
        sizes[old] -= 1
        for c in range(clusters):
            cost[c] = growth[sizes[c]] * draws / 2
        for draw in range(draws):
            tables[draw, by_row[row, draw], old] -= 1
            for c in range(clusters):
                cost[c] -= growth[tables[draw, by_row[row, draw], c]]
        new, lowest = old, math.inf
        for c in range(clusters):
            if cost[c] - 1e-9 * (c == old) < lowest:
                new, lowest = c, cost[c] - 1e-9 * (c == old)
        labels[row], moved = new, moved + (new != old)
        sizes[new] += 1
        for draw in range(draws):
            tables[draw, by_row[row, draw], new] += 1
    return moved
