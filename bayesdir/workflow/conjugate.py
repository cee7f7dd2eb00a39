"""Judge sampled conjugate posteriors against their closed forms, and hierarchies by their fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.arrays import Floats, Ints, Seed, dense
from bayesdir.distributions.dirichlet import DirichletMultinomial
from bayesdir.distributions.prior import SimplexDistribution
from bayesdir.seeds import generator
from bayesdir.special.sums import largest, with_rest
from bayesdir.workflow.findings import Grade, Grid, Judgement, Reported, Sections
from bayesdir.workflow.mcse import FALSE_ALARM, MomentCheck, moment_z_scores

_REPLICATES = 2000
_ENOUGH_EXCEEDANCES = 10
_MOST_NAMED = 10
_MOST_PARTS = 200  # the smaller parts of a wider table are merged, which keeps the others' law


@dataclass(frozen=True, eq=False, repr=False)
class GroupCheck(Reported):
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

    def lines(self) -> list[str]:
        return [self.verdict]

    def frames(self) -> list[pd.DataFrame]:
        return [self.table]

    def judgements(self) -> list[Judgement]:
        grade: Grade = "pass" if self.passed else "caution"
        text = self.verdict.removeprefix("Failed. ").replace("Passed: all", "All")
        return [Judgement("Fit to the data", grade, text, concern="the groups fail their check")]

    def sections(self) -> Sections:
        caption = (
            "How often a new group lies as far from the common mean as each one, rarest first."
        )
        return {
            "Does the model fit the data?": [Grid(self.table.nsmallest(12, "p_value"), caption)]
        }


def check_conjugate(
    post: Any, seed: Seed = 0, *, total: int | None = None,
    against: SimplexDistribution | None = None,
) -> MomentCheck:  # fmt: skip
    """Set each sampled mean, variance and covariance beside its closed form.

    It covers p and a new row of `total` counts (by default the median row's), which PyMC draws
    from each sampled p. `against` is a claimed posterior to test in place of the library's own.
    A fit without draws gets exact ones. Of more than 200 parts, those that vary most are checked.
    """
    from bayesdir.graphs.conjugate import draw_counts

    exact = post.posterior if against is None else against
    post.posterior._check_comparable(exact)
    parts = largest(exact.var(), _MOST_PARTS)
    p = _draws(post, parts, generator(seed))
    n, law = int(np.ravel(post.totals_for(1, total))[0]), exact.predictive()
    sampled: dict[str, Any] = {
        "posterior": (p, exact.mean(), exact.cov(parts)),
        "predictive": (draw_counts(p, n, seed), law.mean(n), law.cov(n, parts)),
    }
    names = [post.parts[part] for part in parts]
    tables = {
        name: moment_z_scores(draws[..., : len(parts)], mean[parts], cov, names, post.idata is None)
        for name, (draws, mean, cov) in sampled.items()
    }
    return MomentCheck(pd.concat(tables, names=["distribution"]), tuple(post.failures()))


def _draws(post: Any, parts: Ints, rng: np.random.Generator) -> Floats:
    """Return the fit's draws, or exact ones, of some parts and of the rest as one."""
    if post.idata is not None:
        return with_rest(post.draws, parts)
    law, batches = post.posterior, -(-len(post.parts) // _MOST_PARTS)
    sizes = map(len, np.array_split(np.arange(_REPLICATES), min(batches, _REPLICATES)))
    return np.concatenate([with_rest(law.sample(size, rng), parts) for size in sizes])[None]


def _misfit(counts: Floats, expected: Floats) -> Floats:
    """The Freeman-Tukey distance, which rare parts do not dominate."""
    return np.sum((np.sqrt(counts) - np.sqrt(expected)) ** 2, axis=-1)


def _p_value(alphas: Floats, row: Floats, smallest: float, rng: np.random.Generator) -> float:
    """Replicate the row until its p-value is known, or is known to be below `smallest`."""
    beyond = made = 0
    while beyond < _ENOUGH_EXCEEDANCES and made * smallest < _ENOUGH_EXCEEDANCES:
        law = DirichletMultinomial(alphas[rng.integers(len(alphas), size=_REPLICATES)])
        expected, replicas = law.mean(row.sum()), law.sample(row.sum(), seed=rng).astype(float)
        beyond += int(np.sum(_misfit(replicas, expected) >= _misfit(row, expected)))
        made += _REPLICATES
    return beyond / made


def check_hierarchical(post: Any, seed: Seed = 0) -> GroupCheck:
    """Ask how often a new group of the same size lies as far from the common mean as each one."""
    rng, limit = generator(seed), FALSE_ALARM / post.table.n_rows
    p_values, apart = [], list[Any]()
    parts, names = largest(post.alpha, _MOST_PARTS), post.table.row_names
    alphas = with_rest(post.alphas, parts)
    for name, counts in zip(names.tolist(), post.table.values, strict=True):
        row = with_rest(dense(counts), parts)
        # Small p-values are costly, and more of them would not change the verdict.
        naming = len(apart) < _MOST_NAMED
        p_values.append(_p_value(alphas, row, limit if naming else 1.0, rng))
        if naming and p_values[-1] < limit:
            apart.append(name)
    table = pd.DataFrame({"total": post.totals, "p_value": p_values}, index=names)
    reasons = [f"Groups lie too far from the others, among them {apart}."] if apart else []
    return GroupCheck(table, (*post.failures(), *reasons))
