"""Choosing the number of components."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesdir.arrays import Seed
from bayesdir.em.search import STARTS
from bayesdir.errors import DataError, warn
from bayesdir.models.mixture import Mixture
from bayesdir.progress import progress_bar
from bayesdir.results.point import PointFit
from bayesdir.workflow.findings import Grid, Judgement, Plot, Reported, Sections
from bayesdir.workflow.validation import Folds, check_weights, cross_validate
from bayesdir.workflow.wording import joined

CRITERIA = ("aic", "bic", "mdl", "laplace", "cv")
DEFAULT_CRITERION = "laplace"  # by the study in reports/criteria.md
FIRST_KS, LARGEST_EXTENDED_K = range(1, 9), 60
_WIDE = 1000  # parameters: such a component costs so much that the criterion has one dip
_FEW_STARTS, _MANY_STARTS, _OUT_OF_REACH = 4, 60, 5.0


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Reported):
    """Fits for several k. Lower is better in each criterion's column of `table`."""

    table: pd.DataFrame
    fits: dict[int, PointFit]
    criterion: str
    reported: int | None = None  # the k of the fit that a report describes, if another's

    @property
    def choices(self) -> dict[str, int]:
        """The k that each criterion picks. A collapsed fit never wins over a sound one."""
        sound = self.table[~self.table["collapsed"]]
        among = sound if len(sound) else self.table
        scored = [name for name in CRITERIA if name in among and among[name].notna().any()]
        return {name: int(among[name].idxmin()) for name in scored}

    @property
    def k(self) -> int:
        """The chosen number of components."""
        return self.choices.get(self.criterion, min(self.fits))

    @property
    def best(self) -> PointFit:
        """The fit with the chosen k."""
        return self.fits[self.k]

    @property
    def criteria_agree(self) -> bool:
        """Whether every criterion picks the same k."""
        return len(set(self.choices.values())) == 1

    def plot(self, ax: Any = None) -> Any:
        """Draw the criteria against k, as -2 ln likelihood, with gaps for collapsed fits."""
        from bayesdir.plots import plot_criteria

        table = self.table
        hidden = table["collapsed"] & ~table["collapsed"].all()
        choices = {name: k for name, k in self.choices.items() if np.isfinite(table.loc[k, name])}
        criteria = {
            label(name): (1 if name in ("aic", "bic") else 2) * table[name].mask(hidden).to_numpy()
            for name in choices
        }
        picks = {label(name): k for name, k in choices.items()}
        return plot_criteria(table.index.to_numpy(), criteria, picks, ax)

    def lines(self) -> list[str]:
        lines = [
            f"k = {self.k}, by {label(self.criterion)} among {min(self.fits)} to {max(self.fits)}."
        ]
        if not self.criteria_agree:
            picks = ", ".join(f"{label(name)} {k}" for name, k in self.choices.items())
            lines.append(f"The criteria disagree: {picks}.")
        if collapsed := [str(k) for k, fit in self.fits.items() if fit.collapsed]:
            lines.append(f"A component collapsed for k = {', '.join(collapsed)}.")
        return lines

    def frames(self) -> list[pd.DataFrame]:
        return [self.table.round(2)]

    def for_fit(self, fit: Any) -> "Selection":
        """Return the selection as evidence for a fit that may have another k."""
        return replace(self, reported=getattr(fit, "k", 1))

    def judgements(self) -> list[Judgement]:
        first, last, k = min(self.fits), max(self.fits), self.k
        if first == last:
            return [Judgement("Choice of k", "pass", f"Only k = {first} was tried.")]
        text = f"{label(self.criterion)} chose k = {k} from {first} to {last}"
        others = [f"{label(name)} prefers {own}" for name, own in self.choices.items() if own != k]
        text += f", but {joined(others)}." if others else ", and every other criterion agrees."
        more, concern = "", "the criteria disagree on k" if others else ""
        if self.reported not in (None, k):
            more, concern = (
                f"The fit reported here has {self.reported}.",
                "the criterion prefers another k",
            )
        elif k == last:
            more, concern = "That is the largest k tried.", "a larger k may fit better"
        text = f"{text[0].upper()}{text[1:]} {more}".strip()
        return [Judgement("Choice of k", "caution" if concern else "pass", text, "", concern)]

    def sections(self) -> Sections:
        table = self.table.filter(["log_likelihood", *CRITERIA, "n_parameters", "converged"])
        plot = Plot(self.plot, "Each criterion above its best value. Large marks show its choice.")
        caption = "The criteria for each k; lower is better. The chosen row is shaded."
        grid = Grid(table, caption, marked=table.index.get_loc(self.k))
        return {"How many components": [plot, grid]} if len(table) > 1 else {}

    def methods(self) -> list[str]:
        ks = f"k from {min(self.fits)} to {max(self.fits)}"
        ranked = f"Mixtures with {ks} were ranked by the {label(self.criterion)} criterion."
        return [ranked] * (len(self.fits) > 1)


def label(criterion: str) -> str:
    """Return a criterion's name as it is printed."""
    return {"laplace": "Laplace", "cv": "cross-validation"}.get(criterion, criterion.upper())


def criteria_of(fit: PointFit, **more: float) -> dict[str, Any]:
    """Return a fit's row of a selection's table."""
    scores = ("k", "log_likelihood", "aic", "bic", "mdl", "laplace")
    facts = ("n_parameters", "starts_at_optimum", "converged", "collapsed")
    first, last = ({name: getattr(fit, name) for name in names} for names in (scores, facts))
    return first | more | last


def _fit(search: Callable[[int], PointFit], smaller: Iterable[PointFit], behind: float) -> PointFit:
    """Search lightly once the criterion has fallen far `behind` its best.

    Search harder if a smaller mixture fits better, which proves that an optimum was missed.
    """
    fit = search(_FEW_STARTS if behind > _OUT_OF_REACH else STARTS)
    floor = max((each.log_likelihood for each in smaller if not each.collapsed), default=-np.inf)
    if fit.method == "ml" and not fit.collapsed and fit.log_likelihood < floor:
        again = search(_MANY_STARTS)
        return again if again.converged and again.log_likelihood > fit.log_likelihood else fit
    return fit


def select_k(
    data: Any,
    ks: Iterable[int] | None = None,
    family: str = "auto",
    seed: Seed = 0,
    *,
    criterion: str = DEFAULT_CRITERION,
    folds: int | None = 5,
    estimate: str | None = None,
    sample_weight: ArrayLike | None = None,
    **settings: Any,
) -> Selection:
    """Fit a mixture for each k by EM, and choose one.

    Parameters
    ----------
    ks : the numbers of components. The default is 1 to 8, and on while the largest wins.
        With over 1,000 parameters a component, it stops two past the best.
    criterion : "aic", "bic", "mdl", "laplace" (minus the log evidence) or "cv" (minus the
        cross-validated log-likelihood).
    folds : for cross-validation; None skips it, which is about four times as fast.
    estimate, sample_weight : as for `Mixture.fit_em`
    settings : `prior`, `zeros` and the other arguments of `Mixture`

    Examples
    --------
    >>> import bayesdir as bd
    >>> bd.select_k(bd.datasets.load("old_faithful"), range(1, 5)).best.k
    2
    """
    if criterion not in CRITERIA or (criterion == "cv" and folds is None):
        raise DataError(f"criterion must be one of {', '.join(CRITERIA)}; cv needs folds.")
    first = Mixture(1, family, **settings)
    table = first.validate(data, sample_weight)
    check_weights(table)
    bound = first.choice.bind(table)
    if ks is not None and not isinstance(ks, Iterable):
        raise DataError(f"ks must list the numbers of components, such as range(1, 9), not {ks!r}.")
    most = max(1, int(table.n_rows / max(bound.fewest_rows, 1)))
    models = {k: Mixture(k, family, **settings) for k in (FIRST_KS[:most] if ks is None else ks)}
    if not models:
        raise DataError("ks is empty. List the numbers of components, such as range(1, 9).")
    models[max(models)].weight_prior(bound, table)  # refuses too large a k before any is fitted
    fold_of = None if folds is None else Folds.deal(table, folds, seed)

    fits: dict[int, PointFit] = {}
    rows: list[dict[str, Any]] = []
    waiting = sorted(map(int, models))
    with progress_bar("Choosing k") as progress:
        while waiting:
            k = waiting.pop(0)
            search = partial(
                Mixture(k, family, **settings).estimate_on, bound, table, seed, estimate
            )
            so_far = [row[criterion] for row in rows if not row["collapsed"]] or [0.0]
            fit = fits[k] = _fit(search, fits.values(), so_far[-1] - np.fmin.reduce(so_far))
            scores = {}
            if fold_of is not None:
                scores["cv"] = np.nan if fit.collapsed else -cross_validate(fit, fold_of, seed).elpd
            rows.append(criteria_of(fit, **scores))
            selection = Selection(pd.DataFrame(rows).set_index("k"), fits, criterion)
            if ks is None and not waiting and selection.k == k < min(most, LARGEST_EXTENDED_K):
                waiting.append(k + 1)
            if ks is None and bound.size > _WIDE and k >= selection.k + 2:
                break
            progress(len(fits) / (len(fits) + len(waiting)))
    if selection.k == LARGEST_EXTENDED_K and ks is None:
        warn(
            f"The criterion still falls at k = {selection.k}, where the search stops. Pass larger "
            "ks."
        )
    if criterion not in selection.choices:
        warn(f"No k could be scored by {label(criterion)}, so this is only the smallest one tried.")
    selection.best.announced()
    return selection
