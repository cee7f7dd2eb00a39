"""Judge sampled conjugate posteriors against their closed forms, and hierarchies by their fit."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.arrays import Floats, Seed
from bayesdir.distributions import arguments
from bayesdir.distributions.prior import SimplexDistribution
from bayesdir.errors import DataError
from bayesdir.results.conjugate import ConjugateFit, typical_total
from bayesdir.results.hierarchical import HierarchicalFit
from bayesdir.seeds import generator
from bayesdir.workflow.mcse import FALSE_ALARM, MomentCheck, moment_z_scores

_REPLICATES = 2000
_ENOUGH_EXCEEDANCES = 10
_MOST_NAMED = 10


def _show(sentence: str, table: pd.DataFrame, *, as_html: bool) -> str:
    options: dict[str, Any] = {"float_format": "{:.4g}".format, "max_rows": 40}
    if as_html:
        return f"<p>{html.escape(sentence)}</p>{table.to_html(**options)}"
    return f"{sentence}\n{table.to_string(**options)}"


@dataclass(frozen=True, eq=False, repr=False)
class ConjugateComparison:
    """The fits' `estimates` side by side, and the `check` of any draws against closed forms."""

    estimates: pd.DataFrame
    check: MomentCheck | None
    note: str

    @property
    def table(self) -> pd.DataFrame:
        """The z-scores if there are any, otherwise the estimates."""
        return self.estimates if self.check is None else self.check.table

    @property
    def passed(self) -> bool | None:
        """The check's verdict, or None if there was nothing to check."""
        return None if self.check is None else self.check.passed

    @property
    def verdict(self) -> str:
        """The result in a few sentences."""
        return self.note if self.check is None else f"{self.check.verdict} {self.note}"

    def __repr__(self) -> str:
        return _show(self.verdict, self.estimates, as_html=False)

    def _repr_html_(self) -> str:
        return _show(self.verdict, self.estimates, as_html=True)


@dataclass(frozen=True, eq=False, repr=False)
class GroupCheck:
    """Each group's posterior predictive p-value, as a `table`, and one verdict on them all."""

    table: pd.DataFrame
    reasons: tuple[str, ...]

    @property
    def passed(self) -> bool:
        """Whether the chains converged and no group stands apart."""
        return not self.reasons

    @property
    def verdict(self) -> str:
        """The result in a sentence or two."""
        if self.passed:
            return f"Passed: all {len(self.table)} groups look like draws from one Dirichlet."
        return " ".join(["Failed.", *self.reasons])

    def __repr__(self) -> str:
        return _show(self.verdict, self.table, as_html=False)

    def _repr_html_(self) -> str:
        return _show(self.verdict, self.table, as_html=True)


def check_conjugate(
    post: ConjugateFit | HierarchicalFit,
    seed: Seed = 0,
    *,
    total: int | None = None,
    against: SimplexDistribution | None = None,
) -> MomentCheck | GroupCheck:
    """Set each sampled mean, variance and covariance beside its closed form.

    It covers p and a new row of `total` counts (by default the median row's), which PyMC draws
    from each sampled p. `against` is a claimed posterior to test in place of the library's own.
    A hierarchical fit has no closed form, and gets `check_hierarchical`.
    """
    if isinstance(post, HierarchicalFit):
        return check_hierarchical(post, seed)
    return _check_moments(post, seed, total, against)


def _check_moments(
    post: ConjugateFit,
    seed: Seed,
    total: int | None = None,
    against: SimplexDistribution | None = None,
) -> MomentCheck:
    if not isinstance(post, ConjugateFit) or post.idata is None:
        raise DataError("There are no draws to check: pass the result of fit_mcmc.")
    from bayesdir.graphs.conjugate import draw_counts

    exact = post.posterior if against is None else against
    post.posterior._check_comparable(exact)
    n = typical_total(post.counts) if total is None else arguments.whole_number(total, "total")
    law, counts = exact.predictive(), draw_counts(post.draws, n, seed)
    tables = {
        "posterior": moment_z_scores(post.draws, exact.mean(), exact.cov(), post.parts),
        "predictive": moment_z_scores(counts, law.mean(n), law.cov(n), post.parts),
    }
    return MomentCheck(pd.concat(tables, names=["distribution"]), post.problems)


def _named[Fit: (ConjugateFit, HierarchicalFit)](fits: Sequence[Fit], kind: type) -> dict[str, Fit]:
    """Name fits of the same counts by their methods."""
    if not fits or not all(isinstance(fit, kind) for fit in fits):
        raise DataError("Only fits of the same kind of model can be compared.")
    first = fits[0]
    for fit in fits:
        same = np.array_equal(fit.counts, first.counts) and fit.parts == first.parts
        if not (same and np.array_equal(fit.sample_weight, first.sample_weight)):
            raise DataError("These fits are of different counts, so they cannot be compared.")
    distinct = len({fit.method for fit in fits}) == len(fits)
    return {fit.method if distinct else f"{fit.method} {i}": fit for i, fit in enumerate(fits, 1)}


def compare_conjugate(*fits: Any, seed: Seed = 0) -> ConjugateComparison:
    """Put fits of the same counts side by side, and check every sampled one."""
    if fits and isinstance(fits[0], HierarchicalFit):
        return compare_hierarchical(*fits)
    named = _named(fits, ConjugateFit)
    columns = {}
    one_prior = all(_same_prior(fit.prior, fits[0].prior) for fit in fits)
    if one_prior:
        columns = {"exact mean": fits[0].posterior.mean(), "exact sd": fits[0].posterior.std()}
        note = f"Log evidence {fits[0].log_evidence:.2f}."
    else:
        evidence = ", ".join(f"{name} {fit.log_evidence:.2f}" for name, fit in named.items())
        note = f"The priors differ. Log evidence: {evidence}."
    for name, fit in named.items():
        columns[f"{name} {'mode' if fit.method == 'em' else 'mean'}"] = fit.p
        if fit.method == "mcmc":
            columns[f"{name} sd"] = fit.draws.std(axis=(0, 1))
    estimates = pd.DataFrame(columns, index=pd.Index(fits[0].parts, name="part"))
    checks = {n: _check_moments(fit, seed) for n, fit in named.items() if fit.method == "mcmc"}
    if len(checks) <= 1:
        return ConjugateComparison(estimates, next(iter(checks.values()), None), note)
    table = pd.concat({name: check.table for name, check in checks.items()}, names=["fit"])
    problems = tuple(problem for check in checks.values() for problem in check.problems)
    return ConjugateComparison(estimates, MomentCheck(table, problems), note)


def _same_prior(first: SimplexDistribution, second: SimplexDistribution) -> bool:
    return type(first) is type(second) and all(
        np.array_equal(values, second.params[name]) for name, values in first.params.items()
    )


def compare_hierarchical(*fits: HierarchicalFit) -> ConjugateComparison:
    """Put the estimates of hierarchical fits of the same counts side by side."""
    summaries = [
        fit.summary().filter(["estimate", "mean", "lower", "upper"]).add_prefix(f"{name} ")
        for name, fit in _named(fits, HierarchicalFit).items()
    ]
    note = "Empirical Bayes ignores the doubt about alpha; the posterior's 90% intervals show it."
    return ConjugateComparison(pd.concat(summaries, axis=1), None, note)


def _misfit(counts: Floats, expected: Floats) -> Floats:
    """The Freeman-Tukey distance, which rare parts do not dominate."""
    return np.sum((np.sqrt(counts) - np.sqrt(expected)) ** 2, axis=-1)


def _p_value(
    post: HierarchicalFit, row: Floats, smallest: float, rng: np.random.Generator
) -> float:
    """Replicate the row until its p-value is known, or is known to be below `smallest`."""
    beyond = made = 0
    while beyond < _ENOUGH_EXCEEDANCES and made * smallest < _ENOUGH_EXCEEDANCES:
        law = post.distribution()[rng.integers(len(post.alphas), size=_REPLICATES)].predictive()
        expected, replicas = law.mean(row.sum()), law.sample(row.sum(), seed=rng).astype(float)
        beyond += int(np.sum(_misfit(replicas, expected) >= _misfit(row, expected)))
        made += _REPLICATES
    return beyond / made


def check_hierarchical(post: HierarchicalFit, seed: Seed = 0) -> GroupCheck:
    """Ask how often a new group of the same size lies as far from the common mean as each one."""
    rng, limit = generator(seed), FALSE_ALARM / len(post.counts)
    p_values, apart = [], list[Any]()
    for name, row in zip(post.counts.index.tolist(), post.counts.to_numpy(), strict=True):
        # Small p-values are costly, and more of them would not change the verdict.
        naming = len(apart) < _MOST_NAMED
        p_values.append(_p_value(post, row, limit if naming else 1.0, rng))
        if naming and p_values[-1] < limit:
            apart.append(name)
    table = pd.DataFrame({"total": post.counts.sum(axis=1), "p_value": p_values})
    reasons = [f"Groups lie too far from the others, among them {apart}."] if apart else []
    return GroupCheck(table, (*post.problems, *reasons))
