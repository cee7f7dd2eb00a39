"""From a table as people keep it to the numbers of its parts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesdir.arrays import Floats
from bayesdir.errors import DataError
from bayesdir.tables import closure, limits, wording
from bayesdir.tables.arrays import column_names, positions, unchecked
from bayesdir.tables.checks import row_sums
from bayesdir.tables.reading import vocabulary
from bayesdir.tables.reading.cells import Cell
from bayesdir.tables.reading.choice import choose_parts
from bayesdir.tables.reading.columns import Column, read_column
from bayesdir.tables.reading.margins import without_margins
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.orientation import oriented, with_row_names
from bayesdir.tables.reading.sheet import Sheet, Written, read_sheet, stacked
from bayesdir.tables.table import KindOrAuto, Table

_MISSING_OPTION = '--missing drop or --missing zero (missing="drop" or "zero" in read_table)'


def parts_of(frame: pd.DataFrame, kind: KindOrAuto) -> Table:
    """Return the parts of a DataFrame as an unchecked table."""
    names = column_names(frame.columns)
    is_plain = all(dtype == np.float64 for dtype in frame.dtypes)
    if is_plain and not any(map(vocabulary.suggests_no_part, names)):
        table = unchecked(frame.to_numpy(), names, frame.index)
        sums = row_sums(table.values)
        is_closed = any(closure.near(sums, total, 1e-6).all() for total in closure.TOTALS[:2])
        if is_closed and frame.index.dtype.kind in "iu":
            return replace(table, notes=(_parts_note(table),))
    return tabled(tidied(Written(frame), kind, Options()), kind, Options())


def tidied(written: Written, kind: KindOrAuto, options: Options) -> Sheet:
    """Return the observations as named rows, with all their columns."""
    limits.check_shape(*written.frame.shape)
    sheet = without_margins(read_sheet(written, options.decimal), is_typed=written.is_typed)
    limits.check_shape(len(sheet.row_names), len(sheet.columns))
    return oriented(with_row_names(sheet, options), kind, options)


def tabled(sheet: Sheet, kind: KindOrAuto, options: Options) -> Table:
    """Return the parts of a sheet as an unchecked table."""
    names = tuple(column.name for column in sheet.columns)
    if options.columns is None:
        parts, notes = choose_parts(sheet, kind)
    else:
        parts = [forced(sheet, j) for j in positions(names, tuple(options.columns))]
        wanted = set(options.columns)
        others = [name for name in names if name and name not in wanted]
        notes = [f"Columns left out: {wording.listed(others)} (not asked for)."] if others else []
    table = numbers_of(sheet, parts, options)
    if sheet.names_column is not None:
        place = min(sheet.names_place, len(names))
        names = (*names[:place], sheet.names_column.name, *names[place:])
    all_notes = (_parts_note(table), *sheet.notes, *notes, *table.notes)
    return replace(table, columns=names, notes=all_notes)


def forced(sheet: Sheet, place: int) -> Column:
    """Return a column as numbers, even if most of it is not."""
    column = sheet.columns[place]
    if column.numbers is not None:
        return column
    return read_column(column.name, column.cells, sheet.decimal, force=True)


def numbers_of(sheet: Sheet, parts: list[Column], options: Options) -> Table:
    """Return these columns as an unchecked table, with a note on every replaced cell."""
    values, row_names = stacked(parts), sheet.row_names
    below = np.zeros(values.shape)
    notes = _replace_censored(values, below, parts, row_names, options)
    kept = np.ones(len(values), bool)
    absent = np.isnan(values)
    if absent.any():
        first = _place(parts, row_names, absent)
        if options.missing == "error":
            raise DataError(
                f"The value in {first} is missing{_and_others(absent)}. Fill it in, or give "
                f"{_MISSING_OPTION}. If the column is no part, choose with {wording.COLUMNS}."
            )
        if options.missing == "zero":
            values[absent] = 0
            notes.append(f"Missing, and taken as zero: {first}{_and_others(absent)}.")
        else:
            incomplete = absent.any(axis=1)
            dropped = wording.rows(row_names, np.flatnonzero(incomplete))
            notes.append(f"Left out for missing values: {dropped}.")
            kept = ~incomplete
    table = unchecked(values, tuple(part.name for part in parts), row_names)
    labels = {c.name: c.as_label() for c in sheet.columns if c.name and c.name not in table.parts}
    metadata = pd.DataFrame(labels, index=row_names) if labels else None
    table = replace(table, detection_limits=below if below.any() else None, metadata=metadata)
    limits.check_shape(int(kept.sum()), len(parts))
    return (table if kept.all() else table.take(kept)).noting(*notes)


def _replace_censored(
    values: Floats, below: Floats, parts: list[Column], row_names: pd.Index, options: Options
) -> list[str]:
    """Replace cells below a limit in place, and refuse those that cannot be read."""
    if all(part.readings is None for part in parts):
        return []
    plain = np.zeros(len(values), np.int8)
    readings = np.array([plain if p.readings is None else p.readings for p in parts]).T
    refusals = {
        Cell.TEXT: f"is not a number. Correct it, or choose the parts with {wording.COLUMNS}",
        Cell.AMBIGUOUS: "may have a decimal mark or a thousands separator. Name the decimal mark "
        'with --decimal . or --decimal , (decimal="." or "," in read_table)',
    }
    if options.detection_limit is None:
        refusals[Cell.UNDETECTED] = (
            "does not say what the detection limit was. Give it with --detection-limit 0.01 "
            "(detection_limit=0.01 in read_table), or give 0 if the part is absent"
        )
    for reading, complaint in refusals.items():
        if (flagged := readings == reading).any():
            raise DataError(f"The cell in {_place(parts, row_names, flagged)} {complaint}.")
    values[readings == Cell.UNDETECTED] = options.detection_limit
    censored = (readings == Cell.BELOW_LIMIT) | (readings == Cell.UNDETECTED)
    if not censored.any():
        return []
    if options.limit_fraction is None:
        below[censored], values[censored] = values[censored], 0
        return [f"Below a limit: {_place(parts, row_names, censored)}{_and_others(censored)}."]
    values[censored] *= options.limit_fraction
    return [
        f"Below a limit, and replaced by {options.limit_fraction:g} of it: "
        f"{_place(parts, row_names, censored)}{_and_others(censored)}."
    ]


def _place(parts: list[Column], row_names: pd.Index, flagged: np.ndarray) -> str:
    row, j = divmod(int(flagged.argmax()), len(parts))
    text = parts[j].text(row)
    return wording.cell(row_names, row, parts[j].name) + (f" ({wording.quoted(text)})" * bool(text))


def _and_others(flagged: np.ndarray) -> str:
    others = int(flagged.sum()) - 1
    return f", like {wording.counted(others, 'other cell')}" if others else ""


def _parts_note(table: Table) -> str:
    shape = f"{wording.counted(table.n_rows, 'row')} of {wording.counted(table.n_parts, 'part')}"
    return f"Read {shape}: {wording.listed(table.parts)}."
