"""The two priors on a mixture's weights, as the moves need them."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammaln

from bayesdir.arrays import Floats, Ints
from bayesdir.em.objective import PointWeights, log_shares, residuals
from bayesdir.special.jit import kernel
from bayesdir.special.variates import log_gamma_draws


@dataclass(frozen=True)
class DirichletWeights:
    """k weights ~ Dirichlet(concentration, ..., concentration)."""

    k: int
    concentration: float = 1.0
    learned = False

    def log_labels(self, sizes: Floats, concentration: float) -> Floats:
        """Return ln P(labels), up to a constant, for each row of sizes (batch, k)."""
        return gammaln(sizes + concentration).sum(axis=1)

    def draw(self, sizes: Floats, concentration: float, rng: np.random.Generator) -> Floats:
        """Return ln weights drawn given the labels."""
        return log_shares(log_gamma_draws(sizes + concentration, rng)[None])[0]

    def within(self, slots: Ints, log_weights: Floats, concentration: float) -> PointWeights:
        """Return the prior of the ratios of some weights, given their sum and the others."""
        return PointWeights(concentration)

    def exponents(self, concentration: float) -> tuple[Floats, Floats]:
        """Return a and b: weights that need not sum to one have, in their log ratios, the density
        prod_j w_j^a_j / (w_j + ... + w_last)^b_j.
        """
        return np.full(self.k, concentration), self.k * concentration * np.eye(1, self.k)[0]

    def describe(self) -> list[str]:
        """Return the prior, one statement a line."""
        return [f"weights ~ Dirichlet({self.concentration:.3g})"]


@dataclass(frozen=True)
class StickWeights:
    """k weights broken off a stick by Beta(1, concentration) shares; the last takes the rest.

    If `learned`, the concentration is Gamma(1, 1) and the field is only where it starts.
    """

    k: int
    concentration: float = 1.0
    learned: bool = False

    def log_labels(self, sizes: Floats, concentration: float) -> Floats:
        """Return ln P(labels | concentration) for each row of sizes (batch, k)."""
        return _log_stick_labels(sizes, concentration)

    def draw(self, sizes: Floats, concentration: float, rng: np.random.Generator) -> Floats:
        """Return ln weights drawn given the labels."""
        later = sizes.sum() - np.cumsum(sizes[:-1])
        taken, left = log_gamma_draws(np.array([sizes[:-1] + 1, later + concentration]), rng)
        total = np.logaddexp(taken, left)
        log_weights = np.zeros(self.k)
        log_weights[:-1] = taken - total
        log_weights[1:] += np.cumsum(left - total)
        return log_weights

    def within(self, slots: Ints, log_weights: Floats, concentration: float) -> PointWeights:
        """Return the prior of the ratios of some weights, given their sum and the others."""
        return _SticksWithin(slots=slots, others=log_weights.copy(), concentration=concentration)

    def exponents(self, concentration: float) -> tuple[Floats, Floats]:
        """As `DirichletWeights.exponents`."""
        own, rest = np.ones((2, self.k))
        own[-1], rest[0], rest[-1] = concentration, concentration + 1, 0
        return own, rest

    def describe(self) -> list[str]:
        """Return the prior, one statement a line."""
        concentration = "~ Gamma(1, 1)" if self.learned else f"= {self.concentration:.3g}"
        return [
            f"weights: {self.k} sticks, each share ~ Beta(1, concentration)",
            f"concentration {concentration}",
        ]


type WeightPrior = DirichletWeights | StickWeights


@dataclass(frozen=True, kw_only=True)
class _SticksWithin(PointWeights):
    slots: Ints
    others: Floats = field(repr=False)
    concentration: float

    def _density(self, log_weights: Floats) -> tuple[Floats, Floats]:
        return _stick_density(log_weights, self.slots, self.others, self.concentration)

    def log_weights(self, log_sizes: Floats) -> tuple[Floats, Floats | float]:
        log_weights = log_shares(log_sizes)
        return log_weights, self._density(log_weights)[0]

    def slope(self, log_weights: Floats, sizes: Floats) -> Floats:
        return residuals(sizes + self._density(log_weights)[1], log_weights)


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
def _stick_density(
    log_shares: Floats, slots: Ints, others: Floats, concentration: float
) -> tuple[Floats, Floats]:
    """Return the log density of the log ratios in `slots`, and its gradient in their ln weights.

    The weights have density proportional to w_last^(c - 1) / prod_j (w_j + ... + w_last),
    over all j but the first and the last.
    """
    value, slope = np.zeros(len(log_shares)), np.ones(log_shares.shape)
    last, total = len(others) - 1, -math.inf
    for slot in slots:
        total = np.logaddexp(total, others[slot])
    for b in range(len(log_shares)):
        log_weights = others.copy()
        for a, slot in enumerate(slots):
            log_weights[slot] = total + log_shares[b, a]
            value[b] += log_shares[b, a]
            slope[b, a] += (concentration - 1) * (slot == last)
        rest = log_weights[last]
        value[b] += (concentration - 1) * rest
        for j in range(last - 1, 0, -1):
            rest = np.logaddexp(rest, log_weights[j])
            value[b] -= rest
            for a, slot in enumerate(slots):
                if slot >= j:
                    slope[b, a] -= math.exp(log_weights[slot] - rest)
    return value, slope
