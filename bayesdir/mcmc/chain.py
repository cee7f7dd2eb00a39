"""One chain: which moves it runs and how often, learned during tuning and then fixed."""

import math

import numpy as np

from bayesdir.mcmc import sticks
from bayesdir.mcmc.components import draw_components
from bayesdir.mcmc.hamiltonian import glide
from bayesdir.mcmc.independence import Jumper
from bayesdir.mcmc.labels import draw_labels, draw_weights
from bayesdir.mcmc.split_merge import split_merge
from bayesdir.mcmc.starts import NEGLIGIBLE, Survey, chart_near, first_state, near
from bayesdir.mcmc.state import State, Target

TUNE = 400
_TARGET_ACCEPTANCE = 0.8
_NEARLY_NORMAL = 0.4  # acceptance of independent proposals above which they do most of the work
_MOST_REPEATS, _SLOW = 8, 0.55  # repeats double while the lag-one correlation is above _SLOW


def relabel(target: Target, state: State, splits: int, rng: np.random.Generator) -> None:
    """Run the moves that need labels: on the partition, its order, the weights, the components."""
    if not state.labelled:
        draw_labels(target, state, rng)
    for _ in range(splits if target.weights.k > 1 else 0):
        split_merge(target, state, rng)
    if not target.finite:
        sticks.reorder(target, state, rng)
        if rng.random() < 0.25:
            sticks.swap(target, state, rng)
            if target.weights.learned:
                sticks.walk_concentration(target, state, rng)
    draw_weights(target, state, rng)
    draw_components(target, state, rng)
    state.log_likelihood = math.nan


class Chain:
    """A chain that picks one of three plans from what it sees while tuning.

    - "independence": the posterior is nearly normal, so independent proposals do most of the work.
    - "hamiltonian": a chart fits the whole mixture, so trajectories do.
    - "labels": every move runs in every sweep. This serves small tables, spare components and sticks.

    Every plan runs every move now and then, so a wrong choice costs time, not correctness.
    """

    def __init__(
        self, target: Target, survey: Survey, index: int, tune: int, rng: np.random.Generator
    ) -> None:
        self.target, self.rng, self.tune = target, rng, tune
        self.state = first_state(target, survey, index, rng)
        self.shared, self.charts = survey.charts, list(survey.charts)
        self.jumper: Jumper | None = None
        self.plan, self.repeats, self.step, self.draws = "labels", 1, 0.5, 0
        self._glides, self._misfits, self._history = 0, 0, list[list[float]]()
        # Tuning is a first tenth on the labels alone, and three windows after it.
        self._settled = min(tune // 10, 25)
        self._reviews = {self._settled + (tune - self._settled) * n // 4 for n in (1, 2, 3)}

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
        luck = self.rng.random()
        if self.draws < self._settled:
            self._move(labels=True, trajectory=False)
        elif self.plan == "labels":
            self._move(labels=True, trajectory=True)
        elif self.plan == "hamiltonian":
            self._move(labels=luck < 0.15, trajectory=True)
        elif luck < 0.1:
            self._move(labels=luck < 0.01, trajectory=True)
        if self.jumper and self.plan == "independence":
            self.jumper.jump(self.state, self._tries)
        elif self.jumper and len(self.jumper.charts) > 1:
            self.jumper.jump(self.state, 1)

    def _move(self, labels: bool, trajectory: bool) -> None:
        target, state = self.target, self.state
        if labels:
            relabel(target, state, int(self.rng.random() < self._split_rate), self.rng)
        if trajectory and self.charts:
            acceptance = glide(target, self.charts, state, self.step, self.rng)
            if self.draws < self.tune:
                self._adapt_step(acceptance)
        if math.isnan(state.log_likelihood) or not target.finite:
            draw_labels(target, state, self.rng)
        if self.jumper:
            self.jumper.forget()

    @property
    def _split_rate(self) -> float:
        return 1.0 if self.draws < self._settled or self.repeats == 1 else 0.5

    def _adapt_step(self, acceptance: float | None) -> None:
        if acceptance is None:
            self._misfits += 1
            return
        self._glides += 1
        change = (acceptance - _TARGET_ACCEPTANCE) / (1 + self._glides) ** 0.6
        self.step = min(max(self.step * math.exp(1.5 * change), 0.08), 1.2)

    def _adapt(self) -> None:
        if self.draws == self._settled:
            self._chart_own_mode()
            self._choose_plan()
        elif self.draws in self._reviews and self.plan != "independence":
            self._review()
        if self.draws >= self._settled and self.plan != "independence":
            state = self.state
            clusters = 0 if self.target.finite else np.count_nonzero(state.sizes)
            largest = np.exp(np.sort(state.log_weights)[-4:])
            self._history.append([state.log_likelihood, clusters, *largest])

    def _chart_own_mode(self) -> None:
        """Chart the mode that the chain has reached, and leave it if it has no mass to speak of."""
        target, state = self.target, self.state
        if not state.labelled:
            draw_labels(target, state, self.rng)
        own = None
        for fewest in (
            (0, 5, 0.02 * len(target.rows)) if target.finite else (max(5, 0.02 * len(target.rows)),)
        ):
            kept = state.sizes >= fewest
            if own is None and kept.any():
                own = chart_near(target, state.components[kept], self.charts, self.rng)
        if not target.finite:
            self.charts = self.charts if own is None else [own]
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
        self.jumper = Jumper(target, whole, self.rng) if whole else None

    def _choose_plan(self) -> None:
        if self.jumper is None:
            return
        self.plan, self.step = "hamiltonian", 1.5 * self.charts[0].dimension ** -0.25
        if self.charts[0].dimension < 200:
            acceptance = self.jumper.jump(self.state, 100)
            if acceptance > _NEARLY_NORMAL:
                self.plan, self._tries = "independence", 1 if acceptance > 0.8 else 3

    def _review(self) -> None:
        """Work harder if the last window's draws were strongly correlated."""
        history = np.array(self._history)
        self._history.clear()
        misfits, self._misfits = self._misfits, 0
        if len(history) < 20:
            return
        history -= history.mean(axis=0)
        correlation = (history[1:] * history[:-1]).sum(axis=0) / ((history**2).sum(axis=0) + 1e-12)
        slow = correlation.max() > _SLOW
        if self.plan == "hamiltonian" and (slow or misfits > len(history) / 20):
            self.plan = "labels"
        elif slow:
            self.repeats = min(2 * self.repeats, _MOST_REPEATS)
        if not self.target.finite or misfits > len(history) / 2:
            self._chart_own_mode()
