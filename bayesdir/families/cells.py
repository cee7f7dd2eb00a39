"""A row's cell, the box of exact rows that would be recorded as it, and a few points that fill it.

The points are a lattice rule (Sloan and Joe 1994), shifted by a hash of the cell: a row gets the
same points in any table, and the errors of different cells cancel.

Where many rows share a cell, a component could gain without bound by narrowing onto one point. Each
point is then blurred: its log density is the mean over the patch that it stands for. By Jensen's
inequality that cannot exceed the patch's true density, so nothing is gained below its size.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints
from bayesdir.special.jit import kernel

SIZES = (7, 17, 31, 61, 127, 251)  # primes, for the lattice; the last fits a block of the pass
_DEEPEST = 300.0  # how far below its limit a censored share may lie, in logs
_NARROWEST_PATCH = 0.2  # of a side: that covers uneven gaps, for 3% of the rounding variance
_WIDEST_PATCH = 3.0  # in logs, for each log below the top of a cell: corners stay inside


class Points(NamedTuple):
    """Row i's density is the weighted sum over the points starts[c]:starts[c + 1], c = cells[i]."""

    values: Floats
    log_weights: Floats
    starts: Ints
    cells: Ints
    spreads: Floats | None  # of each point's patch; in logs for proportions
    proportions: bool

    def bare(self) -> "Points":
        """Return the points without their blur, which only stored features can carry."""
        return self._replace(spreads=None)

    def corners(self) -> Iterator[Floats]:
        """Yield copies of the points. A point's log density is the mean over its copies."""
        if self.spreads is None:
            yield self.values
            return
        parts = self.values.shape[1]
        count = min(2 ** parts.bit_length(), 16)
        for row in range(count):  # of a Hadamard matrix, whose columns are uncorrelated
            odd = np.bitwise_count(row & (1 + np.arange(parts) % (count - 1))) % 2
            steps = np.where(odd, -self.spreads, self.spreads)
            if self.proportions:
                amounts = self.values * np.exp(steps)
                yield amounts / amounts.sum(axis=1, keepdims=True)
            else:
                yield self.values + steps


class Cells(NamedTuple):
    """Each row lies between `lower` and `upper`, (rows, parts).

    A `held` row is known to sum to 1. Other proportions are amounts of an unknown total.
    """

    lower: Floats
    upper: Floats
    held: Bools
    proportions: bool

    def distinct(self) -> tuple["Cells", Ints]:
        """Return each cell once, and each row's place among them."""
        both = np.column_stack([self.lower, self.upper])
        keys = np.ascontiguousarray(both).view(f"V{both.shape[1] * 8}").ravel()
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        own = self.lower[first], self.upper[first], self.held[first]
        return Cells(*own, self.proportions), places

    @property
    def censored(self) -> Bools:
        """Which shares reach down to 0."""
        return (self.lower == 0) & (self.upper > 0) & self.proportions

    def sizes(self, usual: int) -> Ints:
        """Return how many points each cell gets."""
        axes = np.count_nonzero(self.upper > self.lower, axis=1) - self.held
        censored, at = self.censored.sum(axis=1), SIZES.index(usual)
        # A line needs fewer points than a box, and many spikes at 0 need more.
        places = np.where(censored > 0, at + (censored > 2) + (censored > 5), at - 2 * (axes == 1))
        return np.where(axes > 0, np.take(SIZES, places, mode="clip"), 1)

    def points(self, usual: int, powers: Floats, blur: float) -> Points:
        """Fill the cells. A censored share is expected to have a density like x^(power - 1)."""
        (cells, places), parts = self.distinct(), self.lower.shape[1]
        sizes = cells.sizes(usual)
        starts = np.append(0, np.cumsum(sizes))
        lattices = np.zeros((SIZES[-1] + 1, parts), np.int64)
        for size in np.unique(sizes[sizes > 1]):
            lattices[size] = np.resize(_generator(size), parts)
        # The widest side comes last, since it takes what the others leave of a held total.
        order = np.lexsort((cells.upper, (cells.upper - cells.lower).astype(np.float32)))
        box = cells.lower, cells.upper, cells.held, order, starts, lattices, blur > 0
        spikes = np.where(cells.censored, powers, 0.0)
        values, log_weights, sides = _fill(*box, spikes)
        even = _fill(*box, 0 * spikes)[1] if spikes.any() else log_weights
        log_weights = log_weights - np.repeat(np.logaddexp.reduceat(even, starts[:-1]), sizes)
        if self.proportions:
            # Amounts y with a total of no known scale have the density p(y / sum) / sum^parts.
            sums = values.sum(axis=1)
            middle = np.where(cells.held, 1.0, (cells.lower + cells.upper).sum(axis=1) / 2)
            log_weights -= parts * np.log(sums / np.repeat(middle, sizes))
            if blur:  # closing a row of two parts halves their variance
                sides *= np.sqrt(1 + (parts == 2)) / np.maximum(values, 1e-300)
                room = np.log(np.repeat(cells.upper, sizes, axis=0) + 1e-300) - np.log(
                    values + 1e-300
                )
                np.minimum(sides, _WIDEST_PATCH * np.maximum(room, 1), out=sides)
            values /= sums[:, None]
        spreads = blur * sides / np.sqrt(12) if blur else None
        return Points(values, log_weights, starts, places, spreads, self.proportions)


def blur_for(rows: float, parts: int) -> float:
    """Return the share of its patch that a point is blurred over, if `rows` share a cell.

    A normal law fitted to a whole patch has 0.84 of its density along each side, so that much is
    free. Beyond it, a density r times too high gains rows (ln r - 1 + 1 / r), which is kept near 2
    nats. Three rows need no blur: a component on so few is recognised as collapsed.
    """
    return 0.84 * (1 + 2 / rows**0.5 + 3 / rows) ** (-1 / parts) if rows > 3 else 0.0


@cache
def _generator(size: int) -> Ints:
    """Return a lattice's generating vector, chosen axis by axis for the least worst-case error."""
    candidates = np.arange(1, size // 2 + 1)
    places = np.outer(candidates, np.arange(size)) % size / size
    factors = 1 + 2 * (places**2 - places + 1 / 6)
    chosen, product = list[int](), np.ones(size)
    for _ in range(min(len(candidates), 32)):
        errors = (factors @ product).round(9)
        errors[chosen] = np.inf
        chosen.append(int(errors.argmin()))
        product = product * factors[chosen[-1]]
    return candidates[chosen]


@kernel
def _fill(
    lower: Floats, upper: Floats, held: Bools, order: Ints, starts: Ints, lattices: Ints,
    blurred: bool, powers: Floats,
) -> tuple[Floats, Floats, Floats]:  # fmt: skip
    """Return the points, and their patches' log volumes and sides.

    Each side of a cell is cut so as to keep a held total in reach.
    """
    values, log_weights = np.empty((starts[-1], lower.shape[1])), np.zeros(starts[-1])
    sides = np.zeros(values.shape)
    for cell in range(len(lower)):
        first, size = starts[cell], starts[cell + 1] - starts[cell]
        low, high = lower[cell], upper[cell]
        shift, axis = _hash(low, high), 0
        axes = max(np.count_nonzero(high > low) - held[cell], 1)
        patch = max(size ** (-1 / axes), _NARROWEST_PATCH)
        stretch = 1 + 1 / axes  # a line can spare points for the tails of a spike; a box cannot
        left, least, most = np.ones(size), low.sum(), high.sum()
        for part in order[cell]:
            least, most = least - low[part], most - high[part]
            shift = shift * 48271 % 2147483647 if high[part] > low[part] else shift
            # Patches need even spacing, and bare points must not line up from cell to cell.
            offset = 0.25 if blurred else (shift // 256 % 1024 + 0.5) / 2048
            for i in range(size):
                x = a = low[part]
                b, width = high[part], high[part] - low[part]
                if held[cell] and part == order[cell, -1]:
                    x = max(left[i], 1e-17)
                elif b > a:
                    if held[cell]:
                        a = max(a, left[i] - most) if left[i] - most > 1e-14 else a
                        width = max(min(b, left[i] - least) - a, 1e-17)
                    # Folding the lattice makes it converge as it does for a periodic function.
                    u = 1 - abs(2 * ((i * lattices[size, axis] + shift) % size + offset) / size - 1)
                    x = a + u * width
                    if a == 0 and powers[cell, part] > 0:
                        t = -math.log(u)
                        depth = t**stretch / powers[cell, part]
                        x = width * math.exp(-min(depth, _DEEPEST))
                        width = x * stretch * depth / (t * u)
                    log_weights[first + i] += math.log(width)
                values[first + i, part] = x
                if blurred:
                    sides[first + i, part] = width * patch
                left[i] -= x
            axis += high[part] > low[part]
    return values, log_weights, sides


@kernel
def _hash(lower: Floats, upper: Floats) -> int:
    """Return a number that neither the order of the parts nor their last bits change."""
    width, total = max((upper - lower).max(), 1e-300), 0
    for bound in upper:
        key = int((16 * bound / width + 0.37) % 1e9)
        total += key * key % 2147483647 * (key + 12345) % 2147483647
    return 1 + total % 2147483646
