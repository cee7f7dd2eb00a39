"""Where the chains start."""

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.objective import log_shares
from bayesdir.mcmc.chart import Chart, mode_objective, put
from bayesdir.mcmc.components import draw_components
from bayesdir.mcmc.labels import draw_labels, draw_weights, set_labels
from bayesdir.mcmc.state import State, Target

_OVERDISPERSION = 2.0


def first_state(
    target: Target, modes: list[Floats], charts: list[Chart], chain: int, rng: np.random.Generator
) -> State:
    """Start every fourth chain from a random partition, and the others widely around the modes."""
    if chain % 4 == 3 or not modes:
        most = 2 * max((len(mode) for mode in modes), default=2)
        clusters = target.weights.k if target.finite else min(most, target.weights.k)
        return _from_labels(target, rng.integers(clusters, size=len(target.rows)), rng)
    mode = modes[(chain - chain // 4) % len(modes)]
    chart = next((chart for chart in charts if chart.centre is mode), None)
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
        put(state, slots, _scattered(target, chart, spread, rng))
    draw_labels(target, state, rng)
    return state


def _scattered(target: Target, chart: Chart, spread: float, rng: np.random.Generator) -> Floats:
    """Draw around a mode, but not off a cliff that its curvature gives no sign of."""
    white, objective = rng.standard_normal(chart.dimension), mode_objective(target)
    lowest = objective.expect(chart.centre[None])[0][0] - 2 * spread**2 * (white @ white) - 10
    for point in chart.place(spread * 0.5 ** np.arange(6)[:, None] * white):
        if target.supports(point[:, 1:]).all() and objective.expect(point[None])[0][0] > lowest:
            return point
    return chart.centre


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
