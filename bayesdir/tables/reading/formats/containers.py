"""BIOM, QIIME 2 and AnnData files, each through its own library."""

import importlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.errors import DataError
from bayesdir.tables import checks, limits, wording
from bayesdir.tables.arrays import column_names, positions, unchecked
from bayesdir.tables.reading.formats.lineages import parsed
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.sheet import Sheet, read_sheet
from bayesdir.tables.table import Table

_DAMAGE = (OSError, KeyError, ValueError, TypeError, IndexError, AttributeError, RuntimeError)


@contextmanager
def refusing_damage(name: str, *errors: type[Exception]) -> Iterator[None]:
    """Blame the file for what a format's library raises."""
    errors += (*_DAMAGE, EOFError, zlib.error)
    try:
        yield
    except DataError:
        raise
    except errors as error:
        raise DataError(f"The {name} file is damaged: {error}") from None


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

    with refusing_damage("HDF5"), h5py.File(source, "r") as file:
        if "observation" in file and "sample" in file:
            n_parts, n_rows = map(int, file.attrs["shape"])
            limits.check_shape(n_rows, n_parts, file["sample/matrix/data"].size)
            return _from_biom(_library("biom", "biom").Table.from_hdf5(file))
        if "obs" in file:
            return _from_obs(_library("anndata.io", "anndata").read_elem(file["obs"]))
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
    """Return the samples' metadata, with the abundances as a table that nothing need decide."""
    samples = pd.Index(column_names(table.ids("sample")))
    parts = unchecked(table.matrix_data.T, column_names(table.ids("observation")), samples)
    if not checks.is_whole(parts.values) or 2 * parts.values.nnz > parts.n_rows * parts.n_parts:
        parts = replace(parts, values=parts.dense())
    lineages = [
        next((value for key, value in entry.items() if key.lower() == "taxonomy"), None) or ""
        for entry in table.metadata(axis="observation") or ()
    ]
    written = [steps if isinstance(steps, str) else ";".join(steps) for steps in lineages]
    parts = replace(parts, taxonomy=parsed(written) if any(written) else None)
    metadata = pd.DataFrame(map(dict, table.metadata(axis="sample") or ()), samples)
    sheet = read_sheet(metadata.reset_index(allow_duplicates=True), format="BIOM", table=parts)
    return replace(sheet, metadata=None if metadata.empty else metadata)


def selected(table: Table, options: Options) -> Table:
    """Return the samples and parts of a BIOM table that the options ask for."""
    if options.transpose is False:
        table = unchecked(table.values.T, tuple(table.row_names), pd.Index(table.parts))
    if (is_out := table.row_names.isin(options.exclude)).any():
        note = f"Rows left out: {wording.listed(table.row_names[is_out])}."
        table = table.take(np.flatnonzero(~is_out)).noting(note)
    if out := tuple(part for part in table.parts if part in options.exclude):
        table = replace(table, metadata=table.take_parts(positions(table.parts, out)).frame())
    wanted = options.columns or tuple(part for part in table.parts if part not in out)
    limits.check_shape(table.n_rows, len(wanted), 0)
    return table.take_parts(positions(table.parts, wanted))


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
