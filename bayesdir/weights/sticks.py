"""Truncated stick-breaking weights, for a Dirichlet process."""

import math
from dataclasses import dataclass

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.em.objective import PointWeights, log_shares, residuals
from bayesdir.mcmc.open_k import OpenK
from bayesdir.mcmc.state import State, Weights
from bayesdir.special.jit import kernel
from bayesdir.special.variates import log_gamma_draws
from bayesdir.weights import stick_moves


class StickWeights(Weights):
    """k weights broken off a stick by Beta(1, concentration) shares; the last takes the rest."""

    tuner = OpenK
    seat = staticmethod(stick_moves.seat)

    @property
    def rule(self) -> PointWeights:
        return PointWeights(1.0)

    def log_labels(self, sizes: Floats, concentration: float) -> Floats:
        return _log_stick_labels(sizes, concentration)

    def draw(self, sizes: Floats, concentration: float, rng: np.random.Generator) -> Floats:
        later = sizes.sum() - np.cumsum(sizes[:-1])
        taken, left = log_gamma_draws(np.array([sizes[:-1] + 1, later + concentration]), rng)
        total = np.logaddexp(taken, left)
        log_weights = np.zeros(self.k)
        log_weights[:-1] = taken - total
        log_weights[1:] += np.cumsum(left - total)
        return log_weights

    def within(self, slots: Ints, state: State) -> PointWeights:
        return _Within(given=(slots, state.log_weights, *self.exponents(state.concentration)))

    def exponents(self, concentration: float) -> tuple[Floats, Floats]:
        own, rest = np.ones((2, self.k))
        own[-1], rest[0], rest[-1] = concentration, concentration + 1, 0
        return own, rest

    def visiting_order(self, rng: np.random.Generator) -> Ints:
        return np.arange(self.k)

    def move(self, state: State, rng: np.random.Generator) -> State:
        state = stick_moves.reorder(self, state, rng)
        if rng.random() < 0.25:  # these matter only where the truncation binds
            state = stick_moves.swap(self, state, rng)
            if self.learned:
                state = stick_moves.walk_concentration(self, state, rng)
        return state

    def describe(self) -> list[str]:
        concentration = "~ Gamma(1, 1)" if self.learned else f"= {self.concentration:.3g}"
        return [
            f"weights: {self.k} sticks, each share ~ Beta(1, concentration)",
            f"concentration {concentration}",
        ]


@dataclass(frozen=True, kw_only=True)
class _Within(PointWeights):
    given: tuple  # the slots, all ln weights, and the exponents

    def log_weights(self, log_sizes: Floats) -> tuple[Floats, Floats | float]:
        log_weights = log_shares(log_sizes)
        return log_weights, _density(log_weights, *self.given)[0]

    def slope(self, log_weights: Floats, sizes: Floats) -> Floats:
        return residuals(sizes + _density(log_weights, *self.given)[1], log_weights)


@kernel
def _log_stick_labels(sizes: Floats, concentration: float) -> Floats:
    """Sum over all sticks but the last of ln(c B(1 + n_j, c + rows on later sticks))."""
    out = np.zeros(len(sizes))
    for b in range(len(sizes)):
        later = sizes[b, -1] + concentration
        for j in range(sizes.shape[1] - 2, -1, -1):
            out[b] += math.log(concentration / (later + sizes[b, j]))
            if sizes[b, j] > 0:
                out[b] += math.lgamma(1 + sizes[b, j]) + math.lgamma(later)
                later += sizes[b, j]
                out[b] -= math.lgamma(later)
    return out


@kernel
def _density(
    log_shares: Floats, slots: Ints, others: Floats, own: Floats, rest: Floats
) -> tuple[Floats, Floats]:
    """Return the log density that `exponents` states, and its gradient in the slots' ln weights."""
    value, slope, total = np.zeros(len(log_shares)), np.empty(log_shares.shape), -math.inf
    for slot in slots:
        total = np.logaddexp(total, others[slot])
    for b in range(len(log_shares)):
        log_weights, later = others.copy(), -math.inf
        for a, slot in enumerate(slots):
            log_weights[slot], slope[b, a] = total + log_shares[b, a], own[slot]
        for j in range(len(others) - 1, -1, -1):
            later = np.logaddexp(later, log_weights[j])
            value[b] += own[j] * log_weights[j] - rest[j] * later
            for a, slot in enumerate(slots):
                if slot >= j:
                    slope[b, a] -= rest[j] * math.exp(log_weights[slot] - later)
    return value, slope
