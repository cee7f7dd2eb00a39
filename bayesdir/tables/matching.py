"""New rows, lined up with the parts of a fit."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesdir.arrays import Floats
from bayesdir.errors import DataError, warn
from bayesdir.tables import checks, closure, limits, provenance, wording
from bayesdir.tables.arrays import as_container, column_names, positions, unchecked
from bayesdir.tables.reading.frames import forced, numbers_of, tidied
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.sheet import Written
from bayesdir.tables.table import Table, complement, numbered
from bayesdir.tables.validation import settled, sparse_frame


def match(new: Any, reference: Table, *, close: bool = False) -> Table:
    """Validate new rows and put their parts in the order of a fit's table.

    Parameters
    ----------
    new : (rows, parts) array, list, DataFrame, sparse matrix or Table
        Named columns may come in any order, and extra ones are ignored. Unnamed columns go by
        position: either the parts, or all the columns of the reference. A 1-D input is one
        row, or many rows if the reference was a single column.
    reference : Table
        Only its `kind`, `parts` and `columns` are used.
    close : bool
        Accept amounts with no common total as proportions.

    Examples
    --------
    >>> from bayesdir.tables import validate
    >>> fitted = validate({"red": [3, 1], "blue": [0, 2]})
    >>> match({"blue": [7], "site": ["Ayr"], "red": [4]}, fitted).values
    array([[4., 7.]])
    """
    table = new if isinstance(new, Table) else _gathered(as_container(new), reference)
    if table is new and table.kind == reference.kind != "real" and table.parts == reference.parts:
        return table
    names = names_for(table.parts, reference)
    if table is new and table.kind == "proportions":
        table, names = _with_parts_it_lacked(table, names, reference)
    wanted = given_parts(names, reference)
    chosen = replace(table.take_parts(positions(names, wanted)), parts=wanted)
    if reference.kind == "proportions":
        sums = checks.checked_sums(chosen)
        close = close or _has_unfitted_parts(table, names, reference, sums) or _is_close(sums)
    table = settled(chosen, reference.kind, close=close)
    return replace(table, parts=reference.parts, taxonomy=reference.taxonomy)


def given_parts(names: tuple[str, ...], reference: Table) -> tuple[str, ...]:
    """Return the parts to look for among `names`: a Beta sample needs only its first."""
    parts = reference.parts
    return parts[:1] if _is_beta(reference) and parts[1] not in names else parts


def names_for(names: tuple[str, ...], reference: Table) -> tuple[str, ...]:
    """Return the columns' own names, or the reference's where either side has none."""
    wanted = given_parts(names, reference)
    unnamed = names == numbered(len(names))
    if set(wanted) <= set(names) and not (unnamed and len(names) == len(wanted)):
        return names
    if not unnamed and reference.columns not in (numbered(len(reference.columns)), ("x",)):
        return names
    for layout in (reference.parts, wanted, reference.columns):
        if len(layout) == len(names):
            return layout
    raise DataError(
        f"The new rows have {wording.counted(len(names), 'column')}, but the fit has "
        f"{wording.counted(len(reference.parts), 'part')}: {wording.listed(reference.parts)}."
    )


def _is_beta(reference: Table) -> bool:
    parts = reference.parts
    return parts[1:] == (complement(parts[0]),) and parts[1] not in reference.columns


def _gathered(new: Any, reference: Table) -> Table:
    if new.ndim == 1:
        is_column = len(given_parts((), reference)) == 1
        if not isinstance(new, pd.Series):
            new = new.reshape((-1, 1) if is_column else (1, -1))
        elif is_column and reference.parts[0] not in column_names(new.index[:1000]):
            new = new.to_frame(0)
        else:
            new = new.to_frame().T
    if not isinstance(new, pd.DataFrame):
        return unchecked(new)
    if new.empty:
        limits.check_shape(*new.shape)
    if table := sparse_frame(new):
        return table
    table = rows_for(Written(new), reference, Options(columns=reference.parts))
    return provenance.recalled(table, new)[0]


def rows_for(written: Written, reference: Table, options: Options) -> Table:
    """Return the reference's parts, and any other clean numbers that it left out, unchecked."""
    frame = written.frame
    names = column_names(frame.columns)
    if not set(reference.parts) <= set(names):
        with suppress(DataError):  # the width may fit once row names and labels are set aside
            frame = frame.set_axis(list(names_for(names, reference)), axis=1)
    sheet = tidied(replace(written, frame=frame), reference.kind, options)
    names = tuple(column.name for column in sheet.columns)
    if not set(given_parts(names, reference)) <= set(names):
        numeric = tuple(column.name for column in sheet.numeric)
        if (renamed := names_for(numeric, reference)) != numeric:
            pairs = zip(sheet.numeric, renamed, strict=True)
            sheet, names = replace(sheet, columns=[replace(c, name=n) for c, n in pairs]), renamed
    parts = [forced(sheet, j) for j in positions(names, given_parts(names, reference))]
    left_out = set(reference.columns) - set(reference.parts)
    others = [c for c in sheet.numeric if c.name in left_out and c.readings is None]
    table = numbers_of(sheet, parts + [c for c in others if np.isfinite(c.values).all()], options)
    return replace(table, notes=(*sheet.notes, *table.notes))


def _columns(table: Table, places: list[int]) -> Any:
    if places == list(range(table.n_parts)):
        return table.values
    values = table.values[:, places]
    return values.sorted_indices() if sparse.issparse(values) else values


def _with_parts_it_lacked(
    table: Table, names: tuple[str, ...], reference: Table
) -> tuple[Table, tuple[str, ...]]:
    """Put back parts that validation left out of the new rows for being zero throughout."""
    dropped = any(note.startswith(wording.ALWAYS_ZERO) for note in table.notes)
    lacking = [part for part in reference.parts if part in table.columns and part not in names]
    if not (dropped and lacking):
        return table, names
    names = (*names, *lacking)
    padding, below = [(0, 0), (0, len(lacking))], table.detection_limits
    table = replace(table, detection_limits=None if below is None else np.pad(below, padding))
    return replace(table, values=np.pad(table.values, padding), parts=names, taxonomy=None), names


def _is_close(sums: Floats) -> bool:
    """Accept a few new rows that are all somewhat off the total, as a fit would among many."""
    if closure.common_total(sums):
        return False
    for total in closure.TOTALS[:2]:
        if closure.near(sums, total, closure.FAR).all():
            warn(
                f"The new rows sum to between {sums.min():.6g} and {sums.max():.6g}, "
                f"not {total:g}. Each was divided by its sum."
            )
            return True
    return False


def _has_unfitted_parts(
    table: Table, names: tuple[str, ...], reference: Table, sums: Floats
) -> bool:
    """Warn of columns that the fit left out but that complete the total of the new rows."""
    left_out = set(reference.columns) - set(reference.parts)
    others = {
        name: _columns(table, [j]) @ np.ones(1) for j, name in enumerate(names) if name in left_out
    }
    if not others:
        return False
    usual = closure.usual_total(sums)
    for total in (usual,) if usual else closure.TOTALS:
        found, completed = [], sums
        for name, amounts in others.items():
            fits = amounts.min() >= 0 and (completed + amounts).max() <= total * (1 + closure.NEAR)
            if fits and np.abs(completed + amounts - total).sum() < np.abs(completed - total).sum():
                found.append(name)
                completed = completed + amounts
        if found and closure.near(completed, total).all():
            warn(
                f"The new rows contain {wording.listed(found)}, which the fit left out. "
                "Their other parts were used, scaled to sum to 1."
            )
            return True
    return False
