"""Files of any supported format as columns of cells."""

import gzip
import io
import os
import sys
import zlib
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from bayesdir.errors import DataError
from bayesdir.tables import limits, wording
from bayesdir.tables.reading.cells import decimal_mark, is_value
from bayesdir.tables.reading.delimited import read_delimited
from bayesdir.tables.reading.header import HEAD_ROWS, find_header, title_notes
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.sheet import Written
from bayesdir.tables.table import numbered

type Source = str | os.PathLike[str] | IO[Any] | pd.DataFrame

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FORMATS = "CSV, TSV, xlsx or Parquet"


def read_written(source: Source, options: Options) -> Written:
    """Read a file, telling its format by its content and not by its name."""
    if isinstance(source, pd.DataFrame):
        return Written(source)
    data = contents(source)
    if data.startswith(b"\x1f\x8b"):
        data = _decompressed(data)
    if data.startswith(b"PAR1") and b"\0" in data:
        return _read_parquet(data)
    if data.startswith(_WORKBOOK_SIGNATURES):
        return _read_workbook(data, options)
    if data.startswith((b"\x89HDF", b'{"id"')):
        raise DataError(
            "This is a BIOM, HDF5 or netCDF file, not a table. Convert a BIOM file with "
            "`biom convert --to-tsv`; open a saved fit with bayesdir.load."
        )
    return read_delimited(as_utf8(data, options.encoding), options)


def contents(source: Any) -> bytes:
    if hasattr(source, "read") or source == "-":
        data = (sys.stdin.buffer if source == "-" else source).read()
        limits.check_file_size(len(data))
        return data.encode() if isinstance(data, str) else data
    path = Path(source).expanduser()
    try:
        limits.check_file_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {str(source)!r}: {error.strerror}.") from None


def _decompressed(data: bytes) -> bytes:
    expanded = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            while block := stream.read(1 << 24):
                limits.check_file_size(expanded.tell() + len(block))
                expanded.write(block)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"The gzip file is damaged: {error}.") from None
    return expanded.getvalue()


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    from charset_normalizer import from_bytes

    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    # A table is mostly digits and punctuation, which the default threshold takes for noise.
    text = from_bytes(data, cp_isolation=encodings, threshold=1.0).best()
    if text is None or b"\0" in (data := str(text).encode()):
        raise DataError(
            f"The file is not {_FORMATS}, holds NUL bytes, or is not in {' or '.join(encodings)}. "
            "Name another encoding with --encoding (encoding= in read_table)."
        )
    return data


def _read_parquet(data: bytes) -> Written:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        return Written(file.read().to_pandas())
    except DataError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(f"The Parquet file is damaged: {error}") from None


def _read_workbook(data: bytes, options: Options) -> Written:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        grids = {
            name: _grid(book.get_sheet_by_name(name, load_merged_cells=False))
            for name in _asked(names, options.sheet)
        }
    except CalamineError as error:
        raise DataError(
            f"The file is not a readable workbook ({error}). If it is an archive, such as a .zip "
            f"or a QIIME .qza, export the table from it as {_FORMATS}."
        ) from None
    tables = [name for name, grid in grids.items() if _holds_table(grid)] or list(grids)[:1]
    if len(tables) != 1:
        raise DataError(
            f"The workbook has tables on {len(tables)} sheets: {wording.listed(tables)}. "
            "Choose with --sheet NAME (sheet= in read_table)."
        )
    grid = grids[tables[0]]
    filled = ((line, row) for line, row in enumerate(grid, 1) if any(row))
    rows = dict(islice(filled, HEAD_ROWS + (options.header or 0)))
    header, body = find_header(rows, options.header)
    columns = grid[header - 1] if header else numbered(len(grid[0]))
    frame = pd.DataFrame(grid[body - 1 :], columns=list(columns), dtype="string[pyarrow]")
    notes = [f"Read sheet {wording.quoted(tables[0])}."] if len(names) > 1 else []
    return Written(frame, notes + title_notes(rows, header, body), is_typed=True)


def _asked(names: list[str], sheet: str | int | None) -> list[str]:
    if sheet is None:
        return names
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if (name := sheet if sheet in names else by_number.get(str(sheet))) is None:
        raise DataError(f"The workbook has no sheet {sheet!r}, only {wording.listed(names)}.")
    return [str(name)]


def _grid(sheet: Any) -> list[list[str]]:
    """Return the cells as text, with rows numbered as in the spreadsheet."""
    if sheet.start is None:
        return []
    limits.check_cells(sheet.height * sheet.width)
    cells = sheet.to_python()
    # Stored numbers take the decimal mark of those typed as text, so that one rule reads both.
    typed = {cell for row in cells for cell in row if isinstance(cell, str)}
    mark = decimal_mark(typed, None) or "."
    rows = [[_cell_text(cell, mark) for cell in row] for row in cells]
    return [[""] * sheet.width] * sheet.start[0] + rows


def _cell_text(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return str(cell).strip()


def _holds_table(grid: list[list[str]]) -> bool:
    """Tell a sheet of data from one of notes, which has a number here and there at most."""
    numbers = [sum(map(is_value, row)) for row in grid[:HEAD_ROWS]]
    return sum(n > 1 for n in numbers) > 1 or sum(n > 0 for n in numbers) > 5
