"""One column of a sheet, as it was written and as numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.arrays import Floats
from bayesdir.tables.checks import is_whole
from bayesdir.tables.closure import spread_sample
from bayesdir.tables.reading.cells import Cell, decimal_mark, read_cell

_SAMPLE_CELLS = 20_000


@dataclass(frozen=True, eq=False)
class Column:
    """`numbers` is None for labels, and `readings` (a `Cell` a row) if all cells are plain."""

    name: str
    cells: pd.Series
    numbers: Floats | None = None
    readings: np.ndarray | None = None

    @property
    def values(self) -> Floats:
        """The numbers, with NaN for each cell that has none."""
        return np.full(len(self.cells), np.nan) if self.numbers is None else self.numbers

    @property
    def could_be_codes(self) -> bool:
        """Whether the cells are text or whole numbers, as identifiers and labels are."""
        sample = spread_sample(self.values) if self.numbers is not None else np.zeros(0)
        return is_whole(sample[np.isfinite(sample)])

    def counts_up(self, shortest: int) -> bool:
        """Tell whether the column goes 1, 2, 3, from any start, for at least this many rows."""
        values = self.numbers
        if values is None or len(values) < shortest or not abs(values[0]) < 1e15:
            return False
        start = round(values[0])
        return values[1] == start + 1 and np.array_equal(values, start + np.arange(len(values)))

    def text(self, row: int) -> str:
        cell = self.cells.iloc[row]
        return "" if pd.isna(cell) is True else str(cell).strip()

    def as_label(self) -> Any:
        """Return the cells as numbers if they all are, and otherwise as they were written."""
        if not is_written(self.cells):
            return self.cells.array
        text = as_text(self.cells).str.strip()
        is_blank = (text == "").to_numpy(bool)
        if self.numbers is not None and np.array_equal(np.isnan(self.numbers), is_blank):
            return self.numbers
        return text.astype(str).mask(is_blank).array

    def take(self, rows: Any) -> "Column":
        numbers = None if self.numbers is None else self.numbers[rows]
        readings = None if self.readings is None else self.readings[rows]
        return replace(self, cells=self.cells.iloc[rows], numbers=numbers, readings=readings)


def as_text(cells: pd.Series) -> pd.Series:
    """Return the cells as strings, with "" for those that are missing."""
    return cells.astype("string[pyarrow]").fillna("")


def is_written(cells: pd.Series) -> bool:
    """Tell whether the cells could be text that has yet to be read."""
    return cells.dtype.kind in "OSU" and not isinstance(cells.dtype, pd.CategoricalDtype)


def decimal_of(columns: list[pd.Series], delimiter: str | None) -> str | None:
    """Return the decimal mark that the first rows show."""
    written = [cells for cells in columns if is_written(cells)]
    n_rows = max(10, min(1000, _SAMPLE_CELLS // max(1, len(written))))
    sample = {str(cell) for cells in written for cell in cells.array[:n_rows].tolist()}
    return decimal_mark(sample, delimiter)


def read_column(name: str, cells: pd.Series, decimal: str | None, *, force: bool = False) -> Column:
    """Read a column as numbers if most of its cells are numbers, or if forced to."""
    if cells.dtype.kind in "iuf" or (force and cells.dtype.kind == "b"):
        return Column(name, cells, cells.to_numpy(np.float64, na_value=np.nan))
    if not (force or is_written(cells)):
        return Column(name, cells)
    text = as_text(cells)
    if (numbers := _plain_numbers(text, decimal)) is not None:
        return Column(name, cells, numbers)
    if not (force or _is_mostly_numbers(text)):
        return Column(name, cells)
    codes, distinct = text.factorize()
    read = np.array([read_cell(cell, decimal) for cell in distinct.tolist()]).reshape(-1, 2)
    return Column(name, cells, read[codes, 0], read[:, 1].astype(np.int8)[codes])


def _plain_numbers(text: pd.Series, decimal: str | None) -> Floats | None:
    """Convert a whole column at once, unless some cell needs a closer look."""
    import pyarrow as pa
    from pyarrow import compute

    cells = pa.array(text)
    if decimal != "." and compute.any(compute.match_substring(cells, ".")).as_py():
        return None
    if any(cell != cell.strip() for cell in cells[:16].to_pylist()):
        cells = compute.utf8_trim_whitespace(cells)
    if decimal == ",":
        cells = compute.replace_substring(cells, ",", ".")
    try:
        cells[:16].cast(pa.float64())  # a failing cast reads to the end, so try a few first
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _is_mostly_numbers(text: pd.Series) -> bool:
    sample = spread_sample(text.array[(text != "").to_numpy(bool)], 200).tolist()
    readings = [read_cell(cell)[1] for cell in sample]
    n_values, n_texts = sum(r < Cell.MISSING for r in readings), readings.count(Cell.TEXT)
    # ND and TR among other letters are places, not "not detected" and "trace".
    if n_texts and n_values == readings.count(Cell.UNDETECTED):
        return False
    return n_values > 0 and n_values >= n_texts
