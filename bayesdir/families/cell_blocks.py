"""Rows that are cells, where the features of their points are not stored."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.families.cells import Points
from bayesdir.families.quadratic_rows import BlockRows, Summed
from bayesdir.families.rows import Rows


@dataclass(frozen=True, kw_only=True)
class CellBlocks(BlockRows):
    """As `CellRows`, with the first guesses made from the `typical` point of each row."""

    typical: Rows
    points: Any
    offsets: Floats
    starts: Ints
    cells: Ints
    exact: ClassVar[bool] = False

    @classmethod
    def of(cls, typical: Rows, prepared: Any, points: Points) -> Self:
        """Join each row's typical point to all the points."""
        return cls(
            typical.dense, typical.weights, None, typical.base, typical.layout, typical=typical,
            points=prepared, offsets=points.log_weights + prepared.base, starts=points.starts,
            cells=points.cells,
        )  # fmt: skip

    @cached_property
    def width(self) -> int:
        return self.typical.width

    @cached_property
    def seconds(self) -> float:
        return self.points.seconds * len(self) / (len(self.starts) - 1)

    @property
    def latent(self) -> bool:
        return self.points.latent

    @property
    def resolution(self) -> float:
        return self.points.resolution

    @property
    def block_rows(self) -> int:
        return max(1, self.points.block_rows // int(np.diff(self.starts).max()))

    @cached_property
    def _typical(self) -> Rows:
        return replace(self.typical, weights=self.weights, unit=self.unit, thinning=self.thinning)

    @property
    def stand_in(self) -> Rows:
        return self._typical.stand_in

    def take(self, index: Ints, weights: Floats | None = None) -> Rows:
        rows: Any = super().take(index, weights)
        return replace(rows, typical=self.typical.take(index), cells=self.cells[index])

    def accumulate(self, memberships: Floats, first: int = 0) -> Floats:
        return self._typical.accumulate(memberships, first)

    def _at_points(
        self, coefficients: Floats, block: slice
    ) -> tuple[Floats, Summed, Ints, Ints, Ints]:
        """Return a block's points' terms, their numbers and rows, and each row's first."""
        sizes = np.diff(self.starts)[cells := self.cells[block]]
        rows, firsts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
        own = np.arange(len(rows)) + (self.starts[cells] - firsts)[rows]
        logs, summed = self.points.take(own).terms(coefficients, slice(0, len(own)))
        return logs + self.offsets[own], summed, own, rows, firsts

    def terms(self, coefficients: Floats, block: slice) -> tuple[Floats, Summed]:
        logs, summed, _, rows, firsts = self._at_points(coefficients, block)
        totals = np.logaddexp.reduceat(logs, firsts, axis=1)
        shares = np.exp(logs - totals[:, rows])
        return totals - self.base_of(block), lambda weights: summed(weights[:, rows] * shares)

    def completed(self, coefficients: Floats, labels: Ints, rng: np.random.Generator) -> Rows:
        chosen = np.empty(len(self), np.int64)
        for block in self.blocks(0, len(self)):
            used, own_labels = np.unique(labels[block], return_inverse=True)
            logs, _, own, rows, firsts = self._at_points(coefficients[used], block)
            noisy = logs[own_labels[rows], np.arange(len(rows))] + rng.gumbel(size=len(rows))
            chosen[block] = own[np.lexsort((-noisy, rows))[firsts]]
        return self.points.take(chosen, self.weights).completed(coefficients, labels, rng)
