"""What a hierarchical model of several groups' counts returns."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from bayesdir.arrays import Floats, Ints, Seed
from bayesdir.distributions import arguments
from bayesdir.distributions.dirichlet import Dirichlet
from bayesdir.distributions.dirichlet_multinomial import DirichletMultinomial
from bayesdir.errors import DataError
from bayesdir.results.conjugate import (
    Summarised,
    new_counts,
    pack,
    sampling_problems,
    summarise_draws,
    typical_total,
    unpack,
)
from bayesdir.seeds import generator

_PLOTTED_GROUPS = 5


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalFit(Summarised):
    """The Dirichlet from which each group's probabilities were drawn.

    `alphas` is (draws, parts): the one maximum-likelihood estimate for "em", and the draws of
    all chains for "mcmc". Everything else follows from it by conjugacy. Where a method takes
    a `group`, None means a new group that has not been sampled.
    """

    method: Literal["em", "mcmc"]
    counts: pd.DataFrame
    alphas: Floats
    sample_weight: Floats
    idata: Any = None

    @property
    def parts(self) -> tuple[str, ...]:
        """The parts' names."""
        return tuple(self.counts.columns)

    @property
    def alpha(self) -> Floats:
        """The estimate of alpha, or its posterior mean."""
        return self.alphas.mean(axis=0)

    @property
    def params(self) -> dict[str, Floats]:
        """The estimate by name."""
        return {"alpha": self.alpha}

    @property
    def theta(self) -> float:
        """1 / (1 + precision), the correlation of two trials in a group: Wright's F_ST."""
        return float(np.mean(1 / (1 + self.alphas.sum(axis=1))))

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood at `alpha`, with the groups' probabilities integrated out."""
        masses = DirichletMultinomial(self.alpha).logpmf(self.counts.to_numpy())
        return float(self.sample_weight @ masses)

    @property
    def problems(self) -> tuple[str, ...]:
        """The reasons to doubt the draws."""
        return () if self.idata is None else sampling_problems(self.idata, self.summary())

    @property
    def converged(self) -> bool:
        """Whether there is no such reason."""
        return not self.problems

    @property
    def heading(self) -> str:
        """What was fitted, in a line."""
        how = "empirical Bayes" if self.method == "em" else "NUTS posterior"
        prior = "" if self.idata is None else f"; {self.idata['posterior'].attrs['prior']}"
        return f"Hierarchical fit, {how}: {len(self.counts)} groups, {len(self.parts)} parts{prior}"

    def distribution(self, group: Any = None) -> Dirichlet:
        """Return the law of a group's probabilities, as a batch with one for each of `alphas`."""
        law = Dirichlet(self.alphas, self.parts)
        if group is None:
            return law
        rows = np.flatnonzero([name == group for name in self.counts.index])
        if len(rows) != 1:
            raise DataError(
                f"{len(rows)} groups are named {group!r}; choose one of "
                f"{self.counts.index[:10].tolist()}, or None for a new group."
            )
        return law.update(self.counts.to_numpy()[rows[0]])

    def group_means(self) -> pd.DataFrame:
        """Return each group's posterior mean: its frequencies, shrunk towards the others'."""
        law = self.distribution()
        means = [law.update(row).mean().mean(axis=0) for row in self.counts.to_numpy()]
        return pd.DataFrame(means, index=self.counts.index, columns=self.counts.columns)

    def match_probability(
        self, first: str | float, second: str | float, group: Any = None
    ) -> float:
        """Return the chance of this genotype in someone, given it in another of the same group.

        Alleles go by name, so 15 means "15". For a new group and a point estimate this is
        Balding and Nichols's formula; a posterior also allows for the doubt about alpha.
        """
        law, genotype = self.distribution(group), np.zeros(len(self.parts))
        for allele in (first, second):
            if str(allele) not in self.parts:
                raise DataError(f"There is no allele {allele!r} among {list(self.parts[:20])}.")
            genotype[self.parts.index(str(allele))] += 1
        orders = np.count_nonzero(genotype)
        return float(orders * law.moment(2 * genotype).mean() / law.moment(genotype).mean())

    def summary(self, probability: float = 0.9) -> pd.DataFrame:
        """Return a row for the precision, theta and each part's mean over groups."""
        precision = self.alphas.sum(axis=1, keepdims=True)
        values = np.hstack([precision, 1 / (1 + precision), self.alphas / precision])
        index = ["precision", "theta", *(f"mean[{part}]" for part in self.parts)]
        if self.idata is None:
            return pd.DataFrame({"estimate": values[0]}, index=index)
        chains = self.idata["posterior"].sizes["chain"]
        return summarise_draws(values.reshape(chains, -1, len(index)), index, probability)

    def plot(self, groups: Any = None, ax: Any = None, seed: Seed = 0) -> Any:
        """Draw the probabilities of `groups` (the first five) and a new one; return the axes."""
        from bayesdir.plots.distributions import plot_intervals

        rng, series = generator(seed), {}
        for group in [*(self.counts.index[:_PLOTTED_GROUPS] if groups is None else groups), None]:
            law = self.distribution(group)
            draws = law[rng.integers(len(self.alphas), size=4000)].sample(seed=rng)
            ends = np.quantile(draws, [0.055, 0.945], axis=0).T
            series["a new group" if group is None else str(group)] = (law.mean().mean(axis=0), ends)
        return plot_intervals(series, self.parts, ax=ax)

    def score_samples(self, new: Any, group: Any = None) -> Floats:
        """Return each new row's log predictive probability."""
        rows, law = new_counts(new, self.counts).dense(), self.distribution(group).predictive()
        if len(rows) < len(self.alphas) / 20:
            masses = np.column_stack([law.logpmf(row) for row in rows])
            return special.logsumexp(masses, axis=0) - np.log(len(self.alphas))
        total = np.full(len(rows), -np.inf)
        for draw in range(len(self.alphas)):
            total = np.logaddexp(total, law[draw].logpmf(rows))
        return total - np.log(len(self.alphas))

    def sample(
        self, n: int, seed: Seed = 0, total: ArrayLike | None = None, group: Any = None
    ) -> Ints:
        """Return `n` new rows of counts. `total` defaults to the median group's."""
        n, rng = arguments.whole_number(n, "n", at_least=1), generator(seed)
        arguments.draw_shape(n, len(self.parts))
        totals = arguments.row_totals(typical_total(self.counts) if total is None else total, n)
        law = self.distribution(group)[rng.integers(len(self.alphas), size=n)]
        return law.predictive().sample(totals, seed=rng)

    def to_datatree(self) -> Any:
        """Return everything as an xarray DataTree, which netCDF can hold."""
        arrays = {"alphas": self.alphas, "sample_weight": self.sample_weight}
        return pack(self.counts, arrays, self.idata, model="hierarchical", method=self.method)

    @classmethod
    def from_datatree(cls, tree: Any) -> Self:
        """Invert `to_datatree`."""
        counts, arrays, idata = unpack(tree)
        return cls(tree["fit"].attrs["method"], counts, idata=idata, **arrays)
