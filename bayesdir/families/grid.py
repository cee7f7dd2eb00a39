"""The grid that each column was recorded on, and whether it is coarse enough to matter."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayesdir.arrays import Bools, Floats
from bayesdir.special.jit import kernel
from bayesdir.tables import closure
from bayesdir.tables.table import Table

FEWEST_ROWS = 20  # in a smaller table, round and equal numbers are more likely made up than rounded
_SAMPLE_ROWS, _SAMPLE_CELLS = 2048, 100_000
_BIAS = 0.05  # in standard errors: what ignoring a grid may do to a variance
_NOISE = 3e-7  # a few times float32's relative error
_FLOAT32_TIES = 5e-6  # exact numbers tie less often than this, in single precision
_ROUND_STEPS = np.outer(10.0 ** np.arange(9, -13, -1), [5, 2.5, 2, 1]).ravel()
_STEPS_IN_A_ROW = (10, 20, 50, 100, 200, 1000, 10_000)  # tried for rows closed after rounding


def _nothing() -> Floats:
    return np.zeros(1)


@dataclass(frozen=True, eq=False)
class Grid:
    """Each column's `steps`, or its significant `digits` where those are coarser; 0 for neither.

    For proportions the steps are shares of `total`, which is every row's true total if `common`,
    and otherwise a typical sum. Measurements have no total. `coarse` marks the columns that matter;
    for proportions they do so up to the share in `reach`.

    >>> from bayesdir.tables import validate
    >>> x = np.random.default_rng(0).dirichlet([60, 38, 2], 500)
    >>> grid = Grid.of(validate(x.round(2)))
    >>> grid.steps, grid.coarse
    (array([0.01, 0.01, 0.01]), array([ True,  True,  True]))
    """

    steps: Floats = field(default_factory=_nothing)
    digits: Floats = field(default_factory=_nothing)
    coarse: Bools = field(default_factory=lambda: np.zeros(1, bool))
    total: float | None = None
    common: bool = False
    reach: Floats = field(default_factory=lambda: np.ones(1))

    @classmethod
    def of(cls, table: Table, always: bool = False) -> "Grid":
        """Find the grid. Unless `always`, none is looked for where ties are too few to matter."""
        some, rows = sample_of(table), max(table.total_weight, table.n_rows)
        if rows < FEWEST_ROWS or not np.ptp(some.values, axis=0).any():
            return cls()
        weights = some.row_weights
        closes = table.kind == "proportions"
        sums = np.ones(some.n_rows) if some.sums is None else some.sums
        recorded = some.values * sums[:, None]
        ties = _ties(recorded, weights)
        # Closing rows after they were rounded hides up to two ties in three.
        if (
            not (always and ties.max() > _FLOAT32_TIES)
            and not _matters(3 * ties, rows, closes).any()
        ):
            return cls()
        common = closure.common_total(sums) if closes else None
        total = (common or float(np.median(sums))) if closes else None
        steps, digits = np.array([_column_grid(column) for column in recorded.T]).T
        if total and not (steps + digits).all() and np.allclose(sums, total, _NOISE, 0):
            steps = np.maximum(steps, total * _step_before_closing(some.values))
        grid = cls(steps / (total or 1), digits, total=total, common=bool(common))
        recorded = grid.recorded(some)
        matters = _matters(_ties(recorded, weights), rows, closes)
        matters |= closes and _zeros_crowd(recorded, weights)
        reach = np.ones(table.n_parts)
        for part in np.flatnonzero(matters & (closes and not matters.all())):
            reach[part] = _reach(recorded[:, part], weights, rows)
        return replace(grid, coarse=matters & (steps + digits > 0), reach=reach)

    def recorded(self, table: Table) -> Floats:
        """Return the numbers as they were recorded, as shares of the total if there is one."""
        values = table.values * self._sums(table)[:, None]
        nearest = _nearest(values, self.widths(values))
        return np.where(np.isclose(values, nearest, 3 * _NOISE, 0), nearest, values)

    def _sums(self, table: Table) -> Floats:
        """New rows may come as fractions where the table had percent, or be closed already."""
        if self.total is None or not (self.steps.any() or self.digits.any()):
            return np.ones(table.n_rows)
        given = np.ones(table.n_rows) if table.sums is None else table.sums
        sums = given / self.total
        if not self.common:
            return np.where(np.abs(given - 1) < _NOISE, 1.0, sums)
        sums = sums / 10 ** np.rint(np.log10(sums))
        sums[(np.abs(sums - 1) > closure.FAR) | (np.abs(sums - 1) < _NOISE)] = 1.0
        if self.steps.all() and not self.digits.any():
            closed = sums == 1
            sums[closed] = np.nan_to_num(_sums_on_grid(table.values[closed], self.steps), nan=1.0)
        return sums

    def widths(self, values: Floats) -> Floats:
        """Return the step of the grid at each value."""
        if not self.digits.any():
            return np.broadcast_to(self.steps, values.shape)
        unit = self.total or 1.0
        own = np.where(self.digits > 0, _last_place(values * unit, self.digits) / unit, 0.0)
        return np.maximum(self.steps, own)

    def bounds(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the least and the greatest numbers that would be recorded as these."""
        # Just below a power of ten, significant figures are ten times as fine.
        lower = values - self.widths(values - 1e-5 * np.abs(values)) / 2
        upper = values + self.widths(values + 1e-5 * np.abs(values)) / 2
        if self._has_complement:
            lower[:, 1], upper[:, 1] = 1 - upper[:, 0], 1 - lower[:, 0]
        return lower, upper

    def rounded(self, values: Floats) -> Floats:
        """Return exact values as the coarse columns would have recorded them."""
        rounded = _nearest(values, self.widths(values) * self.coarse)
        if self._has_complement:
            rounded[:, 1] = 1 - rounded[:, 0]
        return rounded

    @property
    def _has_complement(self) -> bool:
        """Whether the parts are x, to some significant figures, and 1 - x, which has more."""
        return self.common and len(self.digits) == 2 and self.digits[0] > self.digits[1] == 0

    def describe(self, parts: tuple[str, ...]) -> str:
        """Say how the coarse columns were recorded."""
        named: dict[str, list[str]] = {}
        for at in np.flatnonzero(self.coarse):
            step = f"the nearest {self.steps[at] * (self.total or 1):.3g}"
            how = f"{self.digits[at]:.0f} significant figures" if self.digits[at] else step
            named.setdefault(how, []).append(parts[at])
        return "; ".join(
            f"{how} in {', '.join(names[:8])}{' and others' * (len(names) > 8)}"
            for how, names in named.items()
        )


def sample_of(table: Table, times: int = 1) -> Table:
    """Return rows spread through the table: `times` as many as show any grid that matters."""
    size = times * np.clip(_SAMPLE_CELLS // table.n_parts, 256, _SAMPLE_ROWS)
    table = table.counted()
    return table if table.n_rows <= size else table.take(slice(0, None, -(-table.n_rows // size)))


def _ties(values: Floats, weights: Floats) -> Floats:
    """Return the chance that two rows have the same value, other than 0, in each column."""
    columns, rows = values.T.astype(np.float32, order="C"), max(weights.sum(), len(weights))
    shares = np.broadcast_to(weights / weights.sum(), columns.shape)
    if weights.min() < weights.max():
        shares = shares[0][columns.argsort(axis=1)]
    columns.sort(axis=1)
    pairs, present = _pairs(columns, shares)
    return np.maximum(rows * pairs - present, 0) / (rows - 1)


@kernel
def _pairs(columns: Any, shares: Floats) -> Floats:
    """Return each sorted column's sum of its values' squared shares, and that of the shares."""
    out = np.empty((2, len(columns)))
    for part, column in enumerate(columns):
        pairs = present = equal = 0.0
        for at, value in enumerate(column):
            share = shares[part, at] if value else 0.0
            equal = equal if at and value == column[at - 1] else 0.0
            pairs += share * (2 * equal + share)
            present, equal = present + share, equal + share
        out[0, part], out[1, part] = pairs, present
    return out


def _matters(ties: Floats, rows: float, closed: bool) -> Bools:
    """Say which columns' grids would bias a fit, from their chances of a tie.

    A step h adds h^2 / 12 to a variance. Ties have a chance of about h / (3.5 sd), so the relative
    bias is that chance squared, against a standard error of sqrt(2 / rows). Every column matters
    once a row can expect to tie with another in all of them, since a component could sit there.
    """
    twins = rows * np.prod(np.sort(np.minimum(ties, 1))[int(closed) :])
    return _biases(ties, rows) | (twins > 1)


def _reach(column: Floats, weights: Floats, rows: float) -> float:
    """Return a share well above all those that are tied often enough to matter."""
    values, places = np.unique(column, return_inverse=True)
    tied = _biases(np.bincount(places, weights) / weights.sum(), rows) & (values > 0)
    return min(3 * values[tied].max(), 1.0) if tied.any() else 1.0


def _biases(ties: Floats, rows: float) -> Bools:
    return ties**2 * np.sqrt(rows / 2) > _BIAS


def _zeros_crowd(values: Floats, weights: Floats) -> bool:
    """Say whether over three rows are equal in two or more parts, and zero in the others."""
    present = np.count_nonzero(values, axis=1)
    some = (present > 1) & (present < values.shape[1])
    groups = np.unique((values[some] * np.cos(np.arange(values.shape[1]))).sum(axis=1), False, True)
    return bool(np.bincount(groups[1], weights[some]).max(initial=0) > 3)


def _column_grid(column: Floats) -> tuple[float, int]:
    """Return the coarsest step that nearly all values lie on, and their significant digits."""
    values, counts = np.unique(column[column != 0], return_counts=True)
    if not len(values):
        return 0.0, 0
    sizes = np.abs(values)
    noise = _NOISE * max(sizes.max(), 1e-300)
    steps = _ROUND_STEPS[(sizes.max() + noise >= _ROUND_STEPS) & (30 * noise < _ROUND_STEPS)]
    lying = _lies_on(values, steps[:, None], noise)
    exact = float(steps[lying.all(axis=1)].max(initial=0.0))
    for digits in range(1, 5):
        places = _last_place(values, digits)
        if _lies_on(values, places, _NOISE * sizes).all():
            if np.count_nonzero(places > 1.5 * exact) >= 5:  # or they are round by chance
                return exact, digits
            break
    # A few values off the grid, such as a mean put in a gap, do not hide it.
    mostly = (lying @ counts >= 0.95 * counts.sum()) & (lying.mean(axis=1) >= 0.75)
    step, gaps = float(steps[mostly].max(initial=0.0)), np.diff(values)
    # Other grids, such as sixtieths or the centres of bins, show in the gaps between values.
    if len(gaps := gaps[gaps > 30 * noise]) >= 5 and gaps.min() > 1.5 * step:
        even = gaps.sum() / np.rint(gaps / gaps.min()).sum()
        step = even if _lies_on(values - values[0], even, 2 * noise).all() else step
    return step, 0


def _step_before_closing(values: Floats) -> float:
    """Return the step of rows that were rounded and then divided by their sums, or 0."""
    for count in _STEPS_IN_A_ROW:
        if np.isfinite(_sums_on_grid(values[:200], np.array([1 / count]))).mean() >= 0.95:
            return 1 / count
    return 0.0


def _sums_on_grid(values: Floats, steps: Floats) -> Floats:
    """Return for each closed row the sum nearest to 1 that puts it on the grid, or NaN."""
    sums, step = np.full(len(values), np.nan), steps.min()
    reach = int(min(2 + 2 * np.sqrt(values.shape[1]) * steps.max() / step, 40, 0.3 / step))
    for miss in sorted(range(-reach, reach + 1), key=abs):
        waiting, tried = np.flatnonzero(np.isnan(sums)), 1 + miss * step
        sums[waiting[_lies_on(values[waiting] * tried, steps, _NOISE).all(axis=1)]] = tried
    return sums


def _last_place(values: Floats, digits: Floats | int) -> Floats:
    leading = np.floor(np.log10(np.maximum(np.abs(values), 1e-200)) + _NOISE)
    return np.where(values != 0, 10 ** (leading + 1 - digits), 0.0)


def _nearest(values: Floats, steps: Floats) -> Floats:
    return np.where(steps > 0, np.rint(values / np.where(steps > 0, steps, 1)) * steps, values)


def _lies_on(values: Floats, steps: Floats, noise: Floats | float) -> Bools:
    return np.abs(values - np.rint(values / steps) * steps) <= noise
