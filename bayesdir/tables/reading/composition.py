"""Finding the columns that add up to a whole."""

import numpy as np

from bayesdir.arrays import Bools, Floats
from bayesdir.errors import DataError
from bayesdir.tables import wording
from bayesdir.tables.checks import is_whole
from bayesdir.tables.closure import NEAR, TOTALS, near
from bayesdir.tables.reading import vocabulary

SAMPLE_ROWS = 300
_EXHAUSTIVE = 12  # up to this many columns, every subset is tried
_EXACT = 1e-7
_COINCIDENCE = 1e-3


def find_composition(sample: Floats, names: list[str]) -> Bools | None:
    """Return which columns of a (rows, columns) sample sum to a usual total, if any do."""
    sample = np.where(np.abs(sample) < 1e100, sample, 0.0)  # bad cells are reported later
    found = _best_composition(sample, names)
    if found is None or found.all():
        return found
    rest = np.flatnonzero(~found)
    second = _best_composition(sample[:, rest], [names[j] for j in rest])
    if second is not None and np.ptp(sample[:, rest[second]], axis=0).any():
        first = wording.listed([names[j] for j in np.flatnonzero(found)])
        raise DataError(
            f"Two sets of columns each add up to a whole: {first}; and "
            f"{wording.listed([names[j] for j in rest[second]])}. Choose with {wording.COLUMNS}."
        )
    return found


def _best_composition(sample: Floats, names: list[str]) -> Bools | None:
    if len(names) < 2:
        return None
    sums, whole = sample.sum(axis=1), is_whole(sample)
    is_doubted = np.array([vocabulary.suggests_no_part(name) for name in names])
    if whole and len(sums) > 1 and np.ptp(sums) == 0 and not is_doubted.any():
        return np.ones(len(names), bool)
    best = None
    negative = (sample < 0).mean(axis=0) > 0.25
    for total in TOTALS[whole:]:  # whole numbers that sum to 1 are indicators
        possible = ((sample > total * (1 + NEAR)).mean(axis=0) <= 0.25) & ~negative
        if possible.sum() < 2 or (sample @ possible >= total * (1 - NEAR)).mean() < 0.75:
            continue
        found = _summing_to(total, sample, possible, is_doubted, names)
        if found is None:
            continue
        if best is None or (found & best).any():
            best = found
        else:
            return best  # the other one is found among the remaining columns
    return best


def _summing_to(
    total: float, sample: Floats, possible: Bools, is_doubted: Bools, names: list[str]
) -> Bools | None:
    trials = _trials(sample[:, possible] / total)
    errors = _error(trials @ sample[:, possible].T / total)
    chosen = possible.copy()
    chosen[possible] = trials[errors.argmin()]
    sums = sample @ chosen
    if near(sums, total).mean() < 0.75:
        return None
    if not chosen.all() and _could_be_chance(sample[:, chosen], total, len(trials)):
        return None
    # The closest sum may owe its lead to dropping a small part; take back any that does no harm.
    has_fractions = not is_whole(sample[:, chosen])
    for j in np.flatnonzero(possible & ~chosen):
        with_it = sums + sample[:, j]
        harm = (_error(with_it / total) + _EXACT) / (_error(sums / total) + _EXACT)
        is_code = has_fractions and is_whole(sample[:, j])
        if is_doubted[j] or harm > (1.1 if is_code else 10) or near(with_it, total).mean() < 0.75:
            continue
        if harm > 3:
            raise DataError(
                f"The rows sum to about {total:.7g} with or without {wording.quoted(names[j])}, "
                f"so it may or may not be a part. Name the parts with {wording.COLUMNS}."
            )
        chosen[j], sums = True, with_it
    return chosen & ~(is_doubted & ~sample.any(axis=0))


def _trials(sample: Floats) -> Bools:
    """Return subsets of two or more columns worth trying, one to a row."""
    n_rows, width = sample.shape
    places = np.arange(width)
    if width <= _EXHAUSTIVE:
        trials = (np.arange(2**width)[::-1, None] >> places & 1).astype(bool)
    else:
        edges = range(_EXHAUSTIVE)
        subsets = [(places >= left) & (places < width - right) for left in edges for right in edges]
        subsets += [places != j for j in np.argsort(-sample.mean(axis=0))[:100]]
        if n_rows > width:
            subsets.append(np.linalg.lstsq(sample, np.ones(n_rows))[0] > 0.5)
        trials = np.array(subsets)
    return trials[trials.sum(axis=1) >= 2]


def _error(sums: Floats) -> Floats:
    """Return the mean distance from 1 along the last axis, ignoring the worst tenth."""
    distances = np.sort(np.abs(sums - 1), axis=-1)
    return distances[..., : sums.shape[-1] - sums.shape[-1] // 10].mean(axis=-1)


def _could_be_chance(parts: Floats, total: float, n_trials: int) -> bool:
    """Tell whether unrelated columns with these spreads might have summed this closely."""
    sums = parts.sum(axis=1)
    is_near = near(sums, total)
    miss = float(np.abs(sums[is_near] - total).max())
    if is_whole(parts):
        if total != 100 and miss > 0:
            return True
        miss += 0.5
    elif miss < _EXACT * total:
        return False
    spread = float(np.sqrt(parts[is_near].var(axis=0).sum()))
    if miss >= 0.8 * spread:
        return True
    return bool(n_trials * (miss / spread) ** int(is_near.sum()) > _COINCIDENCE)
