"""A table on its way from what was written to its parts."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesdir.arrays import Bools, Floats
from bayesdir.tables import limits
from bayesdir.tables.arrays import column_names
from bayesdir.tables.closure import spread_sample
from bayesdir.tables.reading.cells import Cell, as_text, is_written, read_cells
from bayesdir.tables.table import Table

_SAMPLE_ROWS = 300  # enough to see which columns add up
_ROWS_FOR_THREADS = 50_000


@dataclass(frozen=True, eq=False)
class Sheet:
    """Every cell as it was written, as a number (or NaN), and as a `Cell`."""

    cells: pd.DataFrame
    numbers: Floats
    readings: np.ndarray
    origin: Literal["text", "workbook", "frame", "long"] = "frame"
    notes: tuple[str, ...] = ()
    header: tuple[str, ...] = ()  # the columns, with the one that became the row names
    skipped: tuple[str, ...] = ()  # the rows that were left out
    units: dict[str, str] = field(default_factory=dict)
    format: str | None = None  # a known format, which says that the numbers are abundances
    taxonomy: pd.DataFrame | None = None  # a row for each column
    metadata: pd.DataFrame | None = None  # a row for each observation, by name
    table: Table | None = None  # the parts, where a container holds them apart from these cells

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.cells.columns.tolist())

    @property
    def has_row_names(self) -> bool:
        return self.cells.index.dtype.kind not in "iu" or self.cells.index.name is not None

    @cached_property
    def is_numeric(self) -> Bools:
        """Whether each column is mostly measurements."""
        is_numeric = self.readings.max(axis=0, initial=0) < Cell.UNDETECTED
        rest = self.readings.T[~is_numeric]
        texts, words = ((rest == cell.value).sum(axis=1) for cell in (Cell.TEXT, Cell.UNDETECTED))
        values = (rest < Cell.MISSING.value).sum(axis=1)
        # ND and TR among other letters are places, not "not detected" and "trace".
        is_numeric[~is_numeric] = (values >= texts.clip(1)) & ((texts == 0) | (values > words))
        return is_numeric

    def sample(self, columns: Any, *, complete: bool = False) -> Floats:
        """Return some rows, with 0 for a gap. `complete` skips the rows with gaps, if few have."""
        numbers, readings = (spread_sample(a, _SAMPLE_ROWS) for a in (self.numbers, self.readings))
        is_usable = np.abs(numbers := numbers[:, columns]) < 1e100
        sample = np.where(is_usable & (readings[:, columns] <= Cell.PERCENT), numbers, 0.0)
        rows = (is_usable | (readings[:, columns] == Cell.UNDETECTED)).all(axis=1)
        return sample[rows] if complete and rows.mean() > 0.7 else sample

    def having(self, names: Any) -> Bools:
        return self.cells.columns.isin(names)

    def text(self, column: int, rows: Any = slice(None)) -> pd.Series:
        return as_text(self.cells.iloc[rows, column])

    def counts_up(self, column: int, shortest: int) -> bool:
        """Tell whether a column goes 1, 2, 3, from any start, for at least this many rows."""
        values = self.numbers[:, column]
        if len(values) < shortest or not abs(values[0]) < 1e15 or values[1] != values[0] + 1:
            return False
        return np.array_equal(values, round(values[0]) + np.arange(len(values)))

    def labels(self, columns: Any) -> pd.DataFrame:
        """Return columns as numbers where they all are, and otherwise as they were written."""
        frame = self.cells.iloc[:, columns].copy(deep=False)
        for at, (j, dtype) in enumerate(zip(columns, frame.dtypes, strict=True)):
            if is_written(dtype):
                text = self.text(j)
                is_number = np.isin(self.readings[:, j], (Cell.NUMBER, Cell.MISSING)).all()
                is_number &= self.is_numeric[j] and not text.str.match(r"0\d|(?i:none)$").any()
                frame.isetitem(at, self.numbers[:, j] if is_number else text.mask(text == "").array)
        return frame.loc[:, ~frame.columns.duplicated()]

    def noting(self, *notes: str) -> "Sheet":
        return replace(self, notes=(*self.notes, *notes))

    def take(self, rows: Any = slice(None), columns: Any = slice(None)) -> "Sheet":
        rows, columns = _as_slice(rows), _as_slice(columns)
        numbers, readings = (np.asfortranarray(a[rows]) for a in (self.numbers, self.readings))
        taxonomy = None if self.taxonomy is None else self.taxonomy.iloc[columns]
        sheet = replace(self, cells=self.cells.iloc[rows].iloc[:, columns], taxonomy=taxonomy)
        return replace(sheet, numbers=numbers[:, columns], readings=readings[:, columns])

    def named(self, names: Any, axis: Literal["index", "columns"]) -> "Sheet":
        return replace(self, cells=self.cells.set_axis(pd.Index(names), axis=axis))


def read_sheet(frame: pd.DataFrame, decimal: str | None = ".", **known: Any) -> Sheet:
    """Read the cells that are not numbers already."""
    limits.check_shape(*frame.shape)
    names = tuple(name or f"Unnamed: {j}" for j, name in enumerate(column_names(frame.columns)))
    numbers, readings = np.empty(frame.shape, order="F"), np.zeros(frame.shape, np.int8, order="F")
    columns = [cells for _, cells in frame.items()]
    with ThreadPoolExecutor(4) as pool:
        each = pool.map if len(frame) > _ROWS_FOR_THREADS else map
        list(each(read_cells, columns, [decimal] * len(names), numbers.T, readings.T))
    sheet = Sheet(frame.set_axis(names, axis=1), numbers, readings, header=names, **known)
    return sheet.noting("The decimal mark is a comma.") if decimal == "," else sheet


def _as_slice(places: Any) -> Any:
    """Return a mask or a list of places as a slice if they are adjacent, which copies nothing."""
    if isinstance(places, slice):
        return places
    places = np.asarray(places)
    places = np.flatnonzero(places) if places.dtype == bool else places.astype(np.intp)
    is_run = places.size and (np.diff(places) == 1).all()
    return slice(places[0], places[-1] + 1) if is_run else places
