"""The search for the best optimum: race many starts, rearrange the winner, and polish it.

A large table is searched on samples of growing size, and only the finalists see every row.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.em.loop import Run, climb
from bayesdir.em.objective import Objective
from bayesdir.em.polish import polish
from bayesdir.em.refine import crossings, is_entrenched, perturbations, rearrangements, relocations
from bayesdir.em.starts import Points, first_statistics, marks, random_statistics
from bayesdir.em.subsample import subsample
from bayesdir.families import Rows
from bayesdir.families.base import Values
from bayesdir.tables import limits

STARTS = 9
SAMPLING_ERROR = 5.0  # in log-likelihood: how far a sample can misjudge two optima
_FIRST_ROWS, _ROWS_PER_COMPONENT = 1024, 200  # enough to see a component of a few percent
_LARGER_SAMPLES = ((8, True), (32, False))  # times the first sample, and whether to rearrange
_COPIES = 20  # of a run's statistics and state, as measured at the peak of a climb
_WIDE = 10_000  # features: from here on, most do not occur in a sample of rows
_PATIENT_SECONDS = 0.8  # by the cost model: what a contested optimum may add to a fit
_LIGHT_SECONDS, _FEWEST_TURNS = 30.0, 3  # of patient turns; plain ones take a tenth of that
_FEWEST_CROSSED = 5  # components; with fewer, split-and-merge reaches the best by itself
_RACE_CYCLES, _MOST_REARRANGEMENTS, _FINALISTS = 40, 30, 3
# In log-likelihood: how near its optimum a racing run gets, and two must be to be one, or rivals.
_RACE_TOLERANCE, _SAME, _CLOSE = 0.02, 0.15, 8.0


@dataclass(frozen=True)
class Search:
    """The optima found, best first, and how many of the starts reached the best on their own."""

    optima: list[Run]
    starts: int
    reached: int


def search(
    objective: Objective, values: Values, k: int, rng: np.random.Generator, starts: int = STARTS
) -> Search:
    """Find the best k-component mixture of the objective's rows, whose table is `values`."""
    rows = objective.rows
    limits.check_working(_COPIES * k * rows.width)
    if k == 1:
        state = objective.maximize(rows.accumulate(np.ones((1, len(rows))))[None])[0]
        return Search([polish(objective, state)], 1, 1)
    if rows.stand_in is not rows:
        found = search(objective.on(rows.stand_in), values, k, rng, starts)
        close = finalists(found.optima, rows.unit, SAMPLING_ERROR)
        close = close[: 1 if _RACE_CYCLES * k * rows.seconds > _PATIENT_SECONDS else None]
        runs = ranked([polish(objective, run.state) for run in close])
        if runs[0].collapsed:  # the stand-in blurs faint groups, so give a plain partition a try
            stage = _Stage.of(objective, values, _FIRST_ROWS, rng)
            start = objective.maximize(first_statistics(stage.rows, stage.points, k, 1, rng))[0]
            runs = ranked([*runs, polish(objective, start)])
        return replace(found, optima=runs)

    size = max(_FIRST_ROWS, _ROWS_PER_COMPONENT * k)
    stage = replace(_Stage.of(objective, values, size, rng), light=starts < STARTS)
    racing = max(starts, STARTS) * k
    limits.check_working(racing * (_COPIES * stage.rows.width + len(stage.rows)))
    statistics, copies = _unique(first_statistics(stage.rows, stage.points, k, starts, rng))
    first = stage.race(stage.objective.maximize(statistics))
    runs = stage.refine(first, rng, starts if stage.rows is rows else 0)
    reached = int(copies @ [stage.same(run, runs[0]) for run in first])
    if stage.rows is rows and not reached and k >= _FEWEST_CROSSED and starts >= STARTS:
        runs = stage.cross(runs, rng)

    if stage.rows is not rows:
        density = objective.likelihood.densities(objective.mixture(runs[0].state))
        even = np.ptp(rows.weights) == 0
    for growth, rearranging in _LARGER_SAMPLES:
        if stage.rows is rows:
            break
        # On a small sample a spare component gains about `size` by chance.
        margin = 2 * SAMPLING_ERROR + objective.family.size
        rivals = distinct(runs, stage.unit, margin)[: _FINALISTS + 1]
        if (
            len(rivals) == 1
            and rearranging
            and even
            and is_entrenched(stage.objective, runs[0], density)
        ):
            break
        # With nothing left to judge, a sample only saves a pass or two over all the rows.
        if len(rivals) == 1 and not rearranging and len(rows) < 10 * growth * size:
            break
        stage = _Stage.of(objective, values, growth * size, rng, density)
        heirs = stage.race(np.stack([run.state for run in rivals]))
        runs = stage.refine(heirs, rng, starts) if rearranging else ranked(heirs)
        reached = reached if stage.same(heirs[0], runs[0]) else 0
    return Search(_finish(objective, stage, runs), starts, reached)


@dataclass(frozen=True)
class _Stage:
    """The objective on one sample of the rows, or on all. `index` is None for all."""

    objective: Objective
    values: Values
    index: Ints | None
    light: bool = False  # whether to stop rearranging early where that is dear

    @classmethod
    def of(
        cls, objective: Objective, values: Values, size: int,
        rng: np.random.Generator, density: Floats | None = None,
    ) -> "_Stage":  # fmt: skip
        index, sample = subsample(objective.rows, size, rng, density)
        if index is not None and objective.family.kind == "counts" and sample.width > _WIDE:
            own = objective.family.prepare(values[index], sample.weights)  # only its own features
            sample = replace(own, unit=sample.unit, thinning=sample.thinning)
        return cls(objective.on(sample), values, index)

    @property
    def rows(self) -> Rows:
        return self.objective.rows

    @cached_property
    def points(self) -> Points:
        family = self.objective.family
        chosen = self.values if self.index is None else self.values[self.index]
        return Points.of(family.embed(family.observed(chosen)), self.rows.weights)

    @property
    def unit(self) -> float:
        """The weight of a typical row, which sets the scale of noise in the objective."""
        return self.rows.unit * self.rows.thinning

    @property
    def _turn_seconds(self) -> float:
        """About how long a patient turn takes for each component: passes, and their M-steps."""
        return 800 * (self.rows.seconds + 1e-7 * self.rows.width)

    def same(self, run: Run, other: Run) -> bool:
        """Say whether two runs are at one optimum, which alphas near zero approach slowly."""
        sizes = [np.sort(each.statistics[:, 0]) for each in (run, other)]
        alike = (
            np.abs(sizes[0] - sizes[1]).max() < 0.01 * self.unit
            and abs(run.value - other.value) < _CLOSE * self.unit
        )
        return _same(run, other, self.unit) or (alike and run.collapsed == other.collapsed)

    def race(self, states: Floats, to_beat: float = -np.inf) -> list[Run]:
        if not len(states):
            return []
        return climb(self.objective, states, _RACE_TOLERANCE * self.unit, _RACE_CYCLES, to_beat)

    def refine(self, runs: list[Run], rng: np.random.Generator, starts: int) -> list[Run]:
        """Add the runs that rearranging the best one leads to, for as long as that gains.

        Where other optima come close, some component is barely needed and could settle in many
        places. Those are then tried too, with a patience that grows with `starts`.
        """
        runs, k = ranked(runs), len(runs[0].state)
        arguments = (self.objective, self.points)
        patience = waited = 0
        turns = max(_FEWEST_TURNS, int(_LIGHT_SECONDS / (k * self._turn_seconds)))
        for turn in range(min(turns, _MOST_REARRANGEMENTS) if self.light else _MOST_REARRANGEMENTS):
            best = runs[0]
            states = [
                rearrangements(*arguments, best, rng),
                perturbations(self.objective, best, rng),
            ]
            if patience:
                fresh = random_statistics(self.rows, self.points, k, STARTS, rng)
                states += [self.objective.maximize(fresh), relocations(*arguments, best, rng)]
            to_beat = -np.inf if best.collapsed else best.value
            runs = ranked(runs + self.race(np.concatenate(states), to_beat))
            waited = waited + 1 if runs[0].collapsed or _same(runs[0], best, self.unit) else 0
            close = runs[0].collapsed or len(distinct(runs, self.unit, _CLOSE)) > 2
            affordable = (turn + 1) * k * self._turn_seconds < _PATIENT_SECONDS
            patience = max(starts - 4, 0) if close and affordable else 0
            if waited > patience:
                break
        return runs

    def cross(self, runs: list[Run], rng: np.random.Generator) -> list[Run]:
        """Cross the best run with the winners of light searches.

        That ends when one only finds the best again, or k in a row bring no gain.
        """
        k, idle = len(runs[0].state), 0
        for _ in range(int(3 * _PATIENT_SECONDS / (k * self._turn_seconds))):
            best, starts = runs[0], first_statistics(self.rows, self.points, k, 2, rng)
            rival = self.refine(self.race(self.objective.maximize(starts)), rng, 0)[0]
            if best.collapsed or self.same(rival, best):
                break
            offspring = self.race(crossings(self.objective, best, rival, rng), best.value)
            runs = ranked([*runs, rival, *offspring])
            if not _same(runs[0], best, self.unit):
                runs, idle = self.refine(runs, rng, 0), 0
            elif (idle := idle + 1) == k:
                break
        return runs


def ranked(runs: list[Run]) -> list[Run]:
    """Return the runs, best first."""
    return sorted(runs, key=lambda run: run.rank)


def finalists(runs: list[Run], unit: float, margin: float) -> list[Run]:
    """Return the few ranked runs that could still win, if their values are `margin` out."""
    return distinct(runs, unit, margin)[:_FINALISTS]


def _finish(objective: Objective, stage: _Stage, runs: list[Run]) -> list[Run]:
    """Polish the leading runs on all rows, and more of them for as long as those collapse."""
    whole = stage.index is None
    wanted = len(finalists(runs, stage.unit, 1.0 if whole else SAMPLING_ERROR))
    waiting, polished = distinct(runs, stage.unit, np.inf), list[Run]()
    while waiting and (len(polished) < wanted or polished[0].collapsed):
        before = waiting.pop(0)
        run = polish(objective, before.state, None if whole else stage.objective)
        run.trace[:0] = before.trace[:-1] if whole else []
        polished = ranked([*polished, run])
    lesser = [run for run in waiting if whole and run.value < polished[0].value]
    return distinct(ranked(polished + lesser), objective.rows.unit, np.inf)


def _unique(statistics: Floats) -> tuple[Floats, Ints]:
    """Return each distinct partition once, in any order of its components, and its copies."""
    every = marks(statistics)
    first = [(np.abs(every - own) <= 1e-10 * np.abs(own)).all(axis=1).argmax() for own in every]
    kept, copies = np.unique(first, return_counts=True)
    return statistics[kept], copies


def _same(run: Run, other: Run, unit: float) -> bool:
    return run.collapsed == other.collapsed and abs(run.value - other.value) <= _SAME * unit


def distinct(runs: list[Run], unit: float, margin: float) -> list[Run]:
    """Return one run for each optimum within `margin` of the first of the sorted runs."""
    kept = runs[:1]
    for run in runs[1:]:
        near = not run.collapsed and kept[0].value - run.value < margin * unit
        if near and not _same(run, kept[-1], unit):
            kept.append(run)
    return kept
