"""Rows coloured by a variable of their metadata."""

from typing import Any

import numpy as np
import pandas as pd

from bayesdir.arrays import Floats
from bayesdir.plots.style import legend, look, short

MOST_LEVELS = 12  # a legend holds no more, and a number with more values gets a colour bar


def scatter_by(ax: Any, points: Floats, variable: pd.Series) -> None:
    """Draw points (rows, coordinates) by the value of `variable` (rows,); grey if it has none."""
    size = np.clip(450 / np.sqrt(len(points)), 9, 30)
    style = {"s": size, "edgecolors": "white", "linewidths": size / 60, "clip_on": False}
    style |= {"rasterized": len(points) > 1000, "zorder": 3}
    is_known, title = variable.notna().to_numpy(), short(variable.name)
    if variable.dtype.kind in "iuf" and variable.nunique() > MOST_LEVELS:
        ax.scatter(*points[~is_known].T, color="0.75", **style)
        marks = ax.scatter(*points[is_known].T, c=variable[is_known].to_numpy(float), **style)
        ax.figure.colorbar(marks, ax=ax, label=title, shrink=0.7, pad=0.1)
        return
    codes, levels = variable.factorize(sort=variable.dtype != object)
    commonest = np.sort(np.argsort(-np.bincount(codes[is_known]), kind="stable")[:MOST_LEVELS])
    if (rest := ~np.isin(codes, commonest)).any():
        label = "missing" if len(levels) <= MOST_LEVELS else "other or missing"
        ax.scatter(*points[rest].T, color="0.75", label=label, **style)
    for place, code in enumerate(commonest):
        label = f"{levels[code]:g}" if variable.dtype.kind == "f" else short(levels[code], 24)
        ax.scatter(*points[codes == code].T, **look(place), label=label, **style)
    legend(ax)
    ax.get_legend().set_title(title)
