"""The sections of a report that back its findings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.reporting.analysis import Analysis
from bayesdir.reporting.blocks import Grid, Picture, Section, grid, picture
from bayesdir.reporting.description import component_table
from bayesdir.results.conjugate import ConjugateFit
from bayesdir.results.fit import MixtureFit
from bayesdir.results.plotting import has_outlines, plot_kinds
from bayesdir.results.posterior import Posterior
from bayesdir.results.process import DPPosterior
from bayesdir.results.thinning import MOST_ROWS
from bayesdir.tables.wording import brief, shortened
from bayesdir.workflow.checking import PredictiveCheck
from bayesdir.workflow.comparison import Comparison
from bayesdir.workflow.plotting import forest_rows, short_parts
from bayesdir.workflow.selection import CRITERIA, Selection, label

_MOST_PARAMETERS = 80
_HEADINGS = {
    "em": "EM",
    "em_se": "EM error",
    "map": "MAP",
    "se": "error",
    "mcse": "MCSE",
    "r_hat": "R\N{NON-BREAKING HYPHEN}hat",
    "ess_bulk": "ESS",
    "ess": "ESS",
    "log_likelihood": "log-likelihood",
    "n_parameters": "parameters",
    "elpd": "score",
    "elpd_se": "error",
    "elpd_diff": "difference",
    "dse": "its error",
    "scored_by": "scored by",
    "high_pareto_k": "high Pareto k",
    **{name: label(name) for name in CRITERIA},
}
_FORMATS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(
        ["log_likelihood", "elpd", "elpd_se", "elpd_diff", "dse", "z", "seconds", *CRITERIA],
        "{:,.1f}".format,
    ),
    **dict.fromkeys(["ess", "ess_bulk"], "{:,.0f}".format),
    **dict.fromkeys(["mcse", "se", "em_se", "sd"], brief),
    "r_hat": "{:.3f}".format,
}
_VIEWS = {
    "histogram": "The rows as a histogram, under the fitted mixture and its components.",
    "ternary": "The rows on the simplex, marked by their most probable component.",
    "scatter": "The rows in two dimensions, marked by their most probable component.",
}


def evidence(analysis: Analysis) -> list[Section]:
    """Return the sections that these results have something to show in."""
    lead = analysis.lead
    if isinstance(lead, ConjugateFit):
        blocks = _conjugate(analysis)
    else:
        blocks = {
            "The components": _components(lead),
            "How many components": _selection(analysis.selection) + _process(lead),
            "The fits side by side": _comparison(analysis.comparison),
            "Does the model fit the data?": _check(analysis.check),
            "Convergence": _convergence(analysis),
            "Parameters": _prior(lead) + _parameters(analysis),
        }
    return [Section(title, some) for title, some in blocks.items() if some]


def _table(frame: pd.DataFrame, caption: str, most: int = 60, **options: Any) -> Grid:
    """Return a table of statistics, under readable headings and with fitting digits."""
    texts = {
        name: frame[name].map(form, na_action="ignore")
        for name, form in _FORMATS.items()
        if name in frame
    }
    return grid(frame.assign(**texts).rename(columns=_HEADINGS), caption, most, **options)


def _components(fit: MixtureFit) -> list[Any]:
    kinds = plot_kinds(fit)
    view = kinds[0]
    caption = _VIEWS[view]
    if view == "ternary" and has_outlines(fit):
        caption += " The outlines hold 50% and 90% of each component."
    if fit.table.n_rows > MOST_ROWS and view != "histogram":
        caption += f" A random {MOST_ROWS:,} rows are drawn."
    blocks: list[Any] = [
        picture(partial(fit.plot, view), caption, 3.2 if view == "histogram" else 4.3)
    ]
    parts = len(fit.parts)
    if "heatmap" in kinds and fit.k > 1 and (parts > 12 or fit.k > 6):
        caption = "Each component's mean, in the parts that tell the components apart best."
        blocks.append(picture(partial(fit.plot, "heatmap"), caption, 0.9 + 0.16 * min(parts, 30)))
    elif parts > 3 and fit.table.kind != "real":
        height = 1.1 + min(parts, 40) * (0.14 + 0.04 * fit.k)
        blocks.append(picture(partial(fit.plot, "profiles"), "Each component's mean.", height))
    return [*blocks, _component_table(fit)]


def _component_table(fit: MixtureFit) -> Grid:
    """Components run across the page while they fit on it, and otherwise down."""
    across = fit.k <= 6
    table, remark = component_table(fit, 12 if across else 4)
    caption = "Each component's weight and its mean of each part."
    if "alpha" in fit.params:
        caption += " The higher its precision, the less its rows vary."
    return grid(table.T.add_prefix("component ") if across else table, f"{caption} {remark}")


def _selection(selection: Selection | None) -> list[Any]:
    if selection is None or len(selection.fits) < 2:
        return []
    table = selection.table.filter(["log_likelihood", *CRITERIA, "n_parameters", "converged"])
    return [
        picture(
            selection.plot, "Each criterion above its best value. Large marks show its choice."
        ),
        _table(
            table,
            "The criteria for each k; lower is better. The chosen row is shaded.",
            marked=table.index.get_loc(selection.k),
        ),
    ]


def _process(fit: MixtureFit) -> list[Picture]:
    if not isinstance(fit, DPPosterior):
        return []
    halves = {
        "clusters": "The posterior of the number of clusters that hold rows.",
        "sticks": "The sticks' weights in order of size, with 90% intervals.",
    }
    together = "How often two rows share a cluster. Rows are ordered by summary cluster."
    return [
        *(picture(partial(fit.plot, kind), text, 2.7, half=True) for kind, text in halves.items()),
        picture(partial(fit.plot, "coclustering"), together, 4.2),
    ]


def _comparison(comparison: Comparison | None) -> list[Any]:
    if comparison is None:
        return []
    if comparison.parameters is None or forest_rows(comparison.parameters).empty:
        caption = "Each fit's predictive score against the best, with two standard errors."
        height = 0.9 + 0.3 * len(comparison.scores)
    else:
        caption = "EM beside the posterior. Each line is scaled to the width of its interval."
        height = 1.0 + 0.19 * len(forest_rows(comparison.parameters))
    scores = comparison.scores.rename_axis("fit").rename(columns={"se": "elpd_se"})
    return [
        picture(comparison.plot, caption, height),
        _table(scores, "Log predictive density of rows held out from the fit; higher is better."),
    ]


def _check(check: PredictiveCheck | None) -> list[Any]:
    if check is None:
        return []
    caption = (
        "Each statistic of the data among its replicates. A mark beyond the dashed limits is out "
        f"of the model's reach. {check.scope}"
    )
    furthest = "The statistics furthest from their replicates, with the replicates' central 90%."
    return [
        picture(check.plot, caption, 1.2 + 0.2 * min(len(check.data.table), 24)),
        _table(check.data.frames()[0].rename(index=short_parts, level="part"), furthest),
    ]


def _convergence(analysis: Analysis) -> list[Any]:
    em, posterior = analysis.em, analysis.posterior
    plots = []
    if posterior is not None:
        plots += [
            (posterior, "trace", "The log-likelihood in each chain. The chains should overlap."),
            (posterior, "rank", "Its ranks. Chains that mix well stay in the grey area."),
        ]
    blocks: list[Any] = [
        picture(partial(fit.plot, kind), caption, 2.7, half=True)
        for fit, kind, caption in plots
        if kind in plot_kinds(fit)
    ]
    if em is not None and len(em.trace) > 2:
        caption = "EM's objective along the winning run."
        blocks.append(picture(partial(em.plot, "trace"), caption, 1.8))
    if posterior is not None:
        table = posterior.diagnostics
        worst = table[~table["label_free"]].nlargest(4, "r_hat")
        shown = pd.concat([table[table["label_free"]], worst]).rename_axis("quantity")
        caption = "Quantities that no relabelling changes"
        caption += ", then the parameters with the highest R-hat." if len(worst) else "."
        blocks.append(_table(shown.drop(columns="label_free"), caption))
    return blocks


def _prior(fit: MixtureFit) -> list[Any]:
    if not isinstance(fit, Posterior):
        return []
    caption = "From the prior to each component's posterior: the median, central 50% and 90%."
    return [picture(partial(fit.plot, "prior"), caption, 1 + 0.22 * min(fit.k, 12))]


def _parameters(analysis: Analysis) -> list[Any]:
    comparison, lead = analysis.comparison, analysis.lead
    if comparison is not None and comparison.parameters is not None:
        table = comparison.parameters.drop(columns=["map_se", "inside", "sd"])
        caption = (
            f"Point estimates, and the posterior with its {comparison.probability:.0%} interval."
        )
    elif isinstance(lead, Posterior):
        table, caption = lead.summary(), "The posterior, with its 90% interval."
    else:
        table, caption = lead.summary(), "The estimates, with their standard errors."
    # The long blocks go last, and are cut to their largest entries.
    names = table.index.str.partition("[").get_level_values(0)
    block_sizes = np.asarray(names.map(names.value_counts()))
    kept = np.sort(np.lexsort((-table.iloc[:, 0].abs(), block_sizes))[:_MOST_PARAMETERS])
    if len(kept) < len(table):
        caption += f" The largest {len(kept)} of {len(table):,} are shown; summary() has all."
    table = table.iloc[kept[np.argsort(block_sizes[kept], kind="stable")]]
    table = table.rename(index=lambda name: shortened(name, 34)).rename_axis("parameter")
    return [_table(table, caption, _MOST_PARAMETERS, folded=len(table) > 30)]


def _conjugate(analysis: Analysis) -> dict[str, list[Any]]:
    lead, check = analysis.lead, analysis.check
    height = 1.2 + 0.18 * min(len(lead.parts), 40)
    summary = lead.summary()
    largest = summary.iloc[np.argsort(-lead.p, kind="stable")]
    blocks: dict[str, list[Any]] = {
        "The probabilities": [
            picture(lead.plot, "Each part's probability before and after the counts.", height),
            _table(largest, "The estimates, largest first. Any intervals hold 90%."),
        ]
    }
    if analysis.comparison is not None:
        blocks["The fits side by side"] = [
            grid(analysis.comparison.estimates, analysis.comparison.note)
        ]
    if check is not None:
        blocks["Draws against closed forms"] = [
            picture(check.plot, "Each sampled moment's error. The dashed lines are the limits."),
            _table(check.worst(), "The moments furthest from their exact values."),
        ]
    return blocks
