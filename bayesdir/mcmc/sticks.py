"""Moves on the order of the sticks and on their concentration, with the weights integrated out."""

import math

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.mcmc.state import State, Target, accept


def reorder(target: Target, state: State, rng: np.random.Generator) -> bool:
    """Redraw the concentration and the order of the clusters given the partition alone.

    Without truncation this is an exact Gibbs step: Escobar and West's (1995) for the
    concentration, then a size-biased order with geometric gaps. The truncated prior differs
    only when the last stick is occupied, and a Metropolis test corrects for that.
    """
    sizes, k = state.sizes, target.weights.k
    occupied, concentration = np.flatnonzero(sizes), state.concentration
    if target.weights.learned:
        concentration = _draw_concentration(concentration, len(occupied), len(state.labels), rng)
    clusters = occupied[np.argsort(rng.standard_exponential(len(occupied)) / sizes[occupied])]
    remaining = np.cumsum(sizes[clusters][::-1])[::-1]
    slots = np.cumsum(rng.geometric(remaining / (remaining + concentration))) - 1
    if slots[-1] >= k:
        return False
    last = sizes[clusters[-1]] if slots[-1] == k - 1 else 0.0
    gain = _log_truncation(last, concentration) - _log_truncation(sizes[-1], state.concentration)
    if not accept(gain, rng):
        return False
    source, free = np.empty(k, dtype=np.int64), np.ones(k, dtype=bool)
    free[slots] = False
    source[slots], source[free] = clusters, np.flatnonzero(sizes == 0)
    _permute(state, source)
    state.concentration = concentration
    return True


def swap(target: Target, state: State, rng: np.random.Generator) -> bool:
    """Exchange an occupied stick with any other. This still mixes where the truncation binds."""
    k, occupied = target.weights.k, np.flatnonzero(state.sizes)
    one = occupied[rng.integers(len(occupied))]
    other = (one + rng.integers(1, k)) % k
    source = np.arange(k)
    source[[one, other]] = other, one
    before, after = target.weights.log_labels(
        np.array([state.sizes, state.sizes[source]]), state.concentration
    )
    if accepted := accept(after - before, rng):
        _permute(state, source)
    return accepted


def walk_concentration(target: Target, state: State, rng: np.random.Generator) -> bool:
    """Take a random-walk step in the log of a learned concentration, given the labels."""
    sizes: Floats = state.sizes[None].copy()

    def log_density(concentration: float) -> float:
        prior = math.log(concentration) - concentration
        return float(target.weights.log_labels(sizes, concentration)[0]) + prior

    proposal = state.concentration * math.exp(0.7 * rng.standard_normal())
    if accepted := accept(log_density(proposal) - log_density(state.concentration), rng):
        state.concentration = proposal
    return accepted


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


def _permute(state: State, source: Ints) -> None:
    state.theta, state.statistics = state.theta[source], state.statistics[source]
    state.labels = np.argsort(source)[state.labels]
