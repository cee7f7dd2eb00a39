"""The Dirichlet-multinomial distribution."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from numpy.typing import ArrayLike

from bayesdir.arrays import Floats
from bayesdir.distributions.compound import CountDistribution
from bayesdir.distributions.dirichlet import Dirichlet
from bayesdir.distributions.mass import log_mass


class DirichletMultinomial(CountDistribution):
    """Counts z of total N with mass N! / prod z_i! * B(alpha + z) / B(alpha).

    `alpha` has shape (..., parts). Two parts give the beta-binomial.

    >>> d = DirichletMultinomial([1, 1])
    >>> d.pmf([[3, 0], [2, 1], [0, 0]]).round(6)
    array([0.25, 0.25, 1.  ])
    >>> d.sample([10, 20], seed=0).sum(axis=1)
    array([10, 20])
    """

    parameter_names = ("alpha",)
    alpha: Floats

    def __init__(self, alpha: ArrayLike, parts: Sequence[str] | None = None) -> None:
        self._compound(Dirichlet(alpha, parts))

    @classmethod
    def fit(
        cls,
        counts: Any,
        sample_weight: ArrayLike | None = None,
        method: Literal["mle", "moments"] = "mle",
    ) -> Self:
        """Estimate alpha from counts of shape (rows, parts), dense or sparse.

        The result's `estimate` holds the log-likelihood and standard errors. A part that never
        occurs is named in a warning; its alpha is as good as 0 and has no standard error.

        >>> counts = DirichletMultinomial([2, 5]).sample(30, size=20_000, seed=0)
        >>> DirichletMultinomial.fit(counts).alpha.round()
        array([2., 5.])
        """
        from bayesdir.distributions.fitting import fit_dirichlet_multinomial

        alpha, parts, estimate = fit_dirichlet_multinomial(counts, sample_weight, method)
        return cls(alpha, parts)._with_estimate(estimate)

    def logpmf(self, counts: ArrayLike) -> Floats:
        """Return the log mass of each row of `counts`, of shape (..., parts), given its total."""
        return log_mass(self.alpha, self._rows(counts, "counts"))
