"""Hamiltonian Monte Carlo whitened at a mode, with the labels summed out."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.objective import Objective, join, log_shares
from bayesdir.mcmc.labels import labelled
from bayesdir.mcmc.leapfrog import trajectory
from bayesdir.mcmc.modes import Mode, locate
from bayesdir.mcmc.state import State, Target, accept

_MOST_STEPS = 16


def hamiltonian_step(
    target: Target, modes: Sequence[Mode], state: State, step: float, rng: np.random.Generator
) -> tuple[State, float]:
    """Move the components that the nearest mode covers; give the acceptance probability too.

    That is NaN if no mode fits the state. Rows of other components keep their labels, and the
    rest are summed over the covered components, so overlap does not slow this move down.
    """
    mixture = state.mixture
    (nearest,), by_mode = locate(modes, mixture[None])
    if nearest < 0:
        return state, math.nan
    mode, slots, likelihood = modes[nearest], by_mode[nearest][0], target.likelihood
    if partial := len(slots) < target.weights.k:
        state, covered = labelled(target, state, rng), np.zeros(target.weights.k)
        covered[slots] = 1
        rows = replace(target.rows, weights=covered[state.allocation.labels])
        # The labels sway the verdict, so it must not decide whether they are kept.
        likelihood, state = replace(likelihood, rows=rows), state._replace(allocation=None)
    objective = Objective(likelihood, target.weights.within(slots, state))

    def density(white: Floats) -> tuple[Floats, Floats]:
        point = mode.place(white)
        if not target.supports(point[0, :, 1:].ravel()):
            return np.array([-np.inf]), white
        value, gradient, _ = objective.differentiate(point)
        return value, gradient.reshape(1, -1) @ mode.root

    # A quarter turn gives a normal target an independent draw; a little more, a contrary one.
    length = rng.uniform(0.45, 0.7) * math.pi
    step *= rng.uniform(0.5, 1.0) if rng.random() < 0.3 else 1.0
    steps = math.ceil(length / step)
    start = mode.whiten(mixture[slots])[None]
    end, value, log_ratio = trajectory(density, start, length / steps, min(steps, _MOST_STEPS), rng)
    if accept(log_ratio[0], rng):
        point = mode.place(end)
        total = np.logaddexp.reduce(state.log_weights[slots])
        mixture[slots] = join(total + log_shares(point[:, :, 0].copy())[0], point[0, :, 1:])
        (after,), by_mode = locate(modes, mixture[None])
        if after == nearest and (by_mode[after][0] == slots).all():
            height = math.nan if partial else float(value[0] - objective.log_priors(point)[0])
            log_weights, theta = mixture[:, 0].copy(), mixture[:, 1:].copy()
            state = State(log_weights, theta, state.concentration, None, height, state.spread)
    return state, math.exp(min(log_ratio[0], 0.0))
