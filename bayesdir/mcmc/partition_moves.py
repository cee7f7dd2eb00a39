"""Collapsed Gibbs and split-merge moves on the partition of a Chinese restaurant.

A new cluster takes an empty slot at random, so the moves are reversible for the slots too.
"""

import math

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints
from bayesdir.families.running_evidence import RunningEvidence as Evidence
from bayesdir.mcmc.clusters import (
    PRIOR,
    SPARE,
    Clusters,
    Groups,
    copy,
    gain_of,
    settle,
    shift,
    summarize_slot,
)
from bayesdir.special.jit import kernel

# In a list of moves, a row stands for its Gibbs step, and later numbers for those of the groups.
SPLIT_OR_MERGE, REDIVIDE = -1, -2


@kernel
def run_moves(
    moves: Ints, evidence: Evidence, groups: Groups, clusters: Clusters, concentration: float,
    power: float, rng: np.random.Generator,
) -> Bools:  # fmt: skip
    """Make the moves in place, with the likelihood raised to `power`. Say which were taken."""
    count, taken = len(clusters.labels), np.zeros(len(moves), np.bool_)
    for turn, move in enumerate(moves):
        if 0 <= move < count:
            home = clusters.labels[move]
            new = home if clusters.sizes[home] == 1 else _free_slot(clusters.sizes, rng)
            away = leave(
                home, log_chances(move, new, evidence, clusters, concentration, power), rng
            )
            if home != away:
                taken[turn] = True
                shift(evidence, clusters, move, away)
                settle(evidence, clusters, home, away)
            continue
        if move < 0:
            home, away, rows, margin = _divide(
                move == REDIVIDE, evidence, clusters, concentration, power, rng
            )
            if not (
                len(rows) and power * gain_of(evidence, clusters, home, away, rows) + margin > 0
            ):
                continue
        else:
            start, stop = groups.spans[move - count]
            group = groups.order[start:stop]
            home, away, rows = _regroup(group, evidence, clusters, concentration, power, rng)
        if home != away:
            taken[turn] = True
            for row in rows:
                shift(evidence, clusters, row, home + away - clusters.labels[row])
            settle(evidence, clusters, home, away)
    return taken


@kernel
def _free_slot(sizes: Ints, rng: np.random.Generator) -> int:
    """Draw an empty slot, or return -1 if no cluster may open."""
    empty = 0
    for size in sizes:
        empty += size == 0
    skip = int(rng.random() * empty)
    for slot in range(len(sizes)):
        skip -= sizes[slot] == 0
        if skip < 0:
            return slot
    return -1


@kernel
def log_chances(
    row: int, new: int, evidence: Evidence, clusters: Clusters, concentration: float, power: float
) -> Floats:
    """Score each slot for a row, given the other rows. In the slot `new` it would be alone."""
    home, sizes = clusters.labels[row], clusters.sizes
    scores = np.full(len(sizes), -math.inf)
    for slot in range(len(sizes)):
        others = sizes[slot] - (slot == home)
        if others or slot == new:
            posterior = clusters.posteriors[slot if others else PRIOR]
            fit = evidence.log_predictive(row, posterior, slot == home and others > 0)
            fit += clusters.carried[row, slot] + (0.0 if others else clusters.evidences[PRIOR])
            scores[slot] = math.log(others if others else concentration) + power * fit
    return scores


@kernel
def _regroup(
    group: Ints, evidence: Evidence, clusters: Clusters, concentration: float, power: float,
    rng: np.random.Generator,
) -> tuple[int, int, Ints]:  # fmt: skip
    """Draw a cluster for those of a group that sit with one of it, where no other of it sits."""
    home, sizes = clusters.labels[group[int(rng.random() * len(group))]], clusters.sizes
    rows, scores = group[clusters.labels[group] == home], np.zeros(len(sizes))
    if len(rows) == 1:
        return home, home, rows
    for row in group:
        if clusters.labels[row] != home:
            scores[clusters.labels[row]] = -math.inf
    together, sums = clusters.sums[SPARE], clusters.sums[SPARE + 1]
    together[:] = 0.0
    for row in rows:
        evidence.add(row, 1.0, together)
    new = home if sizes[home] == len(rows) else _free_slot(sizes, rng)
    for slot in range(len(sizes)):
        if scores[slot] or not (slot == new or sizes[slot]):
            scores[slot] = -math.inf
            continue
        others = sizes[slot] - len(rows) * (slot == home)
        before, sign = (
            clusters.sums[slot if others else PRIOR],
            -1 if slot == home and others else 1,
        )
        for at in range(len(sums)):
            sums[at] = before[at] + sign * together[at]
        fit = summarize_slot(evidence, clusters, SPARE + 1)
        fit = sign * (fit - clusters.evidences[slot]) if others else fit
        for row in rows:
            fit += clusters.carried[row, slot]
        seating = -math.lgamma(others) if others else math.log(concentration)
        scores[slot] = math.lgamma(others + len(rows)) + seating + power * fit
    return home, leave(home, scores, rng), rows


@kernel
def _divide(
    again: bool, evidence: Evidence, clusters: Clusters, concentration: float, power: float,
    rng: np.random.Generator,
) -> tuple[int, int, Ints, float]:  # fmt: skip
    """Draw two rows. Split their cluster or merge their two, or else divide those two `again`.

    Returns the two slots, the rows that change sides, and the margin by which the proposal passes
    if it leaves the likelihood as it is.
    """
    labels, count = clusters.labels, len(clusters.labels)
    first = int(rng.random() * count)
    second = (first + 1 + int(rng.random() * (count - 1))) % count
    home, away, nobody = labels[first], labels[second], np.empty(0, np.int64)
    together = home == away
    if together:
        away = _free_slot(clusters.sizes, rng)
        if again or away < 0:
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
        margin -= _allocate(evidence, clusters, order, after, True, power, rng)
    margin += _log_seating(size, int(after.sum()), concentration)
    margin -= _log_seating(size, int(before.sum()), concentration)
    rows = order[before != after]
    if len(rows) and not together:
        # The chance of proposing the present division is at most one, so most fail without it.
        if margin + power * gain_of(evidence, clusters, home, away, rows) < 0:
            return home, away, nobody, 0.0
        margin += _allocate(evidence, clusters, order, before, False, power, rng)
    return home, away, rows, margin


@kernel
def _log_seating(rows: int, apart: int, concentration: float) -> float:
    if not apart:
        return math.lgamma(rows)
    return math.log(concentration) + math.lgamma(apart) + math.lgamma(rows - apart)


@kernel
def _allocate(
    evidence: Evidence, clusters: Clusters, order: Ints, follows: Bools, drawing: bool,
    power: float, rng: np.random.Generator,
) -> float:  # fmt: skip
    """Let each row follow the first or the second, given those before it (Dahl 2003).

    Draws the choices into `follows` or only scores them, and returns their log probability.
    """
    follows[1], log_chance, followers, halves = True, 0.0, 1, clusters.posteriors[SPARE:]
    for side in range(2):
        copy(clusters.posteriors[PRIOR], halves[side])
        evidence.absorb(order[side], halves[side])
    for at in range(2, len(order)):
        odds = evidence.log_predictive(order[at], halves[1], False)
        odds -= evidence.log_predictive(order[at], halves[0], False)
        odds = power * odds + math.log(followers / (at - followers))
        if drawing:
            follows[at] = rng.random() * (1 + math.exp(-odds)) < 1
        log_chance -= np.logaddexp(0.0, -odds if follows[at] else odds)
        followers += follows[at]
        evidence.absorb(order[at], halves[int(follows[at])])
    return log_chance


@kernel
def leave(home: int, scores: Floats, rng: np.random.Generator) -> int:
    """Make a Gibbs step that prefers to move (Liu 1996), which lets clusters drift faster."""
    top = scores.max()
    for slot in range(len(scores)):
        scores[slot] = math.exp(scores[slot] - top) if scores[slot] > top - 40 else 0.0
    staying, scores[home] = scores[home], 0.0
    leaving, away = scores.sum(), draw_index(scores, rng)
    if away < 0 or not rng.random() * (leaving - scores[away] + staying) < leaving:
        return home
    return away


@kernel
def draw_index(weights: Floats, rng: np.random.Generator) -> int:
    """Draw an index in proportion to the weights, or return -1 if all are zero."""
    left, chosen = rng.random() * weights.sum(), -1
    for index in range(len(weights)):
        if weights[index] > 0 and left >= 0:
            left, chosen = left - weights[index], index
    return chosen
