"""Finding the columns that add up to a constant, or to another column."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from bayesdir.arrays import Bools, Floats
from bayesdir.tables.checks import is_whole
from bayesdir.tables.closure import NEAR, TOTALS, near, usual_total

_EXHAUSTIVE = 12  # up to this many columns, every subset is tried
_EXACT = 1e-7
_COINCIDENCE = 1e-3


class Whole(NamedTuple):
    parts: Bools
    total: int | None = None  # the column that they sum to, if not to a constant
    optional: int | None = None  # a part that the sum neither needs nor rules out


def find_wholes(sample: Floats, is_odd: Bools, pools: list[Bools]) -> list[Whole]:
    """Return the largest sets of columns that add up, each from one of the `pools`."""
    usable = ((sample < 0).mean(axis=0) <= 0.25) & (sample.any(axis=0) | ~is_odd)
    sums, constants = list[Whole](), list[Whole]()
    for pool in (pool & usable for pool in pools):
        largest = np.argsort(-sample.mean(axis=0) * pool)[: 30 if pool.sum() <= 200 else 3]
        for j in np.union1d(largest[pool[largest]], np.flatnonzero(is_odd & pool)[:30]).tolist():
            sums += _summing_to_column(sample[sample[:, j] > 0], pool, j)
        # A column of totals near 100 tells its parts more sharply than 100 does.
        for whole in (w for w in sums if usual_total(sample[:, w.total])):
            constants.append(Whole(whole.parts))
            pool = pool & ~whole.parts
        constants += summing_to_constant(sample, pool, is_odd)
    for whole, inner in product(sums + constants, sums * 3):  # a subtotal stands for its parts
        if whole.parts[inner.total] and not (whole.parts & inner.parts).any():
            whole.parts[inner.parts], whole.parts[inner.total] = True, False
    sums = [whole for whole in sums if not any((c.parts <= whole.parts).all() for c in constants)]
    wholes = list({whole.parts.tobytes(): whole for whole in sums + constants}.values())
    return [w for w in wholes if sum((w.parts <= other.parts).all() for other in wholes) == 1]


def rounding_steps(sample: Floats) -> Floats:
    """Return each column's last decimal place, from 1 down to 1e-9."""
    steps = np.full(sample.shape[1], 1e-9)
    for places in range(8, -1, -1):
        steps[(np.abs(sample - sample.round(places)) < 1e-12).all(axis=0)] = 10.0**-places
    return steps


def summing_to_constant(sample: Floats, pool: Bools, is_odd: Bools) -> list[Whole]:
    wholes: list[Whole] = []
    for total in TOTALS[is_whole(sample[:, pool]) :][::-1]:  # whole sums of 1 are indicators
        possible = pool & ((sample >= total * (1 - NEAR)).mean(axis=0) < 0.75)
        possible &= (sample > total * (1 + NEAR)).mean(axis=0) <= 0.25
        for _ in range(2):  # a second whole may hide among the columns that are left
            possible &= ~np.any([whole.parts for whole in wholes], axis=0)
            if possible.sum() > 1 and (sample @ possible >= total * (1 - NEAR)).mean() >= 0.75:
                wholes += (found := list(_summing_to(total, sample, possible, is_odd)))
                possible &= bool(found)
    # Any other total, such as 24 hours, must be shared by all rows and by all likely columns.
    for columns in () if wholes or len(sample) < 3 else (pool & ~is_odd, pool):
        sums, varies = sample @ columns, np.ptp(sample[:, columns], axis=0) > 0
        is_constant = (varies | ~is_odd[columns]).all() and np.ptp(sums) <= _EXACT * sums[0]
        if is_constant and not _could_be_chance(sample[:, columns], 0.5 * is_whole(sums), 1):
            return [Whole(columns)]
    return wholes


def _summing_to(total: float, sample: Floats, possible: Bools, is_odd: Bools) -> Iterator[Whole]:
    trials = _trials(sample, possible, np.full(len(sample), total))
    errors = _error(trials @ sample.T / total)
    for chosen in _best_and_rival(trials, errors, sample):
        sums, optional = sample @ chosen, None
        if (is_near := near(sums, total)).mean() < 0.75:
            return
        miss, are_counts = float(np.abs(sums[is_near] - total).max()), is_whole(sample[:, chosen])
        if not chosen.all() and (are_counts or miss >= _EXACT * total):
            is_loose = are_counts and total != 100 and miss > 0
            parts = sample[is_near][:, chosen]
            if is_loose or _could_be_chance(parts, miss + 0.5 * are_counts, len(trials)):
                return
        # The closest sum may owe its lead to dropping a small part: take back any that is harmless.
        step = 0 if are_counts else rounding_steps(sample[:, chosen]).min()
        noise = step * np.sqrt(chosen.sum() / 24) / total  # a closer sum is luck in the rounding
        for j in np.flatnonzero(possible & ~chosen):
            with_it = sums + sample[:, j]
            harm = (_error(with_it / total) + _EXACT) / max(_error(sums / total) + _EXACT, noise)
            is_code = not are_counts and is_whole(sample[:, j])
            if harm <= (1.1 if is_code else 10) and near(with_it, total).mean() >= 0.75:
                chosen[j], sums = True, with_it
                optional = int(j) if harm > 3 or is_odd[j] else optional
        yield Whole(chosen, optional=optional)


def _summing_to_column(sample: Floats, pool: Bools, column: int) -> Iterator[Whole]:
    totals = sample[:, column]
    possible = pool & ((sample > totals[:, None]).sum(axis=0) <= 0.1 * len(sample))
    possible &= (sample == totals[:, None]).sum(axis=0) < 0.75 * len(sample)
    if possible.sum() < 2 or (sample @ possible >= totals * (1 - NEAR)).mean() < 0.9:
        return
    trials = _trials(sample, possible, totals)
    misses = np.abs(trials @ sample.T - totals)
    for chosen in _best_and_rival(trials, misses.mean(axis=1) / totals.mean(), sample):
        terms = np.column_stack([sample[:, chosen], totals])
        slack = float(min(rounding_steps(terms).sum() / 2, totals.mean() / 200))
        slack = 0.5 if is_whole(terms) else slack
        fits = np.abs(sample @ chosen - totals) <= slack + _EXACT * totals
        if fits.mean() >= 0.9 and not _could_be_chance(terms[fits], slack, len(trials)):
            yield Whole(chosen, column)


def _trials(sample: Floats, possible: Bools, totals: Floats) -> Bools:
    """Return subsets of two or more columns worth trying, one to a row, the fullest first."""
    sample = sample[:, possible]
    n_rows, width = sample.shape
    places = np.arange(width)
    if width <= _EXHAUSTIVE:
        subsets = (np.arange(2**width)[::-1, None] >> places & 1).astype(bool)
    else:
        edges = range(_EXHAUSTIVE)
        runs = [(places >= left) & (places < width - right) for left in edges for right in edges]
        runs += [places != j for j in np.argsort(-sample.mean(axis=0))[:100]]
        if n_rows > width:
            runs.append((np.linalg.lstsq(sample, totals)[0] > 0.5) | ~sample.any(axis=0))
        subsets = np.array(runs)
    trials = np.zeros((len(subsets), len(possible)), bool)
    trials[:, possible] = subsets
    return trials[subsets.sum(axis=1) >= 2]


def _best_and_rival(trials: Bools, errors: Floats, sample: Floats) -> list[Bools]:
    """Return the closest subset, and one as close that trades some of its columns for others."""
    best = trials[np.argmax(errors <= errors.min() + 1e-12)]
    close = np.flatnonzero(errors <= 3 * errors.min() + _EXACT)
    rivals, sizes = trials[close[errors[close].argsort()]], sample.mean(axis=0)
    traded = np.minimum((rivals & ~best) @ sizes, (best & ~rivals) @ sizes)
    return [best.copy(), *rivals[traded > NEAR * (best @ sizes)][:1]]


def _error(sums: Floats) -> Floats:
    """Return the mean distance from 1 along the last axis, ignoring the worst tenth."""
    distances = np.sort(np.abs(sums - 1), axis=-1)
    return distances[..., : sums.shape[-1] - sums.shape[-1] // 10].mean(axis=-1)


def _could_be_chance(terms: Floats, miss: float, n_trials: int) -> bool:
    """Tell whether unrelated columns with these spreads might have summed this closely."""
    spread = float(np.sqrt(terms.var(axis=0).sum()))
    return miss >= 0.8 * spread or n_trials * (miss / spread) ** len(terms) > _COINCIDENCE
