"""Rows that are no observations: blanks, units, repeated headers, totals and footnotes."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesdir.arrays import Bools, Floats
from bayesdir.tables import limits, wording
from bayesdir.tables.reading.cells import Cell, as_text, is_written, spelled
from bayesdir.tables.reading.composition import rounding_steps
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.sheet import Sheet
from bayesdir.tables.reading.vocabulary import STATISTIC, TOTAL, is_units_row, suggests

# A short name with nothing beside it is no footnote, but a sample whose values are missing.
_FOOTNOTE = r"(?i)[#*†]|(?:notes?|source|generated|exported|printed|page|end)\b|[^\0]*:"
_FOOTNOTE += r"|[^\0]+ [^\0]+ [^\0]+$"
_SUMMARY = rf"(?i)(?:^|[ _.-]){TOTAL}(?:[ _.:(-]|$)|^ *{STATISTIC}[ .:]*$"
_END_ROWS = 2_000  # a long table with no summary this near either end is not searched for one


def without_margins(sheet: Sheet, options: Options) -> Sheet:
    """Leave out the rows that a person would skip, and columns with neither name nor cells."""
    sheet = without_summaries(_without_numberless_rows(sheet), options)
    if sheet.origin != "frame":
        sheet = sheet.named(pd.RangeIndex(len(sheet.cells)), "index")
    unnamed = np.flatnonzero(sheet.cells.columns.str.startswith("Unnamed: ") & ~sheet.is_numeric)
    if blank := [j for j in unnamed.tolist() if (sheet.text(j) == "").all()]:
        sheet = sheet.take(columns=np.delete(np.arange(len(sheet.names)), blank))
    limits.check_shape(*sheet.cells.shape)
    return replace(sheet, header=sheet.names)


def skipping(sheet: Sheet, rows: dict[int, str]) -> Sheet:
    """Leave out rows, by place, and note those that have a name."""
    if names := tuple(filter(None, rows.values())):
        sheet = replace(sheet, skipped=sheet.skipped + names)
        sheet = sheet.noting(f"Rows left out: {wording.listed(names)}.")
    return sheet.take(np.delete(np.arange(len(sheet.cells)), list(rows))) if rows else sheet


def _without_numberless_rows(sheet: Sheet) -> Sheet:
    numberless = sheet.readings.min(axis=1) >= Cell.MISSING
    if not numberless.any() or numberless.all():
        return sheet
    rows, data, skipped = np.flatnonzero(numberless).tolist(), np.flatnonzero(~numberless), {}
    for row, line in zip(rows, sheet.cells.iloc[rows].to_numpy(object, na_value=""), strict=True):
        cells = dict(zip(sheet.names, written := list(map(spelled, line)), strict=True))
        filled = [cell for cell in written if cell]
        if not "".join(filled).strip("-=_`: "):
            # Among the data, dashes stand for missing values; above them, for no units.
            if sheet.origin != "frame" and not (row > data[0] and "-" in filled):
                skipped[row] = ""
        elif row < data[0] and is_units_row(np.array(written)[sheet.is_numeric].tolist()):
            sheet = replace(sheet, units={name: c.strip("-()[] ") for name, c in cells.items()})
            skipped[row] = " ".join(filled)
        elif (
            all(cell in ("", name) for name, cell in cells.items())
            or filled[0].startswith(("#q2:", "# "))
            or (row > data[-1] and re.match(_FOOTNOTE, "\0".join(filled)))
        ):
            skipped[row] = " ".join(filled)
    return skipping(sheet, skipped)


def without_summaries(sheet: Sheet, options: Options) -> Sheet:
    """Skip the rows that arithmetic shows to sum up others, and ask about any only named so."""
    named: dict[int, str] = {}
    labels = (*(cells for _, cells in sheet.cells.iloc[:, :3].items()), sheet.cells.index)
    for cells in (pd.Series(column.values) for column in labels if is_written(column.dtype)):
        if as_text(pd.concat([cells[:_END_ROWS], cells[-_END_ROWS:]])).str.contains(_SUMMARY).any():
            text = as_text(cells)
            named |= text[text.str.contains(_SUMMARY) & ~text.isin(options.include)].to_dict()
    numbers, skipped, doubted, start = sheet.numbers, {}, [], 0
    is_plain = np.ones(len(numbers), bool)
    is_plain[list(named)] = False
    plain = numbers[is_plain] if named else numbers
    for row, name in sorted(named.items())[-_END_ROWS:]:
        blocks = (numbers[start:row][is_plain[start:row]], plain)
        if name in options.exclude or any(_sums_up(numbers[row], b, True) for b in blocks):
            skipped[row], start = name, row + 1
        elif len(name) > 3 and suggests(f"{TOTAL}|{STATISTIC}", name):  # SD is also a place
            doubted.append(name)
    if doubted := list(dict.fromkeys(doubted)):
        doubt = f"The rows {wording.listed(doubted)} may sum up others, but do not add up."
        raise options.question(doubt, doubted)
    is_largest = not (named or len(numbers) < 5 or (numbers[-1] < numbers[-50:]).any())
    if is_largest and _sums_up(numbers[-1], numbers[:-1], False):
        skipped[len(numbers) - 1] = "the last, which is the sum of those above"
    return skipping(sheet, skipped)


def _sums_up(row: Floats, others: Floats, is_named: bool) -> bool:
    """Tell whether a row is the sum of others or, if it is named so, any statistic of them."""
    telling: Bools = (np.abs(row) < 1e100) & (np.abs(others) > 0).any(axis=0)
    row, others = row[telling], np.nan_to_num(others[:, telling]).clip(-1e100, 1e100)
    if len(others) < 2 or not row.size:
        return False
    if not is_named:
        is_telling = (np.count_nonzero(others, axis=0) > 2).sum() > 1
        return bool(is_telling and np.allclose(others.sum(axis=0), row, rtol=1e-4))
    summaries = [f(others, axis=0) for f in (np.sum, np.mean, np.median, np.std, np.min, np.max)]
    summaries += [spread := others.std(axis=0, ddof=1), spread / np.sqrt(len(others))]
    fits = np.isclose(summaries, row, rtol=2e-3, atol=0.51 * rounding_steps(row[:, None])[0])
    return bool(fits.mean(axis=1).max() >= 0.6)
