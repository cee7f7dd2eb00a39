"""A share of a table's rows that is enough to draw or describe it."""

import numpy as np

from bayesdir.arrays import Ints
from bayesdir.tables import Table

MOST_ROWS = 3000


def some_positions(table: Table, most: int = MOST_ROWS) -> Ints:
    """Return the positions of all rows that carry weight, or the same random `most` of them."""
    rows = np.arange(table.n_rows) if table.weights is None else np.flatnonzero(table.weights)
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def some_rows(table: Table, most: int = MOST_ROWS) -> Table:
    """Return the rows at `some_positions`."""
    return table.take(some_positions(table, most))
