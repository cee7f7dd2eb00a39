"""Tables and names as arrays, each with its way back."""

from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayesdir.storage.netcdf import Record
from bayesdir.tables import Table

_SPARSE_ARRAYS = ("data", "indices", "indptr")
_ARRAYS = {"weights": "row", "sums": "row", "groups": "row", "detection_limits": ("row", "part")}
_FRAMES = ("metadata", "taxonomy")


def _arrow_bytes(columns: list[Any]) -> Any:
    """Return columns as the bytes of an Arrow file, which keeps their dtypes."""
    typed = {}
    for at, column in enumerate(map(pd.Index, columns)):
        values = column.categories if isinstance(column, pd.CategoricalIndex) else column
        is_mixed = values.inferred_type in ("mixed", "mixed-integer", "complex", "unknown-array")
        typed[str(at)] = pd.Index([str(name) for name in column]) if is_mixed else column
    pd.DataFrame(typed).to_feather(stream := BytesIO())
    return np.frombuffer(stream.getvalue(), np.uint8)


def _arrow_frame(array: Any) -> pd.DataFrame:
    return pd.read_feather(BytesIO(array.values.tobytes()))


def _headings(names: Any) -> list[Any]:
    return [name if isinstance(name, int | None) else str(name) for name in names]


def encode_row_names(names: pd.Index) -> tuple[Any, Record]:
    """Return row names as a group, and their headings."""
    levels = _arrow_bytes([names.get_level_values(at) for at in range(names.nlevels)])
    return xr.Dataset({"arrow": ("byte", levels)}), {"row_headings": _headings(names.names)}


def decode_row_names(group: Any, record: Record) -> pd.Index:
    """Invert `encode_row_names`."""
    levels = _arrow_frame(group["arrow"])
    return levels.set_index(list(levels)).index.set_names(record["row_headings"])


def encode_table(table: Table) -> tuple[Any, Record]:
    """Return a table's numbers as a group, and its description. Row names are apart."""
    if sparse.issparse(table.values):
        axes = ("cell", "cell", "row_edge")
        arrays: dict[str, Any] = {
            name: (axis, getattr(table.values, name))
            for name, axis in zip(_SPARSE_ARRAYS, axes, strict=True)
        }
    else:
        arrays = {"values": (("row", "part"), table.values)}
    held = {name: getattr(table, name) for name in _ARRAYS}
    arrays |= {name: (_ARRAYS[name], own) for name, own in held.items() if own is not None}
    described = {name: getattr(table, name) for name in ("kind", "parts", "columns", "notes")}
    for name in _FRAMES:
        if (frame := getattr(table, name)) is not None and frame.shape[1]:
            arrays[name] = f"{name}_byte", _arrow_bytes([column for _, column in frame.items()])
            described[name] = _headings(frame.columns)
    return xr.Dataset(arrays, {"part": np.array(table.parts, dtype=object)}), described


def decode_table(group: Any, record: Record, row_names: pd.Index) -> Table:
    """Invert `encode_table`."""
    shape = len(row_names), len(record["parts"])
    if "values" in group:
        values = group["values"].values.reshape(shape)
    else:
        values = sparse.csr_array(tuple(group[name].values for name in _SPARSE_ARRAYS), shape)
        values.check_format()
    parts, columns, notes = (tuple(record[name]) for name in ("parts", "columns", "notes"))
    held = {name: group[name].values for name in _ARRAYS if name in group}
    for name, index in zip(_FRAMES, (row_names, list(parts)), strict=True):
        if name in group:
            held[name] = _arrow_frame(group[name]).set_axis(index).set_axis(record[name], axis=1)
    return Table(values, record["kind"], parts, row_names, columns=columns, notes=notes, **held)
