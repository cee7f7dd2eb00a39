"""A component of a binary tree, integrated out split by split on a shifted lattice.

A split has two coordinates: its tilt and its level, which are its log odds and its log precision
less the prior's centres. A lattice on the unit square is shifted, wrapped round and stretched over
that plane. A uniform shift and a weighted choice of one point are together a draw from the
continuous prior, so summing over the points given the shift is exact however few they are.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.mcmc.partition_moves import draw_index
from bayesdir.special import simd
from bayesdir.special.gamma import ASYMPTOTIC, rising_polynomial
from bayesdir.special.jit import inlined, kernel, leaf_kernel, vector_kernel
from bayesdir.special.lanes import LANES, STRIDE, larger, largest, load, repeated, store, total

LINE = LANES  # points on a line, and what those of a lattice are a multiple of
LEAST = -48.0  # log chances stop this far under a split's best, since subnormal numbers are slow
LOWEST = -200.0  # of ln alpha, so that a product of two does not underflow
TILT, LEVEL, LEFT, RIGHT, NORMALIZER = range(5)  # what is kept of each point


class Splits(NamedTuple):
    """The rows and the prior, split by split."""

    amounts: Floats  # (rows, splits, 2): the counts of the two branches, or their log shares
    counted: bool
    centres: Floats  # (2, splits): the prior's log odds and log precision
    dof: float  # of the tilts, whose scale may move
    level_scale: float
    level_dof: float
    support: tuple[float, float]  # of ln alpha
    frame: Floats  # (2, 2, splits): the middle of the lattices, then their scales
    edges: Any = (
        None  # split s has the points edges[s]:edges[s + 1]; unsigned, or loops would not use SIMD
    )
    unit: Any = None  # (2, points): the lattices on the unit square

    @property
    def starts(self) -> Ints:
        return self.edges[:-1].astype(np.int64)

    @property
    def counts(self) -> Ints:
        return np.diff(self.edges).astype(np.int64)

    def only(self, some: Ints) -> "Splits":
        """Return some of the splits, which then need points."""
        amounts, centres = self.amounts.take(some, axis=1), self.centres.take(some, axis=1)
        return self._replace(amounts=amounts, centres=centres, frame=self.frame.take(some, axis=2))

    def with_points(self, counts: Ints) -> "Splits":
        """Return the same with so many points at each split, a multiple of `LINE`."""
        unit = np.hstack([_unit_lattice(count) for count in counts.tolist()])
        return self._replace(edges=np.append(0, counts.cumsum()).astype(np.uint64), unit=unit)


@cache
def _unit_lattice(count: int) -> Floats:
    """Return the rank-1 lattice that is best for bumps of any shape, by Zaremba's index."""
    steps = np.arange(1, count // 2 + 1)
    residues = np.outer(steps, steps) % count
    index = (steps * np.maximum(np.minimum(residues, count - residues), 1)).min(axis=1)
    return np.outer([1, steps[index.argmax()]], np.arange(count)) % count / count


@inlined
def _log_beta(a: float, b: float) -> float:
    """Return ln B(a, b) up to a constant, with an error of about 1e-16 (a + b) + 1e-12."""
    x, y, z = a + ASYMPTOTIC, b + ASYMPTOTIC, a + b + ASYMPTOTIC
    inverse = 1 / (x * y * z)  # divisions take most of the time
    over_x, over_y, over_z = inverse * y * z, inverse * x * z, inverse * x * y
    leading = (x - 0.5) * simd.log(x * over_z) + (y - 0.5) * simd.log(y * over_z)
    skipped = rising_polynomial(a + b)[0] / (rising_polynomial(a)[0] * rising_polynomial(b)[0])
    power = z**9 * math.sqrt(z)  # to ASYMPTOTIC - 1/2
    series = _stirling(over_x) + _stirling(over_y) - _stirling(over_z)
    return leading + series + simd.log(skipped * power)


@inlined
def _stirling(inverse: float) -> float:
    s = inverse * inverse
    return inverse * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680))))


@inlined
def _log_peak(scale: float, dof: float) -> float:
    """Return the log density at the middle of Student's law, which `_log_student` leaves out."""
    return (
        math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2) - math.log(math.pi * dof * scale**2) / 2
    )


@inlined
def _log_student(x: float, scale: float, dof: float) -> float:
    return -(dof + 1) / 2 * simd.log(1 + x * x / (dof * scale * scale))


@vector_kernel
def weigh(splits: Splits, scale: float, points: Floats, logs: Floats) -> None:
    """Complete (5, points) from their tilts and levels, and add their log prior."""
    dof, (low, high), edges = splits.dof, splits.support, splits.edges
    level_scale, level_dof = splits.level_scale, splits.level_dof
    constant = _log_peak(scale, dof) + _log_peak(level_scale, level_dof)
    low, high = math.exp(max(low, LOWEST)), math.exp(high)
    tilts, levels = points[TILT], points[LEVEL]
    left, right, normalizer = points[LEFT], points[RIGHT], points[NORMALIZER]
    for s in range(len(edges) - 1):
        odds, precision = splits.centres[0, s], splits.centres[1, s]
        for g in range(edges[s], edges[s + 1]):
            left[g] = simd.exp(min(odds + tilts[g], 300.0))
        for g in range(edges[s], edges[s + 1]):
            right[g] = simd.exp(min(precision + levels[g], 300.0)) / (1 + left[g])
    for g in range(len(logs)):
        a, b = left[g] * right[g], right[g]
        inside = (a > low) & (b > low) & (a < high) & (b < high)
        left[g], right[g] = a if inside else 1.0, b if inside else 1.0
        logs[g] = logs[g] + constant if inside else -math.inf
    for g in range(len(logs)):
        logs[g] += _log_student(tilts[g], scale, dof)
        logs[g] += _log_student(levels[g], level_scale, level_dof)
    for g in range(len(logs)):
        normalizer[g] = _log_beta(left[g], right[g])


@vector_kernel
def lay(splits: Splits, shifts: Floats, scale: float) -> tuple[Floats, Floats]:
    """Return the points of the lattices with these (2, splits) shifts, and their log prior masses.

    The stretch, t / (1 - t^4)^(1/4) on (-1, 1), is nearly even in the frame, and has heavy tails.
    """
    edges = splits.edges
    points, logs = np.empty((5, edges[-1])), np.zeros(edges[-1])
    for axis in range(2):
        out, unit = points[axis], splits.unit[axis]
        for s in range(len(edges) - 1):
            middle, width = splits.frame[0, axis, s], splits.frame[1, axis, s]
            shift, side = shifts[axis, s], width / math.sqrt(edges[s + 1] - edges[s])
            for g in range(edges[s], edges[s + 1]):
                p = shift + unit[g]
                t = 2 * (p - np.floor(p)) - 1
                stretch = 1 / math.sqrt(math.sqrt(abs(1 - t**4) + 1e-30))
                out[g] = middle + width * t * stretch
                logs[g] += simd.log(2 * side * stretch**5)
    weigh(splits, scale, points, logs)
    return points, logs


def shifts_through(splits: Splits, positions: Floats) -> Floats:
    """Return the shifts whose lattices start at these tilts and levels, (..., 2, splits)."""
    x = (positions - splits.frame[0]) / splits.frame[1]
    return 0.5 + x / (2 * (1 + x**4) ** 0.25)


@vector_kernel
def add_rows(splits: Splits, rows: Ints, sign: float, points: Floats, logs: Floats) -> None:
    """Add some rows' log-likelihood at each point, less a term that is the same at all."""
    edges, left, right, normalizer = splits.edges, points[LEFT], points[RIGHT], points[NORMALIZER]
    for s in range(len(edges) - 1):
        ones, others, count = 0.0, 0.0, 0
        for row in rows:
            one, other = splits.amounts[row, s, 0], splits.amounts[row, s, 1]
            if not (one or other):
                continue
            count += 1
            if splits.counted:
                for g in range(edges[s], edges[s + 1]):
                    logs[g] += sign * _log_beta(left[g] + one, right[g] + other)
            else:
                ones, others = ones + one, others + other
        for g in range(edges[s], edges[s + 1]):
            logs[g] += sign * (left[g] * ones + right[g] * others - count * normalizer[g])


@vector_kernel
def summed(edges: Ints, logs: Floats) -> tuple[float, Any]:
    """Return the log evidence, and each split's posterior over its points in float32."""
    chances: Any = np.empty(len(logs), np.float32)
    tops = 0.0
    for s in range(len(edges) - 1):
        top = _largest(logs, edges[s], edges[s + 1])
        tops += top
        for g in range(edges[s], edges[s + 1]):
            chances[g] = max(logs[g] - top, LEAST)
    return tops + normalize(edges, chances, chances), chances


@leaf_kernel
def normalize(edges: Ints, logs: Any, chances: Any) -> float:
    """Fill in those posteriors from logs in float32, and return the log evidence."""
    evidence, product = 0.0, 1.0
    for s in range(len(edges) - 1):
        tops, totals = load(logs, edges[s]), repeated(np.float32(0))
        for g in range(edges[s] + STRIDE, edges[s + 1], STRIDE):
            tops = larger(tops, load(logs, g))
        top = largest(tops)
        for g in range(edges[s], edges[s + 1], STRIDE):
            chance = _exp(larger(load(logs, g) - top, LEAST))
            store(chances, g, chance)
            totals = totals + chance
        mass = total(totals)
        for g in range(edges[s], edges[s + 1], STRIDE):
            store(chances, g, load(chances, g) * (np.float32(1) / mass))
        evidence, product = evidence + top, product * mass
        if product > 1e250:
            evidence, product = evidence + math.log(product), 1.0
    return evidence + math.log(product)


@inlined
def _exp(x: Any) -> Any:
    """Return e^x for LEAST <= x <= 0 in lanes, to 1e-5 where it matters, as (e^(x/32))^32."""
    r = x * (-1 / 32)
    series = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))
    value = 1 / (1 + r * (1 + r * (1 / 2 + r * series)))
    for _ in range(5):
        value = value * value
    return value


@inlined
def _largest(values: Floats, start: int, stop: int) -> float:
    a = b = c = d = -math.inf  # four chains of comparisons overlap, where one would wait
    for g in range(np.int64(start), np.int64(stop), 4):
        a, b = max(a, values[np.uint64(g)]), max(b, values[np.uint64(g + 1)])
        c, d = max(c, values[np.uint64(g + 2)]), max(d, values[np.uint64(g + 3)])
    return max(max(a, b), max(c, d))


@vector_kernel
def rescale(splits: Splits, old: float, new: float, tilts: Floats, logs: Floats) -> Floats:
    """Return one component's `logs` under another scale of the tilts."""
    out, constant, dof = np.empty(len(logs)), math.log(old / new), splits.dof
    before, after = 1 / (dof * old * old), 1 / (dof * new * new)
    for g in range(len(logs)):
        square = tilts[g] * tilts[g]
        gain = (dof + 1) / 2 * simd.log((1 + square * before) / (1 + square * after))
        out[g] = logs[g] + gain + constant
    return out


@kernel
def choose(edges: Ints, points: Floats, logs: Floats, rng: np.random.Generator) -> Floats:
    """Draw one point at each split, and return the tilts and levels."""
    chances, out = summed(edges, logs)[1], np.empty((2, len(edges) - 1))
    for s in range(len(edges) - 1):
        g = np.int64(edges[s]) + draw_index(chances[edges[s] : edges[s + 1]], rng)
        out[0, s], out[1, s] = points[TILT, g], points[LEVEL, g]
    return out


@kernel
def slide(
    splits: Splits, rows: Ints, position: Floats, scale: float, rng: np.random.Generator
) -> Floats:
    """Redraw each split among evenly spaced points on a random line. This changes the shifts."""
    count = position.shape[1]
    points, logs = np.empty((5, count * LINE)), np.zeros(count * LINE)
    for s in range(count):
        place = int(rng.random() * LINE)
        for axis in range(2):
            # The line spans a few posterior deviations, which fall as the root of the rows.
            step = 0.7 * splits.frame[1, axis, s] * rng.standard_normal() / math.sqrt(len(rows))
            step *= math.exp(-6 * rng.random() ** 3)  # or far less, for tight clusters
            for g in range(LINE):
                points[axis, s * LINE + g] = position[axis, s] + (g - place) * step
    weigh(splits, scale, points, logs)
    add_rows(splits, rows, 1.0, points, logs)
    return choose(splits.edges, points, logs, rng)
