"""The validated table that every fit takes."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from bayesdir.arrays import Floats, Ints
from bayesdir.tables import limits

type Kind = Literal["proportions", "counts", "real"]
type KindOrAuto = Kind | Literal["auto"]


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of proportions, counts or real numbers, with their names and what was assumed.

    Attributes
    ----------
    values : (rows, parts) float64 array, or `scipy.sparse.csr_array` for sparse counts
        Proportions sum to 1 in every row, and their zeros are exact. A large array may share
        memory with the input, so it is not to be written to.
    kind : "proportions", "counts" or "real"
    parts : the names of the columns of `values`
    row_names : the names of its rows
    weights : (rows,) array or None
    columns : every column of the input, including those left out
    notes : what was assumed, one sentence each
    sums : (rows,) array, or None unless the rows are proportions
        What each row was divided by, so `values * sums[:, None]` are the numbers as recorded.
    detection_limits : (rows, parts) array, or None if no cell is below a limit
        The limit of a cell such as `<0.01`, on the scale of `values`, where that cell is 0.
        Other cells have 0 here.
    metadata : DataFrame with the same rows, or None
    taxonomy : DataFrame with a row for each part and a column for each rank, or None
    groups : (rows,) integer codes, or None. Rows with the same code share a fold.

    Examples
    --------
    >>> from bayesdir.tables import validate
    >>> table = validate([[3, 1], [0, 2], [5, 5]])
    >>> table.kind, table.n_rows, table.take([2]).dense()
    ('counts', 3, array([[5., 5.]]))
    """

    values: Any
    kind: Kind
    parts: tuple[str, ...]
    row_names: pd.Index
    weights: Floats | None = None
    columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    sums: Floats | None = None
    detection_limits: Floats | None = None
    metadata: pd.DataFrame | None = None
    taxonomy: pd.DataFrame | None = None
    groups: Ints | None = None

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_parts(self) -> int:
        return int(self.values.shape[1])

    @property
    def row_weights(self) -> Floats:
        """How many times each row counts: the weights, or ones if there are none."""
        return np.ones(self.n_rows) if self.weights is None else self.weights

    @property
    def total_weight(self) -> float:
        """The sum of the weights, or the number of rows if there are none."""
        return float(self.n_rows if self.weights is None else self.weights.sum())

    def take(self, row_indices: ArrayLike | slice) -> "Table":
        """Return the rows at these positions, with all that belongs to them."""
        rows: Any = row_indices
        if not isinstance(rows, slice):
            rows = np.atleast_1d(rows) if np.size(rows) else slice(0)
        names = ("values", "row_names", "weights", "sums", "detection_limits", "groups")
        taken = {name: held[rows] for name in names if (held := getattr(self, name)) is not None}
        metadata = None if self.metadata is None else self.metadata.iloc[rows]
        return replace(self, metadata=metadata, **taken)

    def counted(self) -> "Table":
        """Return the table without its rows of weight 0."""
        weights = self.weights
        return self if weights is None or weights.all() else self.take(np.flatnonzero(weights))

    def take_parts(self, places: ArrayLike) -> "Table":
        """Return the parts at these positions. The rows are not closed again."""
        at = np.asarray(places)
        if np.array_equal(at, np.arange(self.n_parts)):
            return self
        values, below = self.values[:, at], self.detection_limits
        return replace(
            self,
            values=values.sorted_indices() if sparse.issparse(values) else values.copy("C"),
            parts=tuple(self.parts[j] for j in at),
            detection_limits=below[:, at] if below is not None and below[:, at].any() else None,
            taxonomy=None if self.taxonomy is None else self.taxonomy.iloc[at],
        )

    def noting(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))

    def dense(self) -> Floats:
        """Return the values as a (rows, parts) array."""
        if not sparse.issparse(self.values):
            return self.values
        limits.check_cells(self.n_rows * self.n_parts)
        return self.values.toarray()

    def frame(self) -> pd.DataFrame:
        """Return a copy of the values, with their row and column names."""
        return pd.DataFrame(self.dense(), index=self.row_names, columns=list(self.parts), copy=True)


def numbered(n_columns: int) -> tuple[str, ...]:
    """Name columns that came without names as pandas does: by position, from 0."""
    return tuple(map(str, range(n_columns)))


def complement(part: str) -> str:
    """Name the second part of a Beta sample."""
    return f"1 - {part}"
