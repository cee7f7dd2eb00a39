"""Checks on the cells of a table and on its weights."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bayesdir.arrays import Bools, Floats
from bayesdir.errors import DataError
from bayesdir.tables import wording
from bayesdir.tables.table import Table

LARGEST_COUNT = 2.0**53  # float64 skips whole numbers beyond it
_BLOCK_CELLS = 1 << 15


def stored(values: Any) -> Floats:
    """Return the cells of a dense array, or those that a sparse one holds."""
    return values.data if sparse.issparse(values) else values


def is_whole(values: Any) -> bool:
    """Tell whether every cell is a whole number, stopping at the first block that is not."""
    cells = stored(values).ravel(order="K")
    blocks = (cells[i : i + _BLOCK_CELLS] for i in range(0, cells.size, _BLOCK_CELLS))
    return all((block == np.rint(block)).all() for block in blocks)


def row_sums(values: Any) -> Floats:
    # Many times quicker than sum(axis=1) on a narrow array.
    with np.errstate(over="ignore", invalid="ignore"):
        return values @ np.ones(values.shape[1])


def check_finite(table: Table) -> None:
    """Refuse a missing or infinite cell."""
    cells = stored(table.values)
    if not (is_finite := np.isfinite(cells)).all():
        place, value = first_cell(table, ~is_finite)
        fault = "missing. Fill it in" if np.isnan(value) else "infinite. Correct it"
        raise DataError(f"The value in {place} is {fault}, or leave the row out.")


def checked_sums(table: Table) -> Floats:
    """Return the row sums, refusing a negative, missing or infinite cell."""
    cells, sums = stored(table.values), row_sums(table.values)
    if cells.min(initial=0.0) >= 0 and np.isfinite(sums.max()):
        return sums
    check_finite(table)
    if (cells < 0).any():
        place, value = first_cell(table, cells < 0)
        raise DataError(
            f"The value in {place} is negative ({value:g}), which no proportion or count can be. "
            f"Correct it, choose the parts with {wording.COLUMNS}, or fit measurements with "
            f"{wording.AS_REAL}."
        )
    place = wording.row(table.row_names, int(sums.argmax()))
    raise DataError(f"The values in {place} are too large to add up. Rescale them.")


def check_counts(table: Table, sums: Floats) -> None:
    """Refuse fractions, and counts too large to be exact."""
    if table.detection_limits is not None:
        row, column = np.argwhere(table.detection_limits)[0]
        raise DataError(
            f"The cell in {wording.cell(table.row_names, row, table.parts[column])} gives a limit, "
            f"not a count. Fit proportions with {wording.AS_PROPORTIONS} and {wording.CLOSE}."
        )
    if not is_whole(table.values):
        cells = stored(table.values)
        place, value = first_cell(table, cells != np.rint(cells))
        raise DataError(
            f"Counts are whole numbers, but {place} is {value!r}. Fit proportions with "
            f"{wording.AS_PROPORTIONS}, or choose the columns of counts with {wording.COLUMNS}."
        )
    if sums.max() > LARGEST_COUNT:
        place = wording.row(table.row_names, int(sums.argmax()))
        raise DataError(
            f"The counts in {place} sum to {sums.max():g}, too many to hold exactly. "
            f"Fit them as proportions with {wording.CLOSE}."
        )


def first_cell(table: Table, flagged: Bools) -> tuple[str, float]:
    """Return the place and value of the first flagged cell among those stored."""
    values, first = table.values, int(flagged.argmax())
    if sparse.issparse(values):
        row = int(np.searchsorted(values.indptr, first, "right")) - 1
        column = int(values.indices[first])
    else:
        row, column = divmod(first, table.n_parts)
    return wording.cell(table.row_names, row, table.parts[column]), float(values[row, column])


def checked_weights(sample_weight: ArrayLike, table: Table) -> Floats:
    """Return one finite, non-negative weight for each row."""
    try:
        weights = np.array(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"sample_weight must hold numbers: {error}.") from None
    if weights.shape != (table.n_rows,):
        raise DataError(
            f"sample_weight needs one value for each of the {table.n_rows:,} rows, "
            f"but its shape is {weights.shape}."
        )
    usable = np.isfinite(weights) & (weights >= 0)
    if not usable.all():
        first = int(usable.argmin())
        raise DataError(
            f"sample_weight is {weights[first]:g} for {wording.row(table.row_names, first)}; "
            "weights must be finite and not negative."
        )
    if not weights.any():
        raise DataError("sample_weight is zero for every row, so there is nothing to fit.")
    return weights
