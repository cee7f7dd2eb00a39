"""The figures and tables of a report, made ready for its template."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure

from bayesdir.results.display import number
from bayesdir.tables.wording import shortened

WIDTH = 7.6  # inches, which fill the page's column
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "0.35",
    "svg.fonttype": "none",  # the browser draws the text, so names in any script are legible
    "svg.hashsalt": "bayesdir",
}


@dataclass(frozen=True)
class Picture:
    """An SVG image as a data address."""

    caption: str
    source: str
    half: bool


@dataclass(frozen=True)
class Grid:
    """A table of text. `numeric` columns align right, and `marked` is a row to stress."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    marked: int | None = None
    folded: bool = False


@dataclass(frozen=True)
class Section:
    """A heading over figures and tables."""

    title: str
    blocks: list[Picture | Grid]


def picture(
    draw: Callable[..., Any], caption: str, height: float = 3.4, *, half: bool = False
) -> Picture:
    """Render `draw(ax=...)` on a figure that pyplot never sees, whatever the user's style."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(figsize=(WIDTH / 2 - 0.1 if half else WIDTH, height), layout="constrained")
        draw(ax=figure.add_subplot())
        image = io.BytesIO()
        figure.savefig(image, format="svg", dpi=180, metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(image.getvalue()).decode()
    return Picture(caption, f"data:image/svg+xml;base64,{encoded}", half)


def grid(
    frame: pd.DataFrame,
    caption: str,
    most: int = 60,
    *,
    marked: int | None = None,
    folded: bool = False,
) -> Grid:
    """Turn the first `most` rows of a frame, with its index, into text."""
    if len(frame) > most:
        caption += f" The first {most} of {len(frame):,} rows are shown."
    head = frame.head(most)
    keys = [key if isinstance(key, tuple) else (key,) for key in head.index]
    rows = [
        [*(shortened(name, 60) for name in key), *map(_cell, values)]
        for key, values in zip(keys, head.itertuples(index=False, name=None), strict=True)
    ]
    header = [*(str(name or "") for name in frame.index.names), *map(str, frame.columns)]
    numeric = [False] * frame.index.nlevels + [True] * frame.shape[1]
    return Grid(caption, header, rows, numeric, marked, folded)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "\N{EN DASH}"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return number(value) if isinstance(value, float) else str(value)
