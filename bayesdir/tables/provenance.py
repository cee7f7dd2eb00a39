"""What a DataFrame from `read_table` remembers, and how far that can still be believed.

pandas hands `attrs` on through slicing and arithmetic, so each claim is checked against the frame.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object
from scipy import sparse

from bayesdir.arrays import Ints
from bayesdir.errors import warn
from bayesdir.tables import checks, closure
from bayesdir.tables.table import KindOrAuto, Table

_KEY = "bayesdir"


class _Record(str):
    """A table in the guise of a string, since pandas compares attrs and writes them as JSON."""

    table: Table
    kind: KindOrAuto
    are_amounts: bool
    frame: pd.DataFrame  # while this view lives, pandas copies the values before any edit

    def __deepcopy__(self, memo: dict) -> "_Record":
        return self


def remembering(table: Table, kind: KindOrAuto, are_amounts: bool = False) -> pd.DataFrame:
    """Return the table as a DataFrame that carries all that is known about it."""
    record = _Record("read_table")
    record.table, record.kind, record.frame = table, kind, _view(table)
    record.are_amounts = are_amounts
    frame = record.frame.copy(deep=False)
    frame.attrs[_KEY] = record
    return frame


def recalled(table: Table, frame: pd.DataFrame) -> tuple[Table, KindOrAuto]:
    """Add to a frame's unchecked table what still holds of its record, and give its kind."""
    record = frame.attrs.get(_KEY)
    if not isinstance(record, _Record):
        return table, "auto"
    read = record.table
    places = pd.Index(read.parts).get_indexer(list(table.parts))
    if (places < 0).any():
        _warn_of_loss(read, "it has other columns")
        return table, "auto"
    read, kind = read.take_parts(places), record.kind
    if not (read.row_names.equals(table.row_names) and _are_equal(read, table)):
        kind = kind if _still_holds(kind, table) else "auto"
        if (rows := _places_of_rows(table, read)) is None:
            _warn_of_loss(read, "its rows can no longer be told apart")
            return replace(table, taxonomy=read.taxonomy), kind
        read = read.take(rows)
    elif read.parts == record.table.parts:
        table = replace(table, columns=read.columns, notes=read.notes)
    sums, limits = read.sums if _are_equal(read, table) else None, read.detection_limits
    if limits is not None:  # they follow any rescaling of their row
        scale = checks.row_sums(table.values) / checks.row_sums(read.values).clip(1e-300)
        limits = limits * scale[:, None] * (table.dense() == 0)
    if read.metadata is not None:
        added = {} if table.metadata is None else dict(table.metadata.items())
        table = replace(table, metadata=read.metadata.set_axis(table.row_names).assign(**added))
    table = replace(table, sums=sums, detection_limits=limits)
    return replace(table, taxonomy=read.taxonomy, groups=read.groups), kind


def holds_amounts(data: Any) -> bool:
    """Tell whether the data were read from a format whose rows need no common total."""
    record = data.attrs.get(_KEY) if isinstance(data, pd.DataFrame) else None
    return isinstance(record, _Record) and record.are_amounts and set(data) <= set(record.frame)


def _are_equal(read: Table, table: Table) -> bool:
    return not (read.values != table.values).sum()


def _view(table: Table) -> pd.DataFrame:
    if sparse.issparse(table.values):  # pandas would take the cells that are not stored for NaN
        whole = table.values.astype(np.int64)
        return pd.DataFrame.sparse.from_spmatrix(whole, table.row_names, list(table.parts))
    return pd.DataFrame(table.values, index=table.row_names, columns=list(table.parts), copy=False)


def _still_holds(kind: KindOrAuto, table: Table) -> bool:
    if kind == "counts":
        return table.n_parts > 1 and checks.is_whole(table.values)
    return kind != "real" or closure.usual_total(checks.row_sums(table.values)) not in (1, 100)


def _places_of_rows(table: Table, read: Table) -> Ints | None:
    """Find each row among those read: by name and numbers, by numbers, or else by name."""
    # Once the numbers have changed, 0, 1, 2 may be a new numbering of some of the rows.
    are_names = table.n_rows == read.n_rows or table.row_names.tolist() != [*range(table.n_rows)]
    for by in ("both", "numbers", "name") if are_names else ("both", "numbers"):
        known, wanted = _keys(read, by), _keys(table, by)
        unique = np.flatnonzero(~known.duplicated(keep=False))
        if ((found := known[unique].get_indexer(wanted)) >= 0).all():
            return unique[found]
    return None


def _keys(table: Table, by: str) -> pd.Index:
    named = by == "both"
    return table.row_names if by == "name" else pd.Index(hash_pandas_object(_view(table), named))


def _warn_of_loss(read: Table, why: str) -> None:
    if read.detection_limits is not None or read.groups is not None:
        lost = "groups" if read.detection_limits is None else "detection limits"
        warn(f"The table has lost its {lost}, since {why}. Make such changes before read_table.")
