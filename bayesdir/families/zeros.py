"""What a part's smallest values say of its zeros: too small to record, or absent.

Near 0 a share has P(x < t) proportional to t^power. Rounded zeros are the continuation of that law
below a limit, so the values just above the limit predict how many there are. Absent parts come in
any number, and leave no sharp floor under the others.
"""

from typing import NamedTuple

import numpy as np

from bayesdir.arrays import Bools, Floats

_POWERS = np.geomspace(0.01, 50, 120)[:, None]
_FEWEST_VALUES = 20  # in the tail, if the part has twice as many
_FEWEST_ZEROS = 3  # that say anything of a power
_HIGHEST_FLOOR = 0.05  # no detection limit is a larger share of the row
_LEAST_POWER = 0.15  # of a cluster; with a smaller one, it could explain any number of zeros
_CLEAR = 4.5  # nats; rounded zeros fall this far behind in about one table in a thousand


class Tail(NamedTuple):
    """The limit and power that suit rounded zeros, and the nats by which those beat absent ones."""

    limit: float
    power: float
    evidence: float


def lower_tail(
    values: Floats, weights: Floats, step: float, smallest: float, limit: float | None = None
) -> Tail:
    """Fit the tail of a part recorded to `step` (or exactly), and never under `smallest`."""
    limits = [limit] if limit else [smallest - step / 2] + [step / 2] * bool(step)
    zeros, present = weights[values == 0].sum(), np.count_nonzero(values)
    if not (zeros and present):
        return Tail(limits[-1], 1.0, 0.0)
    order = np.argsort(values)[-present:]
    values, weights = values[order], weights[order]
    wanted = min(np.clip(zeros / 2, _FEWEST_VALUES, 3 * _FEWEST_VALUES), weights.sum() / 2)
    last = values[np.searchsorted(np.cumsum(weights), wanted)]
    inside = values <= max(last, 2 * max(limits))
    values, weights = values[inside], weights[inside]
    top = max(values[-1] + step / 2, 2 * max(limits))

    # The chance of each value and of a zero, under each power: (powers, values), (limits, powers).
    if step:
        chances = ((values + step / 2) / top) ** _POWERS
        chances -= (np.maximum(values - step / 2, 0) / top) ** _POWERS
    else:
        chances = _POWERS * (values / top) ** _POWERS
    below, counts = ((np.array(limits) / top) ** _POWERS).T, np.array([zeros, weights.sum()])
    seen = _log(chances) @ weights
    absent = np.max(seen - counts[1] * _log(1 - (step / 2 / top) ** _POWERS[:, 0]))
    absent += counts @ np.log(counts / counts.sum())
    rounded = seen + zeros * _log(below) - absent
    floor, plain = rounded[0].max(), rounded[-1].max()
    chosen = 0 if floor > plain + _CLEAR else -1
    power = _POWERS[rounded[chosen].argmax(), 0] if zeros >= _FEWEST_ZEROS else 1.0
    tail = Tail(limits[chosen], power, plain)
    if floor > _CLEAR:
        return tail._replace(evidence=floor if limits[0] < _HIGHEST_FLOOR else min(plain, 0))
    if plain < -_CLEAR and zeros >= _FEWEST_VALUES:
        blended = _two_clusters(chances, below[-1], weights, zeros) - absent
        return tail._replace(evidence=max(plain, min(blended - _CLEAR / 2, 0)))
    return tail


def _two_clusters(chances: Floats, below: Floats, weights: Floats, zeros: float) -> float:
    """Return the best log-likelihood if one cluster has the zeros, and another mixes in."""
    low = np.flatnonzero((_POWERS >= _LEAST_POWER) & (_POWERS < 1))[::2, None]
    high = np.flatnonzero(_POWERS > 1.5)[::4]
    share = np.minimum(zeros / (zeros + weights.sum()) / below[low], 1)
    seen = _log(share[..., None] * chances[low] + (1 - share[..., None]) * chances[high]) @ weights
    return float(np.max(seen + zeros * _log(share * below[low] + (1 - share) * below[high])))


def _log(chances: Floats) -> Floats:
    return np.log(np.maximum(chances, 1e-300))


def absent_parts(evidence: Floats, has_zeros: Bools, gridded: Bools) -> Bools:
    """Decide in which parts a zero is absent. Those with no clear evidence follow the others.

    A grid is a known cause of zeros, so it gets the benefit of the doubt; exact numbers do not.
    """
    absent = evidence < -_CLEAR - np.log(has_zeros.sum() or 1)
    if absent.any():
        return evidence <= _CLEAR
    return ~gridded & bool(evidence.sum() <= _CLEAR) & ~gridded[has_zeros].any()
