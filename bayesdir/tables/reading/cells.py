"""Cells as numbers."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from enum import IntEnum
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.arrays import Bools, Floats
from bayesdir.tables.closure import spread_sample


class Cell(IntEnum):
    """What a cell turned out to be."""

    NUMBER = 0
    PERCENT = 1
    BELOW_LIMIT = 2  # "<0.01"; the value is the limit
    BELOW_PERCENT = 3  # "<0.01%"
    UNDETECTED = 4  # "bdl": below a limit that is not given
    AMBIGUOUS = 5  # "1,234" when the decimal mark is unknown
    MISSING = 6
    TEXT = 7


_MISSING = frozenset(
    {"", "-", "--", "\u2013", "\u2014", ".", "?", "na", "n/a", "n.a.", "nan", "null", "none"}
    | {"<na>", "#n/a", "missing", "\\n"}
)
_UNDETECTED = re.compile(
    r"<? ?(?:b\.?d\.?l?|n\.?d|lod|loq|[mi]?dl|bql|tr|trace)\.?|not detected|below .*(?:limit|tion)"
)
_PLAIN = re.compile(r"[+-]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?|inf|infinity)", re.ASCII)
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([., '\u2019])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d*))?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[<+-]? ?(?:[\d. ]*(?=,)|[\d, ]*(?=\.))([.,])\d+(?:[eE][+-]?\d+)? ?%?")
_LONGEST_NUMBER = 400
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}


@lru_cache(maxsize=4096)
def read_cell(text: str, decimal: str | None = ".") -> tuple[float, Cell]:
    """Return a cell's value, NaN if it has none, and what the cell is.

    `decimal` decides only between the two readings of a number such as 1,234.

    >>> read_cell(" 12,5 %"), read_cell("1,234"), read_cell("<0.01")[0]
    ((12.5, <Cell.PERCENT: 1>), (1234.0, <Cell.NUMBER: 0>), 0.01)
    """
    if not text.isascii():
        text = text.translate(_FULL_WIDTH)
    # Spreadsheets protect a number from conversion by writing '12 or ="12".
    text = " ".join(text.split()).lower().lstrip("=").strip("'\" ")
    if text in _MISSING:
        return math.nan, Cell.MISSING
    if len(text) > _LONGEST_NUMBER:
        return math.nan, Cell.TEXT
    if _UNDETECTED.fullmatch(text):
        return math.nan, Cell.UNDETECTED
    is_limit, is_percent = text[0] in "<≤", text[-1] == "%"
    digits = text.lstrip("<≤= ").rstrip("% ")
    either = _EITHER.fullmatch(digits)
    if either and decimal is None:
        return math.nan, Cell.AMBIGUOUS
    if _PLAIN.fullmatch(digits) and (not either or either[1] == decimal):
        value = float(digits.replace(",", "."))
    elif grouped := _GROUPED.fullmatch(digits):
        value = float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    else:
        return math.nan, Cell.TEXT
    return value, Cell(Cell.BELOW_LIMIT * is_limit + is_percent)


def read_cells(cells: pd.Series, decimal: str | None, numbers: Floats, readings: Any) -> None:
    """Fill in a column's numbers and `Cell`s. A number that is stored as one is never parsed."""
    if cells.dtype.kind in "iuf":
        numbers[:] = cells.array if isinstance(cells.dtype, np.dtype) else cells.astype(float)
        if cells.dtype != np.int64 and np.isnan(numbers.min()):
            readings[np.isnan(numbers)] = Cell.MISSING
        return
    sample = [_read_any(cell, decimal)[1] for cell in spread_sample(cells.dropna().array, 200)]
    n_values = sum(reading < Cell.MISSING for reading in sample)
    if not is_written(cells.dtype) or n_values < 0.1 * sample.count(Cell.TEXT):
        numbers[:], readings[:] = np.nan, Cell.TEXT
        readings[cells.isna()] = Cell.MISSING
        return
    is_plain = np.zeros(len(cells), bool)
    if isinstance(cells.dtype, pd.StringDtype) and decimal:  # these are converted all at once
        is_plain[:] = cells.str.fullmatch(f"[0-9]+(?:[{decimal}][0-9]+)?", na=False)
        numbers[is_plain] = cells[is_plain].str.replace(",", ".").astype("float64[pyarrow]")
    elif cells.dtype == object:
        is_plain[:] = [type(cell) is float and not math.isnan(cell) for cell in cells.to_numpy()]
        numbers[is_plain] = cells[is_plain]
    codes, distinct = cells[~is_plain].astype(object).factorize(use_na_sentinel=False)
    read = np.array([_read_any(cell, decimal) for cell in distinct]).reshape(-1, 2)
    numbers[~is_plain], readings[~is_plain] = read[codes].T


def _read_any(cell: Any, decimal: str | None) -> tuple[float, Cell]:
    if isinstance(cell, str) or pd.isna(cell) is True:
        return read_cell(cell if isinstance(cell, str) else "", decimal)
    is_number = isinstance(cell, Real | Decimal) and not isinstance(cell, bool)
    return (float(cell), Cell.NUMBER) if is_number else (math.nan, Cell.TEXT)


def is_written(dtype: Any) -> bool:
    """Tell whether a column of this type could hold text that has yet to be read."""
    return dtype.kind in "OSU" and not isinstance(dtype, pd.CategoricalDtype)


def spelled(cell: object) -> str:
    """Return a cell as a name: stripped, and with 7.0 as "7"."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def as_text(cells: pd.Series) -> pd.Series:
    """Return the cells as names, with "" for those that are missing."""
    cells = cells.map(spelled, "ignore") if cells.dtype in (float, object) else cells
    return cells.astype(str).fillna("").str.strip()


def is_censored(readings: np.ndarray) -> Bools:
    return (readings >= Cell.BELOW_LIMIT) & (readings <= Cell.UNDETECTED)


def is_value(text: str) -> bool:
    """Tell whether a cell holds a measurement in any spelling."""
    return read_cell(text)[1] < Cell.MISSING


def is_text(text: str) -> bool:
    return read_cell(text)[1] == Cell.TEXT


def decimal_mark(cells: Iterable[str], delimiter: str | None) -> str | None:
    """Return the decimal mark that the cells show, or None if both remain plausible."""
    cells = [cell.strip()[:_LONGEST_NUMBER] for cell in cells]
    either = {cell: found[1] for cell in cells if (found := _EITHER.fullmatch(cell.strip("<% ")))}
    if marks := [found[1] for c in cells if c not in either and (found := _DECIMAL.fullmatch(c))]:
        return "," if marks.count(",") > marks.count(".") else "."
    return None if delimiter == ";" or ("," in either.values() and delimiter != ",") else "."
