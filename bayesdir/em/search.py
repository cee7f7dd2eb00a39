"""The search for the best optimum: race many starts, rearrange the winner, and polish it.

A large table is searched on samples of growing size, and only the finalists see every row.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.em.loop import Run, climb
from bayesdir.em.objective import Objective
from bayesdir.em.polish import polish
from bayesdir.em.refine import rearrangements, shaken
from bayesdir.em.starts import Points, first_statistics
from bayesdir.families import Rows
from bayesdir.families.base import Values

STARTS = 9
_FIRST_ROWS, _ROWS_PER_COMPONENT, _GROWTH = 1024, 200, 8
_RACE_CYCLES, _MOST_REARRANGEMENTS, _FINALISTS = 40, 30, 3
# In log-likelihood: how near its optimum a racing run gets, and how near two must be to be one.
_RACE_TOLERANCE, _SAME = 0.02, 0.15


@dataclass(frozen=True)
class Search:
    """The optima found, best first, and how many of the starts reached the best on their own."""

    optima: list[Run]
    starts: int
    reached: int


def search(
    objective: Objective,
    rows: Rows,
    values: Values,
    k: int,
    rng: np.random.Generator,
    starts: int = STARTS,
) -> Search:
    """Find the best k-component mixture of `rows`, which were prepared from `values`."""
    if k == 1:
        state = objective.maximize(rows.accumulate(np.ones((1, len(rows))))[None])[0]
        return Search([polish(objective, state)], 1, 1)

    size = max(_FIRST_ROWS, _ROWS_PER_COMPONENT * k)
    index, sample = _subsample(rows, size, rng)
    here, points = objective.on(sample), _points(objective, values, index, sample)
    statistics, copies = _unique(first_statistics(sample, points, k, starts, rng))
    first = _race(here, here.maximize(statistics))
    runs = _refine(here, sample, points, first, rng)
    reached = int(copies @ [_same(run, runs[0], sample.unit) for run in first])

    density = None
    for level in range(2):
        if sample is rows:
            break
        leader, size = runs[0], size * _GROWTH // (1 + level)
        finalists = _distinct(runs, sample.unit, 10 + leader.state.shape[1])[: _FINALISTS + 1]
        if density is None:
            density = rows.posterior(objective.coefficients(leader.state[None])[0])[0]
        index, sample = _subsample(rows, size, rng, density)
        here = objective.on(sample)
        runs = _race(here, np.stack([run.state for run in finalists]))
        heir = runs[0]
        if level == 0:
            runs = _refine(here, sample, _points(objective, values, index, sample), runs, rng)
        runs.sort(key=lambda run: run.rank)
        reached *= _same(heir, runs[0], _row_weight(sample))

    margin = 1.0 if sample is rows else 5.0
    finalists = _distinct(runs, _row_weight(sample), margin)[:_FINALISTS]
    polished = [
        polish(objective, run.state, here if sample is not rows else None) for run in finalists
    ]
    if sample is rows:
        for run, before in zip(polished, finalists, strict=True):
            run.trace[:0] = before.trace[:-1]
        polished += [run for run in runs if all(run is not other for other in finalists)]
    polished.sort(key=lambda run: run.rank)
    return Search(_distinct(polished, rows.unit, np.inf), starts, reached)


def _unique(statistics: Floats) -> tuple[Floats, Ints]:
    """Return each distinct partition once, in any order of its components, and its copies."""
    marks = np.sort(statistics @ np.cos(np.arange(statistics.shape[-1])), axis=1)
    first = np.isclose(marks[:, None], marks, rtol=1e-10, atol=0).all(axis=2).argmax(axis=1)
    kept, copies = np.unique(first, return_counts=True)
    return statistics[kept], copies


def _race(objective: Objective, states: Floats, to_beat: float = -np.inf) -> list[Run]:
    assert isinstance(objective.rows, Rows)
    tolerance = _RACE_TOLERANCE * _row_weight(objective.rows)
    return climb(objective, states, tolerance, _RACE_CYCLES, to_beat)


def _refine(
    objective: Objective, rows: Rows, points: Points, runs: list[Run], rng: np.random.Generator
) -> list[Run]:
    """Add the runs that rearranging the best one leads to, for as long as that gains. Sorted."""
    runs = sorted(runs, key=lambda run: run.rank)
    for _ in range(_MOST_REARRANGEMENTS):
        best = runs[0]
        rearranged = rearrangements(objective, rows, points, best, rng)
        states = np.concatenate([rearranged, shaken(objective, rows, best, rng)])
        if not len(states):
            break
        runs += _race(objective, states, -np.inf if best.collapsed else best.value)
        runs.sort(key=lambda run: run.rank)
        if runs[0].collapsed or _same(runs[0], best, _row_weight(rows)):
            break
    return runs


def _row_weight(rows: Rows) -> float:
    """The weight of a typical row, which sets the scale of noise in the objective."""
    return rows.unit * rows.thinning


def _same(run: Run, other: Run, unit: float) -> bool:
    return run.collapsed == other.collapsed and abs(run.value - other.value) <= _SAME * unit


def _distinct(runs: list[Run], unit: float, margin: float) -> list[Run]:
    """Return one run for each optimum within `margin` of the first of the sorted runs."""
    kept = runs[:1]
    for run in runs[1:]:
        near = not run.collapsed and kept[0].value - run.value < margin * unit
        if near and not _same(run, kept[-1], unit):
            kept.append(run)
    return kept


def _points(objective: Objective, values: Values, index: Ints | None, sample: Rows) -> Points:
    chosen = values if index is None else values[index]
    return Points.of(objective.family.embed(objective.family.observed(chosen)), sample.weights)


def _subsample(
    rows: Rows, size: int, rng: np.random.Generator, density: Floats | None = None
) -> tuple[Ints | None, Rows]:
    """Return about `size` rows, weighted to stand for all; or all, if that is not many more.

    Given a density, the rows of lowest density are all kept, so that a rare cluster is seen.
    """
    if len(rows) <= 2 * size:
        return None, rows
    kept = np.empty(0, dtype=np.int64)
    if density is not None:
        stride = max(1, len(rows) // (4 * size))
        kept = np.flatnonzero(density < np.quantile(density[::stride], size / 16 / len(rows)))
    if rows.weights.min() == rows.weights.max():
        drawn = np.sort(rng.choice(len(rows), size, replace=False, shuffle=False))
        times = np.ones(size, dtype=np.intp)
    else:
        chances = rows.weights / rows.total_weight
        drawn, times = np.unique(rng.choice(len(rows), size, p=chances), return_counts=True)
    times = times[fresh := ~np.isin(drawn, kept)]
    each = (rows.total_weight - rows.weights[kept].sum()) / times.sum()
    index, weights = np.append(drawn[fresh], kept), np.append(each * times, rows.weights[kept])
    unit = rows.unit if len(kept) else each
    return index, replace(rows.take(index, weights, unit), thinning=each / unit)
