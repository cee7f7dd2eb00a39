"""The same pass as a map-reduce over a Dask array, for tables larger than memory."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from bayesdir.arrays import Floats, Ints
from bayesdir.em.estimate import Estimate, Estimator
from bayesdir.em.polish import polish
from bayesdir.em.search import SAMPLING_ERROR, Search, finalists, ranked, search
from bayesdir.errors import DataError
from bayesdir.families import Family, Likelihood
from bayesdir.seeds import generator
from bayesdir.tables import Table, checks, limits, match, validate
from bayesdir.tables.table import KindOrAuto

_SAMPLE_ROWS, _SAMPLE_CELLS = 200_000, 20_000_000


def is_dask(data: Any) -> bool:
    """Say whether this is a Dask array, without importing Dask."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "chunks") and hasattr(data, "blocks")


def whole_rows(array: Any) -> Any:
    """Return the array chunked by rows only, without its empty chunks."""
    if array.ndim != 2 or np.isnan(array.shape).any():
        raise DataError(
            "A Dask array must have two axes of known length; call compute_chunk_sizes() first."
        )
    if not array.size:
        limits.check_shape(*array.shape)
    if not all(array.chunks[0]):
        array = array.blocks[np.flatnonzero(array.chunks[0])]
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
        chunks = list(zip(*delayed, firsts, strict=True))
        share = min(1.0, min(_SAMPLE_ROWS, _SAMPLE_CELLS / array.shape[1]) / n_rows)
        tasks = [
            dask.delayed(_sample)(values, own, first, kind, share, seed)
            for (values, own, first), seed in zip(chunks, rng.spawn(len(chunks)), strict=True)
        ]
        rows, own = zip(*dask.compute(*tasks), strict=True)
        stack = np.concatenate
        if any(map(sparse.issparse, rows)):
            stack, rows = sparse.vstack, tuple(map(sparse.csr_array, rows))
        sample = validate(stack(rows), kind, sample_weight=np.concatenate(own))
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
class DaskLikelihood(Likelihood):
    """Its E-step goes over all the pieces, a chunk at a time. `rows` are those of the sample."""

    pieces: Pieces
    keys: Any

    def expect(self, log_weights: Floats, theta: Floats) -> tuple[Floats, Floats]:
        parts = self.pieces.map(_expect, self.family, self.keys, log_weights, theta)
        value, statistics = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
        return value, statistics


def fit_pieces(
    estimator: Estimator, family: Family, pieces: Pieces, k: int, rng: np.random.Generator,
    starts: int, concentration: float,
) -> Estimate:  # fmt: skip
    """Search on the sample, then climb to the optimum of all the rows."""
    table, by_piece = pieces.sample, pieces.map(_keys, family)
    keys = None if by_piece[0] is None else np.unique(np.concatenate(by_piece))
    unit, typical = min(1.0, table.total_weight / pieces.n_rows), table.total_weight / table.n_rows
    sample = replace(Likelihood.of(family, table, keys).rows, unit=unit, thinning=typical / unit)
    whole = DaskLikelihood(family, sample, pieces, keys)
    stand_in = estimator.objective(Likelihood(family, sample))
    found = search(stand_in, table.values, k, rng, starts)
    close = finalists(found.optima, typical, SAMPLING_ERROR)
    runs = [polish(estimator.objective(whole), run.state, stand_in) for run in close]
    estimate = estimator.finish(whole, Search(ranked(runs), starts, found.reached))
    # The evidence needs every row, and the fit keeps only the sample.
    evidence = estimator.laplace(whole, estimate.state, concentration)
    return replace(estimate, details={"laplace": evidence})


def _sample(
    values: Any, weights: Floats, first: int, kind: KindOrAuto, share: float, seed: Any
) -> tuple[Any, Floats]:
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DataError("sample_weight must be finite and not negative.")
    if sparse.issparse(values):
        values = sparse.csr_array(values, dtype=float)
        if kind not in ("auto", "counts") or not checks.is_whole(values):
            values = values.toarray()
    extremes = _first_rows(values) if sparse.issparse(values) else _extremes(values, first)
    scale = np.where(generator(seed).random(len(weights)) < share, 1 / share, 0.0)
    scale[extremes] = 1.0
    kept = np.flatnonzero(scale)
    own = (weights * scale)[kept]
    return values[kept], own * (weights.sum() / own.sum() if own.any() else 1.0)


def _extremes(values: Any, first: int) -> Ints:
    values = np.asarray(values, dtype=float)
    if not (usable := np.isfinite(values)).all():
        row, column = np.argwhere(~usable)[0]
        raise DataError(
            f"Row {first + row}, column {column} is {values[row, column]}, not a number."
        )
    with np.errstate(all="ignore"):
        shares = np.where(values > 0, values / values.sum(axis=1, keepdims=True), np.inf)
    return np.unique([values.argmin(axis=0), values.argmax(axis=0), shares.argmin(axis=0)])


def _first_rows(counts: sparse.csr_array) -> Ints:
    """Return the first row in which each part occurs, and the row with the largest total."""
    firsts = counts.tocoo().row[np.unique(counts.indices, return_index=True)[1]]
    return np.append(firsts, counts.sum(axis=1).argmax())


def _on_chunk(
    function: Any, values: Any, weights: Floats, first: int, columns: Table, *arguments: Any
) -> Any:
    try:
        table = match(values, columns)
    except DataError as error:
        raise DataError(f"In the chunk that starts at row {first}: {error}") from None
    return function(replace(table, weights=np.array(weights, dtype=float)), *arguments)


def _keys(table: Table, family: Family) -> Any:
    return family.keys(family.seen(table))


def _expect(table: Table, family: Family, keys: Any, *mixtures: Floats) -> tuple[Floats, Floats]:
    return Likelihood.of(family, table, keys).expect(*mixtures)
