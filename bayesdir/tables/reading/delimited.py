"""Delimited text as columns of cells."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from bayesdir.errors import DataError
from bayesdir.tables import limits, wording
from bayesdir.tables.reading.cells import is_value
from bayesdir.tables.reading.header import HEAD_ROWS, Rows, find_header, title_notes
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.sheet import Written
from bayesdir.tables.table import numbered

_DELIMITERS = "\t;,|"
_HEAD_BYTES = 2_000_000


def read_delimited(data: bytes, options: Options) -> Written:
    """Split UTF-8 text into named columns of strings."""
    lines = _first_lines(data, HEAD_ROWS + (options.header or 0))
    delimiter = options.delimiter or _likeliest_delimiter(lines)
    head = list(_records(iter(lines), delimiter))
    rows: Rows = {start: cells for start, _, cells in head if any(cells)}
    header, body = find_header(rows, options.header)
    if header is None and options.header is None:
        _check_not_decimal_commas(rows, body, delimiter)
    skip = next(end for start, end, _ in head if start == header) if header else body - 1
    below = [cells for line, cells in rows.items() if line > skip]
    names = _fitted_names(rows[header] if header else None, below)
    limits.check_shape(len(below), len(names))
    text = memoryview(data)[len("".join(lines[:skip]).encode()) :]
    frame = _regular(text, delimiter, len(names))
    if frame is None:
        frame = _irregular(text, delimiter, len(names), skip)
    frame.columns = pd.Index(names)
    return Written(frame, title_notes(rows, header, body), delimiter, is_typed=True)


def _lines(data: bytes | memoryview) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _first_lines(data: bytes, n_lines: int) -> list[str]:
    lines, size = [], 0
    for line in _lines(data):
        lines.append(line)
        size += len(line)
        n_lines -= bool(line.strip(_DELIMITERS + " \r\n"))
        if n_lines <= 0 or (size > _HEAD_BYTES and len(lines) > 20):
            break
    return lines


def _records(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the first line, last line and stripped cells of each record."""
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    reader, end = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for cells in reader:
            start, end = end + 1, reader.line_num
            yield start, end, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise DataError(
            f"The text cannot be split into cells ({error}). Check its quotes."
        ) from None


def _likeliest_delimiter(lines: list[str]) -> str:
    """Return the delimiter that leaves the most digits in cells that are numbers."""
    sample = [line[:2000] for line in lines if line.strip()][-40:]
    scores = {}
    for delimiter in _DELIMITERS + " ":
        rows = [next(_records(iter([line]), delimiter))[2] for line in sample]
        split = [row for row in rows if len(row) > 1]
        if 2 * len(split) >= len(rows) > 0:
            digits = sum(sum(map(str.isdigit, c)) for row in split for c in row if is_value(c))
            # Spaces also part the words of labels, and commas the digits of numbers.
            scores[delimiter] = digits * {" ": 0.4, ",": 0.9}.get(delimiter, 1)
    return max(scores, key=scores.__getitem__, default=",")


def _check_not_decimal_commas(rows: Rows, body: int, delimiter: str) -> None:
    widths = {len(cells) for line, cells in rows.items() if line >= body}
    if delimiter == "," and widths <= {1, 2} and 2 in widths and len(rows.get(body - 1, ())) == 1:
        raise DataError(
            f"Line {body} ({','.join(rows[body])}) could be one number with a decimal comma, or "
            f'two numbers. For one give --delimiter ";" (delimiter=";" in read_table); for two, '
            "name both columns on the line above."
        )


def _fitted_names(names: list[str] | None, rows: list[list[str]]) -> list[str]:
    """Return a name for each column of the body."""
    rows = [row for row in rows if any(map(is_value, row))]
    if not rows:
        return names or []
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if names is None:
        return list(numbered(width))
    # numpy.savetxt writes the names as a comment.
    if names[0] == "#" and len(names) == width + 1:
        return names[1:]
    names = [names[0].removeprefix("# "), *names[1:]]
    # R's write.table leaves the column of row names without a header cell.
    lacks_corner = width == len(names) + 1 and all(len(row) == width and row[-1] for row in rows)
    if lacks_corner and len({row[0] for row in rows}) == len(rows):
        return ["", *names]
    while len(names) > width and not names[-1]:
        names = names[:-1]
    return names + [""] * (width - len(names)) * (not any(any(r[len(names) :]) for r in rows))


def _regular(text: memoryview, delimiter: str, width: int) -> pd.DataFrame | None:
    """Split the body quickly, if every line has the same number of cells."""
    import pyarrow as pa
    from pyarrow import compute
    from pyarrow import csv as arrow_csv

    if delimiter == " ":
        return None
    names = numbered(width)
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            arrow_csv.ReadOptions(column_names=names, block_size=1 << 22),
            arrow_csv.ParseOptions(delimiter=delimiter),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    # Arrow keeps quotes that follow a space, and lets an open quote swallow the lines below.
    if compute.any(compute.match_substring(table.column(width - 1), "\n")).as_py() or any(
        compute.any(compute.starts_with(column[:100], ' "')).as_py() for column in table.columns
    ):
        return None
    return table.to_pandas(types_mapper={pa.large_string(): pd.StringDtype("pyarrow")}.get)


def _irregular(text: memoryview, delimiter: str, width: int, lines_above: int) -> pd.DataFrame:
    """Split the body line by line, padding short lines and refusing long ones."""
    rows = []
    for start, end, cells in _records(_lines(text), delimiter):
        if end > start and any(_holds_rows(cell, delimiter, width) for cell in cells):
            raise DataError(f"A quote opened on line {lines_above + start} is not closed there.")
        if any(islice(cells, width, None)):
            if sum(map(is_value, cells)) > 1:
                raise DataError(
                    f"Line {lines_above + start} has {len(cells)} cells, but the table has "
                    f"{wording.counted(width, 'column')}. Look for a stray {delimiter!r}, such as "
                    f"a decimal comma outside quotes, or give {wording.HEADER}."
                )
            cells = [f"{delimiter} ".join(cells)]  # a remark that happens to hold delimiters
        if any(cells):
            rows.append(cells[:width] + [""] * (width - len(cells)))
    return pd.DataFrame(rows, columns=range(width), dtype="string[pyarrow]")


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    later_lines = (line.split(delimiter) for line in cell.splitlines()[1:])
    return any(len(cells) >= width and any(map(is_value, cells)) for cells in later_lines)
