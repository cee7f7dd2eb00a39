"""Multinomial counts whose probabilities are themselves random."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Floats, Ints, Seed
from bayesdir.distributions import arguments
from bayesdir.distributions.arguments import Part, Size
from bayesdir.distributions.base import Distribution
from bayesdir.distributions.prior import SimplexDistribution
from bayesdir.seeds import generator
from bayesdir.special.sums import sum_others


class CountDistribution(Distribution, ABC):
    """The law of z ~ Multinomial(total, p) with p ~ `prior`. Totals broadcast with the batch."""

    prior: SimplexDistribution

    def _compound(self, prior: SimplexDistribution) -> None:
        self._define(prior.n_parts, prior.parts, **prior.params)
        vars(self)["prior"] = prior

    @abstractmethod
    def logpmf(self, counts: ArrayLike) -> Floats: ...

    def pmf(self, counts: ArrayLike) -> Floats:
        """Return the probability of each row of counts, given its total."""
        return np.exp(self.logpmf(counts))

    def mean(self, total: ArrayLike) -> Floats:
        """Return total * E p, of shape (..., parts)."""
        return self._totals(total)[..., None] * self.prior.mean()

    def var(self, total: ArrayLike) -> Floats:
        """Return N m (1 - m) + N (N - 1) Var p, for N = total and m = E p."""
        n, prior = self._totals(total)[..., None], self.prior
        mean = prior.mean()
        return n * mean * sum_others(mean) + n * (n - 1) * prior.var()

    def cov(self, total: ArrayLike, parts: Sequence[Part] | Ints | None = None) -> Floats:
        """Return N (diag(m) - m m') + N (N - 1) Cov p, for all the parts or those given."""
        n, chosen = self._totals(total)[..., None, None], self._chosen(parts)
        mean, diagonal = self.prior.mean()[..., chosen], np.arange(len(chosen))
        cov = n * (n - 1) * self.prior.cov(parts) - n * mean[..., :, None] * mean[..., None, :]
        cov[..., diagonal, diagonal] = self.var(total)[..., chosen]
        return cov

    def sample(self, total: ArrayLike, size: Size = None, seed: Seed = None) -> Ints:
        """Return counts of shape (*size, *batch, parts), each row with its own draw of p."""
        n, rng = self._totals(total), generator(seed)
        batch = np.broadcast_shapes(n.shape, self.batch_shape)
        params = {k: np.broadcast_to(v, (*batch, v.shape[-1])) for k, v in self.params.items()}
        p = self.prior._like(params, self.parts).sample(size, rng)
        return rng.multinomial(n.astype(np.int64), p)

    def plot(self, total: int, ax: Any = None, seed: Seed = 0) -> Any:
        """Draw each part's expected count and 90% interval, from draws; return the axes."""
        from bayesdir.plots.distributions import plot_intervals

        self._refuse_batch("plot")
        draws = self.sample(arguments.whole_number(total, "total"), 4000, seed)
        series = {"": (self.mean(total), np.quantile(draws, [0.05, 0.95], axis=0).T)}
        return plot_intervals(series, self.labels, quantity=f"count out of {total}", ax=ax)

    def _totals(self, total: ArrayLike) -> Floats:
        values = arguments.totals(total)
        arguments.common_shape(values.shape, self.batch_shape)
        return values
