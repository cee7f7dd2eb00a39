"""The names of the rows, and whether rows are observations or parts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesdir.errors import DataError
from bayesdir.tables import closure, limits, wording
from bayesdir.tables.arrays import column_names, positions
from bayesdir.tables.checks import is_whole, row_sums
from bayesdir.tables.reading import vocabulary
from bayesdir.tables.reading.choice import composition_among
from bayesdir.tables.reading.columns import Column, as_text, is_written, read_column
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.sheet import Sheet, stacked
from bayesdir.tables.table import KindOrAuto, numbered

_SHORTEST_RUN = 5  # a shorter 1, 2, 3 may well be counts


def with_row_names(sheet: Sheet, options: Options) -> Sheet:
    """Move the column that identifies the rows, if there is one, to the row names."""
    names = tuple(column.name for column in sheet.columns)
    column: Column | None
    if options.row_names is not None:
        column = sheet.columns[positions(names, (options.row_names,))[0]]
    elif names[:3] == ("label", "Group", "numOtus"):
        _check_one_mothur_label(sheet.columns[0])
        column = sheet.columns[1]
    elif sheet.has_row_names or len(names) < 2:
        return sheet
    else:
        column = _identifying([c for c in sheet.columns if c.name not in (options.columns or ())])
    if column is None:
        return sheet
    others = [other for other in sheet.columns if other is not column]
    sheet = replace(sheet, names_column=column, names_place=sheet.columns.index(column))
    sheet = replace(sheet, columns=others, row_names=_as_index(column))
    source = f"column {wording.quoted(column.name)}" if column.name else "the unnamed column"
    return sheet.noting(f"Names were taken from {source}.")


def oriented(sheet: Sheet, kind: KindOrAuto, options: Options) -> Sheet:
    """Return the sheet with observations as rows."""
    if options.transpose is not None:
        return _transposed(sheet, "as asked") if options.transpose else sheet
    if options.columns is not None:
        names = {column.name for column in sheet.columns}
        if not names.isdisjoint(options.columns) or not sheet.has_row_names:
            return sheet
        found = not set(options.columns).isdisjoint(column_names(sheet.row_names))
        return _transposed(sheet, "since the rows hold the parts named") if found else sheet
    reason = None if kind == "real" or not sheet.numeric else _reason_to_transpose(sheet)
    return _transposed(sheet, reason) if reason else sheet


def _identifying(columns: list[Column]) -> Column | None:
    if not columns:
        return None
    first = columns[0]
    if len(columns) > 2 and _is_saved_index(first):
        second = columns[1]
        is_named = vocabulary.is_identifier(second.name) and second.could_be_codes
        if (is_named or second.numbers is None) and _is_unique(second):
            return second
    if vocabulary.heads_parts(first.name) and first.numbers is None:
        return first
    edges = columns[:5] + columns[5:][-5:]
    named = [c for c in edges if vocabulary.is_identifier(c.name) and c.could_be_codes]
    labels = [c for c in columns if c.numbers is None and is_written(c.cells)]
    if _numbers_rows(first, columns):
        named.append(first)
    return next(filter(_is_unique, named + labels), None)


def _is_saved_index(column: Column) -> bool:
    """Recognise the nameless row numbers that R and pandas write before the real columns."""
    is_nameless = not column.name or column.name.startswith("Unnamed: ")
    return is_nameless and column.numbers is not None and column.could_be_codes


def _numbers_rows(first: Column, columns: list[Column]) -> bool:
    shortest = 3 if vocabulary.may_be_identifier(first.name) else _SHORTEST_RUN
    if len(columns) < 3 or not first.counts_up(shortest):
        return False
    # In a designed mixture one part may rise in steps of 1 while the total stays fixed.
    sums = row_sums(stacked([column for column in columns if column.numbers is not None], 100))
    return not (sums == sums[0]).all()


def _is_unique(column: Column) -> bool:
    if column.numbers is not None and column.readings is None:
        cells = pd.Series(column.numbers)
        return bool(cells.notna().all() and cells.is_unique)
    texts = (as_text(cells).str.strip() for cells in (column.cells.iloc[:200], column.cells))
    return all(text.is_unique and (text != "").all() for text in texts)


def _as_index(column: Column) -> pd.Index:
    name = None if column.name.startswith("Unnamed: ") else column.name or None
    if not is_written(column.cells):
        return pd.Index(column.cells.array, name=name)
    text = as_text(column.cells).str.strip()
    if text.str.fullmatch(r"0|[1-9][0-9]{0,14}").all():  # "007" stays as it was written
        return pd.Index(text.astype("int64[pyarrow]").to_numpy(np.int64), name=name)
    return pd.Index(text.astype(str).array, name=name)


def _check_one_mothur_label(column: Column) -> None:
    if len(levels := as_text(column.cells).unique().tolist()) > 1:
        raise DataError(
            f"This mothur file holds each sample at several labels: {wording.listed(levels)}. "
            "Keep one of them, for instance with label= in mothur's make.shared."
        )


def _reason_to_transpose(sheet: Sheet) -> str | None:
    corner = str(sheet.row_names.name or "")
    first_names = column_names(sheet.row_names[:20]) if sheet.has_row_names else ()
    by_name = None
    if vocabulary.heads_parts(corner):
        by_name = f"since the first column is {wording.quoted(corner)}"
    elif first_names and all(map(vocabulary.is_feature_name, first_names)):
        by_name = f"since rows have names like {wording.quoted(first_names[0])}"
    numeric = [c for c in sheet.numeric if not vocabulary.suggests_no_part(c.name)]
    total = _total_of_each_column(numeric) if len(numeric) > 1 else None
    if not (by_name or total or vocabulary.may_head_parts(corner)):
        return None
    rows_add_up = bool(numeric and composition_among(numeric))
    are_counts = not numeric or is_whole(stacked(numeric, 100))
    if by_name and (total or not rows_add_up):
        return by_name
    if rows_add_up and not by_name:
        return None
    if total in (1, 100) and not are_counts:
        return f"since the columns sum to {total:g} and the rows do not"
    if len(numeric) < 2:
        return None
    sign = f"Every column sums to {total:.7g}" if total else f"The first column is {corner!r}"
    raise DataError(
        f"{sign}, so the rows may be parts or observations. Say which: {wording.TRANSPOSE} if "
        f"each column is an observation, or {wording.NO_TRANSPOSE} if each row is."
    )


def _total_of_each_column(columns: list[Column]) -> float | None:
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.array([np.nansum(column.values) for column in columns])
    if len(columns[0].values) < 2 or not np.isfinite(sums).all():
        return None
    if is_whole(sums) and is_whole(stacked(columns, 100)):
        # Counts rarefied to one depth; a few small equal sums are a coincidence.
        is_rarefied = len(sums) > 3 and sums[0] >= 100 and (sums == sums[0]).all()
        return float(sums[0]) if is_rarefied else None
    return next((t for t in closure.TOTALS[:2] if closure.near(sums, t).mean() >= 0.9), None)


def _transposed(sheet: Sheet, reason: str) -> Sheet:
    part_names = column_names(sheet.row_names)
    if len(part_names) > 1 and not any(part_names):
        part_names = numbered(len(part_names))
    samples = [c for c in sheet.numeric if not (_annotates_parts(c) or _is_saved_index(c))]
    limits.check_shape(len(samples), len(sheet.row_names))
    if all(column.readings is None for column in samples):
        cells = stacked(samples)
    else:
        cells = np.array([as_text(column.cells).to_numpy(object) for column in samples]).T
    columns = [
        read_column(name, pd.Series(row), sheet.decimal)
        for name, row in zip(part_names, cells, strict=True)
    ]
    note = f"Transposed, {reason}: each column of the input is an observation."
    kept = set(samples)
    if others := [column.name for column in sheet.columns if column.name and column not in kept]:
        note += f" Not observations: {wording.listed(others)}."
    row_names = pd.Index([column.name for column in samples])
    return Sheet(columns, row_names, sheet.decimal, (*sheet.notes, note))


def _annotates_parts(column: Column) -> bool:
    is_empty = bool(np.isnan(column.values).all()) and column.readings is None
    name = column.name
    return is_empty or vocabulary.is_total(name) or name.lower() in ("confidence", "length", "mean")
