"""The pictures and the table that show a mixture's components in a report."""

from functools import partial
from typing import Any

from bayesdir.results.description import component_table
from bayesdir.results.thinning import MOST_ROWS
from bayesdir.workflow.findings import Grid, Plot

_VIEWS = {
    "histogram": "The rows as a histogram, under the fitted mixture and its components.",
    "ternary": "The rows on the simplex, marked by their most probable component.",
    "scatter": "The rows in two dimensions, marked by their most probable component.",
}


def components(fit: Any) -> list[Plot | Grid]:
    """Return the rows by component, and the components' means."""
    from bayesdir.results.plotting import has_outlines

    kinds = fit.plot_kinds()
    view = kinds[0]
    caption = _VIEWS[view]
    if view == "ternary" and has_outlines(fit):
        caption += " The outlines hold 50% and 90% of each component."
    if fit.table.n_rows > MOST_ROWS and view != "histogram":
        caption += f" A random {MOST_ROWS:,} rows are drawn."
    blocks: list[Any] = [
        Plot(partial(fit.plot, view), caption, 3.2 if view == "histogram" else 4.3)
    ]
    parts = len(fit.parts)
    if "heatmap" in kinds and fit.k > 1 and (parts > 12 or fit.k > 6):
        caption = "Each component's mean, in the parts that tell the components apart best."
        blocks.append(Plot(partial(fit.plot, "heatmap"), caption, 0.9 + 0.16 * min(parts, 30)))
    elif parts > 3 and fit.table.kind != "real":
        height = 1.1 + min(parts, 40) * (0.14 + 0.04 * fit.k)
        blocks.append(Plot(partial(fit.plot, "profiles"), "Each component's mean.", height))
    if "tree" in kinds:
        caption = "The tree, and the share that each branch takes of its split."
        height = 1 + min(fit.tree.n_branches, 42) * (0.12 + 0.015 * min(fit.k, 4))
        blocks.append(Plot(partial(fit.plot, "tree"), caption, height))
    return [*blocks, _component_table(fit)]


def _component_table(fit: Any) -> Grid:
    """Components run across the page while they fit on it, and otherwise down."""
    across = fit.k <= 6
    table, remark = component_table(fit, 12 if across else 4)
    caption = "Each component's weight and its mean of each part."
    if "precision" in table:
        caption += " The higher its precision, the less its rows vary."
    table = table.T.add_prefix("component ") if across else table
    return Grid(table, f"{caption} {remark}", statistics=False)
