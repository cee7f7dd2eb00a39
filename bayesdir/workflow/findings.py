"""What a result gives to a report: judgements, plots, tables and sentences on its method."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import pandas as pd

from bayesdir.workflow.display import Displayed

type Grade = Literal["pass", "caution", "fail"]


class Judgement(NamedTuple):
    """A short `text` on one `topic`, and its `grounds`. Unless it passes, `concern` says why."""

    topic: str
    grade: Grade
    text: str
    grounds: str = ""
    concern: str = ""


class Plot(NamedTuple):
    """`draw(ax=...)` makes it, `height` inches high, across the page or `half` of it."""

    draw: Callable[..., Any]
    caption: str
    height: float = 3.4
    half: bool = False


class Grid(NamedTuple):
    """A frame's first rows. Columns of `statistics` get readable headings and fitting digits."""

    frame: pd.DataFrame
    caption: str
    most: int = 60
    marked: int | None = None
    folded: bool = False
    statistics: bool = True


type Sections = dict[str, list[Plot | Grid]]


class Reported(Displayed):
    """A result that can be part of a report."""

    def judgements(self) -> list[Judgement]:
        """Return a judgement on each thing that was examined."""
        return []

    def sections(self) -> Sections:
        """Return the evidence, by heading."""
        return {}

    def methods(self) -> list[str]:
        """Return what was done, in sentences for a paper."""
        return []
