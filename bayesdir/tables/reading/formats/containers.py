"""BIOM, QIIME 2 and AnnData files, each through its own library."""

import importlib
import io
import json
import zipfile
import zlib
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from bayesdir.errors import DataError
from bayesdir.tables import limits
from bayesdir.tables.reading.sheet import Sheet, read_sheet

_DAMAGE = (OSError, KeyError, ValueError, TypeError, IndexError, AttributeError, RuntimeError)


def unpacked(data: Any, path: str | None) -> Any:
    """Return the sheet of a BIOM or AnnData file, else the bytes of the table that `data` holds."""
    if data[:4] == b"PK\x03\x04" and (inner := _artifact_data(data)):
        data, path = inner, None
    if data[:4] == b"\x89HDF":
        return _read_hdf5(path or io.BytesIO(data))
    is_json = data[:100].lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{") and b'":' in data[:1000]
    return _read_json(data) if is_json else data


def from_object(source: Any) -> Sheet | None:
    """Return the sheet of an `AnnData` or a `biom.Table`, and None for anything else."""
    if hasattr(type(source), "obs"):
        return _from_obs(source.obs)
    return _from_biom(source) if hasattr(type(source), "matrix_data") else None


def _read_hdf5(source: Any) -> Sheet:
    """Read a BIOM 2 table, or the `obs` of an AnnData, whose matrix is left on disk."""
    import h5py

    try:
        with h5py.File(source, "r") as file:
            if "observation" in file and "sample" in file:
                limits.check_shape(*(int(n) for n in file.attrs["shape"][::-1]))
                return _from_biom(_library("biom", "biom").Table.from_hdf5(file))
            if "obs" in file:
                return _from_obs(_library("anndata.io", "anndata").read_elem(file["obs"]))
    except DataError:
        raise
    except _DAMAGE as error:
        raise DataError(f"The HDF5 file is damaged: {error}") from None
    raise DataError(
        "This HDF5 file is neither BIOM nor AnnData. Open a saved fit with bayesdir.load."
    )


def _read_json(text: bytes) -> Sheet:
    """Read a BIOM 1 table."""
    limits.check_file_size(len(text))
    biom = _library("biom", "biom")
    try:
        return _from_biom(biom.Table.from_json(json.loads(text[:])))
    except DataError:
        raise
    except (*_DAMAGE, biom.exception.BiomException) as error:
        raise DataError(f"The file is JSON, but not a readable BIOM table ({error!r}).") from None


def _from_biom(table: Any) -> Sheet:
    """Lay a `biom.Table` out as its own text form is, with its samples' metadata beside it."""
    limits.check_shape(*table.shape[::-1])
    features = pd.Index(table.ids("observation"), name="#OTU ID")
    frame = pd.DataFrame(table.matrix_data.toarray(), features, table.ids("sample"), copy=False)
    lineages = [
        next((value for key, value in entry.items() if key.lower() == "taxonomy"), None) or ""
        for entry in table.metadata(axis="observation") or ()
    ]
    if any(lineages):
        frame["taxonomy"] = [
            steps if isinstance(steps, str) else ";".join(steps) for steps in lineages
        ]
    metadata = pd.DataFrame(map(dict, table.metadata(axis="sample") or ()))
    return replace(
        read_sheet(frame),
        metadata=None if metadata.empty else metadata.set_axis(table.ids("sample")),
    )


def _from_obs(obs: pd.DataFrame) -> Sheet:
    return read_sheet(obs.reset_index(drop=True), format="AnnData")


def _artifact_data(data: bytes) -> bytes | None:
    """Return the one table in a QIIME 2 artifact, or None if the archive is no artifact."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = [(PurePosixPath(entry.filename), entry) for entry in archive.infolist()]
            if not any(path.parts[1:] == ("VERSION",) for path, _ in entries):
                return None
            tables = [
                e
                for p, e in entries
                if p.parts[1:-1] == ("data",) and p.suffix in (".biom", ".tsv")
            ]
            if len(tables) != 1:
                raise DataError(
                    "This QIIME 2 file does not hold one table. Give the .qza of a FeatureTable, "
                    "or the CSV that a bar plot offers to download."
                )
            limits.check_file_size(tables[0].file_size)
            return archive.read(tables[0])
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError, UnicodeDecodeError):
        return None  # the workbook reader names the damage


def _library(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise DataError(
            f"Reading this file needs an extra: pip install 'bayesdir[{extra}]'."
        ) from None
