"""Connor and Mosimann's generalized Dirichlet, a Dirichlet tree on a comb, and its counts."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Floats
from bayesdir.distributions import arguments
from bayesdir.distributions.dirichlet import Dirichlet
from bayesdir.distributions.nested import NestedCounts, NestedDirichlet
from bayesdir.errors import DataError
from bayesdir.tables.table import Table
from bayesdir.trees.tree import Tree


def _by_stick(values: Floats) -> dict[str, Floats]:
    return {"a": values[..., ::2], "b": values[..., 1::2]}


def _comb(table: Table) -> Tree:
    return Tree.comb(table.n_parts, table.parts)


class GeneralizedDirichlet(NestedDirichlet):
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
        batch, sticks = arguments.common_shape(first.shape[:-1], second.shape[:-1]), first.shape[-1]
        alpha = np.empty((*batch, 2 * sticks))
        alpha[..., ::2], alpha[..., 1::2] = first, second
        alpha.flags.writeable = False
        self._define(sticks + 1, parts, **_by_stick(alpha), alpha=alpha)

    @cached_property
    def tree(self) -> Tree:
        """The comb, whose branches' alphas are a_1, b_1, a_2, b_2 and so on."""
        return Tree.comb(self.n_parts, self.parts)

    @classmethod
    def from_dirichlet(cls, dirichlet: Dirichlet | ArrayLike) -> Self:
        """Return the same distribution: a_j = alpha_j and b_j = the sum of the later alphas.

        >>> GeneralizedDirichlet.from_dirichlet([2, 3, 5])
        GeneralizedDirichlet(a=[2, 3], b=[8, 5])
        """
        source = dirichlet if isinstance(dirichlet, Dirichlet) else Dirichlet(dirichlet)
        return cls(**_by_stick(source.alpha_on(Tree.comb(source.n_parts))), parts=source.parts)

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
        from bayesdir.distributions.fitting import fit_tree

        _, (alpha, parts, estimate) = fit_tree(x, sample_weight, method, _comb, _by_stick)
        return cls(**_by_stick(alpha), parts=parts)._with_estimate(estimate)

    @property
    def sticks(self) -> Dirichlet:
        """The laws of (V_j, 1 - V_j), as a batch of two-part Dirichlets."""
        return Dirichlet(np.stack([self.a, self.b], axis=-1))

    def predictive(self) -> "GeneralizedDirichletMultinomial":
        """Return the law of a whole sample of counts, with the proportions integrated out."""
        return GeneralizedDirichletMultinomial(self.a, self.b, self.parts)

    def _with_alpha(self, alpha: Floats, parts: arguments.Names) -> Self:
        return self._like(_by_stick(alpha), parts)


class GeneralizedDirichletMultinomial(NestedCounts):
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
        self._compound(GeneralizedDirichlet(a, b, parts))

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
        from bayesdir.distributions.fitting import fit_count_tree

        _, (alpha, parts, estimate) = fit_count_tree(
            counts, sample_weight, method, _comb, _by_stick
        )
        return cls(**_by_stick(alpha), parts=parts)._with_estimate(estimate)
