"""One chain: which moves it runs and how often, learned during tuning and then fixed."""

import math
from typing import NamedTuple

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.mcmc.exploration import Explorer
from bayesdir.mcmc.hamiltonian import glide
from bayesdir.mcmc.independence import Jumper, Modes
from bayesdir.mcmc.labels import draw_labels
from bayesdir.mcmc.outliers import Outliers
from bayesdir.mcmc.resize import resize
from bayesdir.mcmc.starts import first_state, near
from bayesdir.mcmc.state import State, Target
from bayesdir.mcmc.survey import NEGLIGIBLE, Survey, chart_near
from bayesdir.mcmc.sweep import relabel

_TARGET_ACCEPTANCE = 0.8
_NEARLY_NORMAL = 0.55  # acceptance of a chart's proposals above which they do most of the work
_SLOW, _BRISK = 0.5, 0.3  # lag-one correlations: too much, and what more sweeps then aim for
_MOST_REPEATS, _SECONDS_PER_DRAW = 16, 0.015  # seconds by the cost model, never by the clock


class Plan(NamedTuple):
    """The chances of the moves on labels, of a trajectory and of a split or merge among the
    former, and the number of independent tries, in one sweep.
    """

    labels: float
    trajectory: float
    splits: float = 0.3
    tries: int = 0


_SETTLING, _EVERYTHING, _HAMILTONIAN = Plan(1, 0, splits=1), Plan(1, 1), Plan(0.15, 1)


class Chain:
    """A chain that picks its plan from what it sees while tuning.

    A nearly normal posterior gets independent proposals from its charts, and one that a chart
    fits less well gets trajectories. An irregular one with few parameters gets independent
    proposals from an atlas. Anything else, such as sticks, gets every move in every sweep.
    Every plan runs every move now and then, so a wrong choice costs time, not correctness.
    """

    def __init__(
        self, target: Target, survey: Survey, index: int, tune: int, rng: np.random.Generator
    ) -> None:
        self.target, self.rng, self.tune = target, rng, tune
        self.state = first_state(target, survey.modes, survey.charts, index, rng)
        self.shared, self.charts = survey.charts, list(survey.charts)
        self.jumper: Jumper | None = None
        self.outliers: Outliers | None = None
        self.explorer = survey.explorer
        self.plan, self.repeats, self.step, self.draws = _SETTLING, 1, 0.5, 0
        self._glides = self._misfits = 0
        self._history: list[tuple[Floats, float, int]] = []
        # Tuning is a first tenth on the labels alone, and four windows after it.
        self._settled = min(tune // 10, 25)
        self._reviews = {self._settled + (tune - self._settled) * n // 4 - 1 for n in (1, 2, 3, 4)}

    def advance(self) -> State:
        """Take one draw."""
        if self.draws < self.tune:
            self._adapt()
        for _ in range(self.repeats):
            self._sweep()
        self.draws += 1
        return self.state

    def settle(self) -> State:
        """Run the first stage of tuning, and return a state from which any sampler could go on."""
        while self.draws <= self._settled:
            self.advance()
        relabel(self.target, self.state, 0, self.rng)
        return self.state

    def _sweep(self) -> None:
        target, state, luck = self.target, self.state, self.rng.random()
        if luck < self.plan.labels:
            splits = int(self.rng.random() < self.plan.splits)
            outliers = self.outliers if luck < self.plan.trajectory else None
            relabel(target, state, splits, self.rng, outliers)
        if luck < self.plan.trajectory and self.charts:
            acceptance = glide(target, self.charts, state, self.step, self.rng)
            if self.draws < self.tune:
                self._adapt_step(acceptance)
        # Only luck may decide on a move of the parameters; labels can be drawn at any time.
        if luck < self.plan.labels:
            resize(target, state, self.rng)
        elif math.isnan(state.log_likelihood):
            draw_labels(target, state, self.rng)
        if self.jumper:
            if luck < max(self.plan.labels, self.plan.trajectory):
                self.jumper.forget()
            if tries := self.plan.tries or int(len(self.charts) > 1):
                self.jumper.jump(state, tries)

    def _adapt_step(self, acceptance: float | None) -> None:
        if acceptance is None:
            self._misfits += 1
            return
        self._glides += 1
        change = (acceptance - _TARGET_ACCEPTANCE) / (1 + self._glides) ** 0.6
        self.step = min(max(self.step * math.exp(1.5 * change), 0.08), 1.2)

    def _adapt(self) -> None:
        state = self.state
        if self.draws == self._settled:
            self._chart_own_mode()
            self._choose_plan()
        elif self.draws > self._settled:
            clusters = 0 if self.target.finite else int(np.count_nonzero(state.sizes))
            self._history.append((state.components, state.log_likelihood, clusters))
            if self.draws in self._reviews and len(self._history) >= 20:
                self._review()

    def _chart_own_mode(self) -> None:
        """Chart the mode that the chain has reached, and leave it if it has no mass to speak of."""
        target, state = self.target, self.state
        if not state.labelled:
            draw_labels(target, state, self.rng)
        own, sizeable = None, max(5, 0.02 * len(target.rows))
        for fewest in (0, 5, sizeable) if target.finite else (sizeable,):
            kept = state.sizes >= fewest
            if own is None and kept.any():
                own = chart_near(target, state.components[kept], self.charts, self.rng)
        if not target.finite:
            self.charts = self.charts if own is None else [own]
            self.outliers = Outliers.of(target, state, self.rng) if len(target.rows) > 1 else None
            return
        charts = [*self.shared, *([] if own is None or own in self.shared else [own])]
        if not charts:
            return
        best = max(charts, key=lambda chart: chart.log_mass)
        self.charts = [chart for chart in charts if chart.log_mass > best.log_mass - NEGLIGIBLE]
        if own is not None and own not in self.charts:
            self.state = near(target, best.centre, best, 1.0, self.rng)
        elif own is not None and not own.match(state.components[None])[1][0] < 25:
            self.state = near(target, own.centre, own, 1.0, self.rng)  # it was still on its way
        whole = [chart for chart in self.charts if len(chart.centre) == target.weights.k]
        self.jumper = Jumper(target, Modes(whole), self.rng) if whole else None

    def _choose_plan(self) -> None:
        self.plan = _EVERYTHING
        if self.explorer:
            self._use_atlas(self.explorer)
        if self.explorer or self.jumper is None:
            return
        self.plan, self.step = _HAMILTONIAN, 1.5 * self.charts[0].dimension ** -0.25
        if self.charts[0].dimension < 200:
            acceptance = self.jumper.jump(self.state, 100)
            if acceptance > _NEARLY_NORMAL:
                self.plan = Plan(0.01, 0.1, tries=1 if acceptance > 0.8 else 3)

    def _review(self) -> None:
        """Change the plan, or work harder, if the last window's draws were strongly correlated."""
        draws, *series = map(np.array, zip(*self._history, strict=True))
        misfits, self._misfits, self._history = self._misfits / len(draws), 0, []
        watched = [*series, np.sort(np.exp(draws[..., 0]))[:, -4:]]
        if self.target.finite and not self.explorer:
            watched.append(draws.reshape(len(draws), -1))
        correlation = _slowest(np.column_stack(watched))
        irregular = correlation > _SLOW or misfits > 0.05
        if self.explorer:
            if correlation > _BRISK:
                self.explorer = self.explorer.with_draws(draws, self.rng)
                self._use_atlas(self.explorer)
        elif irregular and self.plan.labels < 1:
            self.plan = _HAMILTONIAN if self.plan.tries else _EVERYTHING
        elif self.plan.labels == 1:
            self._set_repeats(correlation)
        if not self.target.finite or (misfits > 0.5 and not self.plan.tries):
            self._chart_own_mode()

    def _set_repeats(self, correlation: float) -> None:
        wanted = float(self.repeats)
        if correlation > _SLOW:
            wanted *= min(math.log(_BRISK) / math.log(min(correlation, 0.99)), 3)
        affordable = min(_SECONDS_PER_DRAW / self._sweep_seconds, _MOST_REPEATS)
        # A short window misses rare, slow excursions, so cheap sweeps are always repeated.
        fewest = affordable / 4 if self.target.weights.k > 1 else 1
        self.repeats = max(1, round(min(max(wanted, fewest), affordable)))
        if not self.target.finite:  # sticks are slow in their small clusters, not the charted ones
            self.plan = Plan(1, min(1.5 / self.repeats, 1), splits=0.7 / self.repeats)

    def _use_atlas(self, explorer: Explorer) -> None:
        self.jumper = Jumper(self.target, explorer.atlas, self.rng)
        # What the atlas covers thinly takes many tries to reach, or the moves on labels.
        missed = min(1 / max(explorer.coverage, 0.1) - 1, 3)
        self.plan = Plan(0.3 * missed, 0.03, tries=2 + round(14 * missed))

    @property
    def _sweep_seconds(self) -> float:
        occupied = len(self.charts[0].centre) + 2 if self.charts else self.target.weights.k
        share = min(occupied / self.target.weights.k, 1)
        return 8e-4 + self.target.pass_seconds * (2 + 12 * share)


def _slowest(series: Floats) -> float:
    """Return the largest lag-one correlation among the columns."""
    values = series - series.mean(axis=0)
    products, squares = (values[1:] * values[:-1]).sum(axis=0), (values**2).sum(axis=0)
    return float((products / (squares + 1e-12)).max())
