"""What EM climbs: a mixture's log-likelihood plus its priors, for a batch of mixtures.

A batch of states is (mixtures, k, 1 + size): each component's log size, then its coordinates.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bayesdir.arrays import Bools, Floats
from bayesdir.families import Family, Likelihood, Rows
from bayesdir.special.differences import jacobian
from bayesdir.special.jit import kernel

# A component on fewer rows than this, and this much tighter than the rest, is a chance alignment.
_FEW_ROWS, _MUCH_TIGHTER = 8.0, math.log(30)


@dataclass(frozen=True)
class PointWeights:
    """Weights estimated as a point, with `pseudo` rows added to each component."""

    pseudo: float = 0.0
    may_be_empty: ClassVar[bool] = False

    def log_sizes(self, sizes: Floats) -> Floats:
        """The M-step."""
        return np.log(sizes + (self.pseudo + 1e-12 * sizes.sum(axis=-1, keepdims=True)))

    def log_weights(self, log_sizes: Floats) -> tuple[Floats, Floats | float]:
        """Return what the E-step takes for ln weights, and this rule's part of the objective."""
        log_weights = log_shares(log_sizes)
        return log_weights, self.pseudo * log_weights.sum(axis=1) if self.pseudo else 0.0

    def slope(self, log_weights: Floats, sizes: Floats) -> Floats:
        """Return the gradient of the objective in the log sizes."""
        return residuals(sizes + self.pseudo, log_weights)


@dataclass(frozen=True)
class Objective:
    """A likelihood with its family's prior, and a rule for the weights."""

    likelihood: Likelihood
    weights: PointWeights = PointWeights()

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @property
    def rows(self) -> Rows:
        return self.likelihood.rows

    def on(self, rows: Rows) -> "Objective":
        """Return the same objective on other rows."""
        return replace(self, likelihood=replace(self.likelihood, rows=rows))

    def mixture(self, state: Floats) -> Floats:
        """Return one state with ln weights in the place of its log sizes."""
        return join(self.weights.log_weights(state[None, :, 0].copy())[0][0], state[:, 1:])

    def _expect(self, states: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        theta = _theta(states)
        log_weights, penalty = self.weights.log_weights(states[..., 0].copy())
        likelihood, statistics = self.likelihood.expect(log_weights, theta)
        prior, prior_slope = self.family.log_prior(theta)
        value = likelihood + penalty + np.add.reduce(prior.reshape(log_weights.shape), axis=1)
        return value, statistics, theta, log_weights, prior_slope

    def expect(self, states: Floats) -> tuple[Floats, Floats]:
        """The E-step: return the objective (mixtures,) and the statistics (mixtures, k, width)."""
        return self._expect(states)[:2]

    def maximize(self, statistics: Floats, states: Floats | None = None) -> Floats:
        """The M-step, from the current states or from nothing."""
        flat = statistics.reshape(-1, statistics.shape[-1])
        start = None if states is None else _theta(states)
        theta = self.likelihood.maximize(flat, start)
        return join(self.weights.log_sizes(statistics[..., 0]), theta)

    def differentiate(self, states: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the objective, its gradient in the states, and the statistics."""
        value, statistics, theta, log_weights, prior_slope = self._expect(states)
        flat = statistics.reshape(len(theta), -1)
        slope = self.likelihood.gradient(theta, flat) + prior_slope
        return value, join(self.weights.slope(log_weights, statistics[..., 0]), slope), statistics

    def log_priors(self, states: Floats) -> Floats:
        """Return the part of the objective that is not the log-likelihood."""
        prior = self.family.log_prior(_theta(states))[0].reshape(states.shape[:2]).sum(axis=1)
        return prior + self.weights.log_weights(states[..., 0].copy())[1]

    def information(self, state: Floats) -> Floats:
        """Return minus the Hessian at one state, in all of its entries but the first.

        Only ratios of sizes matter, so the first log size is held fixed.
        """

        def slopes(points: Floats) -> Floats:
            gradient = self.differentiate(points.reshape(-1, *state.shape))[1]
            return gradient.reshape(points.shape)

        hessian = jacobian(slopes, state.ravel(), batch=max(1, 256 // len(state)))[1:, 1:]
        return -(hessian + hessian.T) / 2

    def runaway(self, states: Floats) -> Bools:
        """Say which components, (mixtures, k), have a precision on its way to infinity."""
        return self.family.runaway(_theta(states)).reshape(states.shape[:2])

    def collapsed(self, states: Floats, sizes: Floats) -> Bools:
        """Say which components, (mixtures, k), rest on too few rows to mean anything."""
        rows = sizes / self.rows.unit
        # Counts have a bounded likelihood, so their runaway precision is no sign of a collapse.
        collapsed = self.runaway(states) & ((rows < _FEW_ROWS) | (self.family.kind != "counts"))
        if states.shape[1] > 1 and rows.min() < max(_FEW_ROWS, self.family.fewest_rows):
            tightness = self.family.log_precision(_theta(states)).reshape(rows.shape)
            usual = np.vecdot(rows, tightness) / rows.sum(axis=1)
            collapsed |= (rows < _FEW_ROWS) & (tightness > usual[:, None] + _MUCH_TIGHTER)
            if self.weights.may_be_empty:
                return collapsed & (rows > 0.5)
            collapsed |= rows < self.family.fewest_rows
        return collapsed


def join(log_sizes: Floats, theta: Floats) -> Floats:
    """Return states from log sizes (..., k) and the matching coordinates."""
    states = np.empty((*log_sizes.shape, 1 + theta.shape[-1]))
    states[..., 0] = log_sizes
    states[..., 1:] = theta.reshape(*log_sizes.shape, -1)
    return states


def _theta(states: Floats) -> Floats:
    return states[..., 1:].copy().reshape(-1, states.shape[-1] - 1)


@kernel
def log_shares(log_sizes: Floats) -> Floats:
    """Return the log softmax of each row."""
    out = np.empty(log_sizes.shape)
    for row in range(len(out)):
        top, total = -math.inf, 0.0
        for j in range(out.shape[1]):
            top = max(top, log_sizes[row, j])
        for j in range(out.shape[1]):
            total += math.exp(log_sizes[row, j] - top)
        for j in range(out.shape[1]):
            out[row, j] = log_sizes[row, j] - top - math.log(total)
    return out


@kernel
def residuals(sizes: Floats, log_shares: Floats) -> Floats:
    """Return each size minus its share of the row's total."""
    out = np.empty(sizes.shape)
    for row in range(len(out)):
        total = 0.0
        for j in range(out.shape[1]):
            total += sizes[row, j]
        for j in range(out.shape[1]):
            out[row, j] = sizes[row, j] - total * math.exp(log_shares[row, j])
    return out
