"""Several fits of the same rows, side by side."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from bayesdir.arrays import Floats, Ints, Seed
from bayesdir.em.estimate import Estimator
from bayesdir.em.search import Search
from bayesdir.errors import DataError, warn
from bayesdir.families.choice import prepare
from bayesdir.results.display import Displayed
from bayesdir.results.fit import MixtureFit, labels_of
from bayesdir.results.loo import Score
from bayesdir.results.partitions import adjusted_rand_index, contingency
from bayesdir.results.point import PointFit
from bayesdir.results.posterior import Posterior
from bayesdir.results.process import DPPosterior
from bayesdir.workflow.validation import assign_folds, cross_validate, leave_one_out

_ROWS_TO_ALIGN = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """What `compare` found.

    Attributes
    ----------
    scores : each fit's out-of-sample log density `elpd` and its `se`, best first; the difference
        from the best and its error `dse`; how it was scored; and the `seconds` that the fit took
    agreement : for each pair of fits, the adjusted Rand index of their partitions, the share of
        rows with matching labels, and the mean absolute gap between their log densities
    parameters : the maximum-likelihood (`em`) and MAP estimates with their errors, beside the
        posterior's summary; None unless a point fit and a posterior share a model
    log_density : each fitted row's log predictive density under each fit
    """

    fits: dict[str, MixtureFit]
    scores: pd.DataFrame
    agreement: pd.DataFrame
    parameters: pd.DataFrame | None
    log_density: pd.DataFrame
    probability: float

    @property
    def table(self) -> pd.DataFrame:
        """The parameters where there are any to compare, and otherwise the scores."""
        return self.scores if self.parameters is None else self.parameters

    def plot(self, ax: Any = None) -> Any:
        """Draw EM against MCMC as a forest plot, or else the scores, and return the axes."""
        from bayesdir.workflow.plotting import plot_comparison

        return plot_comparison(self, ax)

    def lines(self) -> list[str]:
        lines = []
        if self.parameters is not None:
            inside = self.parameters["inside"].dropna()
            lines.append(
                f"EM lies inside the {self.probability:.0%} posterior interval for "
                f"{int(inside.sum())} of {len(inside)} parameters."
            )
        if len(self.agreement) == 1:
            pair = self.agreement.iloc[0]
            lines.append(
                f"The partitions agree on {pair['same_label']:.1%} of the rows "
                f"(adjusted Rand index {pair['adjusted_rand']:.3f})."
            )
        best, *others = self.scores.index
        if others and self.scores["elpd"].notna().all():
            gap, error = self.scores.loc[others[0], ["elpd_diff", "dse"]]
            clear = "" if -gap > max(2 * error, 4) else ", which is no clear lead"
            lines.append(
                f"{best} predicts best out of sample, by {-gap:.1f} ± {error:.1f} over "
                f"{others[0]}{clear}."
            )
        unsettled = [name for name, fit in self.fits.items() if fit.doubts()]
        if unsettled:
            lines.append(
                f"Read with care; these fits have warnings of their own: {', '.join(unsettled)}."
            )
        return lines or [f"{best} on its own."]

    def frames(self) -> list[pd.DataFrame]:
        return [self.scores] if self.parameters is None else [self.parameters, self.scores]


def compare(
    *fits: Any, folds: int = 10, refit: bool = True, probability: float = 0.9, seed: Seed = 0
) -> Any:
    """Set fits of the same rows side by side: estimates, partitions and predictive scores.

    Takes the fits, a list of them, or a dict that names them. A point fit is scored by K-fold
    cross-validation and a posterior by PSIS-LOO. Rows whose Pareto k exceeds 0.7 are scored by
    sampling again without them, unless `refit` is false. A collapsed fit is never ranked.
    Conjugate fits are set beside their closed forms instead.

    >>> import bayesdir as bd
    >>> faithful = bd.datasets.load("old_faithful")
    >>> bd.compare(*(bd.Mixture(k).fit_em(faithful) for k in (1, 2))).scores.index[0]
    'EM k=2'
    """
    given = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping | list | tuple) else fits
    listed = list(given.values() if isinstance(given, Mapping) else given)
    if not listed:
        raise DataError("compare needs at least one fit.")
    if not any(isinstance(fit, MixtureFit) for fit in listed):
        from bayesdir.workflow.conjugate import compare_conjugate

        return compare_conjugate(*listed)
    _check_comparable(listed)
    named = dict(
        zip(map(str, given) if isinstance(given, Mapping) else _names(listed), listed, strict=True)
    )

    fold_of = assign_folds(listed[0].table.n_rows, folds, seed)
    scores = {name: _score(name, fit, fold_of, refit, seed) for name, fit in named.items()}
    density = {name: np.asarray(fit.score_samples()) for name, fit in named.items()}
    return Comparison(
        named,
        _rank(named, scores),
        _agreement(named, density),
        _parameters(listed, probability),
        pd.DataFrame(density, index=listed[0].table.row_names),
        probability,
    )


def _check_comparable(fits: list[Any]) -> None:
    if strangers := [type(fit).__name__ for fit in fits if not isinstance(fit, MixtureFit)]:
        raise DataError(f"A {strangers[0]} cannot be compared with a fitted mixture.")
    first = fits[0]
    for other in fits[1:]:
        if other.family.law != first.family.law:
            laws = [fit.family.law.split(" to [")[0] for fit in (first, other)]
            raise DataError(
                f"These fits' scores are not comparable: one is a density of {laws[0]} values, the "
                f"other of {laws[1]} values{', with other limits' * (laws[0] == laws[1])}. Fit "
                "both to the same table with the same treatment of zeros."
            )
        a, b = first.table, other.table
        same = a.values.shape == b.values.shape and np.array_equal(a.weights, b.weights)
        if same and a.parts != b.parts and set(a.parts) == set(b.parts):
            b_values = b.values[:, [b.parts.index(part) for part in a.parts]]
        else:
            b_values = b.values
        if not same or abs(sparse.csr_array(a.values - b_values)).max() > 1e-9:
            raise DataError(
                "These fits were not made on the same rows and weights, so their scores are not "
                "comparable."
            )


def _names(fits: list[MixtureFit]) -> list[str]:
    """Name each fit by its method, and by whatever else tells it from the others."""

    def method(fit: MixtureFit) -> str:
        return {"map": "MAP"}.get(fit.method, "EM") if isinstance(fit, PointFit) else "MCMC"

    sizes = [f"k={fit.k}" if hasattr(fit.model, "k") else "DP" for fit in fits]
    traits = [[method(fit) for fit in fits], sizes, [fit.family.name for fit in fits]]
    telling = [traits[0], *(trait for trait in traits[1:] if len(set(trait)) > 1)]
    names = [" ".join(each) for each in zip(*telling, strict=True)]
    return [
        f"{name} ({names[: at + 1].count(name)})" if names.count(name) > 1 else name
        for at, name in enumerate(names)
    ]


def _score(name: str, fit: MixtureFit, fold_of: Ints, refit: bool, seed: Seed) -> Score:
    if isinstance(fit, PointFit):
        if fit.collapsed:
            return Score(np.full(fit.table.n_rows, np.nan), "none: collapsed")
        return cross_validate(fit, fold_of, seed)
    assert isinstance(fit, Posterior)
    score = leave_one_out(fit, fold_of, seed) if refit else fit.loo
    if score.unreliable_rows and score is fit.loo:
        warn(
            f"{name}: Pareto k exceeds 0.7 for {score.unreliable_rows} rows, so its PSIS-LOO score "
            "is optimistic. refit=True scores those rows by sampling without them."
        )
    return score


def _rank(fits: dict[str, MixtureFit], scores: dict[str, Score]) -> pd.DataFrame:
    order = sorted(scores, key=lambda name: np.nan_to_num(-scores[name].elpd, nan=np.inf))
    best, rows = scores[order[0]], {}
    for name in order:
        score = scores[name]
        difference, error = score.total(score.pointwise - best.pointwise)
        rows[name] = {
            "elpd": score.elpd,
            "se": score.se,
            "elpd_diff": difference,
            "dse": error,
            "scored_by": score.method,
            "high_pareto_k": score.unreliable_rows,
            "seconds": fits[name].seconds,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _agreement(fits: dict[str, MixtureFit], density: dict[str, Floats]) -> pd.DataFrame:
    labels, rows = {name: np.asarray(fit.predict()) for name, fit in fits.items()}, []
    for a, b in combinations(fits, 2):
        table = contingency(labels[a], labels[b])
        matched = table[linear_sum_assignment(table, maximize=True)].sum() / table.sum()
        gap = np.abs(density[a] - density[b]).mean()
        rows.append((a, b, adjusted_rand_index(labels[a], labels[b]), matched, gap))
    columns = ["fit", "other", "adjusted_rand", "same_label", "log_density_gap"]
    return pd.DataFrame(rows, columns=columns).set_index(columns[:2])


def _parameters(fits: list[MixtureFit], probability: float) -> pd.DataFrame | None:
    """Return the table for the first posterior that has a point fit of the same model."""
    for posterior in fits:
        if not isinstance(posterior, Posterior) or isinstance(posterior, DPPosterior):
            continue
        shape = (posterior.k, posterior.family.name, posterior.parts)
        points = {
            fit.method: fit
            for fit in reversed(fits)
            if isinstance(fit, PointFit)
            and hasattr(fit.model, "k")
            and (fit.k, fit.family.name, fit.parts) == shape
        }
        if not points:
            continue
        em = points.get("ml") or points["map"]
        estimates = {"em": em, "map": points.get("map") or _mode_near(em, posterior)}
        summary = posterior.summary(probability)
        columns = {}
        for name, point in estimates.items():
            aligned = _aligned(point, posterior)
            columns[name], columns[f"{name}_se"] = aligned["estimate"], aligned["se"]
        table = pd.DataFrame(columns, index=summary.index).join(summary)
        inside = table["em"].between(table["lower"], table["upper"]).astype("boolean")
        # A constant, or an estimate on the boundary, has no place inside or outside an interval.
        undefined = (table["sd"] == 0) | (table["em_se"].isna() & table["em_se"].notna().any())
        return table.assign(inside=inside.mask(undefined))
    return None


def _mode_near(em: PointFit, posterior: Posterior) -> PointFit:
    """Return the MAP estimate, under the posterior's prior, that the EM fit leads to."""
    began, family, table = time.perf_counter(), posterior.family, posterior.table
    estimator, rows = Estimator(family, "map", posterior.model.pseudo_rows), prepare(family, table)
    mode = estimator.mode_near(rows, rows.accumulate(np.asarray(em.predict_proba()).T.copy()))
    return posterior.model.point_fit(
        family, table, estimator.finish(rows, Search([mode], 1, 1)), None, began
    )


def _aligned(point: PointFit, posterior: Posterior) -> pd.DataFrame:
    """Return the point fit's summary with its components numbered as the posterior's are."""
    some = posterior.table.take(slice(None, None, -(-posterior.table.n_rows // _ROWS_TO_ALIGN)))
    shared = np.sqrt(posterior.predict_proba(some)).T @ np.sqrt(point.predict_proba(some))
    order = linear_sum_assignment(shared, maximize=True)[1]
    summary, source = point.summary(), []
    for name in point.standard_errors:
        source += list(
            np.array(labels_of(point.family, name, point.k)).reshape(point.k, -1)[order].ravel()
        )
    return summary.loc[source].set_axis(summary.index)
