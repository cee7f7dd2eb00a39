"""The pass over rows that are cells: the usual one over their points, and a sum within each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.families.cells import Points
from bayesdir.families.rows import BLOCK, Rows, add, fill, normalize
from bayesdir.special import simd
from bayesdir.special.jit import vector_kernel


@dataclass(frozen=True, kw_only=True)
class CellRows(Rows):
    """Row i is one of the `points` starts[c]:starts[c + 1], where c = cells[i].

    `offsets` is each point's log weight plus its base. The inherited features are those of one
    typical point for each row, which is enough for first guesses.
    """

    points: Rows
    offsets: Floats
    starts: Ints
    cells: Ints
    exact: ClassVar[bool] = False

    @classmethod
    def of(cls, typical: Rows, corners: Iterator[Rows], points: Points) -> "CellRows":
        """Join the features of each row's typical point to the mean ones of all the points."""
        prepared = next(corners)
        for count, more in enumerate(corners, start=2):
            means = {
                name: own + (getattr(more, name) - own) / count
                for name in ("dense", "marks", "base")
                if (own := getattr(prepared, name)) is not None
            }
            prepared = replace(prepared, **means)
        offsets = points.log_weights + (0.0 if prepared.base is None else prepared.base)
        return cls(
            typical.dense, typical.weights, typical.marks, typical.base, typical.layout,
            points=prepared, offsets=offsets, starts=points.starts, cells=points.cells,
        )  # fmt: skip

    @cached_property
    def seconds(self) -> float:
        return self.points.seconds + 1e-9 * len(self.points)

    @cached_property
    def _cell_weights(self) -> Floats:
        return np.bincount(self.cells, self.weights, len(self.starts) - 1)

    @cached_property
    def _arguments(self) -> tuple[Floats, Any, Any, Floats, Floats, Ints]:
        return *self.points.features, self.offsets, self.starts

    def take(self, index: Ints, weights: Floats | None = None) -> "CellRows":
        kept, cells = np.unique(self.cells[index], return_inverse=True)
        sizes = np.diff(self.starts)[kept]
        starts = np.append(0, np.cumsum(sizes))
        own = np.arange(starts[-1]) + np.repeat(self.starts[kept] - starts[:-1], sizes)
        rows: Any = super().take(index, weights)
        points, offsets = self.points.take(own), self.offsets[own]
        return replace(rows, points=points, offsets=offsets, starts=starts, cells=cells)

    def expect(self, coefficients: Floats, log_weights: Floats) -> tuple[Floats, Floats]:
        coefficients[..., 0] += log_weights
        return _expect(coefficients, *self._arguments, self._cell_weights)

    def posterior(
        self, coefficients: Floats, log_weights: Floats, rows: range | None = None
    ) -> tuple[Floats, Floats]:
        if rows is not None and len(rows) < len(self):
            return self.take(np.array(rows)).posterior(coefficients, log_weights)
        coefficients[:, 0] += log_weights
        density, memberships = _posterior(coefficients, *self._arguments)
        return density[self.cells], memberships.take(self.cells, axis=1)

    def by_component(self, coefficients: Floats) -> Floats:
        return _by_component(coefficients, *self._arguments).take(self.cells, axis=1)

    def completed(self, coefficients: Floats, labels: Ints, rng: np.random.Generator) -> Rows:
        chosen = _draw(coefficients, *self._arguments, self.cells, labels, rng.random(len(self)))
        return replace(self.points.take(chosen, self.weights), unit=self.unit)


@vector_kernel
def _block_end(starts: Ints, cell: int) -> int:
    """Return the end of the longest run of cells whose points fit in a block."""
    return np.searchsorted(starts, starts[cell] + BLOCK, side="right") - 1


@vector_kernel
def _pool(
    logs: Floats, offsets: Floats, starts: Ints, cell: int, end: int, tops: Floats, sums: Floats
) -> None:
    """Scale the points' densities by their cell's largest, and total them for each cell."""
    first = starts[cell]
    own = offsets[first : starts[end]]
    for i in range(len(own)):
        logs[i] += own[i]
    for c in range(cell, end):
        inside, top = logs[starts[c] - first : starts[c + 1] - first], -math.inf
        for i in range(len(inside)):
            top = inside[i] if inside[i] > top else top
        for i in range(len(inside)):
            inside[i] -= top
        tops[c - cell] = top
    for i in range(len(own)):
        logs[i] = simd.exp(logs[i])
    for c in range(cell, end):
        inside, total = logs[starts[c] - first : starts[c + 1] - first], 0.0
        for i in range(len(inside)):
            total += inside[i]
        sums[c - cell] = total
    for c in range(end - cell):
        tops[c] += simd.log(sums[c])


@vector_kernel
def _expect(
    coefficients: Floats, dense: Floats, edges: Any, columns: Any, values: Floats,
    offsets: Floats, starts: Ints, weights: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    mixtures, k, _ = coefficients.shape
    value, statistics = np.zeros(mixtures), np.zeros(coefficients.shape)
    block, shares, scale = np.empty((k, BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    density, sums, cell = np.empty(BLOCK), np.empty(BLOCK), 0
    while cell < len(weights):
        end, origin = _block_end(starts, cell), starts[cell]
        first, count = np.uint64(origin), np.uint64(starts[end] - origin)
        for m in range(mixtures):
            fill(block, coefficients[m], dense, edges, columns, values, first, count)
            normalize(block, shares, scale, count)
            _pool(shares, offsets, starts, cell, end, density, sums)
            for c in range(cell, end):
                value[m] += weights[c] * density[c - cell]
                factor = weights[c] / sums[c - cell]
                for i in range(np.uint64(starts[c] - origin), np.uint64(starts[c + 1] - origin)):
                    scale[i] *= factor * shares[i] if shares[i] > 1e-100 else 0.0
            for j in range(k):
                for i in range(count):
                    block[j, i] = block[j, i] * scale[i] if block[j, i] > 1e-100 else 0.0
            add(statistics[m], block, dense, edges, columns, values, first, count)
        cell = end
    return value, statistics


@vector_kernel
def _by_component(
    coefficients: Floats, dense: Floats, edges: Any, columns: Any, values: Floats,
    offsets: Floats, starts: Ints,
) -> Floats:  # fmt: skip
    out = np.empty((len(coefficients), len(starts) - 1))
    block, sums, cell = np.empty((1, BLOCK)), np.empty(BLOCK), 0
    while cell < len(starts) - 1:
        end = _block_end(starts, cell)
        first, count = np.uint64(starts[cell]), np.uint64(starts[end] - starts[cell])
        for j in range(len(coefficients)):
            fill(block, coefficients[j : j + 1], dense, edges, columns, values, first, count)
            _pool(block[0], offsets, starts, cell, end, out[j, cell:end], sums)
        cell = end
    return out


@vector_kernel
def _posterior(
    coefficients: Floats, dense: Floats, edges: Any, columns: Any, values: Floats,
    offsets: Floats, starts: Ints,
) -> tuple[Floats, Floats]:  # fmt: skip
    memberships = _by_component(coefficients, dense, edges, columns, values, offsets, starts)
    density, scale = np.empty(len(starts) - 1), np.empty(len(starts) - 1)
    normalize(memberships, density, scale, np.uint64(len(scale)))
    for j in range(len(memberships)):
        for c in range(len(scale)):
            memberships[j, c] = memberships[j, c] * scale[c] if memberships[j, c] > 1e-200 else 0.0
    return density, memberships


@vector_kernel
def _draw(
    coefficients: Floats, dense: Floats, edges: Any, columns: Any, values: Floats,
    offsets: Floats, starts: Ints, cells: Ints, labels: Ints, uniforms: Floats,
) -> Ints:  # fmt: skip
    chosen, block, density, sums = starts[cells], np.empty((1, BLOCK)), np.empty(1), np.empty(1)
    for row in range(len(cells)):
        cell, j = cells[row], labels[row]
        first, count = np.uint64(starts[cell]), np.uint64(starts[cell + 1] - starts[cell])
        if count > 1:
            fill(block, coefficients[j : j + 1], dense, edges, columns, values, first, count)
            _pool(block[0], offsets, starts, cell, cell + 1, density, sums)
            left = uniforms[row] * sums[0]
            for i in range(starts[cell + 1] - starts[cell] - 1):
                left -= block[0, i]
                chosen[row] += left >= 0
    return chosen
