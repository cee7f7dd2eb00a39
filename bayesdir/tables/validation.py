"""The one validation behind every fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from bayesdir.arrays import Floats
from bayesdir.errors import DataError, warn
from bayesdir.tables import checks, closure, merging, provenance, wording
from bayesdir.tables.arrays import as_container, column_names, from_frame, positions, unchecked
from bayesdir.tables.table import Kind, KindOrAuto, Table, complement

_LIMIT_FRACTION = 0.65  # the usual stand-in for a value below a limit, where none is censored


def validate(
    data: Any,
    kind: KindOrAuto = "auto",
    *,
    sample_weight: ArrayLike | None = None,
    close: bool = False,
) -> Table:
    """Check data for a fit, and record what was assumed about them.

    Parameters
    ----------
    data : (rows, parts) array, list, DataFrame, sparse matrix or Table
        Every numeric column is a part, and a DataFrame's other columns are metadata. A 1-D input
        is one column of real numbers, one row of counts, or a Beta sample (x, 1 - x).
    kind : "auto", "proportions", "counts" or "real"
        "auto" takes whole numbers for counts and anything else for proportions.
    sample_weight : (rows,) array, optional
        A Series with a DataFrame's row names is matched to it by them.
    close : bool
        Divide each row by its sum, even if the rows share no total.

    Examples
    --------
    >>> table = validate([[12.5, 87.5], [50.0, 50.0]])
    >>> table.kind, table.values[0]
    ('proportions', array([0.125, 0.875]))
    """
    check_kind(kind, close)
    wanted: KindOrAuto = "proportions" if close else kind
    if isinstance(data, Table) and wanted in ("auto", data.kind):
        table = data
    else:
        table, wanted = (data, wanted) if isinstance(data, Table) else _gathered(data, wanted)
        close = close or provenance.holds_amounts(data)
        table = _without_empty_parts(settled(table, wanted, close=close))
    if sample_weight is None:
        return table
    if isinstance(sample_weight, pd.Series) and isinstance(data, pd.DataFrame):
        index = sample_weight.index
        if index.is_unique and len(index) == len(data) and set(index) == set(data.index):
            sample_weight = sample_weight.loc[data.index]
    return replace(table, weights=checks.checked_weights(sample_weight, table))


def check_kind(kind: str, close: bool) -> None:
    if kind not in ("auto", "proportions", "counts", "real"):
        raise DataError(f'kind must be "auto", "proportions", "counts" or "real", not {kind!r}.')
    if close and kind in ("counts", "real"):
        raise DataError(
            f"--close (close=True) makes proportions, but the model takes {kind} values. "
            f"Drop it, or use {wording.AS_PROPORTIONS}."
        )


def settled(table: Table, kind: KindOrAuto, *, close: bool = False) -> Table:
    """Check the cells of an unchecked table, decide its kind, and close its proportions."""
    positions(table.parts, table.parts)  # refuses a repeated name
    if kind == "real":
        checks.check_finite(table)
        values = np.array(table.dense(), order="C")
        if table.detection_limits is not None:
            values += _LIMIT_FRACTION * table.detection_limits
            table = table.noting(f"Cells below a limit became {_LIMIT_FRACTION} of it.")
        return replace(table, values=values, kind="real", sums=None, detection_limits=None)
    sums = checks.checked_sums(table)
    if table.n_parts == 1:
        table = _from_one_column(table, kind, sums)
        sums = checks.row_sums(table.values)
    if kind == "auto":
        kind = _inferred_kind(table, sums)
    if kind == "proportions":
        table = closure.closed(replace(table, values=table.dense()), sums, any_total=close)
        return replace(table, values=np.ascontiguousarray(table.values))
    checks.check_counts(table, sums)
    values = table.values
    if not sparse.issparse(values):
        values = np.array(values, order="C", copy=values.size < closure.SHARED_CELLS or None)
    return replace(table, values=values, kind="counts", sums=None).noting("Read as counts.")


def _gathered(data: Any, kind: KindOrAuto) -> tuple[Table, KindOrAuto]:
    """Return the parts of the data, unchecked, and the kind as far as it is known."""
    data = as_container(data)
    is_vector = data.ndim == 1
    if isinstance(data, pd.Series):
        data = data.to_frame("x" if data.name is None else data.name)
    if isinstance(data, pd.DataFrame):
        table, remembered = provenance.recalled(from_frame(data), data)
        kind = remembered if kind == "auto" else kind
    else:
        table = unchecked(data.reshape(-1, 1), ("x",)) if is_vector else unchecked(data)
    is_tally = is_vector and kind == "auto" and checks.is_whole(table.values)
    if table.n_parts == 1 and (is_tally or kind == "counts"):
        row = unchecked(table.values.T, column_names(table.row_names))
        note = f"The one column was read as a single row of {row.n_parts:,} parts."
        return replace(row, notes=(*table.notes, note)), kind
    return table, kind


def _from_one_column(table: Table, kind: KindOrAuto, values: Floats) -> Table:
    """Read one column of fractions as a Beta sample."""
    name = table.parts[0]
    if kind == "counts" or values.max() > 1:
        raise DataError(
            f"There is only one column of numbers, {wording.quoted(name)}, and it runs up to "
            f"{values.max():g}. Proportions and counts need a column for each of two or more "
            f"parts, or one column of fractions between 0 and 1. For measurements use "
            f"{wording.AS_REAL}; if the column is one sample, {wording.TRANSPOSE}."
        )
    table = merging.merged(replace(table, taxonomy=None), [name], [complement(name)])
    table = replace(table, values=np.column_stack([values, 1 - values]))
    return table.noting(f"{wording.quoted(name)} is one of two parts that sum to 1.")


def _inferred_kind(table: Table, sums: Floats) -> Kind:
    if table.detection_limits is not None or not checks.is_whole(table.values):
        return "proportions"
    # Rounding each part to whole percent can move the sum by more than 2.
    if closure.near(closure.spread_sample(sums), 100, 0.03).mean() >= 0.9:
        raise DataError(
            "These are whole numbers whose rows sum to about 100, so they could be percentages "
            f"or counts. Say which: {wording.AS_PROPORTIONS} for percentages, or "
            f"{wording.AS_COUNTS} for counts."
        )
    return "counts"


def _without_empty_parts(table: Table) -> Table:
    """Name the parts that are zero in every row, and leave them out of proportions."""
    if table.kind == "real":
        return table
    if not sparse.issparse(table.values) and table.values[:64].any(axis=0).all():
        return table
    present = np.ones(table.n_rows) @ table.values > 0
    if present.all():
        return table
    empty = wording.listed([table.parts[j] for j in np.flatnonzero(~present)])
    if table.kind == "counts":
        return table.noting(f"{wording.ALWAYS_ZERO}, and kept: {empty}.")
    if present.sum() < 2:
        raise DataError(f"Only one part is left, since these are zero in every row: {empty}.")
    note = f"{wording.ALWAYS_ZERO}, and left out of the fit: {empty}."
    warn(note)
    return table.take_parts(np.flatnonzero(present)).noting(note)
