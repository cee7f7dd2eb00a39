"""New rows, lined up with the parts of a fit."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.arrays import Floats
from bayesdir.errors import DataError, warn
from bayesdir.tables import checks, closure, merging, provenance, wording
from bayesdir.tables.arrays import as_container, column_names, from_frame, positions, unchecked
from bayesdir.tables.table import Table, complement, numbered
from bayesdir.tables.validation import settled


def match(new: Any, reference: Table, *, close: bool = False) -> Table:
    """Validate new rows and put their parts in the order of a fit's table.

    Parameters
    ----------
    new : (rows, parts) array, list, DataFrame, sparse matrix or Table
        Named columns may come in any order, and extra ones are ignored. Unnamed columns go by
        position: either the parts, or all the columns of the reference. A 1-D input is one
        row, or many rows if the reference was a single column.
    reference : Table
        Its rows are not used. Parts that new counts lack are zeros, with a warning.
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
    if not isinstance(new, pd.DataFrame) or not set(reference.parts) <= set(table.parts):
        table = replace(table, parts=names_for(table.parts, reference))
    table = _completed(_pooled(replace(table, taxonomy=None), reference), reference)
    chosen = table.take_parts(positions(table.parts, given_parts(table.parts, reference)))
    if reference.kind == "proportions":
        sums, close = checks.checked_sums(chosen), close or provenance.holds_amounts(new)
        close = close or _has_unfitted_parts(table, reference, sums) or _is_close(sums)
    table = settled(chosen, reference.kind, close=close)
    return replace(table, parts=reference.parts, taxonomy=reference.taxonomy)


def given_parts(names: tuple[str, ...], reference: Table) -> tuple[str, ...]:
    """Return the parts to look for among `names`: a Beta sample needs only its first."""
    parts = reference.parts
    is_beta = parts[1:] == (complement(parts[0]),)
    return parts[:1] if is_beta and parts[1] not in (*names, *reference.columns) else parts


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
    if not set(reference.parts) <= set(names := column_names(new.columns)):
        with suppress(DataError):  # the width may fit once the labels are set aside
            new = new.set_axis(list(names_for(names, reference)), axis=1)
    return provenance.recalled(from_frame(new, set(reference.parts)), new)[0]


def _pooled(table: Table, reference: Table) -> Table:
    """Sum the parts that the fit has not into its "other", if a prevalence filter made one."""
    if not merging.was(reference, merging.POOLED) or merging.OTHER not in reference.parts:
        return table
    kept = {*reference.parts, *(() if reference.metadata is None else reference.metadata)}
    if not (rare := [part for part in table.parts if part not in kept]):
        return table
    table = merging.merged(table, [part if part in kept else merging.OTHER for part in table.parts])
    return table.noting(f"{merging.POOLED}, as in the fit: {wording.listed(rare, 5)}.")


def _completed(table: Table, reference: Table) -> Table:
    """Put in zeros for the parts that new counts lack, or that were dropped for being all zero."""
    present = set(table.parts)
    lacking = [part for part in given_parts(table.parts, reference) if part not in present]
    if not lacking or present.isdisjoint(reference.parts):
        return table
    if reference.kind == "counts":
        note = f"The new rows lack {wording.listed(lacking)}, which were taken as 0."
        known = {*reference.columns, *reference.parts, table.row_names.name, "Unnamed: 0"}
        if unknown := [name for name in table.columns if name not in known]:
            note += f" The fit has no {wording.listed(unknown, 5)}."
        warn(note)
        table = table.noting(note)
    elif not (merging.was(table, wording.ALWAYS_ZERO) and set(lacking) <= set(table.columns)):
        return table
    positions(table.parts, table.parts)  # a repeated name is refused, not summed
    return merging.merged(table, table.parts, lacking)


def _is_close(sums: Floats) -> bool:
    """Accept a few new rows that are all somewhat off the total, as a fit would among many."""
    if closure.common_total(sums):
        return False
    for total in closure.TOTALS[:2]:
        if closure.near(sums, total, closure.FAR).all():
            span = f"between {sums.min():.6g} and {sums.max():.6g}"
            warn(f"The new rows sum to {span}, not {total:g}. Each was divided by its sum.")
            return True
    return False


def _has_unfitted_parts(table: Table, reference: Table, sums: Floats) -> bool:
    """Warn of parts that the fit left out, but that complete the total of the new rows."""
    labels = () if reference.metadata is None else reference.metadata
    is_left_out = np.isin(table.parts, list({*reference.columns} - {*reference.parts, *labels}))
    amounts = table.values[:, np.flatnonzero(is_left_out)] @ np.ones(is_left_out.sum())
    if not amounts.any() or closure.usual_total(sums, 0) or not closure.usual_total(sums + amounts):
        return False
    found = wording.listed(np.array(table.parts, object)[is_left_out])
    warn(f"The new rows contain {found}, which the fit left out. The rest was scaled to sum to 1.")
    return True
