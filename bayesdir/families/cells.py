"""A row's cell, the box of exact rows that would be recorded as it, and a few points that fill it.

The points are a lattice rule (Sloan and Joe 1994), shifted by a hash of the cell: a row gets the
same points in any table, and the errors of different cells cancel.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints
from bayesdir.special.jit import kernel

SIZES = (7, 17, 31, 61, 127, 251)  # primes, for the lattice; the last fits a block of the pass
_DEEPEST = 300.0  # how far below its limit a censored share may lie, in logs


class Points(NamedTuple):
    """Row i's density is the weighted sum over the points starts[c]:starts[c + 1], c = cells[i]."""

    values: Floats
    log_weights: Floats
    starts: Ints
    cells: Ints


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
        # A line needs fewer points than a box, and the spike at 0 needs more.
        at = np.where(censored > 0, at + (censored > 2), at - 2 * (axes == 1))
        return np.where(axes > 0, np.take(SIZES, at, mode="clip"), 1)

    def points(self, usual: int, powers: Floats) -> Points:
        """Fill the cells. A censored share is expected to have a density like x^(power - 1)."""
        (cells, places), parts = self.distinct(), self.lower.shape[1]
        sizes = cells.sizes(usual)
        starts = np.append(0, np.cumsum(sizes))
        lattices = np.zeros((SIZES[-1] + 1, parts), np.int64)
        for size in np.unique(sizes[sizes > 1]):
            lattices[size] = np.resize(_generator(size), parts)
        # The widest side comes last, since it takes what the others leave of a held total.
        order = np.lexsort((cells.upper, (cells.upper - cells.lower).astype(np.float32)))
        box = cells.lower, cells.upper, cells.held, order, starts, lattices
        spikes = np.where(cells.censored, powers, 0.0)
        values, log_weights = _fill(*box, spikes)
        even = _fill(*box, 0 * spikes)[1] if spikes.any() else log_weights
        log_weights = log_weights - np.repeat(np.logaddexp.reduceat(even, starts[:-1]), sizes)
        if self.proportions:
            # Amounts y with a total of no known scale have the density p(y / sum) / sum^parts.
            sums = values.sum(axis=1)
            middle = np.where(cells.held, 1.0, (cells.lower + cells.upper).sum(axis=1) / 2)
            log_weights -= parts * np.log(sums / np.repeat(middle, sizes))
            values /= sums[:, None]
        return Points(values, log_weights, starts, places)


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
    powers: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Return the points and their log volumes. Each side is cut to keep a held total in reach."""
    values, log_weights = np.empty((starts[-1], lower.shape[1])), np.zeros(starts[-1])
    for cell in range(len(lower)):
        first, size = starts[cell], starts[cell + 1] - starts[cell]
        low, high = lower[cell], upper[cell]
        shift, axis = _hash(low, high), 0
        # One spike can afford points far into both its tails; many at once cannot.
        stretch = 1 + 1 / max(np.count_nonzero(powers[cell]), 1)
        left, least, most = np.ones(size), low.sum(), high.sum()
        for part in order[cell]:
            least, most = least - low[part], most - high[part]
            shift = shift * 48271 % 2147483647 if high[part] > low[part] else shift
            for i in range(size):
                a, b = low[part], high[part]
                if held[cell] and part == order[cell, -1]:
                    a = b = max(left[i], 1e-17)
                elif held[cell] and b > a:
                    a = max(a, left[i] - most) if left[i] - most > 1e-14 else a
                    b = max(min(b, left[i] - least), a + 1e-17)
                x = a
                if b > a:
                    # Folding the lattice makes it converge as it does for a periodic function.
                    u = 1 - abs(2 * ((i * lattices[size, axis] + shift) % size + 0.25) / size - 1)
                    x, width = a + u * (b - a), b - a
                    if a == 0 and powers[cell, part] > 0:
                        t = -math.log(u)
                        depth = t**stretch / powers[cell, part]
                        x = b * math.exp(-min(depth, _DEEPEST))
                        width = x * stretch * depth / (t * u)
                    log_weights[first + i] += math.log(width)
                values[first + i, part] = x
                left[i] -= x
            axis += high[part] > low[part]
    return values, log_weights


@kernel
def _hash(lower: Floats, upper: Floats) -> int:
    """Return a number that neither the order of the parts nor their last bits change."""
    width, total = max((upper - lower).max(), 1e-300), 0
    for bound in upper:
        key = int((16 * bound / width + 0.37) % 1e9)
        total += key * key % 2147483647 * (key + 12345) % 2147483647
    return 1 + total % 2147483646
