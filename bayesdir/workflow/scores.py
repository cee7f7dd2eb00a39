"""Leave-one-out predictive scores by Pareto-smoothed importance sampling, in bounded memory."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bayesdir.arrays import Floats
from bayesdir.errors import DataError
from bayesdir.tables import Table

GOOD_K = 0.7
_FEWEST_DRAWS = 25
_MOST_DRAWS, _DRAWS_FOR_SCREENING, _ROWS_PER_BATCH = 4000, 1000, 1000
# With ln p(row | draw) this steady, the raw importance weights have no tail worth smoothing.
_STEADY_VARIANCE = 0.01


@dataclass(frozen=True)
class Score:
    """The out-of-sample log density of each row, and how it was estimated.

    `pareto_k` is NaN for rows whose importance weights needed no smoothing, and None for K-fold.
    """

    pointwise: Floats
    method: str
    pareto_k: Floats | None = None
    weights: Floats | None = None

    @property
    def elpd(self) -> float:
        """The sum over the rows."""
        return self.total(self.pointwise)[0]

    @property
    def se(self) -> float:
        """The standard error of `elpd`."""
        return self.total(self.pointwise)[1]

    @property
    def unreliable_rows(self) -> int:
        """How many rows have a Pareto k above 0.7."""
        return 0 if self.pareto_k is None else int((self.pareto_k > GOOD_K).sum())

    def total(self, values: Floats) -> tuple[float, float]:
        """Return the weighted sum of a value for each row, and its standard error."""
        weights = np.ones(len(values)) if self.weights is None else self.weights
        total = float(weights @ values)
        squares = weights @ (values - total / weights.sum()) ** 2
        return total, math.sqrt(squares * len(values) / max(len(values) - 1, 1))


def psis_loo(
    densities: Callable[[Table, int], Iterator[Floats]], table: Table, draws: int
) -> Score:
    """Score every row; in a large table, smooth only those whose importance weights vary.

    `densities(table, count)` yields the rows' log densities under `count` of the draws.
    """
    if draws < _FEWEST_DRAWS:
        raise DataError(f"PSIS-LOO needs at least {_FEWEST_DRAWS} draws. Ask for more.")
    count, screened = table.n_rows, min(draws, _DRAWS_FOR_SCREENING)
    pointwise, pareto_k, unsteady = np.empty(count), np.full(count, np.nan), np.arange(count)
    if count > _ROWS_PER_BATCH:
        passes = densities(table, screened)
        first = next(passes)
        inverse, sums, squares = np.ones(count), np.zeros(count), np.zeros(count)
        for density in passes:
            change = np.minimum(first - density, 500)
            inverse += np.exp(change)
            sums += change
            squares += change**2
        pointwise = first - np.log(inverse / screened)
        variance = squares / screened - (sums / screened) ** 2
        unsteady = np.flatnonzero(variance > _STEADY_VARIANCE)

    for start in range(0, len(unsteady), _ROWS_PER_BATCH):
        batch = unsteady[start : start + _ROWS_PER_BATCH]
        passes = densities(table.take(batch), min(draws, _MOST_DRAWS))
        pointwise[batch], pareto_k[batch] = _smoothed(np.array(list(passes)).T)
    return Score(pointwise, "PSIS-LOO", pareto_k)


def _smoothed(log_likelihood: Floats) -> tuple[Floats, Floats]:
    """Return the LOO density and Pareto k of each row of (rows, draws)."""
    from arviz_stats.base import array_stats

    pointwise, pareto_k = log_likelihood[:, 0].copy(), np.full(len(log_likelihood), np.nan)
    if (varies := np.ptp(log_likelihood, axis=1) > 1e-9).any():
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # a high k is reported by the caller, once
            log_weights, pareto_k[varies] = array_stats.psislw(log_likelihood[varies], axis=-1)
        pointwise[varies] = logsumexp(log_weights + log_likelihood[varies], axis=1)
    return pointwise, pareto_k
