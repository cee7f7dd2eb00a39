"""Settings as JSON, and tables and names as arrays, each with its way back."""

from dataclasses import fields, is_dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayesdir.distributions.dirichlet import Dirichlet
from bayesdir.distributions.generalized_dirichlet import GeneralizedDirichlet
from bayesdir.errors import DataError
from bayesdir.families.alpha_priors import GammaPrior, LogisticNormalPrior, MeanPrecisionPrior
from bayesdir.families.normal import NormalPrior
from bayesdir.families.rounding import Rounding
from bayesdir.storage.netcdf import Record
from bayesdir.tables import Table

# Loading builds these types and no others.
_PRIORS = (GammaPrior, LogisticNormalPrior, MeanPrecisionPrior, NormalPrior)
_TYPES: dict[str, Any] = {
    t.__name__: t for t in (Dirichlet, GeneralizedDirichlet, Rounding, *_PRIORS)
}
_SPARSE_ARRAYS = ("data", "indices", "indptr")


def encode(value: Any) -> Any:
    """Return a setting, a prior or a dict of them as JSON's own types."""
    if isinstance(value, dict):
        return {name: encode(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray | pd.Series):
        return {"type": "array", "values": value.tolist()}
    if value is None or isinstance(value, str | int | float):
        return value
    name = type(value).__name__
    if _TYPES.get(name) is not type(value):
        raise DataError(f"A {name} cannot be saved. Use one of bayesdir's own priors.")
    names = (
        [field.name for field in fields(value)] if is_dataclass(value) else [*value.params, "parts"]
    )
    return {"type": name} | {setting: encode(getattr(value, setting)) for setting in names}


def decode(value: Any) -> Any:
    """Invert `encode`."""
    if not isinstance(value, dict):
        return value
    settings = {name: decode(item) for name, item in value.items() if name != "type"}
    if "type" not in value:
        return settings
    if value["type"] == "array":
        return np.array(settings["values"])
    return _TYPES[value["type"]](**settings)


def encode_row_names(names: pd.Index) -> tuple[Any, Record]:
    """Return row names as the bytes of an Arrow file, which keeps their dtype."""
    levels = {}
    for at in range(names.nlevels):
        level = names.get_level_values(at)
        values = level.categories if isinstance(level, pd.CategoricalIndex) else level
        is_mixed = values.inferred_type in ("mixed", "mixed-integer", "complex", "unknown-array")
        levels[str(at)] = pd.Index([str(name) for name in level]) if is_mixed else level
    stream = BytesIO()
    pd.DataFrame(levels).to_feather(stream)
    group = xr.Dataset({"arrow": ("byte", np.frombuffer(stream.getvalue(), np.uint8))})
    headings = [name if isinstance(name, int | None) else str(name) for name in names.names]
    return group, {"row_headings": headings}


def decode_row_names(group: Any, record: Record) -> pd.Index:
    """Invert `encode_row_names`."""
    levels = pd.read_feather(BytesIO(group["arrow"].values.tobytes()))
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
    if table.weights is not None:
        arrays["weights"] = ("row", table.weights)
    described = {name: getattr(table, name) for name in ("kind", "parts", "columns", "notes")}
    return xr.Dataset(arrays, {"part": np.array(table.parts, dtype=object)}), described


def decode_table(group: Any, record: Record, row_names: pd.Index) -> Table:
    """Invert `encode_table`."""
    shape = len(row_names), len(record["parts"])
    if "values" in group:
        values = group["values"].values.reshape(shape)
    else:
        values = sparse.csr_array(tuple(group[name].values for name in _SPARSE_ARRAYS), shape)
        values.check_format()
    weights = group["weights"].values.reshape(len(row_names)) if "weights" in group else None
    parts, columns, notes = (tuple(record[name]) for name in ("parts", "columns", "notes"))
    return Table(values, record["kind"], parts, row_names, weights, columns, notes)
