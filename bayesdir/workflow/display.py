"""Results that show as a few lines of text and some tables, in terminals and notebooks."""

from abc import ABC, abstractmethod
from html import escape

import pandas as pd


def number(value: float) -> str:
    """Print four significant digits, but never turn a large number into a power of ten."""
    return f"{value:.1f}" if 1000 <= abs(value) < 1e10 else f"{value:.4g}"


class Displayed(ABC):
    """Gives a result its repr and its notebook view."""

    @abstractmethod
    def lines(self) -> list[str]:
        """Return the findings as plain sentences, the main one first."""

    @abstractmethod
    def frames(self) -> list[pd.DataFrame]:
        """Return the tables to show under them."""

    def __repr__(self) -> str:
        tables = (frame.to_string(float_format=number, max_rows=60) for frame in self.frames())
        return "\n\n".join(["\n".join(self.lines()), *tables])

    def _repr_html_(self) -> str:
        first, *rest = (escape(line) for line in self.lines())
        tables = (
            frame.to_html(float_format=number, max_rows=60, border=0) for frame in self.frames()
        )
        text = f"<p><b>{first}</b><br>{'<br>'.join(rest)}</p>"
        # The classes keep Jupyter from reading a dollar sign in a name as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{text}{"".join(tables)}</div>'
