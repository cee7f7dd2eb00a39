"""Which clusters of points are separate modes, and which are slices of one.

Only the points decide, never the fitted densities: components of the wrong shape lie side by side
along one population, and look well separated to themselves.
"""

import math
from functools import cache
from itertools import combinations

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints

_FOLDS = 5
# The halves of a flat density lie sqrt(12) of their own standard deviations apart, give or take
# 1.15 sqrt(1/m + 1/n), and no cut through one hump gives more.
_FLAT_GAP, _GAP_ERROR, _SURE = math.sqrt(12), 1.15, 2.5
_DEEP = 3.3  # standard errors: more than the emptiest window of a flat density reaches by chance
_LOW = 0.8  # a valley above this share of the lower peak is no gap, however many rows show it


def modes_of(points: Floats, labels: Ints, k: int) -> Ints:
    """Return a mode for each of k clusters, numbered from 0 in their order (after Hennig 2010).

    The closest two with no gap or valley between them are joined, until all the rest have one.
    """

    @cache
    def distance(one: frozenset[int], other: frozenset[int]) -> float:
        either = np.isin(labels, list(one | other))
        second = np.isin(labels[either], list(other))
        if min(second.sum(), (~second).sum()) < 2:  # a lone row goes with its nearest cluster
            centres = [
                points[either][side].mean(axis=0) for side in (second, ~second) if side.any()
            ]
            return float(np.linalg.norm(centres[0] - centres[-1])) if len(centres) == 2 else 1e300
        scores = _discriminant(points[either], second)
        gap = 1 / np.sqrt((scores[second].var() + scores[~second].var()) / 2 + 1e-300)
        error = _GAP_ERROR * math.sqrt(1 / second.sum() + 1 / (~second).sum())
        apart = gap > _FLAT_GAP + _SURE * error or _valley(scores, second) > _DEEP
        return np.inf if apart else gap

    modes = [frozenset([j]) for j in range(k)]
    while len(modes) > 1:
        one, other = min(combinations(modes, 2), key=lambda pair: distance(*pair))
        if distance(one, other) == np.inf:
            break
        modes = [one | other if mode == one else mode for mode in modes if mode != other]
    return np.array([next(at for at, mode in enumerate(modes) if j in mode) for j in range(k)])


def _discriminant(points: Floats, second: Bools) -> Floats:
    """Return Fisher's discriminant, 0 and 1 at the two means.

    Each point is scored by an axis that was found without it: with many coordinates, an axis
    fitted to the points themselves parts any two sets.
    """
    fold_of, scores = np.empty(len(points), dtype=int), np.empty(len(points))
    fold_of[np.argsort(second, kind="stable")] = np.arange(len(points)) % _FOLDS
    for fold in np.unique(fold_of):
        known, side = points[fold_of != fold], second[fold_of != fold]
        means = np.array([known[~side].mean(axis=0), known[side].mean(axis=0)])
        centred = known - means[side.astype(int)]
        scatter = centred.T @ centred
        # As many imagined rows as coordinates, with no correlation, keep the inverse steady.
        ridge = np.diag(scatter) * len(scatter) / len(known) + 1e-9 * np.trace(scatter) + 1e-300
        axis = np.linalg.solve(scatter + np.diag(ridge), means[1] - means[0])
        scores[fold_of == fold] = (
            (points[fold_of == fold] - means[0]) @ axis / ((means[1] - means[0]) @ axis + 1e-300)
        )
    return scores


def _valley(scores: Floats, second: Bools) -> float:
    """Return by how many standard errors a window between the sets is emptier than both peaks."""
    low, high = np.median(scores[~second]), np.median(scores[second])
    ordered, centres, depth = np.sort(scores), np.linspace(low, high, 25), 0.0
    for width in (high - low) / np.array([2.0, 4.0]) if high > low else ():
        counts = np.diff(
            np.searchsorted(ordered, [centres - width / 2, centres + width / 2]), axis=0
        )[0]
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        z = (peaks - counts) / np.sqrt(np.maximum(peaks + counts, 1))
        depth = max(depth, z[counts < _LOW * peaks].max(initial=0.0))
    return float(depth)
