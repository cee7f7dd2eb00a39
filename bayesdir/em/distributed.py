"""The same pass as a map-reduce over a Dask array, for tables larger than memory."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.estimate import Estimate, Estimator
from bayesdir.em.polish import polish
from bayesdir.em.search import Search, search
from bayesdir.errors import DataError
from bayesdir.families import Family, Rows
from bayesdir.seeds import generator
from bayesdir.tables import Table, match, validate
from bayesdir.tables.table import KindOrAuto

_SAMPLE_ROWS, _SAMPLE_CELLS = 200_000, 20_000_000


def is_dask(data: Any) -> bool:
    """Say whether this is a Dask array, without importing Dask."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "chunks") and hasattr(data, "blocks")


def whole_rows(array: Any) -> Any:
    """Return the array chunked by rows only."""
    if array.ndim != 2 or np.isnan(array.shape).any():
        raise DataError(
            "A Dask array must have two axes of known length; call compute_chunk_sizes() first."
        )
    return array.rechunk({1: -1})


@dataclass(frozen=True)
class Pieces:
    """The chunks of a Dask array with their weights, and a sample that stands for them."""

    chunks: list[tuple[Any, Any, int]]  # values, weights, and the number of the first row
    sample: Table
    n_rows: int

    @classmethod
    def of(cls, array: Any, kind: KindOrAuto, weights: Any, rng: np.random.Generator) -> "Pieces":
        """Draw the sample. It also holds each chunk's extremes, so no zero or limit is missed."""
        import dask
        import dask.array

        array = whole_rows(array)
        n_rows, sizes = array.shape[0], array.chunks[0]
        weights = dask.array.ones(n_rows) if weights is None else dask.array.asarray(weights)
        if weights.shape != (n_rows,):
            raise DataError(f"sample_weight needs one number for each of the {n_rows} rows.")
        delayed = array.to_delayed().ravel(), weights.rechunk((sizes,)).to_delayed()
        firsts = np.cumsum((0, *sizes[:-1])).tolist()
        chunks = [
            each
            for each, size in zip(zip(*delayed, firsts, strict=True), sizes, strict=True)
            if size
        ]
        share = min(1.0, min(_SAMPLE_ROWS, _SAMPLE_CELLS / array.shape[1]) / n_rows)
        tasks = [
            dask.delayed(_sample)(values, own, first, share, seed)
            for (values, own, first), seed in zip(chunks, rng.spawn(len(chunks)), strict=True)
        ]
        values, own = (np.concatenate(each) for each in zip(*dask.compute(*tasks), strict=True))
        sample = validate(values, kind, sample_weight=own)
        note = (
            f"Fitted to all {n_rows:,} rows of a Dask array; {sample.n_rows:,} are kept with the "
            "fit."
        )
        return cls(chunks, replace(sample, notes=(*sample.notes, note)), n_rows)

    def map(self, function: Any, *arguments: Any) -> tuple:
        """Return function(table, *arguments) for each chunk, validated like the sample."""
        import dask

        columns = dask.delayed(self.sample.take([0]), traverse=False)
        shared = [dask.delayed(argument, traverse=False) for argument in arguments]
        task = dask.delayed(_on_chunk)
        return dask.compute(*(task(function, *chunk, columns, *shared) for chunk in self.chunks))


@dataclass(frozen=True)
class DaskRows:
    """Rows whose features are made afresh for each pass, a chunk at a time."""

    pieces: Pieces
    family: Family
    keys: Any
    layout: Any
    unit: float
    total_weight: float

    def expect(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """As `Rows.expect`."""
        parts = self.pieces.map(_expect, self.family, self.keys, coefficients)
        value, statistics = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
        return value, statistics


def fit_pieces(
    estimator: Estimator, pieces: Pieces, k: int, rng: np.random.Generator, starts: int
) -> Estimate:
    """Search on the sample, then climb to the optimum of all the rows."""
    family, table = estimator.family, pieces.sample
    by_piece = pieces.map(_keys, family)
    keys = None if by_piece[0] is None else np.unique(np.concatenate(by_piece))
    unit = min(1.0, table.total_weight / pieces.n_rows)
    sample = family.prepare(table.values, np.asarray(table.weights), keys)
    sample = replace(sample, unit=unit, thinning=table.total_weight / table.n_rows / unit)
    rows = DaskRows(pieces, family, keys, sample.layout, unit, table.total_weight)
    stand_in = estimator.objective(sample)
    found = search(stand_in, sample, table.values, k, rng, starts)
    close = [
        run
        for run in found.optima[:3]
        if found.optima[0].value - run.value < 5 * sample.thinning * unit
    ]
    runs = [polish(estimator.objective(rows), run.state, stand_in) for run in close]
    return estimator.finish(
        rows, Search(sorted(runs, key=lambda run: run.rank), starts, found.reached)
    )


def _sample(
    values: Any, weights: Floats, first: int, share: float, seed: Any
) -> tuple[Floats, Floats]:
    values = np.asarray(values, dtype=float)
    if not (usable := np.isfinite(values)).all():
        row, column = np.argwhere(~usable)[0]
        raise DataError(
            f"Row {first + row}, column {column} is {values[row, column]}, not a number."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DataError("sample_weight must be finite and not negative.")
    with np.errstate(all="ignore"):
        shares = np.where(values > 0, values / values.sum(axis=1, keepdims=True), np.inf)
    extremes = np.unique([values.argmin(axis=0), values.argmax(axis=0), shares.argmin(axis=0)])
    scale = np.where(generator(seed).random(len(values)) < share, 1 / share, 0.0)
    scale[extremes] = 1.0
    kept = np.flatnonzero(scale)
    own = (weights * scale)[kept]
    return values[kept], own * (weights.sum() / own.sum() if own.any() else 1.0)


def _on_chunk(
    function: Any, values: Any, weights: Floats, first: int, columns: Table, *arguments: Any
) -> Any:
    try:
        table = match(values, columns)
    except DataError as error:
        raise DataError(f"In the chunk that starts at row {first}: {error}") from None
    return function(replace(table, weights=np.array(weights, dtype=float)), *arguments)


def _keys(table: Table, family: Family) -> Any:
    return family.keys(table.values)


def _expect(table: Table, family: Family, keys: Any, coefficients: Floats) -> tuple[Floats, Floats]:
    rows: Rows = family.prepare(table.values, np.asarray(table.weights), keys)
    return rows.expect(coefficients)
