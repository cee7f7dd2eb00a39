"""Where the chains start, and the charts that they share."""

from dataclasses import dataclass

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.ladder import ladder
from bayesdir.em.objective import log_shares
from bayesdir.em.polish import polish
from bayesdir.em.search import search
from bayesdir.families.base import Values
from bayesdir.mcmc.chart import MOST_COORDINATES, Chart, mode_objective, put
from bayesdir.mcmc.components import draw_components
from bayesdir.mcmc.labels import draw_labels, draw_weights, set_labels
from bayesdir.mcmc.state import State, Target

NEGLIGIBLE = 25.0  # a mode whose log mass is this far below the best has none that matters
_MOST_MODES, _OVERDISPERSION = 3, 2.0


@dataclass(frozen=True)
class Survey:
    """The posterior's modes as EM finds them, best first, with charts where they can be had."""

    modes: list[Floats]
    charts: list[Chart]

    @classmethod
    def of(cls, target: Target, values: Values, rng: np.random.Generator) -> "Survey":
        """Search for modes: the best with k components, or for sticks, with neighbouring k."""
        objective, rows = mode_objective(target), target.rows
        most = min(target.weights.k, len(rows))
        if target.finite:
            optima = search(objective, rows, values, most, rng).optima
            optima = [run for run in optima if run.value > optima[0].value - 2 * NEGLIGIBLE]
        else:
            optima = ladder(objective, rows, values, most, rng)
        modes: list[Floats] = []
        charts: list[Chart] = []
        for run in optima[: 3 * _MOST_MODES]:
            if len(modes) == _MOST_MODES or any(chart.covers(run.state) for chart in charts):
                continue
            worth_charting = target.finite or not charts
            chart = chart_near(target, run.state, charts, rng) if worth_charting else None
            if chart is not None and chart not in charts:
                charts.append(chart)
                modes.append(chart.centre)
            elif chart is None and not run.collapsed:
                modes.append(run.state)
        return cls(modes, charts)


def chart_near(
    target: Target, components: Floats, known: list[Chart], rng: np.random.Generator
) -> Chart | None:
    """Climb to a mode and return its chart: a known one if that covers it, None if it is unsound."""
    if components.size > MOST_COORDINATES:
        return None
    run = polish(mode_objective(target), components, tolerance=1e-3)
    if run.collapsed:
        return None
    for chart in known:
        if chart.covers(run.state):
            return chart
    return Chart.at(target, run.state, run.value, rng)


def first_state(target: Target, survey: Survey, chain: int, rng: np.random.Generator) -> State:
    """Start every fourth chain from a random partition, and the others widely around the modes."""
    if chain % 4 == 3 or not survey.modes:
        most = 2 * max((len(mode) for mode in survey.modes), default=2)
        clusters = target.weights.k if target.finite else min(most, target.weights.k)
        return _from_labels(target, rng.integers(clusters, size=len(target.rows)), rng)
    mode = survey.modes[(chain - chain // 4) % len(survey.modes)]
    chart = next((chart for chart in survey.charts if chart.centre is mode), None)
    return near(target, mode, chart, _OVERDISPERSION, rng)


def near(
    target: Target, mode: Floats, chart: Chart | None, spread: float, rng: np.random.Generator
) -> State:
    """Return a labelled state, `spread` standard deviations around a mode if it has a chart."""
    k, slots = target.weights.k, np.arange(len(mode))
    log_weights = np.full(k, -700.0)
    log_weights[slots] = log_shares(mode[None, :, 0].copy())[0]
    theta = np.resize(mode[:, 1:], (k, target.family.size))
    state = State.unlabelled(log_weights, theta, target.weights.concentration)
    if chart is not None:
        scattered = chart.place(spread * rng.standard_normal((1, chart.dimension)))[0]
        if target.supports(scattered[:, 1:]).all():
            put(state, slots, scattered)
    draw_labels(target, state, rng)
    return state


def _from_labels(target: Target, labels: np.ndarray, rng: np.random.Generator) -> State:
    k, family = target.weights.k, target.family
    state = State.unlabelled(np.zeros(k), np.zeros((k, family.size)), target.weights.concentration)
    set_labels(target, state, labels)
    state.theta = np.clip(
        family.conditional(state.statistics, target.rows.layout).draw(rng), *family.bounds
    ).clip(max=family.support[1] - 1)
    draw_weights(target, state, rng)
    draw_components(target, state, rng)
    draw_labels(target, state, rng)
    return state
