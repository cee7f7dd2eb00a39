"""Splits of more than two branches, which no lattice covers. A cluster carries their ln alpha."""

import math
from typing import NamedTuple

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.mcmc.lattice import Splits
from bayesdir.special.increments import log_gamma_increment
from bayesdir.special.jit import kernel


class WideSplits(NamedTuple):
    """Split s has the branches `edges[s]:edges[s + 1]`."""

    amounts: Floats  # (rows, branches): counts, or log shares
    edges: Ints
    centre: Floats  # the prior's ln alpha
    levels: Floats  # and each split's log precision

    def log_prior(self, log_alpha: Floats, spread: float, dof: float) -> float:
        """Return the terms of some clusters' log prior that depend on the spread."""
        free, moves = np.diff(self.edges) - 1, log_alpha - self.centre
        sums, squares = (np.add.reduceat(moves**n, self.edges[:-1], axis=1) for n in (1, 2))
        tails = np.log1p((squares - sums**2 / (free + 1)) / (dof * spread**2))
        return -float(np.sum((dof + free) / 2 * tails + free * math.log(spread)))


@kernel
def draw_wide(
    wide: WideSplits, splits: Splits, scale: float, out: Floats, rng: np.random.Generator
) -> None:
    """Draw a new cluster's ln alpha from the prior. Outside the support it is NaN."""
    for s in range(len(wide.levels)):
        noise, total = scale * math.sqrt(splits.dof / rng.chisquare(splits.dof) / 2), -math.inf
        for branch in range(wide.edges[s], wide.edges[s + 1]):
            out[branch] = wide.centre[branch] + noise * rng.standard_normal()
            total = np.logaddexp(total, out[branch])
        level = wide.levels[s] + splits.level_scale * rng.standard_t(splits.level_dof)
        for branch in range(wide.edges[s], wide.edges[s + 1]):
            out[branch] += level - total
            if not splits.support[0] < out[branch] < splits.support[1]:
                out[branch] = math.nan


@kernel
def log_wide(wide: WideSplits, counted: bool, row: int, log_alpha: Floats) -> float:
    """Return a row's log-likelihood at these splits, less a term that no cluster changes."""
    value = 0.0
    for s in range(len(wide.levels)):
        precision, total = 0.0, 0.0
        for branch in range(wide.edges[s], wide.edges[s + 1]):
            alpha, amount = math.exp(log_alpha[branch]), wide.amounts[row, branch]
            precision, total = precision + alpha, total + amount
            if not counted:
                value += alpha * amount - math.lgamma(alpha)
            elif amount:
                value += log_gamma_increment(alpha, amount)
        value += -log_gamma_increment(precision, total) if counted else math.lgamma(precision)
    return value
