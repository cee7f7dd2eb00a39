"""Hamiltonian Monte Carlo on a chart, with the labels summed out."""

import math
from dataclasses import replace

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.objective import Objective
from bayesdir.mcmc.chart import Chart, locate, put
from bayesdir.mcmc.labels import draw_labels
from bayesdir.mcmc.leapfrog import trajectory
from bayesdir.mcmc.state import State, Target, accept

_MOST_STEPS = 16


def glide(
    target: Target, charts: list[Chart], state: State, step: float, rng: np.random.Generator
) -> float | None:
    """Move the components that the nearest chart covers; return the acceptance probability.

    Returns None if no chart fits the state. Rows of other components keep their labels, and the
    rest are summed over the covered components, so overlap does not slow this move down.
    """
    components = state.components
    (nearest,), by_chart = locate(charts, components[None])
    if nearest < 0:
        return None
    chart, slots, rows = charts[nearest], by_chart[nearest][0], target.rows
    if partial := len(slots) < target.weights.k:
        if not state.labelled:
            draw_labels(target, state, rng)
        covered = np.zeros(target.weights.k)
        covered[slots] = 1
        rows = replace(rows, weights=covered[state.labels])
        state.labelled = False  # the labels sway the verdict, so it must not decide which are kept
    prior = target.weights.within(slots, state.log_weights, state.concentration)
    objective = Objective(target.family, rows, prior)

    def density(white: Floats) -> tuple[Floats, Floats]:
        point = chart.place(white)
        if not target.supports(point[0, :, 1:].ravel()):
            return np.array([-np.inf]), white
        value, gradient, _ = objective.differentiate(point)
        return value, gradient.reshape(1, -1) @ chart.root

    # A quarter turn gives a normal target an independent draw; a little more, a contrary one.
    length = rng.uniform(0.45, 0.7) * math.pi
    step *= rng.uniform(0.5, 1.0) if rng.random() < 0.3 else 1.0
    steps = math.ceil(length / step)
    start = chart.whiten(components[slots])[None]
    end, value, log_ratio = trajectory(density, start, length / steps, min(steps, _MOST_STEPS), rng)
    if accept(log_ratio[0], rng):
        moved = replace(state, log_weights=state.log_weights.copy(), theta=state.theta.copy())
        put(moved, slots, (point := chart.place(end))[0])
        (after,), by_chart = locate(charts, moved.components[None])
        if after == nearest and (by_chart[after][0] == slots).all():
            state.log_weights, state.theta, state.labelled = moved.log_weights, moved.theta, False
            likelihood = value[0] - objective.log_priors(point)[0]
            state.log_likelihood = math.nan if partial else float(likelihood)
    return math.exp(min(log_ratio[0], 0.0))
