"""Prepared rows, and the one pass over them that EM, MCMC and prediction share.

Every family's log density is linear in features of the row that are computed once:
ln p(x | component) = base(x) + coefficients . (1, dense features, sparse features).
The weighted sums of those features are the sufficient statistics.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from bayesdir.arrays import Floats, Ints
from bayesdir.special import simd
from bayesdir.special.blocks import map_blocks
from bayesdir.special.jit import vector_kernel
from bayesdir.special.products import add_weighted, combine
from bayesdir.tables import limits

BLOCK = 256  # rows whose log densities stay in the first-level cache
ROWS_PER_TASK = 2**16

type Features = tuple[Floats, Any, Any, Floats]  # dense, then the three arrays of a CSR matrix


@dataclass(frozen=True)
class Rows:
    """Features of n rows: `dense` is (features, n) and `marks` is a sparse (n, features) matrix.

    `layout` is whatever the family needs to know about the columns of `marks`.
    `unit` is the weight that counts as one row. In a sample that stands for a larger table, most
    rows weigh `thinning` units.
    """

    dense: Floats
    weights: Floats
    marks: sparse.csr_array | None = None
    base: Floats | None = None
    layout: Any = None
    unit: float = 1.0
    thinning: float = 1.0
    exact: ClassVar[bool] = True  # whether a row's label is all that is hidden
    stored: ClassVar[bool] = True  # whether `features` has them all
    tractable: ClassVar[bool] = True  # whether densities and `completed` are exact

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def total_weight(self) -> float:
        """The sum of the row weights."""
        return float(self.weights.sum())

    @cached_property
    def width(self) -> int:
        """The length of a vector of coefficients or statistics."""
        return 1 + len(self.dense) + (0 if self.marks is None else self.marks.shape[1])

    @cached_property
    def seconds(self) -> float:
        """About how long a pass takes for each component.

        Effort is planned by this model and never by the clock, so that a seed fixes the result.
        """
        marks = 0 if self.marks is None else self.marks.nnz
        return 1e-9 * (len(self) * (1.5 + 0.17 * len(self.dense)) + 1.5 * marks + 12 * self.width)

    @cached_property
    def features(self) -> Features:
        """The features as the compiled pass takes them."""
        dense = np.ascontiguousarray(self.dense)
        if self.marks is None:
            return dense, np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0)
        columns = self.marks.indices.astype(np.int32, copy=False).view(np.uint32)
        return dense, self.marks.indptr.astype(np.uint64), columns, self.marks.data

    @cached_property
    def _total_base(self) -> float:
        return 0.0 if self.base is None else float(self.weights @ self.base)

    @property
    def latent(self) -> bool:
        """Whether a row's features are only expected ones, which depend on its component."""
        return False

    @property
    def resolution(self) -> float:
        """The least gain that is worth climbing for, where a pass is dear or approximate."""
        return 0.0

    @property
    def stand_in(self) -> "Rows":
        """Quicker rows with nearly the same optima, to search on; or these."""
        return self

    def sharpened(self) -> "Rows":
        """Return the rows with statistics accurate enough to take differences of."""
        return self

    def density_variance(self, coefficients: Floats, log_weights: Floats) -> Floats:
        """Return the squared numerical error of each row's log density under one mixture."""
        return np.zeros(len(self))

    def take(self, index: Ints, weights: Floats | None = None) -> "Rows":
        """Return some of the rows, with the same layout."""
        return replace(
            self,
            dense=self.dense.take(index, axis=1),
            weights=self.weights[index] if weights is None else weights,
            marks=None if self.marks is None else self.marks[index],
            base=None if self.base is None else self.base[index],
        )

    def expect(self, coefficients: Floats, log_weights: Floats) -> tuple[Floats, Floats]:
        """Return the log-likelihood and expected statistics of each of several mixtures.

        `coefficients` is (mixtures, k, width), and is used up. The results are (mixtures,) and
        (mixtures, k, width).
        """
        coefficients[..., 0] += log_weights
        arguments = (coefficients, *self.features, self.weights)
        if len(self.weights) <= ROWS_PER_TASK:
            value, statistics = expect_rows(*arguments, 0, len(self.weights))
        else:
            parts = _map_rows(expect_rows, arguments, len(self))
            value, statistics = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
        return value + self._total_base, statistics

    def posterior(
        self, coefficients: Floats, log_weights: Floats, rows: range | None = None
    ) -> tuple[Floats, Floats]:
        """Return the log densities (n,) and memberships (k, n) under one mixture (k, width)."""
        coefficients[:, 0] += log_weights
        first, last = (0, len(self)) if rows is None else (rows.start, rows.stop)
        limits.check_working(len(coefficients) * (last - first))
        density, memberships = np.empty(last - first), np.empty((len(coefficients), last - first))
        arguments = (coefficients, *self.features, density, memberships, first)
        _map_rows(_posterior, arguments, last - first)
        return density if self.base is None else density + self.base[first:last], memberships

    def by_component(self, coefficients: Floats) -> Floats:
        """Return the log densities (components, n) from coefficients (components, width)."""
        out = np.empty((len(coefficients), len(self)))
        fill(out, coefficients, *self.features, np.uint64(0), np.uint64(len(self)))
        return out if self.base is None else out + self.base

    def completed(self, coefficients: Floats, labels: Ints, rng: np.random.Generator) -> "Rows":
        """Draw whatever else is hidden in labelled rows."""
        return self

    def accumulate(self, memberships: Floats, first: int = 0) -> Floats:
        """Return the statistics (k, width) under memberships (k, n) of the rows from `first` on."""
        return _accumulate(memberships, *self.features, self.weights, first, self.width)

    def tally(self, labels: Ints, k: int) -> Floats:
        """Return the statistics (k, width) of a partition."""
        return _tally(labels, k, *self.features, self.weights, self.width)


def _map_rows(task: Any, arguments: tuple, count: int) -> list:
    return map_blocks(lambda rows: task(*arguments, *rows.indices(count)[:2]), count, ROWS_PER_TASK)


@vector_kernel
def fill(
    block: Floats, coefficients: Floats, dense: Floats, starts: Any, columns: Any, values: Floats,
    first: Any, count: Any,
) -> None:  # fmt: skip
    """Write the components' weighted log densities for `count` rows into `block`."""
    combine(block, coefficients, dense, first, count)
    for j in range(len(coefficients) if len(starts) else 0):
        marked = coefficients[j, 1 + len(dense) :]
        for i in range(count):
            total = 0.0
            for cell in range(starts[first + i], starts[first + i + np.uint64(1)]):
                total += values[cell] * marked[columns[cell]]
            block[j, i] += total


@vector_kernel
def normalize(block: Floats, density: Floats, scale: Floats, count: Any) -> None:
    """Turn the block into memberships, once multiplied by `scale`, and fill in the log density."""
    for i in range(count):
        density[i], scale[i] = -math.inf, 0.0
    for j in range(len(block)):
        for i in range(count):
            density[i] = block[j, i] if block[j, i] > density[i] else density[i]
    for j in range(len(block)):
        for i in range(count):
            block[j, i] = simd.exp(block[j, i] - density[i])
            scale[i] += block[j, i]
    for i in range(count):
        density[i] += simd.log(scale[i])
        scale[i] = 1 / scale[i]


@vector_kernel
def add(
    statistics: Floats, block: Floats, dense: Floats, starts: Any, columns: Any, values: Floats,
    first: Any, count: Any,
) -> None:  # fmt: skip
    """Add the features of `count` rows, weighted by `block`, to the statistics."""
    add_weighted(statistics, block, dense, first, count)
    for j in range(len(statistics) if len(starts) else 0):
        marked = statistics[j, 1 + len(dense) :]
        for i in range(count):
            share = block[j, i]
            if share > 1e-30:
                for cell in range(starts[first + i], starts[first + i + np.uint64(1)]):
                    marked[columns[cell]] += share * values[cell]


# Row numbers are unsigned below: numba checks signed indices for wrap-around, which stops SIMD.


@vector_kernel
def expect_rows(
    coefficients: Floats, dense: Floats, starts: Any, columns: Any, values: Floats,
    weights: Floats, start: int, stop: int,
) -> tuple[Floats, Floats]:  # fmt: skip
    mixtures, k, _ = coefficients.shape
    value, statistics = np.zeros(mixtures), np.zeros(coefficients.shape)
    block, density, scale = np.empty((k, BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    for offset in range(start, stop, BLOCK):
        first, count = np.uint64(offset), np.uint64(min(BLOCK, stop - offset))
        for m in range(mixtures):
            fill(block, coefficients[m], dense, starts, columns, values, first, count)
            normalize(block, density, scale, count)
            total = 0.0
            for i in range(count):
                total += weights[first + i] * density[i]
                scale[i] *= weights[first + i]
            value[m] += total
            for j in range(k):
                for i in range(count):
                    # Flushing negligible shares keeps slow subnormal numbers out of the sums.
                    block[j, i] = block[j, i] * scale[i] if block[j, i] > 1e-200 else 0.0
            add(statistics[m], block, dense, starts, columns, values, first, count)
    return value, statistics


@vector_kernel
def _posterior(
    coefficients: Floats, dense: Floats, starts: Any, columns: Any, values: Floats,
    densities: Floats, memberships: Floats, origin: int, start: int, stop: int,
) -> None:  # fmt: skip
    block, density, scale = np.empty((len(coefficients), BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    for offset in range(start, stop, BLOCK):
        out, count = np.uint64(offset), np.uint64(min(BLOCK, stop - offset))
        fill(block, coefficients, dense, starts, columns, values, np.uint64(origin + offset), count)
        normalize(block, density, scale, count)
        for i in range(count):
            densities[out + i] = density[i]
        for j in range(len(block)):
            for i in range(count):
                memberships[j, out + i] = block[j, i] * scale[i] if block[j, i] > 1e-200 else 0.0


@vector_kernel
def _accumulate(
    memberships: Floats, dense: Floats, starts: Any, columns: Any, values: Floats,
    weights: Floats, origin: int, width: int,
) -> Floats:  # fmt: skip
    k, rows = memberships.shape
    statistics, block = np.zeros((k, width)), np.empty((k, BLOCK))
    for offset in range(0, rows, BLOCK):
        at, first = np.uint64(offset), np.uint64(origin + offset)
        count = np.uint64(min(BLOCK, rows - offset))
        for j in range(k):
            for i in range(count):
                block[j, i] = memberships[j, at + i] * weights[first + i]
        add(statistics, block, dense, starts, columns, values, first, count)
    return statistics


@vector_kernel
def _tally(
    labels: Ints, k: int, dense: Floats, starts: Any, columns: Any, values: Floats,
    weights: Floats, width: int,
) -> Floats:  # fmt: skip
    statistics = np.zeros((k, width))
    for row in range(len(labels)):
        j, weight = labels[row], weights[row]
        statistics[j, 0] += weight
        for f in range(len(dense)):
            statistics[j, f + 1] += weight * dense[f, row]
        if len(starts):
            for cell in range(starts[row], starts[row + 1]):
                statistics[j, np.uint64(1 + len(dense)) + columns[cell]] += weight * values[cell]
    return statistics
