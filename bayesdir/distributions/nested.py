"""What Dirichlet trees and generalized Dirichlets share: all but the form of their parameters."""

from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Floats, Ints, Seed
from bayesdir.distributions import arguments, density, information, nested_density
from bayesdir.distributions.arguments import Names, Size
from bayesdir.distributions.compound import CountDistribution
from bayesdir.distributions.mass import log_beta_moment
from bayesdir.distributions.prior import SimplexDistribution
from bayesdir.errors import DataError
from bayesdir.seeds import generator
from bayesdir.special.stirling import digamma_difference
from bayesdir.special.sums import sum_after, sum_others
from bayesdir.special.variates import dirichlet_variates

_INTERVAL_DRAWS = 100_000


class NestedDirichlet(SimplexDistribution):
    """Each split of `tree` divides its amount by a Dirichlet, with the `alpha` of its branches."""

    @abstractmethod
    def _with_alpha(self, alpha: Floats, parts: Names) -> Self: ...

    @property
    def precision(self) -> Floats:
        """The sum of each split's alphas, of shape (..., splits)."""
        return np.add.reduceat(self.alpha, self.tree.starts[:-1], axis=-1)

    @property
    def shares(self) -> Floats:
        """Each branch's mean share of its split, of shape (..., branches)."""
        return self.alpha / self.precision[..., self.tree.owners]

    def logpdf(self, x: ArrayLike) -> Floats:
        """Return the log density of each row of `x`, of shape (..., parts).

        Rows within 2% of 1 or 100 are closed first; any other row has density 0.
        """
        return nested_density.log_density(self.tree, self.alpha, self._rows(x, "x"))

    def logpdf_log(self, log_x: ArrayLike) -> Floats:
        """Return `logpdf(exp(log_x))`, even where exp(log_x) would underflow."""
        closed = density.close_logs(self._rows(log_x, "log_x"))
        return nested_density.careful_log_density(self.tree, self.alpha, *closed)

    def sample(self, size: Size = None, seed: Seed = None) -> Floats:
        """Return draws of shape (*size, *batch, parts)."""
        return np.ascontiguousarray(self._draw(size, seed, logs=False))

    def sample_log(self, size: Size = None, seed: Seed = None) -> Floats:
        """Return the logs of draws, finite however small the parameters are."""
        return np.ascontiguousarray(self._draw(size, seed, logs=True))

    def _draw(self, size: Size, seed: Seed, *, logs: bool) -> Floats:
        shape, rng = arguments.draw_shape(size, self.alpha.size), generator(seed)
        shares = self.tree.per_branch(
            lambda alpha: dirichlet_variates(alpha, shape, rng, logs=logs), self.alpha
        )
        return self.tree.along_paths(shares, multiply=not logs)[..., : self.n_parts]

    def mean(self) -> Floats:
        """Return the product of the mean shares on the path to each part, (..., parts)."""
        return self.tree.along_paths(self.shares, multiply=True)[..., : self.n_parts]

    def mean_log(self) -> Floats:
        """Return E ln x_i, of shape (..., parts)."""
        return self._mean_log_amounts()[..., : self.n_parts]

    def _others(self) -> Floats:
        return self.tree.per_branch(sum_others, self.alpha)

    def _mean_log_amounts(self) -> Floats:
        return self.tree.along_paths(-digamma_difference(self.alpha, self._others()))

    def _log_inflation(self) -> Floats:
        """Return ln(E S^2 / (E S)^2) for the amount S of each node."""
        precision = self.precision[..., self.tree.owners]
        return self.tree.along_paths(np.log1p(self._others() / self.alpha / (precision + 1)))

    def var(self) -> Floats:
        """Return each part's variance, of shape (..., parts)."""
        mean = self.mean()
        return mean * np.expm1(self._log_inflation()[..., : self.n_parts]) * mean

    def _cross_covariances(self, parts: Ints) -> Floats:
        # Two parts rise together with the split at which they separate, and compete within it.
        mean = self.mean()[..., parts]
        together = self._log_inflation()[..., self.n_parts :] - np.log1p(1 / self.precision)
        cov = np.expm1(together)[..., self.tree.partings(parts)]
        cov *= mean[..., :, None] * mean[..., None, :]
        return cov

    def mode(self) -> Floats:
        """Return the point of highest density, where there is exactly one."""
        # In terms of the shares, the density is the product of each to this power.
        tree = self.tree
        powers = self.alpha - tree.sizes[tree.children]
        if (powers < 0).any():
            raise DataError(
                "There is no mode: the density is unbounded, because the parameter of "
                f"{tree.branches[np.argwhere(powers < 0)[0, -1]]} is below its number of parts. "
                "Use the mean."
            )
        total = np.add.reduceat(powers, tree.starts[:-1], axis=-1)
        shares = powers / np.where(total > 0, total, 1)[..., tree.owners]
        amounts = tree.along_paths(shares, multiply=True)
        if ((total == 0) & (amounts[..., self.n_parts :] > 0)).any():
            raise DataError("There is no single mode: the density is flat in one direction.")
        return amounts[..., : self.n_parts]

    def interval(self, probability: float = 0.9, seed: Seed = 0) -> Floats:
        """Return each part's equal-tailed credible interval, of shape (..., parts, 2).

        The marginals are products of Betas, so these are the quantiles of 100,000 draws.
        """
        tail = (1 - arguments.probability(probability, "probability")) / 2
        tree, rng = self.tree, generator(seed)
        pairs = np.stack([self.alpha, tree.per_branch(sum_after, self.alpha)], axis=-1)
        ends = np.empty((self.n_parts, 2, *self.batch_shape))
        pending = [(0, np.ones(arguments.draw_shape((_INTERVAL_DRAWS, *self.batch_shape), 3)))]
        while pending:
            split, left = pending.pop()
            inner = []
            for branch in range(tree.starts[split], tree.starts[split + 1]):
                amount, child = left, tree.children[branch]
                if branch + 1 < tree.starts[split + 1]:
                    pair = dirichlet_variates(
                        pairs[..., branch, :], left.shape[:1], rng, logs=False
                    )
                    amount, left = left * pair[..., 0], left * pair[..., 1]
                if child < self.n_parts:
                    ends[child] = np.quantile(amount, [tail, 1 - tail], axis=0)
                else:
                    inner.append((child - self.n_parts, amount))
            # Small groups go first, so that few amounts wait in memory.
            pending += sorted(inner, key=lambda item: -tree.sizes[self.n_parts + item[0]])
        return np.moveaxis(ends, [0, 1], [-2, -1])

    def entropy(self) -> Floats:
        """Return -E ln density: the splits' entropies, and E ln of the volume that each spans."""
        volumes = self._mean_log_amounts()[..., self.n_parts :] @ (np.diff(self.tree.starts) - 1)
        return self.tree.per_split(information.entropy, self.alpha).sum(axis=-1) + volumes

    def _add(self, counts: Floats, parts: Names) -> Self:
        return self._with_alpha(self.alpha + self.tree.amounts(counts), parts)

    def _log_moment(self, powers: Floats) -> Floats:
        tree = self.tree
        return tree.per_split(log_beta_moment, self.alpha, tree.amounts(powers)).sum(axis=-1)


class NestedCounts(CountDistribution):
    """Each split of the prior's tree divides its count by a Dirichlet-multinomial."""

    def logpmf(self, counts: ArrayLike) -> Floats:
        """Return the log mass of each row of `counts`, of shape (..., parts), given its total."""
        prior = self.prior
        return nested_density.log_count_mass(prior.tree, prior.alpha, self._rows(counts, "counts"))
