"""The largest problems that are accepted, checked before their memory is taken."""

from numbers import Integral

from bayesdir.errors import DataError

MAX_ROWS = 200_000_000
MAX_PARTS = 1_000_000
MAX_CELLS = 1_000_000_000  # 8 GB of float64; only the stored cells of a sparse table count
MAX_K = 1_000
MAX_DRAWS = 10_000_000  # over all chains
MAX_FILE_BYTES = 4_000_000_000  # after decompression


def check_shape(n_rows: int, n_parts: int, stored_cells: int | None = None) -> None:
    """Refuse a table that is empty or too large. A sparse one gives its `stored_cells`."""
    if n_rows == 0 or n_parts == 0:
        raise DataError(f"The table is empty: it has {n_rows} rows and {n_parts} columns.")
    _at_most(n_rows, MAX_ROWS, "rows", "Fit a random sample of the rows.")
    _at_most(n_parts, MAX_PARTS, "parts", "Merge the rare parts, or check the orientation.")
    check_cells(n_rows * n_parts if stored_cells is None else stored_cells)


def check_cells(n_cells: int) -> None:
    """Refuse an array of this many numbers if it is too large."""
    _at_most(n_cells, MAX_CELLS, "cells", "Use fewer rows or parts, or a sparse matrix of counts.")


def check_k(k: int, n_parts: int = 1) -> None:
    """Refuse a number of components that is not a positive whole number, or is too large."""
    _positive_whole(k, "k")
    _at_most(k, MAX_K, "components", "Choose a smaller k.")
    _at_most(int(k) * n_parts, MAX_CELLS, "parameters", "Choose a smaller k, or merge rare parts.")


def check_working(n_numbers: int) -> None:
    """Refuse a fit that would work on this many numbers at once, beside its table."""
    remedy = "Choose a smaller k or fewer starts, merge rare parts, or fit a sample of the rows."
    _at_most(n_numbers, MAX_CELLS, "working numbers", remedy)


def check_draws(draws: int, chains: int = 1, values_per_draw: int = 1) -> None:
    """Refuse a run whose draws, each of `values_per_draw` numbers, would be too many to keep."""
    _positive_whole(draws, "draws")
    _positive_whole(chains, "chains")
    total, remedy = int(draws) * int(chains), "Ask for fewer draws or chains."
    _at_most(total, MAX_DRAWS, "draws", remedy)
    _at_most(total * int(values_per_draw), MAX_CELLS, "sampled values", remedy)


def check_file_size(n_bytes: int) -> None:
    """Refuse a file that is too large to read at once."""
    _at_most(n_bytes, MAX_FILE_BYTES, "bytes", "Save the table as Parquet, or take fewer rows.")


def _positive_whole(value: object, name: str) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise DataError(f"{name} must be a whole number of at least 1, not {value!r}.")


def _at_most(amount: int, limit: int, what: str, remedy: str) -> None:
    if amount > limit:
        raise DataError(f"{amount:,} {what} are more than the limit of {limit:,}. {remedy}")
