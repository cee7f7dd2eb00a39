"""Collapsed Gibbs and split-merge moves on the partition of a Chinese restaurant.

Each move is first made as if all clusters had one lattice, on which every row's likelihood is
tabulated. The few that pass are then judged on the clusters' own lattices, which makes them exact
(delayed acceptance, Christen and Fox 2005).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints
from bayesdir.mcmc.lattice import Splits, add_row, draw_index, lay, normalize
from bayesdir.mcmc.wide_splits import WideSplits, draw_wide, log_wide
from bayesdir.special.jit import kernel, vector_kernel

# In a list of moves, a row stands for its Gibbs step, and later numbers for those of the groups.
SPLIT_OR_MERGE, REDIVIDE = -1, -2


class Table(NamedTuple):
    """Each row's likelihood on the shared lattice, (rows, splits, points) in float32."""

    logs: Floats
    values: Floats
    informative: Bools  # (rows, splits)
    order: Ints  # of the rows, such that
    groups: Ints  # each of these (start, stop) holds rows that are alike


class Clusters(NamedTuple):
    """The clusters by slot. The last stays empty, and holds the prior on the shared lattice."""

    labels: Ints
    sizes: Ints
    points: Floats  # of each one's own lattices
    logs: Floats  # (2, slots, splits, points): ln(prior mass * likelihood), shared and then own
    evidences: Floats  # (2, slots): the logs, summed over points and multiplied over splits
    chances: Floats  # each one's posterior on the shared lattice, in float32
    wide: Floats  # (slots, branches): each one's ln alpha at the splits of more than two


SHARED, OWN = 0, 1


@kernel
def run_moves(
    moves: Ints, splits: Splits, wide: WideSplits, table: Table, clusters: Clusters,
    concentration: float, scale: float, rng: np.random.Generator,
) -> Floats:  # fmt: skip
    """Make the moves in place. Return how many passed the first test, and how many both."""
    passed, logs = np.zeros(2), np.empty((2, 2, *clusters.logs.shape[2:]))
    chances: Any = np.empty((3, *clusters.chances.shape[1:]), np.float32)
    for move in moves:
        margin = math.inf  # a Gibbs step has passed the first test by being drawn
        if move >= len(table.order):
            start, stop = table.groups[move - len(table.order)]
            rows = table.order[start:stop]
            home, away = _regroup(
                rows, table, clusters, concentration, logs[SHARED], chances[2], rng
            )
        elif move >= 0:
            rows = np.full(1, move)
            home, away = _gibbs(move, table, clusters, concentration, rng)
        else:
            home, away, rows, margin = _divide(
                move == REDIVIDE, table, clusters, concentration, logs[SHARED], chances, rng
            )
        if home == away or not len(rows):
            continue
        sizes = _sizes_after(clusters, home, away, rows)
        shared = _on_shared(table, clusters, home, away, rows, logs[SHARED], chances)
        gain = shared.sum() - clusters.evidences[SHARED, home] - clusters.evidences[SHARED, away]
        if not gain + margin > 0:
            continue
        passed[0] += 1

        own, exact = np.zeros(2), 0.0
        for side, slot in enumerate((home, away)):
            points, out = clusters.points[slot], logs[OWN, side]
            if clusters.sizes[slot]:
                copy(clusters.logs[OWN, slot], out)
            else:
                lay(splits, rng.random((2, len(out))), scale, points, out)
                draw_wide(wide, splits, scale, clusters.wide[slot], rng)
            for row in rows:
                sign = -1.0 if clusters.labels[row] == slot else 1.0
                exact += sign * log_wide(wide, splits.counted, row, clusters.wide[slot])
                if sizes[side]:
                    add_row(splits, row, sign, points, out)
            own[side] = normalize(out, chances[2]) if sizes[side] else 0.0
            exact += own[side] - clusters.evidences[OWN, slot]
        if not exact - gain > -rng.standard_exponential():
            continue
        passed[1] += 1

        for row in rows:
            clusters.labels[row] = home + away - clusters.labels[row]
        for side, slot in enumerate((home, away)):
            clusters.sizes[slot] = sizes[side]
            clusters.evidences[SHARED, slot] = shared[side]
            clusters.evidences[OWN, slot] = own[side]
            copy(logs[SHARED, side], clusters.logs[SHARED, slot])
            copy(logs[OWN, side], clusters.logs[OWN, slot])
            copy(chances[side], clusters.chances[slot])
    return passed


@kernel
def _free_slot(clusters: Clusters) -> int:
    """Return the first empty slot, which is the last one only if no cluster may open."""
    return int(np.argmin(clusters.sizes))


@kernel
def _gibbs(
    row: int, table: Table, clusters: Clusters, concentration: float, rng: np.random.Generator
) -> tuple[int, int]:
    """Draw a row's cluster given the others. Return the two slots."""
    home, sizes, prior = clusters.labels[row], clusters.sizes, len(clusters.sizes) - 1
    scores = np.full(prior, -math.inf)
    for slot in range(prior):
        others = sizes[slot] - 1 if slot == home else sizes[slot]
        if others > 0:
            chances = clusters.chances[slot]
            scores[slot] = math.log(others) + _log_predictive(table, row, chances, slot == home)
    new = home if sizes[home] == 1 else _free_slot(clusters)
    if new < prior:
        alone = _log_predictive(table, row, clusters.chances[prior], False)
        scores[new] = math.log(concentration) + alone
    return home, _draw_slot(scores, rng)


@kernel
def _regroup(
    rows: Ints, table: Table, clusters: Clusters, concentration: float, logs: Floats,
    chances: Floats, rng: np.random.Generator,
) -> tuple[int, int]:  # fmt: skip
    """Draw the cluster of a group of rows, if they are all in one. Return the two slots."""
    home, sizes, prior = clusters.labels[rows[0]], clusters.sizes, len(clusters.sizes) - 1
    for row in rows:
        if clusters.labels[row] != home:
            return home, home
    together, scores = logs[0], np.full(prior, -math.inf)
    together[:] = 0.0
    for row in rows:
        add_tabulated(table, row, 1.0, together)
    new = home if sizes[home] == len(rows) else _free_slot(clusters)
    for slot in range(prior):
        others, sign = (sizes[slot] - len(rows), -1.0) if slot == home else (sizes[slot], 1.0)
        if others > 0:
            _add(clusters.logs[SHARED, slot], sign, together, logs[1])
            gain = sign * (normalize(logs[1], chances) - clusters.evidences[SHARED, slot])
            scores[slot] = gain + math.lgamma(others + len(rows)) - math.lgamma(others)
        elif slot == new:
            _add(clusters.logs[SHARED, prior], 1.0, together, logs[1])
            alone = normalize(logs[1], chances)
            scores[slot] = alone + math.log(concentration) + math.lgamma(len(rows))
    return home, _draw_slot(scores, rng)


@kernel
def _draw_slot(scores: Floats, rng: np.random.Generator) -> int:
    top = scores.max()
    for slot in range(len(scores)):
        scores[slot] = math.exp(scores[slot] - top)
    return draw_index(scores, rng)


@kernel
def _divide(
    again: bool, table: Table, clusters: Clusters, concentration: float, logs: Floats,
    chances: Floats, rng: np.random.Generator,
) -> tuple[int, int, Ints, float]:  # fmt: skip
    """Draw two rows. Split their cluster or merge their two, or else divide those two `again`.

    Returns the two slots, the rows that change sides, and the margin by which the proposal passes
    if it leaves the evidence as it is.
    """
    labels, count = clusters.labels, len(clusters.labels)
    first = int(rng.random() * count)
    second = (first + 1 + int(rng.random() * (count - 1))) % count
    home, away, nobody = labels[first], labels[second], np.empty(0, np.int64)
    together = home == away
    if together:
        away = _free_slot(clusters)
        if again or away == len(clusters.sizes) - 1:
            return home, away, nobody, 0.0
    order, size = np.empty(count, np.int64), 2
    order[0], order[1] = first, second
    for row in range(count):
        if (labels[row] == home or labels[row] == away) and row != first and row != second:
            place = 2 + int(rng.random() * (size - 1))
            order[size] = order[place]
            order[place], size = row, size + 1
    order, margin = order[:size], rng.standard_exponential()
    before, after = labels[order] == away, np.zeros(size, np.bool_)
    if together or again:
        margin -= _allocate(table, clusters.chances[-1], order, after, True, chances, rng)
    margin += _log_seating(size, int(after.sum()), concentration)
    margin -= _log_seating(size, int(before.sum()), concentration)
    rows = order[before != after]
    if len(rows) and not together:
        # The chance of proposing the present division is at most one, so most fail without it.
        gain = _on_shared(table, clusters, home, away, rows, logs, chances).sum()
        if margin + gain < clusters.evidences[SHARED, home] + clusters.evidences[SHARED, away]:
            return home, away, nobody, 0.0
        margin += _allocate(table, clusters.chances[-1], order, before, False, chances, rng)
    return home, away, rows, margin


@kernel
def _log_seating(rows: int, apart: int, concentration: float) -> float:
    if not apart:
        return math.lgamma(rows)
    return math.log(concentration) + math.lgamma(apart) + math.lgamma(rows - apart)


@kernel
def _allocate(
    table: Table, prior: Floats, order: Ints, follows: Bools, drawing: bool, halves: Floats,
    rng: np.random.Generator,
) -> float:  # fmt: skip
    """Let each row follow the first or the second, given those before it (Dahl 2003).

    Draws the choices into `follows` or only scores them, and returns their log probability.
    """
    follows[1], log_chance, followers = True, 0.0, 1
    for side in range(2):
        copy(prior, halves[side])
        _absorb(table, order[side], halves[side])
    for at in range(2, len(order)):
        odds = math.log(followers / (at - followers))
        odds += _log_predictive(table, order[at], halves[1], False)
        odds -= _log_predictive(table, order[at], halves[0], False)
        if drawing:
            follows[at] = rng.random() * (1 + math.exp(-odds)) < 1
        log_chance -= np.logaddexp(0.0, -odds if follows[at] else odds)
        followers += follows[at]
        _absorb(table, order[at], halves[int(follows[at])])
    return log_chance


@kernel
def _sizes_after(clusters: Clusters, home: int, away: int, rows: Ints) -> tuple[int, int]:
    leaving = 0
    for row in rows:
        leaving += 1 if clusters.labels[row] == home else -1
    return clusters.sizes[home] - leaving, clusters.sizes[away] + leaving


@kernel
def _on_shared(
    table: Table, clusters: Clusters, home: int, away: int, rows: Ints, logs: Floats,
    chances: Floats,
) -> Floats:  # fmt: skip
    """Fill in two clusters' logs and chances once some rows change sides; return the evidences."""
    sizes, evidences = _sizes_after(clusters, home, away, rows), np.zeros(2)
    for side, slot in enumerate((home, away)):
        if sizes[side]:
            copy(clusters.logs[SHARED, slot if clusters.sizes[slot] else -1], logs[side])
            for row in rows:
                add_tabulated(table, row, -1.0 if clusters.labels[row] == slot else 1.0, logs[side])
            evidences[side] = normalize(logs[side], chances[side])
    return evidences


@vector_kernel
def add_tabulated(table: Table, row: int, sign: float, logs: Floats) -> None:
    """Add a row's log-likelihood on the shared lattice."""
    terms, informative = table.logs, table.informative
    for s in range(len(logs)):
        if informative[row, s]:
            for g in range(logs.shape[1]):
                logs[s, g] += sign * terms[row, s, g]


@vector_kernel
def _log_predictive(table: Table, row: int, chances: Floats, member: bool) -> float:
    """Return the log density of a row given a cluster's other rows."""
    values, informative, total, product = table.values, table.informative, 0.0, 1.0
    for s in range(len(chances)):
        if not informative[row, s]:
            continue
        mean = np.float32(0)
        if member:
            for g in range(chances.shape[1]):
                mean += chances[s, g] / values[row, s, g]
        else:
            for g in range(chances.shape[1]):
                mean += chances[s, g] * values[row, s, g]
        product *= np.float64(mean)
        if not 1e-250 < product < 1e250:
            total, product = total + math.log(product), 1.0
    total += math.log(product)
    return -total if member else total


@vector_kernel
def _absorb(table: Table, row: int, chances: Floats) -> None:
    values, informative, least = table.values, table.informative, np.float32(1e-20)
    for s in range(len(chances)):
        if informative[row, s]:
            total = np.float32(0)
            for g in range(chances.shape[1]):
                total += chances[s, g] * values[row, s, g]
            scale = np.float32(1) / total
            for g in range(chances.shape[1]):
                chance = chances[s, g] * values[row, s, g] * scale
                chances[s, g] = chance if chance > least else least


@vector_kernel
def _add(logs: Floats, sign: float, terms: Floats, out: Floats) -> None:
    for s in range(len(logs)):
        for g in range(logs.shape[1]):
            out[s, g] = logs[s, g] + sign * terms[s, g]


@vector_kernel
def copy(source: Floats, out: Floats) -> None:
    """numba's own assignment of arrays is slow to compile and to run."""
    for s in range(len(source)):
        for g in range(source.shape[1]):
            out[s, g] = source[s, g]
