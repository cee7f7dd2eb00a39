"""Rows that are no observations: blanks, units, repeated headers, totals and footnotes."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesdir.arrays import Bools
from bayesdir.tables import wording
from bayesdir.tables.reading import vocabulary
from bayesdir.tables.reading.cells import Cell
from bayesdir.tables.reading.columns import as_text, is_written, read_column
from bayesdir.tables.reading.sheet import Sheet

_REMARK = re.compile(r"[#*†]|(?:notes?|source|generated|exported|printed|page|end)\b|.*:", re.I)
_FOOT_ROWS = 12


def without_margins(sheet: Sheet, *, is_typed: bool) -> Sheet:
    """Leave out the rows that a person would skip, and name all but the blank ones."""
    if not sheet.numeric:
        return sheet
    keep = np.ones(len(sheet.row_names), bool)
    skipped = _skip_numberless_rows(sheet, keep, is_typed) + _skip_summaries(sheet, keep)
    if keep.all():
        return sheet
    was_counted = sheet.row_names.equals(pd.RangeIndex(len(keep)))
    sheet = sheet.take(keep)
    if is_typed and was_counted:
        sheet = replace(sheet, row_names=pd.RangeIndex(keep.sum()))
    if skipped:
        # A column of labels may have been numbers beneath those rows, or the reverse.
        columns = [read_column(c.name, c.cells, sheet.decimal) for c in sheet.columns]
        sheet = replace(sheet, columns=columns).noting(f"Rows left out: {wording.listed(skipped)}.")
    return sheet


def _skip_numberless_rows(sheet: Sheet, keep: Bools, is_typed: bool) -> list[str]:
    numberless = keep.copy()
    for column in sheet.numeric:
        readings = column.readings
        numberless &= np.isnan(column.values) if readings is None else readings >= Cell.MISSING
        if not numberless.any():
            return []
    rows, data = np.flatnonzero(numberless), np.flatnonzero(~numberless)
    first, last = (data[0], data[-1]) if data.size else (0, len(keep))
    names = [column.name for column in sheet.columns]
    texts = [as_text(c.cells.iloc[rows]).str.strip().tolist() for c in sheet.columns]
    is_numeric = [column.numbers is not None for column in sheet.columns]
    skipped = []
    for row, *cells in zip(rows, *texts, strict=True):
        filled = [cell for cell in cells if cell]
        measured = [cell for cell, numeric in zip(cells, is_numeric, strict=True) if numeric]
        if not filled or not "".join(filled).strip("-=_`: "):
            # Among the data, dashes stand for missing values; above them, for no units.
            keep[row] = not is_typed or (row > first and "-" in filled)
        elif (
            cells == names
            or (row < first and vocabulary.is_units_row(measured))
            or filled[0].startswith("#q2:")
            or (is_typed and filled[0].startswith("# "))
            or (row > last and _is_footnote(filled))
        ):
            keep[row] = False
            skipped.append(" ".join(filled))
    return skipped


def _is_footnote(filled: list[str]) -> bool:
    # A short name with nothing beside it is rather a sample whose values are missing.
    return bool(_REMARK.match(filled[0])) or (len(filled) == 1 and len(filled[0].split()) > 2)


def _skip_summaries(sheet: Sheet, keep: Bools) -> list[str]:
    """Skip totals anywhere, and other statistics at the foot."""
    labels = [c.cells for c in sheet.columns[:3] if c.readings is not None or c.numbers is None]
    if sheet.row_names.dtype.kind == "O" and sheet.row_names.nlevels == 1:
        labels.append(sheet.row_names.to_series())
    labels = [as_text(cells) for cells in labels if is_written(cells)]
    skipped = []
    # SD or Max is also a place or a person, unless a clearer summary precedes it.
    doubtful: list[tuple[int, str]] = []
    for row in map(int, np.flatnonzero(keep)[:0:-1][:_FOOT_ROWS]):
        name = next(filter(_is_summary, (text.iloc[row].strip() for text in labels)), "")
        if not name and _sums_rows_above(sheet, keep, row):
            name = f"{wording.row(sheet.row_names, row)}, the sum of those above"
        if not name:
            break
        doubtful.append((row, name))
        if len(name) > 3 or vocabulary.is_total(name):
            keep[[place for place, _ in doubtful]] = False
            skipped = [name for _, name in reversed(doubtful)]
    for text in labels:
        mentions = text.str.contains("total", case=False, regex=False).to_numpy(bool)
        for row in map(int, np.flatnonzero(mentions & keep)):
            if vocabulary.is_total(text.iloc[row].strip()):
                keep[row] = False
                skipped.append(text.iloc[row].strip())
    return skipped


def _is_summary(name: str) -> bool:
    return vocabulary.is_statistic(name) or vocabulary.is_total(name)


def _sums_rows_above(sheet: Sheet, keep: Bools, row: int) -> bool:
    if row < 4 or len(sheet.numeric) < 2:
        return False
    matches = 0
    for column in sheet.numeric:
        total, above = column.values[row], column.values[:row]
        if np.isnan(total):
            continue
        if total < above[-1]:
            return False
        with np.errstate(over="ignore", invalid="ignore"):
            if not abs(np.nansum(above[keep[:row]]) - total) <= 1e-4 * abs(total):
                return False
        matches += int(np.count_nonzero(above) > 2)
    return matches >= 2
