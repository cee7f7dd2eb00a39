"""Delimited text as typed columns."""

import io
import re
import warnings
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import DtypeWarning, ParserError, ParserWarning

from bayesdir.errors import DataError
from bayesdir.tables import limits, wording
from bayesdir.tables.reading.cells import decimal_mark, is_value, is_written
from bayesdir.tables.reading.header import HEAD_ROWS, Rows, find_header, trimmed
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.sheet import Sheet, read_sheet
from bayesdir.tables.reading.vocabulary import FEATURE, IDENTIFIER, suggests

# Spaces also part the words of labels, commas the digits of numbers, and bars lineages.
_DELIMITERS = {"\t": 1.0, ";": 1.0, ",": 0.9, "|": 0.1, " ": 0.4}
_HEAD_BYTES, _TAIL_BYTES = 2_000_000, 2_000


def read_delimited(data: Any, path: str | None, options: Options) -> Sheet:
    """Read UTF-8 `data`. Given the `path` of the same bytes, pandas reads them in parallel."""
    lines = _first_lines(data, HEAD_ROWS + (options.header or 0))
    delimiter = options.delimiter or _likeliest_delimiter(lines, options.holds_labels)
    separator = delimiter.strip(" ") or None

    def split(around: list[str], **settings: Any) -> pd.DataFrame:
        """Return a row for every line, blank or not, as wide as the widest of `around`."""
        width = max((len(line.split(separator)) for line in around), default=1) or 1
        limits.check_shape(len(around) or 1, width)
        try:
            with warnings.catch_warnings(action="error", category=ParserWarning):
                warnings.simplefilter("ignore", DtypeWarning)  # each cell is read as what it is
                return pd.read_csv(
                    path or io.BytesIO(data), sep=separator or r"\s+", names=range(width),
                    header=None, index_col=False, skip_blank_lines=False, keep_default_na=False,
                    skipinitialspace=' "' in "".join(lines), compression=None, **settings,
                )  # fmt: skip
        except (ParserError, ParserWarning, OverflowError) as error:
            raise DataError(
                f"The text cannot be split into cells ({str(error).split('error: ')[-1].strip()}). "
                f"Look for a quote that is not closed, or a stray {delimiter!r}."
            ) from None

    head = split(lines, nrows=len(lines) or 1, dtype=object, na_filter=False).to_numpy().tolist()
    rows: Rows = {n: cells for n, row in enumerate(head, 1) if (cells := trimmed(row))}
    padded = {n for n, line in enumerate(lines, 1) if line.rstrip(" \r\n").endswith(delimiter)}
    line, body, names, notes = find_header(rows, options, padded)
    below = [row for n, row in rows.items() if n >= body]
    is_pairs = delimiter == "," and max(map(len, below), default=0) == 2
    if is_pairs and not line and options.header is None and len(rows.get(body - 1, ())) == 1:
        raise DataError(
            f"Line {body} ({','.join(rows[body])}) could be one number with a decimal comma, or "
            f'two numbers. For one give --delimiter ";" (delimiter=";" in read_table); for two, '
            "name both columns on the line above."
        )
    decimal = options.decimal or decimal_mark({c for row in below for c in row[:500]}, delimiter)
    tail = data[-_TAIL_BYTES:].decode(errors="ignore").splitlines()[1:] * (len(data) > _TAIL_BYTES)
    frame = split(
        [*lines[(line or body) - 1 :], *tail[-12:]], skiprows=body - 1, na_values=[""],
        decimal=decimal or "\x01",  # with neither mark known, 1.234 stays text and is asked about
        dtype=str if options.holds_labels else _codes(names, below, options) or None,
    )  # fmt: skip
    limits.check_shape(len(frame), len(names))
    if data.find(b'"') >= 0:
        _check_quotes(frame, len(names), delimiter, body)
    frame = _within(frame, len(names), delimiter, body).set_axis(names, axis=1)
    return read_sheet(frame, decimal, origin="text", notes=notes)


def _first_lines(data: Any, n_lines: int) -> list[str]:
    lines, size = [], 0
    for found in re.finditer(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", data):
        lines.append(line := found[0].decode())
        size += len(line)
        n_lines -= bool(line.strip("\t;,| \r\n"))
        if n_lines <= 0 or (size > _HEAD_BYTES and len(lines) > 20):
            break
    return lines


def _likeliest_delimiter(lines: list[str], holds_labels: bool) -> str:
    """Return the delimiter that leaves most digits in numbers, or splits labels most evenly."""
    sample, scores = [line[:2000] for line in lines if line.strip()], {}
    sample = sample[:40] if holds_labels else sample[-40:]
    sample = [re.sub(r'"([^"]*)"', lambda q: "1" if is_value(q[1]) else "x", s) for s in sample]
    for delimiter, weight in _DELIMITERS.items():
        rows = [line.split(delimiter.strip(" ") or None) for line in sample]
        split = [row for row in rows if len(row) > 1]
        if 2 * len(split) >= len(rows) > 0:
            digits = sum(sum(map(str.isdigit, c)) for row in split for c in row if is_value(c))
            evenness = max(Counter(map(len, split)).values()) + 2 * (delimiter != " ")
            scores[delimiter] = evenness if holds_labels else digits * weight
    return max(scores, key=scores.__getitem__, default=",")


def _codes(names: list[str], rows: list[list[str]], options: Options) -> dict[int, type]:
    """Keep as text the columns whose spelling may matter, as that of 007 or sample 1.10 does."""
    codes: dict[int, type] = {}
    for j, name in enumerate(names[:60]):
        is_name = name in ("", options.row_names) or suggests(f"{IDENTIFIER}|{FEATURE}", name)
        spelling = r"0\d|\d+[.,eE]\d" if is_name else r"0\d"
        if any(re.match(spelling, row[j]) for row in rows[:40] if j < len(row)):
            codes[j] = str
    return codes


def _check_quotes(frame: pd.DataFrame, width: int, delimiter: str, first_line: int) -> None:
    for j in np.flatnonzero([is_written(dtype) for dtype in frame.dtypes]):
        for row, cell in frame[j][frame[j].astype(str).str.contains("\n", regex=False)].items():
            later_lines = (line.split(delimiter) for line in cell.splitlines()[1:])
            if any(len(cells) >= width and any(map(is_value, cells)) for cells in later_lines):
                raise DataError(f"A quote opened on line {first_line + row} is not closed there.")


def _within(frame: pd.DataFrame, width: int, delimiter: str, first_line: int) -> pd.DataFrame:
    """Cut the rows to the table's width, refusing one that has run over."""
    if frame.shape[1] <= width:
        return frame if frame.shape[1] == width else frame.reindex(columns=range(width))
    frame, overlong = frame.iloc[:, :width], frame[frame.iloc[:, width:].notna().any(axis=1)]
    for row, line in zip(overlong.index, overlong.to_numpy(object, na_value=""), strict=True):
        if len(cells := trimmed(line)) > width and sum(map(is_value, cells)) > 1:
            raise DataError(
                f"Line {first_line + row} has {len(cells)} cells, but the table has "
                f"{wording.counted(width, 'column')}. Look for a stray {delimiter!r}, such as "
                f"a decimal comma outside quotes, or give {wording.HEADER}."
            )
        if len(cells) > width:  # a remark that happens to hold delimiters
            frame = frame.drop(index=row).reindex(frame.index).astype({0: object})
            frame.loc[row, 0] = f"{delimiter} ".join(cells)
    return frame
