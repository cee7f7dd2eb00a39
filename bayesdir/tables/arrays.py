"""Arrays, lists, DataFrames and sparse matrices as unchecked tables."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse

from bayesdir.errors import DataError
from bayesdir.tables import limits, wording
from bayesdir.tables.table import Table, numbered

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_NUMBER_AS_TEXT = r"[<≤ +-]*[.,]?\d[\d., ]*(?:[eE][+-]?\d+)? ?%?"


def as_container(data: Any) -> Any:
    """Return the data as a DataFrame, Series, sparse matrix, or 1-D or 2-D array without text."""
    if isinstance(data, pd.DataFrame | pd.Series) or sparse.issparse(data):
        return data
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise DataError(f"{wording.quoted(data)} is not a table. Read a file with read_table.")
    if hasattr(data, "to_pandas") and getattr(data, "ndim", 2) <= 2:  # Arrow, Polars, xarray
        return data.to_pandas()
    if len(shape := getattr(data, "shape", ())) == 2:
        limits.check_shape(*shape)
    try:
        if isinstance(data, dict):
            is_row = data and all(map(np.isscalar, data.values()))
            return pd.Series(data) if is_row else pd.DataFrame(data)
        array = np.asanyarray(data)
    except ValueError:
        raise DataError("The rows or columns differ in length; a table needs every cell.") from None
    if array.ndim not in (1, 2):
        raise DataError(
            f"A table has shape (rows, parts), but this {type(data).__name__} has shape "
            f"{array.shape}. Reshape it so that the last of two axes holds the parts."
        )
    if array.dtype.names or (array.size and isinstance(array.flat[0], dict)):
        return pd.DataFrame(data)
    if array.dtype.kind in "OUT":
        return pd.DataFrame(array) if array.ndim == 2 else pd.Series(array)
    if isinstance(array, np.ma.MaskedArray) and array.dtype.kind in "biuf":
        return np.ma.filled(array.astype(np.float64), np.nan)
    return np.asarray(array)


def unchecked(
    values: Any, parts: tuple[str, ...] | None = None, row_names: pd.Index | None = None
) -> Table:
    """Wrap a 2-D array or a sparse matrix as a table of float64 whose kind is yet to be settled."""
    n_rows, n_parts = values.shape
    limits.check_shape(n_rows, n_parts, values.size)  # if sparse, the stored cells
    if values.dtype.kind not in "biuf":
        raise DataError(f"The table must hold real numbers, not {values.dtype}.")
    if sparse.issparse(values):
        values = sparse.csr_array(values.astype(np.float64, copy=True))
        values.sum_duplicates()
        values.eliminate_zeros()
    else:
        values = np.asarray(values, dtype=np.float64)
    parts = parts or numbered(n_parts)
    row_names = pd.RangeIndex(n_rows) if row_names is None else row_names
    return Table(values, "real", parts, row_names, columns=parts)


def from_frame(frame: pd.DataFrame, parts: Collection[str] | None = None) -> Table:
    """Take every numeric column as a part, and those of `parts` too. The rest is metadata."""
    limits.check_shape(len(frame), frame.shape[1], 0)
    names, dtypes = column_names(frame.columns), frame.dtypes.tolist()
    if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return unchecked(frame.sparse.to_coo(), names, frame.index)
    is_part = np.array([dtype.kind in "iuf" for dtype in dtypes])
    for j in np.flatnonzero(~is_part):
        cells, is_named = frame.iloc[:, j], parts is not None and names[j] in parts
        text = cells.dropna().iloc[:200].astype(str)
        if is_named or not (parts or dtypes[j] == "category"):
            is_part[j] = is_named or text.str.fullmatch(_NUMBER_AS_TEXT).mean() >= 0.5
        is_clean = is_named and pd.to_numeric(cells, "coerce").count() == cells.count()
        if is_part[j] and not (is_clean or infer_dtype(cells) in _NUMBERS):
            raise DataError(
                f"Column {wording.quoted(names[j])} holds numbers as text. Pass the table "
                "through bayesdir.read_table, or, if it is no part, drop it."
            )
    if not is_part.any():
        raise DataError(f"No column of numbers was found among {wording.listed(names)}.")
    limits.check_shape(len(frame), int(is_part.sum()))
    numbers, labels = (frame.set_axis(names, axis=1).loc[:, at] for at in (is_part, ~is_part))
    table = unchecked(numbers.to_numpy(np.float64, na_value=np.nan), tuple(numbers), frame.index)
    metadata = None if is_part.all() else labels.loc[:, ~labels.columns.duplicated()]
    return described(replace(table, columns=names, metadata=metadata), "not numbers")


def described(table: Table, why: str) -> Table:
    """Begin the notes with the table's shape, and with `why` its metadata are no parts."""
    shape = f"{wording.counted(table.n_rows, 'row')} of {wording.counted(table.n_parts, 'part')}"
    notes = [f"Read {shape}: {wording.listed(table.parts)}."]
    if table.metadata is not None and (others := [c for c in table.metadata if c in table.columns]):
        notes.append(f"Columns left out: {wording.listed(others)} ({why}).")
    return replace(table, notes=(*notes, *table.notes))


def column_names(labels: Any) -> tuple[str, ...]:
    """Return labels as text on one line, without stray spaces."""
    return tuple(" ".join(normalize("NFC", str(label)).split()) for label in list(labels))


def positions(names: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    """Return where each wanted column stands; it must be there exactly once."""
    places, times = {name: j for j, name in enumerate(names)}, Counter(names)
    if absent := [name for name in wanted if name not in places]:
        raise DataError(
            f"The table has no column named {wording.listed(absent)}. "
            f"Its columns are {wording.listed(names, 20)}."
        )
    if repeated := [name for name in dict.fromkeys(wanted) if times[name] > 1]:
        raise DataError(f"Several columns are named {wording.listed(repeated)}. Rename them.")
    return [places[name] for name in wanted]
