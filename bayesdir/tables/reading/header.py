"""Finding the line that names the columns, below any titles."""

from collections import Counter
from collections.abc import Container, Iterable
from itertools import pairwise
from statistics import mode
from typing import NamedTuple

from bayesdir.errors import DataError
from bayesdir.tables import wording
from bayesdir.tables.reading import vocabulary
from bayesdir.tables.reading.cells import is_text, is_value, read_cell, spelled
from bayesdir.tables.reading.options import Options
from bayesdir.tables.table import numbered

HEAD_ROWS = 200
_WIDTH = 60  # the first columns are enough to tell names from data

type Rows = dict[int, list[str]]  # `trimmed` cells by line number, from 1; no blank rows


class Header(NamedTuple):
    line: int  # 0 if no line names the columns
    body: int  # the first line below it
    names: list[str]
    notes: tuple[str, ...]


def trimmed(row: Iterable[object]) -> list[str]:
    """Return a row's cells as text, up to the last that is filled."""
    cells = list(map(spelled, row))
    return cells[: next((j for j in range(len(cells), 0, -1) if cells[j - 1]), 0)]


def find_header(rows: Rows, options: Options, padded: Container[int]) -> Header:
    """Find the column names. The `padded` lines end in empty cells."""
    if not rows:
        raise DataError("The file is empty.")
    if (line := options.header) and line not in rows:
        raise DataError(f"Line {line} is blank or past the end. Correct {wording.HEADER}.")
    body = line + 1 if line else min(rows)
    if line is None:
        line, body = _line_of_labels(rows) if options.holds_labels else _line_of_names(rows)
    titles = [" ".join(filter(None, row)) for n, row in rows.items() if n < (line or body)]
    notes = (f"Skipped above the table: {wording.listed(titles, 3)}.",) if titles else ()
    below = [row for n, row in rows.items() if n >= body]
    below = below if options.holds_labels else [row for row in below if any(map(is_value, row))]
    width = mode(map(len, below)) if below else 0
    if not line:
        note = "No line names the columns; they are numbered from 0."
        return Header(0, body, list(numbered(width)), (*notes, note))
    names = [rows[line][0].removeprefix("# "), *rows[line][1:]]
    if names[0] == "#" and len(names) == width + 1:  # numpy.savetxt writes the names as a comment
        names = names[1:]
    elif line in padded and names[-1] != "taxonomy":
        names = names + [""] * (max(map(len, below), default=0) - len(names))
    elif width == len(names) + 1 and len({row[0] for row in below}) == len(below):
        names = ["", *names]  # R's write.table gives the row names no header cell
    return Header(line, body, names, notes)


def _line_of_labels(rows: Rows) -> tuple[int, int]:
    least = max(min(2, width := mode(map(len, rows.values()))), width - 1)
    wide = (n for n, row in rows.items() if len(row) >= least and not row[0].startswith("# "))
    return (line := next(wide, min(rows))), line + 1


def _line_of_names(rows: Rows) -> tuple[int, int]:
    """Return the line of the column names, if any, and the first line of the table's body."""
    numeric = _numeric_places(list(rows.values())[-60:])
    data = (n for n in rows if 2 * sum(map(is_value, _at(rows[n], numeric))) > len(numeric))
    if (first := next(data, None)) is None:
        return _line_of_labels(rows)
    above = [n for n, row in rows.items() if n < first and _could_name(row, numeric)]
    are_comments = all(rows[n][0].startswith("#") for n in above)
    if not above or (are_comments and vocabulary.suggests(vocabulary.FEATURE, rows[first][0])):
        return _header_or_data(rows, first, numeric)
    named = [n for n in above if not vocabulary.is_units_row(_at(rows[n], numeric))] or above
    distinct = [n for n in named if _are_distinct(_at(rows[n], numeric))] or named
    # Of two lines that could be the names, a comment is the less likely.
    line = ([n for n in distinct if not rows[n][0].startswith("# ")] or distinct)[-1]
    return line, line + 1


def _numeric_places(rows: list[list[str]]) -> list[int]:
    """Return the places in a row that usually hold numbers."""
    tally = Counter(j for row in rows for j, cell in enumerate(row[:_WIDTH]) if is_value(cell))
    most = max(tally.values(), default=0)
    return sorted(j for j, times in tally.items() if 2 * times >= most)


def _at(row: list[str], places: list[int]) -> list[str]:
    return [row[j] if j < len(row) else "" for j in places]


def _could_name(row: list[str], numeric: list[int]) -> bool:
    cells = _at(row, numeric)
    lacks_corner = not row[0] or len(row) == numeric[-1] > 1
    is_wide = 2 * sum(map(bool, cells)) + lacks_corner > len(numeric)
    is_gappy_data = not (any(map(is_text, cells)) or _are_distinct(cells))
    return is_wide and any(map(is_text, row)) and not is_gappy_data


def _are_distinct(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(set(filled)) == len(filled)


def _header_or_data(rows: Rows, first: int, numeric: list[int]) -> tuple[int, int]:
    """Decide about a first row that is mostly numbers, as years and alleles are."""
    row, cells = rows[first], _at(rows[first], numeric)
    below = [other for n, other in rows.items() if n > first]
    is_corner = vocabulary.suggests(f"|{vocabulary.NO_PART}|{vocabulary.PART}", row[0])
    if (is_corner and any(other[0] for other in below)) or any(map(is_text, cells)):
        return first, first + 1
    values = [read_cell(cell)[0] for cell in cells]
    if len(row) > 2 and tuple(row) == numbered(len(row)):  # as pandas writes unnamed columns
        return first, first + 1
    has_labels = len(numeric) < len(row[:_WIDTH])
    is_rising = len(values) > 1 and all(1 <= a < b for a, b in pairwise(values))
    is_run = len(values) > 2 and all(a + 1 == b for a, b in pairwise(values))
    if below and (is_run or (has_labels and is_rising and abs(sum(values) - 100) > 2)):
        doubt = f"Line {first} ({wording.listed(row, 5)}) could be column names or data."
        raise DataError(f"{doubt} Say which with {wording.HEADER}.")
    before = [cell for cell in rows.get(first - 1, ()) if cell]
    if len(before) > 1 and all(map(is_text, before)) and not before[0].startswith("#"):
        return first - 1, first  # too few names, as when decimal commas split the cells below
    return 0, first
