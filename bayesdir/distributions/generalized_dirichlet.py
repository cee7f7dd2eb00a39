"""Connor and Mosimann's generalized Dirichlet distribution."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Floats, Seed
from bayesdir.distributions import arguments, density, information
from bayesdir.distributions.arguments import Size
from bayesdir.distributions.dirichlet import Dirichlet
from bayesdir.distributions.prior import SimplexDistribution
from bayesdir.distributions.sticks import break_sticks, log_sticks, stick_pairs
from bayesdir.errors import DataError
from bayesdir.seeds import generator
from bayesdir.special.sums import sum_after, sum_before

if TYPE_CHECKING:
    from bayesdir.distributions.generalized_dirichlet_multinomial import (
        GeneralizedDirichletMultinomial,
    )

__all__ = ["GeneralizedDirichlet", "log_sticks"]

_INTERVAL_DRAWS = 100_000


def _with_last(values: Floats, last: float) -> Floats:
    return np.concatenate([values, np.full((*values.shape[:-1], 1), last)], axis=-1)


class GeneralizedDirichlet(SimplexDistribution):
    """Proportions x_j = V_j prod_{i<j} (1 - V_i), with independent V_j ~ Beta(a_j, b_j).

    `a` and `b` have shape (..., parts - 1); the last part takes what is left. Unlike the
    Dirichlet, it allows positive covariances and depends on the order of the parts.

    >>> d = GeneralizedDirichlet([2, 3], [8, 5])
    >>> d.mean()
    array([0.2, 0.3, 0.5])
    >>> d.update([1, 0, 4])
    GeneralizedDirichlet(a=[3, 3], b=[12, 9])
    """

    parameter_names = ("a", "b")
    a: Floats
    b: Floats

    def __init__(self, a: ArrayLike, b: ArrayLike, parts: Sequence[str] | None = None) -> None:
        first, second = (
            arguments.parameter(v, name, at_least=1) for name, v in (("a", a), ("b", b))
        )
        if first.shape[-1] != second.shape[-1]:
            raise DataError(
                f"a and b need one value each for every part but the last; "
                f"a has {first.shape[-1]} and b has {second.shape[-1]}."
            )
        shape = (*arguments.common_shape(first.shape[:-1], second.shape[:-1]), first.shape[-1])
        self._define(
            shape[-1] + 1, parts, a=np.broadcast_to(first, shape), b=np.broadcast_to(second, shape)
        )

    @classmethod
    def from_dirichlet(cls, dirichlet: Dirichlet | ArrayLike) -> Self:
        """Return the same distribution: a_j = alpha_j and b_j = the sum of the later alphas.

        >>> GeneralizedDirichlet.from_dirichlet([2, 3, 5])
        GeneralizedDirichlet(a=[2, 3], b=[8, 5])
        """
        source = dirichlet if isinstance(dirichlet, Dirichlet) else Dirichlet(dirichlet)
        pairs = stick_pairs(source.alpha)
        return cls(pairs[..., 0], pairs[..., 1], source.parts)

    @classmethod
    def fit(
        cls,
        x: ArrayLike,
        sample_weight: ArrayLike | None = None,
        method: Literal["mle", "moments"] = "mle",
    ) -> Self:
        """Estimate a and b from rows of proportions, as `Dirichlet.fit` does alpha.

        >>> x = GeneralizedDirichlet([2, 9], [4, 3]).sample(50_000, seed=0)
        >>> GeneralizedDirichlet.fit(x).a.round()
        array([2., 9.])
        """
        from bayesdir.distributions.fitting import fit_generalized_dirichlet

        pairs, parts, estimate = fit_generalized_dirichlet(x, sample_weight, method)
        return cls(pairs[:, 0], pairs[:, 1], parts)._with_estimate(estimate)

    @property
    def sticks(self) -> Dirichlet:
        """The laws of (V_j, 1 - V_j), as a batch of two-part Dirichlets."""
        return Dirichlet(np.stack([self.a, self.b], axis=-1))

    def logpdf(self, x: ArrayLike) -> Floats:
        """Return the log density of each row of `x`, of shape (..., parts).

        Rows within 2% of 1 or 100 are closed first; any other row has density 0.
        """
        rows = self._rows(x, "x")
        if self.a.ndim == 1 and rows.ndim == 2 and len(rows) > 4 * self.n_parts:
            return self._stick_by_stick(rows)
        return self._carefully(rows)

    def _stick_by_stick(self, rows: Floats) -> Floats:
        """Score many rows by the Dirichlet's quick pass, and only those at an edge with care."""
        arguments.check_amounts(rows, "x")
        total = rows @ np.ones(self.n_parts)
        plain = density.closes(total)
        plain[np.flatnonzero(rows < 1e-290) // self.n_parts] = False
        value, pair, rest = np.zeros(len(rows)), np.empty((len(rows), 2)), rows[:, -1]
        with np.errstate(all="ignore"):
            for j in reversed(range(self.n_parts - 1)):
                whole = rest + rows[:, j]
                pair[:, 0], pair[:, 1], rest = rows[:, j] / whole, rest / whole, whole
                pair[~plain] = 0.5
                value += density.log_density(np.array([self.a[j], self.b[j]]), pair) - np.log(
                    whole / total
                )
        if not plain.all():
            value[~plain] = self._carefully(rows[~plain])
        return value

    def _carefully(self, rows: Floats) -> Floats:
        closed, log_x, support = density.close(rows)
        return self._log_density(log_x, support, closed)

    def pdf(self, x: ArrayLike) -> Floats:
        """Return the density of each row, over all coordinates but the last."""
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(x))

    def logpdf_log(self, log_x: ArrayLike) -> Floats:
        """Return `logpdf(exp(log_x))`, even where exp(log_x) would underflow."""
        return self._log_density(*density.close_logs(self._rows(log_x, "log_x")))

    def _log_density(self, log_x: Floats, support: Floats, x: Floats | None = None) -> Floats:
        # A zero is stood in for by a number too small to change any sum. Where its powers
        # cancel, that gives the density's limit; elsewhere the limit is put in below.
        zero = np.isneginf(log_x)
        stand_in = np.where(zero, 0, log_x).min(axis=-1, keepdims=True) - 750
        log_x = np.where(zero, stand_in, log_x)
        log_fractions = np.stack(log_sticks(log_x), axis=-1)
        fractions = np.exp(log_fractions)
        if x is not None:  # division keeps the last digits, which matter at large a and b
            pairs = stick_pairs(x)
            whole = pairs.sum(axis=-1, keepdims=True)
            np.divide(pairs, whole, out=fractions, where=whole > 0)
        betas = density.careful_log_density(self.sticks.alpha, fractions, log_fractions)
        value = (betas - sum_before(log_fractions[..., 1])).sum(axis=-1)
        if zero.any():
            a, b = self.a, self.b
            rest_powers = b - _with_last((a + b)[..., 1:], 1.0)
            rest_zero = sum_after(np.where(zero, 0.0, 1.0))[..., :-1] == 0
            together = (rest_zero * rest_powers + (rest_zero & zero[..., :-1]) * (a - 1)).sum(-1)
            alone = (zero[..., :-1] & ~rest_zero) * (a - 1)
            limit = density.boundary_limit(np.concatenate([alone, together[..., None]], axis=-1))
            value = value + limit
        return np.where(support == 0, value, -np.inf)[()]

    def sample(self, size: Size = None, seed: Seed = None) -> Floats:
        """Return draws of shape (*size, *batch, parts)."""
        return np.exp(self.sample_log(size, seed))

    def sample_log(self, size: Size = None, seed: Seed = None) -> Floats:
        """Return the logs of draws, finite however small a and b are."""
        shape = arguments.draw_shape(size, 2 * self.a.size)
        pairs = np.stack([self.a, self.b], axis=-1)
        return break_sticks(pairs, shape, generator(seed))

    def mean(self) -> Floats:
        """Return E x_j = a_j / (a_j + b_j) prod_{i<j} b_i / (a_i + b_i), of shape (..., parts)."""
        total = self.a + self.b
        mean = _with_last(self.a / total, 1.0)
        mean[..., 1:] *= np.cumprod(self.b / total, axis=-1)
        return mean

    def mean_log(self) -> Floats:
        """Return E ln x_j, of shape (..., parts)."""
        logs = self.sticks.mean_log()
        return _with_last(logs[..., 0], 0.0) + sum_before(_with_last(logs[..., 1], 0.0))

    def _log_inflation(self) -> Floats:
        """Return ln(E L^2 / (E L)^2) for the length L of stick that each part breaks from."""
        return sum_before(_with_last(np.log1p(self.a / self.b / (self.a + self.b + 1)), 0.0))

    def var(self) -> Floats:
        """Return each part's variance, of shape (..., parts)."""
        own = _with_last(np.log1p(self.b / self.a / (self.a + self.b + 1)), 0.0)
        mean = self.mean()
        return mean * np.expm1(self._log_inflation() + own) * mean

    def cov(self) -> Floats:
        """Return the covariance of all the parts, of shape (..., parts, parts)."""
        mean, index = self.mean(), np.arange(self.n_parts)
        own = _with_last(np.log1p(1 / (self.a + self.b)), 0.0)
        relative = np.expm1(self._log_inflation() - own)[..., np.minimum.outer(index, index)]
        cov = relative * (mean[..., :, None] * mean[..., None, :])
        cov[..., index, index] = self.var()
        return cov

    def mode(self) -> Floats:
        """Return the point of highest density, where there is exactly one."""
        # In terms of the fractions the density is prod V_j^taken_j (1 - V_j)^left_j.
        taken, left = self.a - 1, self.b - np.arange(self.n_parts - 1, 0, -1)
        if (taken < 0).any() or (left < 0).any():
            raise DataError(
                "There is no mode: the density is unbounded, because an a is below 1 or a b is "
                "below the number of parts after it. Use the mean."
            )
        total = taken + left
        fractions = np.divide(
            [taken, left], total, out=np.zeros((2, *total.shape)), where=total > 0
        )
        length = np.insert(np.cumprod(fractions[1], axis=-1), 0, 1.0, axis=-1)
        if ((total == 0) & (length[..., :-1] > 0)).any():
            raise DataError("There is no single mode: the density is flat in one direction.")
        return _with_last(fractions[0], 1.0) * length

    def interval(self, probability: float = 0.9, seed: Seed = 0) -> Floats:
        """Return each part's equal-tailed credible interval, of shape (..., parts, 2).

        The marginals are products of Betas, so these are the quantiles of 100,000 draws.
        """
        tail = (1 - arguments.probability(probability, "probability")) / 2
        rng, pairs = generator(seed), self.sticks.alpha
        length = np.ones(arguments.draw_shape((_INTERVAL_DRAWS, *self.batch_shape), 3))
        ends = []
        for j in range(self.n_parts - 1):
            fractions = Dirichlet(pairs[..., j, :]).sample(_INTERVAL_DRAWS, rng)
            ends.append(np.quantile(length * fractions[..., 0], [tail, 1 - tail], axis=0))
            length *= fractions[..., 1]
        ends.append(np.quantile(length, [tail, 1 - tail], axis=0))
        return np.moveaxis(np.array(ends), [0, 1], [-2, -1])

    def entropy(self) -> Floats:
        """Return -E ln density: the Betas' entropies plus E ln of each length of stick."""
        sticks = self.sticks
        return (sticks.entropy() + sum_before(sticks.mean_log()[..., 1])).sum(axis=-1)

    def kl(self, other: SimplexDistribution) -> Floats:
        """Return KL(self || other), the sum of the Betas' divergences, for either kind."""
        self._check_comparable(other)
        if isinstance(other, GeneralizedDirichlet):
            pairs = other.sticks.alpha
        else:
            pairs = stick_pairs(other.params["alpha"])
        return information.kl_divergence(self.sticks.alpha, pairs).sum(axis=-1)

    def predictive(self) -> "GeneralizedDirichletMultinomial":
        """Return the law of a whole sample of counts, with the proportions integrated out."""
        from bayesdir.distributions.generalized_dirichlet_multinomial import (
            GeneralizedDirichletMultinomial,
        )

        return GeneralizedDirichletMultinomial(self.a, self.b, self.parts)

    def _add(self, counts: Floats, parts: arguments.Names) -> Self:
        pairs = stick_pairs(counts)
        return type(self)(self.a + pairs[..., 0], self.b + pairs[..., 1], parts)

    def _log_moment(self, powers: Floats) -> Floats:
        return self.sticks._log_moment(stick_pairs(powers)).sum(axis=-1)
