"""What a part's smallest values say of its zeros: too small to record, or absent.

Near 0 a share has P(x < t) proportional to t^power. Rounded zeros are the continuation of that law
below a limit, so the values just above the limit predict how many there are. Absent parts come in
any number, and leave no sharp floor under the others.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from bayesdir.arrays import Bools, Floats

_POWERS = np.geomspace(0.01, 50, 120)[:, None]
_FEWEST_VALUES = 20  # in the tail, if the part has twice as many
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
    zeros, order = weights[values == 0].sum(), np.argsort(values)[np.count_nonzero(values == 0) :]
    if not (zeros and len(order)):
        return Tail(limits[-1], 1.0, 0.0)
    values, weights = values[order], weights[order]
    wanted = min(max(_FEWEST_VALUES, zeros / 2), weights.sum() / 2)
    last = values[np.searchsorted(np.cumsum(weights), wanted)]
    inside = values <= max(last, 2 * max(limits))
    values, weights = values[inside], weights[inside]
    top = max(values[-1] + step / 2, 2 * max(limits))

    def log_below(bound: Floats | float) -> Floats:
        return _POWERS * np.log(np.maximum(bound, 1e-300) / top)

    if step:
        ends = log_below(values + step / 2)
        seen = (ends + np.log(-np.expm1(log_below(values - step / 2) - ends))) @ weights
    else:
        seen = (np.log(_POWERS) + log_below(values)) @ weights
    rounded = np.array([seen + zeros * log_below(each)[:, 0] for each in limits])
    # A floor above half a step is one more thing to believe.
    chosen = len(limits) - 1 if rounded[0].max() < rounded[-1].max() + _CLEAR else 0
    counts = np.array([zeros, weights.sum()])
    recordable = np.log(-np.expm1(log_below(step / 2)[:, 0])) if step else 0.0
    absent = np.max(seen - counts[1] * recordable) + xlogy(counts, counts / counts.sum()).sum()
    power = _POWERS[rounded[chosen].argmax(), 0]
    return Tail(limits[chosen], power, rounded[chosen].max() - absent)


def absent_parts(evidence: Floats, has_zeros: Bools, gridded: Bools) -> Bools:
    """Decide in which parts a zero is absent. Those with no clear evidence follow the others.

    A grid is a known cause of zeros, so it gets the benefit of the doubt; exact numbers do not.
    """
    absent = evidence < -_CLEAR - np.log(max(has_zeros.sum(), 1))
    if absent.any():
        return evidence <= _CLEAR
    return ~gridded & (evidence.sum() <= _CLEAR) & ~gridded[has_zeros].any()
