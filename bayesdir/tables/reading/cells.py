"""The text of one cell as a number."""

import math
import re
from collections.abc import Iterable
from enum import IntEnum


class Cell(IntEnum):
    """What a cell turned out to be."""

    NUMBER = 0
    PERCENT = 1
    BELOW_LIMIT = 2  # "<0.01"; the value is the limit
    UNDETECTED = 3  # "bdl": below a limit that is not given
    AMBIGUOUS = 4  # "1,234" when the decimal mark is unknown
    MISSING = 5
    TEXT = 6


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
_COMMA_DECIMAL = re.compile(r"[<+-]? ?[\d. ]*,\d+(?:[eE][+-]?\d+)? ?%?")
_POINT_DECIMAL = re.compile(r"[<+-]? ?[\d, ]*\.\d+(?:[eE][+-]?\d+)? ?%?")
_LONGEST_NUMBER = 400
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}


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
    return value, Cell.BELOW_LIMIT if is_limit else Cell.PERCENT if is_percent else Cell.NUMBER


def is_value(text: str) -> bool:
    """Tell whether a cell holds a measurement in any spelling."""
    return read_cell(text)[1] < Cell.MISSING


def is_text(text: str) -> bool:
    return read_cell(text)[1] == Cell.TEXT


def decimal_mark(cells: Iterable[str], delimiter: str | None) -> str | None:
    """Return the decimal mark that the cells show, or None if both remain plausible."""
    commas = points = 0
    doubtful = set()
    for cell in cells:
        cell = cell.strip()[:_LONGEST_NUMBER]
        if either := _EITHER.fullmatch(cell.strip("<% ")):
            doubtful.add(either[1])
        else:
            commas += bool(_COMMA_DECIMAL.fullmatch(cell))
            points += bool(_POINT_DECIMAL.fullmatch(cell))
    if commas or points:
        return "," if commas > points else "."
    return None if delimiter == ";" or ("," in doubtful and delimiter != ",") else "."
