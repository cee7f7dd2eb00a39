"""A component of a binary tree, integrated out split by split on a shifted lattice.

A split has two coordinates: its tilt and its level, which are its log odds and its log precision
less the prior's centres. A lattice on the unit square is shifted, wrapped round and stretched over
that plane. A uniform shift and a weighted choice of one point are together a draw from the
continuous prior, so summing over the points given the shift is exact however few they are.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.special import simd
from bayesdir.special.gamma import ASYMPTOTIC, rising_polynomial
from bayesdir.special.jit import inlined, kernel, vector_kernel

_GOLDEN = 0.382  # a generator near this share of the points spreads them best
_LINE = 16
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
    """Complete (5, splits, points) from their tilts and levels, and add their log prior."""
    dof, (low, high) = splits.dof, splits.support
    level_scale, level_dof = splits.level_scale, splits.level_dof
    constant = _log_peak(scale, dof) + _log_peak(level_scale, level_dof)
    low, high = math.exp(max(low, -200.0)), math.exp(high)  # a product of two must not underflow
    for s in range(len(logs)):
        odds, precision, own = splits.centres[0, s], splits.centres[1, s], logs[s]
        tilts, levels = points[TILT, s], points[LEVEL, s]
        left, right, normalizer = points[LEFT, s], points[RIGHT, s], points[NORMALIZER, s]
        for g in range(len(own)):
            left[g] = simd.exp(min(odds + tilts[g], 300.0))
        for g in range(len(own)):
            right[g] = simd.exp(min(precision + levels[g], 300.0)) / (1 + left[g])
        for g in range(len(own)):
            a, b = left[g] * right[g], right[g]
            inside = (a > low) & (b > low) & (a < high) & (b < high)
            left[g], right[g] = a if inside else 1.0, b if inside else 1.0
            own[g] = own[g] + constant if inside else -math.inf
        for g in range(len(own)):
            own[g] += _log_student(tilts[g], scale, dof) + _log_student(
                levels[g], level_scale, level_dof
            )
        for g in range(len(own)):
            normalizer[g] = _log_beta(left[g], right[g])


@vector_kernel
def lay(splits: Splits, shifts: Floats, scale: float, points: Floats, logs: Floats) -> None:
    """Lay the lattices with these (2, splits) shifts, and set `logs` to the points' prior masses.

    The stretch is the quantile function of Student's law with two degrees of freedom.
    """
    logs[:] = 0.0
    count = logs.shape[1]
    for axis in range(2):
        stride = (int(_GOLDEN * count) | 1 if axis else 1) / count
        for s in range(len(logs)):
            middle, width = splits.frame[0, axis, s], splits.frame[1, axis, s]
            shift, out, own = shifts[axis, s], points[axis, s], logs[s]
            for g in range(len(own)):
                p = shift + g * stride
                p -= np.floor(p)
                slope = 1 / math.sqrt(2 * p * (1 - p) + 1e-30)
                out[g] = middle + width * (2 * p - 1) * slope
                own[g] += simd.log(width * slope * slope * slope / math.sqrt(count))
    weigh(splits, scale, points, logs)


def shifts_through(splits: Splits, positions: Floats) -> Floats:
    """Return the shifts whose lattices start at these tilts and levels, (..., 2, splits)."""
    x = (positions - splits.frame[0]) / splits.frame[1]
    return 0.5 + x / (2 * np.sqrt(2 + x * x))


@vector_kernel
def add_row(splits: Splits, row: int, sign: float, points: Floats, logs: Floats) -> None:
    """Add a row's log-likelihood at each point, less a term that is the same at all."""
    for s in range(len(logs)):
        one, other, own = splits.amounts[row, s, 0], splits.amounts[row, s, 1], logs[s]
        left, right, normalizer = points[LEFT, s], points[RIGHT, s], points[NORMALIZER, s]
        if not splits.counted:
            for g in range(len(own)):
                own[g] += sign * (left[g] * one + right[g] * other - normalizer[g])
        elif one + other > 0:
            for g in range(len(own)):
                own[g] += sign * (_log_beta(left[g] + one, right[g] + other) - normalizer[g])


@vector_kernel
def normalize(logs: Floats, chances: Floats) -> float:
    """Fill in each split's posterior over its points, and return the log evidence."""
    evidence, product, shares = 0.0, 1.0, np.empty(logs.shape[1])
    for s in range(len(logs)):
        own, out, total = logs[s], chances[s], 0.0
        top = _largest(own)
        for g in range(len(own)):
            shares[g] = simd.exp(own[g] - top)
            total += shares[g]
        for g in range(len(own)):
            out[g] = shares[g] / total if shares[g] > 1e-20 else 0.0  # subnormals are slow
        evidence, product = evidence + top, product * total
        if product > 1e250:
            evidence, product = evidence + math.log(product), 1.0
    return evidence + math.log(product)


@inlined
def _largest(values: Floats) -> float:
    a = b = c = d = -math.inf  # four chains of comparisons overlap, where one would wait
    for g in range(len(values) // 4):
        a, b = max(a, values[4 * g]), max(b, values[4 * g + 1])
        c, d = max(c, values[4 * g + 2]), max(d, values[4 * g + 3])
    return max(max(a, b), max(c, d))


@vector_kernel
def rescale(dof: float, old: float, new: float, tilts: Floats, logs: Floats) -> Floats:
    """Return one component's `logs` under another scale of the tilts."""
    out, constant = np.empty(logs.shape), math.log(old / new)
    before, after = 1 / (dof * old * old), 1 / (dof * new * new)
    for s in range(len(logs)):
        for g in range(logs.shape[1]):
            square = tilts[s, g] * tilts[s, g]
            gain = (dof + 1) / 2 * simd.log((1 + square * before) / (1 + square * after))
            out[s, g] = logs[s, g] + gain + constant
    return out


@kernel
def choose(points: Floats, logs: Floats, rng: np.random.Generator) -> Floats:
    """Draw one point at each split, and return the tilts and levels."""
    chances: Any = np.empty(logs.shape, np.float32)
    out = np.empty((2, len(logs)))
    normalize(logs, chances)
    for s in range(len(logs)):
        g = draw_index(chances[s], rng)
        out[0, s], out[1, s] = points[TILT, s, g], points[LEVEL, s, g]
    return out


@kernel
def draw_index(weights: Floats, rng: np.random.Generator) -> int:
    """Draw an index in proportion to the weights."""
    left, chosen = rng.random() * weights.sum(), 0
    for index in range(len(weights)):
        if weights[index] > 0 and left >= 0:
            left, chosen = left - weights[index], index
    return chosen


@kernel
def slide(
    splits: Splits, rows: Ints, position: Floats, scale: float, rng: np.random.Generator
) -> Floats:
    """Redraw each split among evenly spaced points on a random line. This changes the shifts."""
    count = position.shape[1]
    points, logs = np.empty((5, count, _LINE)), np.zeros((count, _LINE))
    for s in range(count):
        place = int(rng.random() * _LINE)
        for axis in range(2):
            # The line spans a few posterior deviations, which fall as the root of the rows.
            step = 0.7 * splits.frame[1, axis, s] * rng.standard_normal() / math.sqrt(len(rows))
            step *= math.exp(-6 * rng.random() ** 3)  # or far less, for tight clusters
            for g in range(_LINE):
                points[axis, s, g] = position[axis, s] + (g - place) * step
    weigh(splits, scale, points, logs)
    for row in rows:
        add_row(splits, row, 1.0, points, logs)
    return choose(points, logs, rng)
