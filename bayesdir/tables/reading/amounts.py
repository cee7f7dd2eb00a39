"""The chosen columns of a sheet as an unchecked table."""

from dataclasses import replace

import numpy as np

from bayesdir.arrays import Bools, Ints
from bayesdir.errors import DataError
from bayesdir.tables import closure, limits, wording
from bayesdir.tables.arrays import unchecked
from bayesdir.tables.reading.cells import Cell, is_censored
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.sheet import Sheet
from bayesdir.tables.table import Table

_REFUSALS = {
    Cell.TEXT: "is not a number. Correct it, or leave a column that is no part out with --exclude "
    "(exclude= in read_table)",
    Cell.AMBIGUOUS: "may have a decimal mark or a thousands separator. Name the decimal mark "
    'with --decimal . or --decimal , (decimal="." or "," in read_table)',
    Cell.UNDETECTED: "does not say what the detection limit was. Give it with --detection-limit "
    "0.01 (detection_limit=0.01 in read_table), or give 0 if the part is absent",
    Cell.MISSING: "is missing. Fill it in, or give --missing drop or --missing zero "
    '(missing="drop" or "zero" in read_table). If the column is no part, --exclude it',
}


def on_one_scale(sheet: Sheet) -> Sheet:
    """Divide the cells written with % by 100, if the plain numbers beside them are fractions."""
    if not sheet.readings.any(axis=0)[sheet.is_numeric].any():
        return sheet
    marked = (sheet.readings == Cell.PERCENT) | (sheet.readings == Cell.BELOW_PERCENT)
    plain = sheet.is_numeric & ((sheet.readings == Cell.NUMBER) & (sheet.numbers != 0)).any(axis=0)
    if not (marked.any() and plain.any()):
        return sheet
    divided = replace(sheet, numbers=np.where(marked, sheet.numbers / 100, sheet.numbers))
    are_small = (divided.sample(slice(None)) <= 1).all(axis=0) & sheet.is_numeric
    written, scaled = (s.sample(are_small).sum(axis=1) for s in (sheet, divided))
    gain = closure.near(scaled, 1).mean() - closure.near(written, 100).mean()
    # A workbook stores a cell that it shows as 60% as 0.6, and we are not told how it is shown.
    is_shown_so = sheet.origin == "workbook" and are_small[plain].mean() > 0.5
    if gain > 0 or (gain == 0 and is_shown_so and (are_small & plain & marked.any(axis=0)).any()):
        return divided.noting("Cells written with % were divided by 100, like the others.")
    return sheet


def tabled(sheet: Sheet, places: Ints, options: Options) -> Table:
    """Return these columns as parts and the others as metadata, noting every replaced cell."""
    parts, others = sheet.take(columns=places), np.delete(np.arange(len(sheet.names)), places)
    table = unchecked(parts.numbers, parts.names, sheet.cells.index).noting(*sheet.notes)
    metadata = sheet.labels(others) if others.size else None
    table = replace(table, columns=sheet.header, metadata=metadata, taxonomy=parts.taxonomy)
    if (readings := parts.readings).max() <= Cell.PERCENT:
        return table
    limit, fraction = options.detection_limit, options.limit_fraction
    absent = readings == Cell.MISSING
    is_allowed = {Cell.UNDETECTED: limit is not None, Cell.MISSING: options.missing != "error"}
    for reading, complaint in _REFUSALS.items():
        if not is_allowed.get(reading) and (flagged := readings == reading).any():
            raise DataError(f"The value in {_place(parts, flagged, is_tallied=False)} {complaint}.")
    values = np.select([readings == Cell.UNDETECTED, absent], [limit or 0, 0], parts.numbers)
    if (censored := is_censored(readings)).any():
        if fraction is None and values[censored].any():
            table = replace(table, detection_limits=np.where(censored, values, 0.0))
        values[censored] *= fraction or 0
        how = "" if fraction is None else f", and replaced by {fraction:g} of it"
        table = table.noting(f"Below a limit{how}: {_place(parts, censored)}.")
    table = replace(table, values=values)
    if not (incomplete := absent.any(axis=1)).any():
        return table
    if options.missing == "zero":
        return table.noting(f"Missing, and taken as zero: {_place(parts, absent)}.")
    limits.check_shape(int((~incomplete).sum()), table.n_parts)
    dropped = wording.rows(table.row_names, np.flatnonzero(incomplete))
    return table.take(~incomplete).noting(f"Left out for missing values: {dropped}.")


def _place(parts: Sheet, flagged: Bools, *, is_tallied: bool = True) -> str:
    row, j = divmod(int(flagged.argmax()), len(parts.names))
    place, text = wording.cell(parts.cells.index, row, parts.names[j]), parts.text(j, [row]).iloc[0]
    others = f", and {flagged.sum() - 1:,} more" * bool(is_tallied and flagged.sum() > 1)
    return place + f" ({wording.quoted(text)})" * bool(text) + others
