"""Several fits of the same rows, side by side."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from bayesdir.arrays import Floats, Seed
from bayesdir.errors import DataError, warn
from bayesdir.workflow.findings import Grade, Grid, Judgement, Plot, Reported, Sections
from bayesdir.workflow.fit import Fit
from bayesdir.workflow.partitions import adjusted_rand_index, contingency
from bayesdir.workflow.scores import Score
from bayesdir.workflow.validation import Folds, check_weights, held_out_scores
from bayesdir.workflow.wording import joined

_SAME_LABEL, _INSIDE = 0.9, 0.8  # the shares from which EM and MCMC are said to agree
_MOST_DRAWN = 30


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported):
    """What `compare` found.

    Attributes
    ----------
    scores : each fit's out-of-sample log density `elpd` and its `se`, best first; the difference
        from the best and its error `dse`, which includes the Monte Carlo errors `mcse`; how it
        was scored; and the `seconds` that the fit took
    agreement : for each pair of fits, the adjusted Rand index of their partitions, the share of
        rows with matching labels, and the mean absolute gap between their log densities
    parameters : the maximum-likelihood (`em`) and MAP estimates with their errors, beside the
        posterior's summary; None unless a point fit and a posterior share a model
    log_density : each fitted row's log predictive density under each fit
    """

    fits: dict[str, Fit]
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
        from bayesdir import plots

        if (rows := self._forest_rows()).empty:
            differences, errors = self.scores[["elpd_diff", "dse"]].to_numpy().T
            return plots.plot_scores(list(self.scores.index), differences, errors, ax)
        means, estimates = rows[["mean", "em"]].to_numpy().T
        intervals = rows[["lower", "upper"]].to_numpy()
        ax = plots.plot_forest(list(rows.index), means, intervals, estimates, self.probability, ax)
        if len(rows) < len(self._inside):
            ax.set_xlabel(
                f"{len(rows)} of {len(self._inside):,}: the largest, and the furthest apart"
            )
        return ax

    @property
    def _inside(self) -> pd.Series:
        return pd.Series() if self.parameters is None else self.parameters["inside"].dropna()

    def _forest_rows(self) -> pd.DataFrame:
        """Weights and precisions come first. The rest are the largest estimates and, in turn with
        them, those on which the fits differ most, which alone would all be of rare parts.
        """
        if self._inside.empty:
            return pd.DataFrame()
        table = self.table.loc[self._inside.index]
        distance = ((table["em"] - table["mean"]) / table["sd"]).abs()
        ranks = [each.rank(ascending=False).to_numpy() for each in (table["em"].abs(), distance)]
        by_part = table.index.str.contains(",", regex=False)
        return table.iloc[np.sort(np.lexsort((np.fmin(*ranks), by_part))[:_MOST_DRAWN])]

    def _on_agreement(self) -> list[str]:
        inside, lines = self._inside, []
        if len(inside):
            lines.append(
                f"EM lies inside the {self.probability:.0%} posterior interval for "
                f"{inside.sum():,} of {len(inside):,} parameters."
            )
        if len(self.agreement) and any(fit.traits[1] != "k=1" for fit in self.fits.values()):
            least, more = self.agreement.min(), " or more" * (len(self.agreement) > 1)
            lines.append(
                f"The partitions agree on {least['same_label']:.1%} of the rows{more} "
                f"(adjusted Rand index {least['adjusted_rand']:.3f})."
            )
        return lines

    def _on_scores(self) -> list[str]:
        best, *others = self.scores.index
        if not others or self.scores["elpd"].isna().any() or self.scores["high_pareto_k"].any():
            return []
        gap, error = self.scores.loc[others[0], ["elpd_diff", "dse"]]
        clear = "" if -gap > max(2 * error, 4) else ", which is no clear lead"
        lead = f"by {-gap:.1f} ± {error:.1f} over {others[0]}{clear}"
        return [f"{best} predicts best out of sample, {lead}."]

    def lines(self) -> list[str]:
        lines = self._on_agreement() + self._on_scores()
        if unsettled := ", ".join(name for name, fit in self.fits.items() if fit.doubts()):
            lines.append(f"Read with care; these fits have warnings of their own: {unsettled}.")
        return lines or [f"Scores of {joined(list(self.fits))}."]

    def frames(self) -> list[pd.DataFrame]:
        return [self.scores] if self.parameters is None else [self.parameters, self.scores]

    def judgements(self) -> list[Judgement]:
        found, scores = [], self.scores
        if text := " ".join(self._on_agreement()):
            agree = self.agreement["same_label"].min() >= _SAME_LABEL
            agree &= self._inside.sum() >= _INSIDE * len(self._inside)
            grade: Grade = "pass" if agree else "caution"
            found.append(Judgement("Agreement", grade, text, concern="the fits differ"))
        for name, rows in scores["high_pareto_k"][scores["high_pareto_k"] > 0].items():
            grounds, concern = f"{name}: {_optimistic(rows)}", "a predictive score is optimistic"
            found.append(Judgement("Prediction", "caution", "Not ranked.", grounds, concern))
        return found + [Judgement("Prediction", "pass", text) for text in self._on_scores()]

    def sections(self) -> Sections:
        scores = self.scores.rename_axis("fit").rename(columns={"se": "elpd_se"})
        grid = Grid(scores, "Log predictive density of held-out rows; higher is better.")
        if lines := len(self._forest_rows()):
            caption = "EM beside the posterior. Each line is scaled to the width of its interval."
            return {"The fits side by side": [Plot(self.plot, caption, 1 + 0.19 * lines), grid]}
        caption = "Each fit's predictive score against the best, with two standard errors."
        return {"The fits side by side": [Plot(self.plot, caption, 0.9 + 0.3 * len(scores)), grid]}

    def methods(self) -> list[str]:
        ways = "; ".join(f"{name}: {way}" for name, way in self.scores["scored_by"].items())
        return [f"Fits were compared by their out-of-sample log predictive density ({ways})."]


def compare(
    *fits: Any,
    folds: int | None = None,
    refit: bool = True,
    probability: float = 0.9,
    seed: Seed = 0,
) -> Comparison:
    """Set fits of the same rows side by side: estimates, partitions and predictive scores.

    Takes the fits, a list of them, or a dict that names them. All are scored alike: posteriors
    among themselves by leave-one-out, and otherwise all on the same `folds`: 10, or 3 if a large
    tree or prior is learned in each. A posterior's draws are reweighted by PSIS, and where that is
    unreliable it is sampled again without the rows, unless `refit` is false. One with a learned
    tree or prior is always sampled again. A collapsed fit is never ranked.

    >>> import bayesdir as bd
    >>> faithful = bd.datasets.load("old_faithful")
    >>> bd.compare(*(bd.Mixture(k).fit_em(faithful) for k in (1, 2))).scores.index[0]
    'EM k=2'
    """
    given = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping | list | tuple) else fits
    listed = list(given.values() if isinstance(given, Mapping) else given)
    if not listed:
        raise DataError("compare needs at least one fit.")
    _check_comparable(listed)
    named = dict(
        zip(map(str, given) if isinstance(given, Mapping) else _names(listed), listed, strict=True)
    )

    check_weights(table := listed[0].table)
    folds = min(fit.folds for fit in listed) if folds is None else folds
    found = held_out_scores(listed, Folds.deal(table, folds, seed), refit, seed)
    for name, score in (scores := dict(zip(named, found, strict=True))).items():
        if score.unreliable_rows:
            warn(f"{name}: {_optimistic(score.unreliable_rows)}")
    density = {name: np.asarray(fit.score_samples()) for name, fit in named.items()}
    return Comparison(
        named,
        _rank(named, scores),
        _agreement(named, density),
        _parameters(listed, probability),
        pd.DataFrame(density, index=listed[0].table.row_names),
        probability,
    )


def _optimistic(rows: int) -> str:
    return (
        f"reweighting cannot hold out {rows:,} of the rows (a high Pareto k), "
        "so its score is optimistic. bd.compare with refit=True samples without them, if it can."
    )


def _check_comparable(fits: list[Any]) -> None:
    if strangers := [type(fit).__name__ for fit in fits if not isinstance(fit, Fit)]:
        raise DataError(f"A {strangers[0]} is not a fit, so it cannot be compared.")
    first = fits[0]
    for other in fits[1:]:
        if other.law != first.law:
            raise DataError(
                f"These fits' scores are not comparable: one is a density of {first.law}, the "
                f"other of {other.law}. Fit both to one table, with one treatment of zeros."
            )
        a, b = first.observed(), other.observed()
        same = a.shape == b.shape and np.array_equal(first.table.weights, other.table.weights)
        if same and first.parts != other.parts and set(first.parts) == set(other.parts):
            b = b[:, [other.parts.index(part) for part in first.parts]]
        if not same or abs(sparse.csr_array(a - b)).max() > 1e-9:
            raise DataError(
                "These fits were not made on the same rows, weights and detection limits, so their "
                "scores are not comparable."
            )


def _names(fits: list[Fit]) -> list[str]:
    """Name each fit by its method, and by whatever else tells it from the others."""
    methods, *traits = zip(*(fit.traits for fit in fits), strict=True)
    telling = [methods, *(trait for trait in traits if len(set(trait)) > 1)]
    names = [" ".join(each) for each in zip(*telling, strict=True)]
    return [
        f"{name} ({names[: at + 1].count(name)})" if names.count(name) > 1 else name
        for at, name in enumerate(names)
    ]


def _rank(fits: dict[str, Fit], scores: dict[str, Score]) -> pd.DataFrame:
    order = sorted(scores, key=lambda name: np.nan_to_num(-scores[name].elpd, nan=np.inf))
    best, rows = scores[order[0]], {}
    for name in order:
        score = scores[name]
        difference, error = score.total(score.pointwise - best.pointwise)
        rows[name] = {
            "elpd": score.elpd,
            "se": score.se,
            "elpd_diff": difference,
            "dse": 0.0 if score is best else math.hypot(error, score.mcse, best.mcse),
            "mcse": score.mcse,
            "scored_by": score.method,
            "high_pareto_k": score.unreliable_rows,
            "seconds": fits[name].seconds,
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    evidence = pd.Series({name: fit.log_evidence for name, fit in fits.items()})
    return table.assign(log_evidence=evidence) if evidence.notna().any() else table


def _agreement(fits: dict[str, Fit], density: dict[str, Floats]) -> pd.DataFrame:
    labels, rows = {name: fit.labels() for name, fit in fits.items()}, []
    for a, b in combinations(fits, 2):
        table = contingency(labels[a], labels[b])
        matched = table[linear_sum_assignment(table, maximize=True)].sum() / table.sum()
        gap = np.abs(density[a] - density[b]).mean()
        rows.append((a, b, adjusted_rand_index(labels[a], labels[b]), matched, gap))
    columns = ["fit", "other", "adjusted_rand", "same_label", "log_density_gap"]
    return pd.DataFrame(rows, columns=columns).set_index(columns[:2])


def _parameters(fits: list[Fit], probability: float) -> pd.DataFrame | None:
    """Return the table for the first posterior that has a point fit of the same model."""
    for posterior in (fit for fit in fits if not fit.is_point):
        model = posterior.title, posterior.parts
        points = [fit for fit in fits if fit.is_point and (fit.title, fit.parts) == model]
        found = {fit.traits[0]: fit.beside(posterior) for fit in reversed(points)}
        if not (estimates := found.get("EM") or found.get("MAP")):
            continue
        columns, summary = {}, posterior.summary(probability)
        for name, own in (
            estimates | ({"map": found["MAP"]["em"]} if "MAP" in found else {})
        ).items():
            columns[name], columns[f"{name}_se"] = own["estimate"], own["se"]
        table = pd.DataFrame(columns, index=summary.index).join(summary)
        inside = table["em"].between(table["lower"], table["upper"]).astype("boolean")
        # A constant, or an estimate on the boundary, has no place inside or outside an interval.
        undefined = (table["sd"] == 0) | (table["em_se"].isna() & table["em_se"].notna().any())
        return table.assign(inside=inside.mask(undefined))
    return None
