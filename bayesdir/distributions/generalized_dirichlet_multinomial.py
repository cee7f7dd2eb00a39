"""Multinomial counts under a generalized Dirichlet."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Floats
from bayesdir.distributions import arguments
from bayesdir.distributions.compound import CountDistribution
from bayesdir.distributions.generalized_dirichlet import GeneralizedDirichlet
from bayesdir.distributions.mass import careful_log_mass, log_mass
from bayesdir.distributions.sticks import stick_pairs


class GeneralizedDirichletMultinomial(CountDistribution):
    """Counts in which part j takes a BetaBinomial(a_j, b_j) share of the trials still left.

    `a` and `b` have shape (..., parts - 1).

    >>> d = GeneralizedDirichletMultinomial([2, 3], [8, 5])
    >>> d.pmf([[1, 0, 0], [0, 1, 0], [0, 0, 1]]).round(6)
    array([0.2, 0.3, 0.5])
    """

    parameter_names = ("a", "b")
    a: Floats
    b: Floats

    def __init__(self, a: ArrayLike, b: ArrayLike, parts: Sequence[str] | None = None) -> None:
        prior = GeneralizedDirichlet(a, b)
        self._define(prior.n_parts, parts, a=prior.a, b=prior.b)

    @classmethod
    def fit(
        cls,
        counts: ArrayLike,
        sample_weight: ArrayLike | None = None,
        method: Literal["mle", "moments"] = "mle",
    ) -> Self:
        """Estimate a and b from counts of shape (rows, parts), one beta-binomial at a time.

        >>> counts = GeneralizedDirichletMultinomial([2, 4], [3, 1]).sample(40, 20_000, seed=0)
        >>> GeneralizedDirichletMultinomial.fit(counts).a.round()
        array([2., 4.])
        """
        from bayesdir.distributions.fitting import fit_generalized_dirichlet_multinomial

        pairs, parts, estimate = fit_generalized_dirichlet_multinomial(
            counts, sample_weight, method
        )
        return cls(pairs[:, 0], pairs[:, 1], parts)._with_estimate(estimate)

    @property
    def prior(self) -> GeneralizedDirichlet:
        """The distribution of the probabilities."""
        return GeneralizedDirichlet(self.a, self.b, self.parts)

    def logpmf(self, counts: ArrayLike) -> Floats:
        """Return the log mass of each row of `counts`, of shape (..., parts), given its total."""
        rows, alpha = arguments.check_counts(self._rows(counts, "counts")), self.prior.sticks.alpha
        if alpha.ndim > 2 or rows.ndim != 2 or len(rows) < self.n_parts:
            return careful_log_mass(alpha, stick_pairs(rows)).sum(axis=-1)
        value, pair = np.zeros(len(rows)), np.zeros((len(rows), 2))
        pair[:, 0] = rows[:, -1]
        for j in reversed(range(len(alpha))):
            pair[:, 1] += pair[:, 0]
            pair[:, 0] = rows[:, j]
            value += log_mass(alpha[j], pair)
        return value
