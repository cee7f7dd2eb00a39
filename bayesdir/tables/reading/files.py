"""Files of any supported format as columns of cells."""

import gzip
import io
import mmap
import os
import sys
from itertools import islice
from typing import IO, Any

import numpy as np
import pandas as pd

from bayesdir.errors import DataError
from bayesdir.tables import limits, wording
from bayesdir.tables.arrays import as_container
from bayesdir.tables.reading.cells import decimal_mark, is_value, is_written
from bayesdir.tables.reading.delimited import read_delimited
from bayesdir.tables.reading.formats import containers, structure
from bayesdir.tables.reading.header import HEAD_ROWS, find_header, trimmed
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.sheet import Sheet, read_sheet

type Source = str | os.PathLike[str] | IO[Any] | pd.DataFrame

_MAPPED_BYTES = 5_000_000  # from here on a file is not copied into memory before it is parsed


def read_written(source: Any, options: Options) -> Sheet:
    """Read a file's cells, telling its format by its content and not by its name."""
    if not (isinstance(source, str | os.PathLike) or hasattr(type(source), "read")):
        return containers.from_object(source) or _from_frame(as_container(source), options)
    data = contents(source)
    path = os.path.abspath(os.path.expanduser(source)) if isinstance(data, mmap.mmap) else None
    if data[:2] == b"\x1f\x8b":
        path, data = None, _decompressed(data)
    if isinstance(found := containers.unpacked(data, path), Sheet):
        return found
    limits.check_file_size(len(found))
    if found[:4] == b"PAR1" and found.find(b"\0") >= 0:
        return _from_frame(_read_parquet(found), options)
    if found[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _read_workbook(found, options)
    # Bytes from 1 to 127 are the same text in every encoding that we would try.
    if path and found is data and not options.encoding and np.frombuffer(data, np.int8).min() > 0:
        return read_delimited(data, path, options)
    text = structure.as_table(as_utf8(found, options.encoding))
    return read_delimited(text, path if path and text == data[:] else None, options)


def _from_frame(cells: Any, options: Options, **known: Any) -> Sheet:
    frame = pd.DataFrame(cells)
    written = frame.iloc[:200, [is_written(dtype) for dtype in frame.dtypes]].to_numpy().ravel()
    mark = decimal_mark({cell for cell in written if isinstance(cell, str)}, None)
    return read_sheet(frame, options.decimal or mark, **known)


def contents(source: Any) -> Any:
    """Return a file's bytes, or a view of them if there are many."""
    if hasattr(source, "read") or source == "-":
        data = (sys.stdin.buffer if source == "-" else source).read()
        return data.encode() if isinstance(data, str) else data
    try:
        with open(os.path.expanduser(source), "rb") as file:
            is_large = os.fstat(file.fileno()).st_size >= _MAPPED_BYTES
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read()
    except OSError as error:
        raise DataError(f"Cannot read {str(source)!r}: {error.strerror}.") from None


def _decompressed(data: bytes) -> bytes:
    expanded = io.BytesIO()
    with containers.refusing_damage("gzip"), gzip.open(io.BytesIO(data)) as stream:
        while block := stream.read(1 << 24):
            limits.check_file_size(expanded.tell() + len(block))
            expanded.write(block)
    return expanded.getvalue()


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    from charset_normalizer import from_bytes

    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    # A table is mostly digits and punctuation, which the default threshold takes for noise.
    text = from_bytes(data[:], cp_isolation=encodings, threshold=1.0).best()
    if text is None or b"\0" in (data := str(text).encode()):
        raise DataError(
            "The file is not CSV or another known format, holds NUL bytes, or is not in "
            f"{' or '.join(encodings)}. Name another with --encoding (encoding= in read_table)."
        )
    return data


def _read_parquet(data: bytes) -> pd.DataFrame:
    import pyarrow as pa
    from pyarrow import parquet

    with containers.refusing_damage("Parquet", pa.ArrowException):
        file = parquet.ParquetFile(pa.BufferReader(data))
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        return file.read().to_pandas()


def _read_workbook(data: bytes, options: Options) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        asked = [name for name in names if options.sheet in (None, name)]
        asked = asked or [name for n, name in enumerate(names, 1) if str(n) == str(options.sheet)]
        grids = {n: _grid(book.get_sheet_by_name(n, load_merged_cells=False)) for n in asked}
    except CalamineError as error:
        raise DataError(
            f"The file is not a readable workbook ({error}). Unzip an archive."
        ) from None
    if len(tables := [n for n in asked if _holds_table(grids[n])] or asked[:1]) != 1:
        found = "tables on the sheets" if tables else f"no sheet {options.sheet!r}, only"
        remedy = "Choose with --sheet NAME (sheet= in read_table)."
        raise DataError(f"The workbook has {found} {wording.listed(tables or names)}. {remedy}")
    grid = grids[tables[0]]
    filled = ((line, cells) for line, row in enumerate(grid, 1) if (cells := trimmed(row)))
    rows = dict(islice(filled, HEAD_ROWS + (options.header or 0)))
    _, body, header, notes = find_header(rows, options, rows)
    frame = pd.DataFrame(grid[body - 1 :], columns=range(len(grid[0])), dtype=object)
    frame.columns = (header + [""] * frame.shape[1])[: frame.shape[1]]
    notes = (f"Read sheet {wording.quoted(tables[0])}.",) * (len(names) > 1) + notes
    frame = frame.mask(frame == "").infer_objects()
    return _from_frame(frame, options, origin="workbook", notes=notes)


def _grid(sheet: Any) -> list[list[Any]]:
    """Return the cells, with rows numbered as in the spreadsheet."""
    limits.check_cells(sheet.height * sheet.width)
    return [[""] * sheet.width] * sheet.start[0] + sheet.to_python() if sheet.start else []


def _holds_table(grid: list[list[Any]]) -> bool:
    """Tell a sheet of data from one of notes, which has a number here and there at most."""
    numbers = [sum(map(is_value, trimmed(row))) for row in grid[:HEAD_ROWS]]
    return sum(n > 1 for n in numbers) > 1 or sum(n > 0 for n in numbers) > 5
