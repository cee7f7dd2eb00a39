"""The pictures of a selection, a comparison and a check."""

from typing import Any

import numpy as np
import pandas as pd

from bayesdir import plots
from bayesdir.tables.wording import shortened
from bayesdir.workflow.checking import PredictiveCheck
from bayesdir.workflow.comparison import Comparison
from bayesdir.workflow.selection import Selection, label

MOST_PARAMETERS = 30


def plot_selection(selection: Selection, ax: Any = None) -> Any:
    """Draw the criteria against k, all on the scale of -2 ln likelihood.

    A collapsed fit leaves a gap, unless every fit collapsed.
    """
    table = selection.table
    hidden = table["collapsed"] & ~table["collapsed"].all()
    choices = {name: k for name, k in selection.choices.items() if np.isfinite(table.loc[k, name])}
    criteria = {
        label(name): (1 if name in ("aic", "bic") else 2) * table[name].mask(hidden).to_numpy()
        for name in choices
    }
    picks = {label(name): k for name, k in choices.items()}
    return plots.plot_criteria(table.index.to_numpy(), criteria, picks, ax)


def forest_rows(parameters: pd.DataFrame) -> pd.DataFrame:
    """Return up to 30 rows of `Comparison.parameters`, in their order.

    Weights and precisions come first. The rest are the largest estimates and, in turn with them,
    those on which the fits differ most, which alone would all be of rare parts.
    """
    table = parameters[parameters["inside"].notna()]
    distance = ((table["em"] - table["mean"]) / table["sd"]).abs()
    ranks = [each.rank(ascending=False).to_numpy() for each in (table["em"].abs(), distance)]
    by_part = table.index.str.contains(",", regex=False)
    return table.iloc[np.sort(np.lexsort((np.fmin(*ranks), by_part))[:MOST_PARAMETERS])]


def plot_comparison(comparison: Comparison, ax: Any = None) -> Any:
    """Draw EM against MCMC where they share parameters, and otherwise the predictive scores."""
    if comparison.parameters is None or (rows := forest_rows(comparison.parameters)).empty:
        scores = comparison.scores
        differences, errors = scores[["elpd_diff", "dse"]].to_numpy().T
        return plots.plot_scores(list(scores.index), differences, errors, ax)
    means, estimates = rows[["mean", "em"]].to_numpy().T
    intervals = rows[["lower", "upper"]].to_numpy()
    ax = plots.plot_forest(
        list(rows.index), means, intervals, estimates, comparison.probability, ax
    )
    if len(rows) < (compared := comparison.parameters["inside"].notna().sum()):
        ax.set_xlabel(f"{len(rows)} of {compared:,}: the largest, and the furthest apart")
    return ax


def short_parts(parts: str) -> str:
    """Shorten each of the one or two names that label a statistic."""
    return ", ".join(shortened(name, 20) for name in parts.split(", "))


def plot_check(check: PredictiveCheck, ax: Any = None) -> Any:
    """Draw the data's means, variances and covariances among those of the replicates."""
    data = check.data
    labels = [f"{statistic} of {short_parts(parts)}" for statistic, parts in data.table.index]
    observed = data.table["observed"].to_numpy()
    return plots.plot_replicates(labels, data.replicates, observed, data.threshold, ax)
