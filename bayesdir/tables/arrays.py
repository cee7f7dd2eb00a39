"""Arrays, lists and sparse matrices as unchecked tables."""

from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy import sparse

from bayesdir.errors import DataError
from bayesdir.tables import limits, wording
from bayesdir.tables.table import Table, numbered


def as_container(data: Any) -> Any:
    """Return the data as a DataFrame, Series, sparse matrix, or 1-D or 2-D numeric array."""
    if isinstance(data, pd.DataFrame | pd.Series) or sparse.issparse(data):
        return data
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise DataError(f"{wording.quoted(data)} is not a table. Read a file with read_table.")
    if isinstance(data, dict):
        return _from_mapping(data)
    if hasattr(data, "to_pandas") and getattr(data, "ndim", 2) <= 2:  # Arrow, Polars, xarray
        return data.to_pandas()
    if len(shape := getattr(data, "shape", ())) == 2:
        limits.check_shape(*shape)
    try:
        array = np.asanyarray(data)
    except ValueError:
        raise DataError("The rows differ in length; each needs one value for every part.") from None
    if array.ndim not in (1, 2):
        raise DataError(
            f"A table has shape (rows, parts), but this {type(data).__name__} has shape "
            f"{array.shape}. Reshape it so that the last of two axes holds the parts."
        )
    if array.dtype.names or (array.size and isinstance(array.flat[0], dict)):
        return pd.DataFrame(data)
    if array.dtype.kind in "OUT":
        return pd.DataFrame(array) if array.ndim == 2 else pd.Series(array)
    if array.dtype.kind not in "biuf":
        raise DataError(f"The table must hold real numbers, not {array.dtype}.")
    if isinstance(array, np.ma.MaskedArray):
        return np.ma.filled(array.astype(np.float64), np.nan)
    return np.asarray(array)


def unchecked(
    values: Any, parts: tuple[str, ...] | None = None, row_names: pd.Index | None = None
) -> Table:
    """Wrap a 2-D array or a sparse matrix as a table of float64 whose kind is yet to be settled."""
    n_rows, n_parts = values.shape
    if sparse.issparse(values):
        limits.check_shape(n_rows, n_parts, values.nnz)
        if values.dtype.kind not in "biuf":
            raise DataError(f"The table must hold real numbers, not {values.dtype}.")
        values = sparse.csr_array(values.astype(np.float64, copy=True))
        values.sum_duplicates()
        values.eliminate_zeros()
    else:
        limits.check_shape(n_rows, n_parts)
        values = np.asarray(values, dtype=np.float64)
    parts = parts or numbered(n_parts)
    row_names = pd.RangeIndex(n_rows) if row_names is None else row_names
    return Table(values, "real", parts, row_names, columns=parts)


def column_names(labels: pd.Index) -> tuple[str, ...]:
    """Return labels as text on one line, without stray spaces."""
    return tuple(" ".join(normalize("NFC", str(label)).split()) for label in labels.tolist())


def positions(names: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    """Return where each wanted column stands; it must be there exactly once."""
    first = {name: j for j, name in reversed(list(enumerate(names)))}
    last = {name: j for j, name in enumerate(names)}
    if absent := [name for name in wanted if name not in first]:
        raise DataError(
            f"The table has no column named {wording.listed(absent)}. "
            f"Its columns are {wording.listed(names, 20)}."
        )
    if repeated := [name for name in wanted if first[name] != last[name]]:
        raise DataError(f"Several columns are named {wording.listed(repeated)}. Rename them.")
    return [first[name] for name in wanted]


def _from_mapping(data: dict) -> pd.DataFrame | pd.Series:
    if data and all(np.isscalar(value) for value in data.values()):
        return pd.Series(data)
    try:
        return pd.DataFrame(data)
    except ValueError as error:
        raise DataError(f"The dictionary is not a table of columns: {error}.") from None
