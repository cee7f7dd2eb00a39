"""Finding the line that names the columns, below any titles."""

from collections import Counter
from itertools import pairwise

from bayesdir.errors import DataError
from bayesdir.tables import wording
from bayesdir.tables.reading import vocabulary
from bayesdir.tables.reading.cells import is_text, is_value, read_cell
from bayesdir.tables.table import numbered

HEAD_ROWS = 200
_WIDTH = 60  # the first columns are enough to tell names from data

type Rows = dict[int, list[str]]  # stripped cells by line number, from 1; no blank rows


def find_header(rows: Rows, given: int | None) -> tuple[int | None, int]:
    """Return the line of the column names, if any, and the first line of the table's body."""
    if not rows:
        raise DataError("The file is empty.")
    if given == 0:
        return None, min(rows)
    if given is not None:
        if given not in rows:
            raise DataError(f"Line {given} is blank or past the end. Correct {wording.HEADER}.")
        return given, given + 1
    numeric = _numeric_places(list(rows.values()))
    first = next((n for n, row in rows.items() if _is_data(row, numeric)), None)
    if first is None:
        return min(rows), min(rows) + 1
    above = [n for n, row in rows.items() if n < first and _could_name(row, numeric)]
    if not above:
        return _header_or_data(rows, first, numeric)
    named = [n for n in above if not vocabulary.is_units_row(_at(rows[n], numeric))] or above
    distinct = [n for n in named if _are_distinct(_at(rows[n], numeric))] or named
    # Of two lines that could be the names, a comment is the less likely.
    line = ([n for n in distinct if not rows[n][0].startswith("# ")] or distinct)[-1]
    return line, line + 1


def title_notes(rows: Rows, header: int | None, body: int) -> list[str]:
    """Say which lines were passed over, and whether names were found."""
    titles = [" ".join(filter(None, row)) for n, row in rows.items() if n < (header or body)]
    notes = [f"Skipped above the table: {wording.listed(titles, 3)}."] if titles else []
    return notes if header else [*notes, "No line names the columns; they are numbered from 0."]


def _numeric_places(rows: list[list[str]]) -> list[int]:
    """Return the places in a row that usually hold numbers."""
    tally = Counter(j for row in rows for j, cell in enumerate(row[:_WIDTH]) if is_value(cell))
    most = max(tally.values(), default=0)
    return sorted(j for j, times in tally.items() if 2 * times >= most)


def _at(row: list[str], places: list[int]) -> list[str]:
    return [row[j] if j < len(row) else "" for j in places]


def _is_data(row: list[str], numeric: list[int]) -> bool:
    return 2 * sum(map(is_value, _at(row, numeric))) > len(numeric)


def _could_name(row: list[str], numeric: list[int]) -> bool:
    cells = _at(row, numeric)
    n_filled = sum(map(bool, cells))
    lacks_corner = not row[0] or len(row) == numeric[-1] > 1
    is_wide = 2 * n_filled + lacks_corner > len(numeric)
    return is_wide and any(map(is_text, row)) and not _is_gappy_data(cells)


def _is_gappy_data(cells: list[str]) -> bool:
    return not any(map(is_text, cells)) and not _are_distinct(cells)


def _are_distinct(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(set(filled)) == len(filled)


def _header_or_data(rows: Rows, first: int, numeric: list[int]) -> tuple[int | None, int]:
    """Decide about a first row that is mostly numbers, as years and alleles are."""
    row, cells = rows[first], _at(rows[first], numeric)
    below = [other for n, other in rows.items() if n > first]
    corner = row[0]
    is_corner = vocabulary.suggests_no_part(corner) or vocabulary.may_head_parts(corner)
    if (is_corner and any(other[0] for other in below)) or any(map(is_text, cells)):
        return first, first + 1
    values = [read_cell(cell)[0] for cell in cells]
    if len(row) > 2 and tuple(row) == numbered(len(row)):  # as pandas writes unnamed columns
        return first, first + 1
    has_labels = len(numeric) < len(row[:_WIDTH])
    is_rising = len(values) > 1 and all(a < b for a, b in pairwise(values))
    is_run = len(values) > 2 and all(a + 1 == b for a, b in pairwise(values))
    if below and (is_run or (has_labels and is_rising and not _adds_up(values))):
        raise DataError(
            f"Line {first} ({wording.listed(row, 5)}) could be column names or data. "
            f"Say which with {wording.HEADER}."
        )
    before = [cell for cell in rows.get(first - 1, ()) if cell]
    if len(before) > 1 and all(map(is_text, before)) and not before[0].startswith("#"):
        return first - 1, first  # too few names, as when decimal commas split the cells below
    return None, first


def _adds_up(values: list[float]) -> bool:
    return any(abs(sum(values) / total - 1) <= 0.02 for total in (1, 100))
