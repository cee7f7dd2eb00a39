"""Columns and rows that add nothing, and that a mixture would spend components on."""

from dataclasses import replace

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints
from bayesdir.errors import warn
from bayesdir.families.grid import FEWEST_ROWS, Grid
from bayesdir.tables import closure, wording
from bayesdir.tables.table import Table

_FIRST_ROWS = 64  # nearly every column shows in these that it varies
_MOST_COMPARED = 2_000


def without_constants(table: Table) -> Table:
    """Name the columns that are the same in every row, and leave them out."""
    if max(table.n_rows, table.total_weight) < FEWEST_ROWS:
        return table
    if not _constant(table, _FIRST_ROWS).any():
        return table
    constant, proportions = _constant(table, table.n_rows), table.kind == "proportions"
    if not constant.any() or np.count_nonzero(~constant) <= proportions:
        return table
    rest = table.take_parts(np.flatnonzero(~constant))
    if proportions:
        if not (sums := rest.values.sum(axis=1)).all():
            return table
        rest = replace(closure.closed(rest, sums, any_total=True), notes=table.notes)
    names = wording.listed([table.parts[j] for j in np.flatnonzero(constant)])
    note = f"Constant in every row, and left out of the fit: {names}."
    warn(note)
    return rest.noting(note)


def _constant(table: Table, rows: int) -> Bools:
    def same(values: Floats) -> Bools:
        return np.ptp(values, axis=0) <= noise * np.abs(values[0])

    values, noise = table.values[:rows], 1e-6 * (table.kind == "proportions")
    as_recorded = table.sums is not None and same(values * table.sums[:rows, None])
    return (same(values) | as_recorded) & ((values[0] != 0) | (table.kind == "real"))


def copies_counted_once(table: Table) -> Table:
    """Share one row's weight, and one fold, among the copies of a row."""
    if (found := _copies(table)) is None:
        return table
    group, counts, note = found
    groups = group if table.groups is None else table.groups
    return replace(table, weights=1 / counts, groups=groups).noting(note)


def without_copies(table: Table) -> Table:
    """Keep the first of the copies of a row, for a model that cannot weigh them."""
    if (found := _copies(table)) is None:
        return table
    group, _, note = found
    return table.take(np.sort(np.unique(group, return_index=True)[1])).noting(note)


def _copies(table: Table) -> tuple[Ints, Ints, str] | None:
    """Warn of copies, and return a code that only copies share, their numbers, and the warning.

    Equal rows are copies unless chance explains them. It does for rows of one part, and on a grid
    where equal rows are fewer than rows one step apart. A table with weights has said what counts.
    """
    if table.weights is not None or table.n_rows < FEWEST_ROWS:
        return None
    values = table.values
    if np.diff(np.sort((values * np.cos(np.arange(table.n_parts))).sum(axis=1))).all():
        return None
    pure = (np.count_nonzero(values, axis=1) == 1) & (table.kind == "proportions")
    apart = np.column_stack([values, pure * np.arange(1, table.n_rows + 1)])
    _, first, group, counts = np.unique(apart, True, True, True, axis=0)
    extra = table.n_rows - len(first)
    harmless = counts.max() <= 3 and extra < table.n_rows / 20
    if harmless or len(first) == 1 or _by_chance(table, first, counts):
        return None
    pair = wording.rows(table.row_names, np.flatnonzero(group == counts.argmax())[:2])
    note = (
        f"{extra:,} rows repeat others exactly, such as {pair}. Each distinct row is counted once, "
        "so that copies do not pass for clusters."
    )
    warn(note)
    return group, counts[group], note


def _by_chance(table: Table, first: Ints, counts: Ints) -> bool:
    from scipy.spatial import KDTree

    grid = Grid.of(table, always=True)
    recorded = grid.recorded(table.take(first))
    steps = np.ptp(grid.bounds(recorded), axis=0).max(axis=0)
    if np.count_nonzero(steps == 0) > (table.kind == "proportions"):
        return False
    places = recorded[:, steps > 0] / steps[steps > 0]
    some = slice(None, None, -(-len(first) // _MOST_COMPARED))
    weights = counts[some].astype(float), counts.astype(float)
    near = KDTree(places[some]).count_neighbors(KDTree(places), 1.01, np.inf, weights)
    equal, apart = counts[some] @ (counts[some] - 1), near - counts[some] @ counts[some]
    return bool(equal <= apart)
