"""How messages name rows, cells and options."""

from collections.abc import Sequence

import pandas as pd

from bayesdir.arrays import Ints

CLOSE = "--close (close=True in read_table or tables.validate)"
COLUMNS = "--columns a,b,c (columns=[...] in read_table)"
TRANSPOSE = "--transpose (transpose=True in read_table)"
NO_TRANSPOSE = "--no-transpose (transpose=False)"
HEADER = "--header LINE (header=LINE in read_table; 0 if there are no column names)"
AS_PROPORTIONS = '--family dirichlet (family="dirichlet")'
AS_COUNTS = '--family dirichlet_multinomial (family="dirichlet_multinomial")'
AS_REAL = '--family normal (family="normal", and kind="real" in read_table)'
ALWAYS_ZERO = "Zero in every row"
_LONGEST_LIST = 160  # characters


def shortened(text: object, longest: int) -> str:
    """Drop the middle of a long name, since names such as lineages differ at the end.

    >>> shortened("Bacteria;Firmicutes;Dorea", 16)
    'Bacte...es;Dorea'
    """
    text, end = str(text), longest // 2
    return text if len(text) <= longest else f"{text[: longest - end - 3]}...{text[-end:]}"


def quoted(text: object, longest: int = 60) -> str:
    """Quote a name or a cell, shortened if it is long."""
    return repr(shortened(text, longest))


def listed(names: Sequence[object], most: int = 10) -> str:
    """List the first names and count the others."""
    shown = [quoted(name) for name in names[:most]]
    while sum(map(len, shown)) > _LONGEST_LIST and len(shown) > 2:
        shown.pop()
    return _and_more(shown, len(names))


def brief(value: float) -> str:
    """Print three significant digits, or all of a large number's whole ones."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e7 else f"{value:.3g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def row(row_names: pd.Index, position: int) -> str:
    """Name a row by its place among the data rows, counting from 1, and by its own name."""
    name = row_names[position]
    if isinstance(name, str):
        return f"row {position + 1} ({quoted(name)})"
    return f"row {position + 1}" + ("" if str(name) == str(position + 1) else f" (index {name})")


def rows(row_names: pd.Index, positions: Ints, most: int = 5) -> str:
    return _and_more([row(row_names, int(i)) for i in positions[:most]], len(positions))


def cell(row_names: pd.Index, position: int, column: str) -> str:
    return f"{row(row_names, position)}, column {quoted(column)}"


def _and_more(shown: list[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown):,} more" if total > len(shown) else "")
