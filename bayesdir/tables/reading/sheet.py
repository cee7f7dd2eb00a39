"""A table on its way from what was written to its parts."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.arrays import Floats
from bayesdir.tables.arrays import column_names
from bayesdir.tables.closure import spread_sample
from bayesdir.tables.reading.columns import Column, decimal_of, read_column

_ROWS_FOR_THREADS = 50_000


@dataclass(frozen=True, eq=False)
class Written:
    """The cells of a file under their column names."""

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None
    is_typed: bool = False  # text that people edit, so it may hold blank rows and footnotes


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns read as numbers or labels, and what has been assumed so far."""

    columns: list[Column]
    row_names: pd.Index
    decimal: str | None
    notes: tuple[str, ...] = ()
    names_column: Column | None = None  # the column that became the row names
    names_place: int = 0

    @property
    def numeric(self) -> list[Column]:
        return [column for column in self.columns if column.numbers is not None]

    @property
    def has_row_names(self) -> bool:
        return self.row_names.dtype.kind not in "iu" or self.row_names.name is not None

    def noting(self, note: str) -> "Sheet":
        return replace(self, notes=(*self.notes, note))

    def take(self, rows: Any) -> "Sheet":
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, row_names=self.row_names[rows])


def read_sheet(written: Written, decimal: str | None = None) -> Sheet:
    frame, notes = written.frame, tuple(written.notes)
    cells = [series for _, series in frame.items()]
    decimal = decimal or decimal_of(cells, written.delimiter)
    if decimal == ",":
        notes += ("The decimal mark is a comma.",)
    names = column_names(frame.columns)
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # Arrow converts without the GIL
        each = pool.map if len(frame) > _ROWS_FOR_THREADS else map
        columns = list(each(read_column, names, cells, repeat(decimal)))
    return Sheet(columns, frame.index, decimal, notes)


def stacked(columns: list[Column], n_rows: int | None = None) -> Floats:
    """Return the (rows, columns) numbers, or up to `n_rows` of the rows."""
    return np.array([spread_sample(c.values, n_rows) if n_rows else c.values for c in columns]).T
