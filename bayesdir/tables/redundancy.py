"""Columns and rows that add nothing, and that a mixture would spend components on."""

from dataclasses import replace

import numpy as np

from bayesdir.arrays import Bools, Floats
from bayesdir.errors import warn
from bayesdir.tables import closure, wording
from bayesdir.tables.grid import FEWEST_ROWS, Grid
from bayesdir.tables.table import Table

_FIRST_ROWS = 64  # nearly every column shows in these that it varies
_MOST_COMPARED = 2_000


def without_constants(table: Table) -> Table:
    """Name the columns that are the same in every row, and leave them out. Counts keep theirs."""
    if table.kind == "counts" or max(table.n_rows, table.total_weight) < FEWEST_ROWS:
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
    """Share one row's weight, and one fold, among the copies of a row, and say so.

    Equal rows are copies unless chance explains them. It does for counts, for rows of one part,
    and on a grid where equal rows are fewer than rows one step apart. Given weights are kept.
    """
    if table.kind == "counts" or table.weights is not None or table.n_rows < FEWEST_ROWS:
        return table
    values = table.values
    if np.diff(np.sort((values * np.cos(np.arange(table.n_parts))).sum(axis=1))).all():
        return table
    _, first, group, counts = np.unique(values, True, True, True, axis=0)
    if table.kind == "proportions":
        counts[np.count_nonzero(values[first], axis=1) == 1] = 1
    if counts.max() == 1 or len(first) == 1 or _by_chance(table, first, counts):
        return table
    pair = wording.rows(table.row_names, np.flatnonzero(group == counts.argmax())[:2])
    note = (
        f"{(counts - 1).sum():,} rows repeat others exactly, such as {pair}. Each distinct row "
        "counts once in choosing k; if they are separate observations, pass sample_weight."
    )
    warn(note)
    groups = table.groups if table.groups is not None or (counts[group] == 1).all() else group
    return replace(table, weights=1 / counts[group], groups=groups).noting(note)


def _by_chance(table: Table, first: np.ndarray, counts: np.ndarray) -> bool:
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
    return bool(equal <= apart + 4)  # a pair or two prove nothing
