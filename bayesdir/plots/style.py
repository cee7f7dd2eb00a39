"""What all plots share: colours, safe labels and default axes."""

import re
from typing import Any

from bayesdir.plots.distributions import COLOURS, MARKERS, _axes, _ternary_axes

GREY = "0.45"
_LONGEST_LABEL = 36
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
axes, ternary_axes = _axes, _ternary_axes


def literal(text: object) -> str:
    """Keep a user's text on one line, and its dollar signs from starting mathtext."""
    return _CONTROL_CHARACTERS.sub(" ", str(text)).replace("$", r"\$")


def short(name: object, longest: int = _LONGEST_LABEL) -> str:
    """Return a name as `literal` does, without its middle if it is too long for a label."""
    text, end = str(name), longest // 2
    return literal(text if len(text) <= longest else f"{text[: end - 1]}…{text[-end:]}")


def look(index: int) -> dict[str, str]:
    """Return a colour and a marker, a pair that differs for each of the first 36 series."""
    turn, place = divmod(index, len(COLOURS))
    return {"color": COLOURS[place], "marker": MARKERS[(place + turn) % len(MARKERS)]}


def legend(ax: Any) -> None:
    """Put the legend beside the axes, where it hides nothing."""
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0)
