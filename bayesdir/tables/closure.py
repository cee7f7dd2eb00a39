"""The total that rows share, and their division by it."""

from dataclasses import replace

import numpy as np

from bayesdir.arrays import Bools, Floats
from bayesdir.errors import DataError, warn
from bayesdir.tables import wording
from bayesdir.tables.checks import first_cell
from bayesdir.tables.table import Table

TOTALS = (1.0, 100.0, 1e3, 1e6)  # fractions, percent, per mille, parts per million
NEAR = 0.02  # closed without comment
FAR = 0.25  # beyond this a row is more likely mistyped than badly measured
_ROUNDING = 1e-14
SHARED_CELLS = 1_000_000  # from here on a copy costs more than it protects
_SAMPLE_ROWS, _ROWS_FOR_A_MEAN = 2_000, 20


def spread_sample(values: Floats, n_rows: int = _SAMPLE_ROWS) -> Floats:
    """Return a view of up to `n_rows` rows, evenly spaced."""
    return values[:: max(1, -(-len(values) // n_rows))]


def near(sums: Floats, total: float, tolerance: float = NEAR) -> Bools:
    return np.abs(sums - total) <= (tolerance + 1e-9) * total


def usual_total(sums: Floats, tolerance: float = NEAR) -> float | None:
    """Return the one of `TOTALS` that most rows sum to, if there is one."""
    sample = spread_sample(sums)
    return next((total for total in TOTALS if near(sample, total, tolerance).mean() > 0.5), None)


def common_total(sums: Floats) -> float | None:
    """Return a usual total, or any other (24 hours, say) that several rows all share closely."""
    if total := usual_total(sums):
        return total
    middle = float(np.quantile(spread_sample(sums), 0.5, method="lower"))
    if len(sums) >= 3 and middle > 0 and near(sums, middle, 0.002).all():
        return middle
    # Coarse rounding scatters the sums widely, but around their total.
    total = usual_total(np.array([sums.mean()])) if len(sums) >= _ROWS_FOR_A_MEAN else None
    return total if total and near(sums, total, FAR).all() else None


def closed(table: Table, sums: Floats, *, any_total: bool) -> Table:
    """Divide each row by its sum. Unless `any_total`, the rows must share a total."""
    lowest, highest = float(sums.min()), float(sums.max())
    if lowest == 0:
        raise DataError(
            f"Every part is zero in {wording.rows(table.row_names, np.flatnonzero(sums == 0))}, "
            "so there are no proportions to take. Leave such rows out."
        )
    if max(1 - lowest, highest - 1) <= _ROUNDING:
        values = table.values if table.values.size >= SHARED_CELLS else table.values.copy()
        notes, sums = ["Read as proportions: rows sum to 1."], np.broadcast_to(1.0, len(sums))
    else:
        notes = ["Each row was divided by its sum."] if any_total else _total_notes(table, sums)
        values = np.divide(table.values, sums[:, None], order="C")
    if table.detection_limits is not None:
        table = replace(table, detection_limits=table.detection_limits / sums[:, None])
    sums = sums if table.sums is None else sums * table.sums
    return replace(table, values=values, kind="proportions", sums=sums).noting(*notes)


def _total_notes(table: Table, sums: Floats) -> list[str]:
    total = common_total(sums)
    if total is None:
        raise DataError(
            f"The rows have no common total such as 1 or 100: the sums of "
            f"{wording.listed(table.parts)} run from {sums.min():.6g} to {sums.max():.6g}. "
            f"{_stray_fractions(table)}"
            "If some are not parts, --exclude them, or let bayesdir.read_table find a DataFrame's "
            f"parts. If all are amounts of one kind, divide each row by its sum with "
            f"{wording.CLOSE}. For measurements use {wording.AS_REAL}."
        )
    notes = [f"Read as proportions: rows sum to about {total:.7g} and were scaled to 1."]
    if near(np.array([sums.min(), sums.max()]), total).all():
        return notes
    if (stray := np.flatnonzero(~near(sums, total, FAR))).size:
        raise DataError(
            f"Most rows sum to {total:.7g}, but {wording.rows(table.row_names, stray, sums=sums)}. "
            f"Correct the values, or divide each row by its own sum with {wording.CLOSE}."
        )
    far = wording.rows(table.row_names, np.flatnonzero(~near(sums, total)), sums=sums)
    doubt = f"Far from the total of {total:.7g}, and scaled like the others: {far}."
    warn(doubt)
    return [*notes, doubt]


def _stray_fractions(table: Table) -> str:
    """Point at the few fractions that keep a table from being counts."""
    fractional = table.values != np.rint(table.values)
    if not 0 < fractional.mean() <= 1 / 3:
        return ""
    place, value = first_cell(table, fractional)
    return f"They are not counts either, since {place} is {value!r}. "
