"""Variational EM for a stick-breaking mixture: Beta factors for the sticks, MAP components."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import betaln, digamma, gammaln

from bayesdir.arrays import Floats
from bayesdir.em.loop import Run, climb
from bayesdir.em.objective import Objective, PointWeights
from bayesdir.families import Likelihood

_MOST_CYCLES = 2000


@dataclass(frozen=True, kw_only=True)
class StickFactors(PointWeights):
    """q(V_j) = Beta(1 + N_j, c + N_later), as in Blei and Jordan (2006), from the sizes N.

    The sizes are those of the first sticks; the labels' factor gives the others no rows.
    With no `concentration` it is Gamma(1, 1) a priori, and c is the mean of its Gamma factor.
    """

    sticks: int
    concentration: float | None
    may_be_empty: ClassVar[bool] = True

    def factors(self, log_sizes: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the two Beta parameters (batch, sticks - 1), and c (batch, 1)."""
        sizes = np.zeros((len(log_sizes), self.sticks))
        sizes[:, : log_sizes.shape[1]] = np.exp(log_sizes)
        taken, later = 1 + sizes[:, :-1], np.cumsum(sizes[:, :0:-1], axis=1)[:, ::-1]
        c = np.full((len(sizes), 1), self.concentration or 1.0)
        for _ in range(0 if self.concentration else 30):
            # Solves c (1 - sum E ln(1 - V)) = sticks, the empty sticks' 1/c terms moved across.
            rate = 1 + (digamma(taken + later + c) - digamma(later + c + 1)).sum(
                axis=1, keepdims=True
            )
            c = (1 + (later / (later + c)).sum(axis=1, keepdims=True)) / rate
        return taken, later + c, c

    def log_weights(self, log_sizes: Floats) -> tuple[Floats, Floats | float]:
        """Return E ln weights, and minus the divergence of the factors from their priors."""
        a, b, c = self.factors(log_sizes)
        log_taken, log_left = digamma(a) - digamma(a + b), digamma(b) - digamma(a + b)
        expected = np.zeros((len(log_sizes), self.sticks))
        expected[:, :-1] = log_taken
        expected[:, 1:] += np.cumsum(log_left, axis=1)
        bound = (betaln(a, b) - (a - 1) * log_taken - b * log_left).sum(axis=1)
        sticks, total_left = self.sticks, log_left.sum(axis=1)
        expected = expected[:, : log_sizes.shape[1]].copy()
        if self.concentration:
            return expected, bound + (sticks - 1) * np.log(c[:, 0]) + c[:, 0] * total_left
        return expected, bound + gammaln(sticks) - sticks * np.log1p(-total_left)

    def mean_weights(self, log_sizes: Floats) -> Floats:
        """Return E weights of all the sticks, for one mixture."""
        a, b, _ = (each[0] for each in self.factors(log_sizes[None]))
        return np.append(a / (a + b), 1) * np.append(1, np.cumprod(b / (a + b)))


def fit_sticks(likelihood: Likelihood, mode: Run, factors: StickFactors) -> Run:
    """Climb the bound from a finite mixture, with a stick in use for each of its components."""
    rows, objective = likelihood.rows, Objective(likelihood, factors)
    start = objective.maximize(mode.statistics[None, np.argsort(-mode.statistics[:, 0])])
    tolerance = max(1e-7 * rows.unit, 1e-11 * rows.total_weight)
    return climb(objective, start, tolerance, _MOST_CYCLES)[0]
