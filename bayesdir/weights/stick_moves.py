"""Moves on the order of the sticks and on their concentration, with the weights integrated out."""

import math

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.mcmc.state import Allocation, State, Weights, accept


def reorder(weights: Weights, state: State, rng: np.random.Generator) -> State:
    """Redraw the concentration and the order of the clusters given the partition alone.

    Without truncation, Escobar and West's (1995) draw of the concentration is a Gibbs step.
    """
    sizes, k = state.allocation.sizes, weights.k
    occupied, concentration = np.flatnonzero(sizes), state.concentration
    if weights.learned:
        concentration = _draw_concentration(concentration, len(occupied), int(sizes.sum()), rng)
    if (slots := seat(sizes[occupied], concentration, state, rng)) is None:
        return state
    source, free = np.empty(k, dtype=np.int64), np.ones(k, dtype=bool)
    free[slots] = False
    source[slots], source[free] = occupied, np.flatnonzero(sizes == 0)
    return _permuted(state, source).changed(concentration=concentration)


def seat(
    sizes: Floats, concentration: float, state: State, rng: np.random.Generator
) -> Ints | None:
    """Return a stick for each cluster of a partition, or None if `state` must be kept instead.

    The partition and the concentration must come from `state` by a move that is reversible without
    truncation. The order is size-biased, with geometric gaps. The truncated prior differs only
    when the last stick is occupied, and a Metropolis test corrects for that.
    """
    before, order = state.allocation.sizes, np.argsort(rng.standard_exponential(len(sizes)) / sizes)
    remaining = np.cumsum(sizes[order][::-1])[::-1]
    slots = np.cumsum(rng.geometric(remaining / (remaining + concentration))) - 1
    if slots[-1] >= len(before):
        return None
    last = sizes[order[-1]] if slots[-1] == len(before) - 1 else 0.0
    gain = _log_truncation(last, concentration) - _log_truncation(before[-1], state.concentration)
    return slots[np.argsort(order)] if accept(gain, rng) else None


def swap(weights: Weights, state: State, rng: np.random.Generator) -> State:
    """Exchange an occupied stick with any other. This still mixes where the truncation binds."""
    k, occupied = weights.k, np.flatnonzero(sizes := state.allocation.sizes)
    one = occupied[rng.integers(len(occupied))]
    other = (one + rng.integers(1, k)) % k
    source = np.arange(k)
    source[[one, other]] = other, one
    before, after = weights.log_labels(np.array([sizes, sizes[source]]), state.concentration)
    return _permuted(state, source) if accept(after - before, rng) else state


def walk_concentration(weights: Weights, state: State, rng: np.random.Generator) -> State:
    """Take a random-walk step in the log of a learned concentration, given the labels."""
    sizes: Floats = state.allocation.sizes[None].copy()

    def log_density(concentration: float) -> float:
        prior = math.log(concentration) - concentration
        return float(weights.log_labels(sizes, concentration)[0]) + prior

    proposal = state.concentration * math.exp(0.7 * rng.standard_normal())
    gain = log_density(proposal) - log_density(state.concentration)
    return state.changed(concentration=proposal) if accept(gain, rng) else state


def _draw_concentration(
    current: float, clusters: int, rows: int, rng: np.random.Generator
) -> float:
    rate = 1 - math.log(rng.beta(current + 1, rows))
    one_more = rng.random() * (clusters + rows * rate) < clusters
    return rng.standard_gamma(clusters + one_more) / rate


def _log_truncation(last: float, concentration: float) -> float:
    """Return ln P(labels) under truncation minus without, given the rows on the last stick."""
    if last == 0:
        return 0.0
    joined = math.lgamma(1 + last + concentration)
    return joined - math.lgamma(1 + last) - math.lgamma(1 + concentration)


def _permuted(state: State, source: Ints) -> State:
    labels, statistics, likelihood = state.allocation
    allocation = Allocation(np.argsort(source)[labels], statistics[source], likelihood)
    return state.changed(theta=state.theta[source], allocation=allocation)
