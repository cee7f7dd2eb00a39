"""The container of a saved fit: groups of arrays, and one JSON record of everything else."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from bayesdir import __version__
from bayesdir.errors import DataError, UndefinedClass
from bayesdir.storage.atomic import atomic_write
from bayesdir.storage.migrations import MIGRATIONS

FORMAT_VERSION = 2
_DEPENDENCIES = ("numpy", "scipy", "pandas", "numba", "xarray", "arviz", "pymc", "nutpie")
_SIGNATURE = b"\x89HDF\r\n\x1a\n"

type Record = dict[str, Any]


def write(path: str | os.PathLike[str], tree: Any, record: Record) -> None:
    """Write a DataTree and its record, each with a checksum."""
    versions = {"bayesdir": __version__} | {name: version(name) for name in _DEPENDENCIES}
    text = json.dumps(record | {"versions": versions})
    groups = {node.path: _storable(node.to_dataset(inherit=False)) for node in tree.subtree}
    groups["/"] = groups["/"].assign_attrs(
        bayesdir_format=FORMAT_VERSION,
        bayesdir_record=text,
        bayesdir_checksum=zlib.crc32(text.encode()),
    )
    encoding = {
        group: {
            name: {"fletcher32": True}
            for name, array in arrays.variables.items()
            if array.dtype.kind in "biuf" and array.ndim and array.size
        }
        for group, arrays in groups.items()
    }
    with atomic_write(path) as file:
        xr.DataTree.from_dict(groups).to_netcdf(file, engine="h5netcdf", encoding=encoding)


def _storable(group: Any) -> Any:
    """Turn labels that netCDF cannot hold into text. A fit's own names are kept elsewhere."""
    labels = {
        name: np.array([_storable_text(label) for label in coord.values], dtype=object)
        for name, coord in group.coords.items()
        if coord.dtype.kind not in "iuf"
    }
    return group.drop_vars(labels).assign_coords(labels).drop_encoding()


def _storable_text(label: Any) -> str:
    return str(label).replace("\0", r"\x00").encode(errors="backslashreplace").decode()


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[tuple[Any, Record]]:
    """Yield a file's DataTree and record. Whatever fails while they are used means damage."""
    file = Path(path).expanduser()
    try:
        with file.open("rb") as stream:
            start = stream.read(len(_SIGNATURE))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    foreign = DataError(
        f"{path} is not a saved bayesdir fit. Make one with fit.save, or `bayesdir fit --save`."
    )
    if start != _SIGNATURE:
        raise foreign
    with _as_damage(path), h5py.File(file, "r") as opened:
        attributes = dict(opened.attrs)
        if found := "bayesdir_format" in attributes:
            format_version = np.asarray(attributes["bayesdir_format"], dtype=int).item()
    if not found:
        raise foreign
    if format_version > FORMAT_VERSION:
        raise DataError(
            f"{path} was saved by a newer bayesdir, in format version {format_version}; "
            f"bayesdir {__version__} reads up to version {FORMAT_VERSION}. Upgrade it."
        )
    with _as_damage(path):
        tree = xr.load_datatree(file, engine="h5netcdf")
        text = tree.attrs["bayesdir_record"]
        if zlib.crc32(text.encode()) != tree.attrs["bayesdir_checksum"]:
            raise ValueError("its record fails the checksum")
        tree.attrs = {k: v for k, v in tree.attrs.items() if not k.startswith("bayesdir_")}
        record = json.loads(text)
        for old in range(format_version, FORMAT_VERSION):
            MIGRATIONS[old](tree, record)
        yield tree, record


@contextmanager
def _as_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (MemoryError, UndefinedClass):
        raise
    except Exception as error:  # HDF5, xarray and Arrow each fail in many ways of their own
        raise DataError(
            f"{path} is damaged or incomplete ({error}). Copy it again, or repeat the fit."
        ) from error
