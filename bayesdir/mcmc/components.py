"""Moves on the components given the labels, all components at once."""

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.families import CurvedFamily
from bayesdir.families.curved import Laplace
from bayesdir.mcmc.leapfrog import trajectory
from bayesdir.mcmc.state import State, Target
from bayesdir.special.metric import Metric

_MANY_COORDINATES = 12  # from here on a Langevin step alone is too short


def draw_components(target: Target, state: State, rng: np.random.Generator) -> None:
    """Draw empty components from the prior, and move the others given their rows."""
    family = target.family
    if not isinstance(family, CurvedFamily):
        state.theta = family.conditional(state.statistics, target.rows.layout).draw(rng)
        return
    occupied, empty = np.flatnonzero(state.sizes), np.flatnonzero(state.sizes == 0)
    while len(empty):
        state.theta[empty] = family.draw_prior(rng, len(empty))
        empty = empty[~target.supports(state.theta[empty])]
    langevin(target, family, state, occupied, rng)
    if family.size >= _MANY_COORDINATES:
        hamiltonian(target, family, state, occupied, rng)


def langevin(
    target: Target, family: CurvedFamily, state: State, slots: Ints, rng: np.random.Generator
) -> float:
    """Propose part of a Newton step, plus noise shaped by the local curvature.

    The whole step is an independent draw for a normal posterior. The curvature follows the
    point, so this also walks the funnel of a component on one or two rows.
    """
    theta, statistics = state.theta[slots], state.statistics[slots]
    longest = 1.0 if family.size < _MANY_COORDINATES else 0.3
    drift = longest * np.exp(np.minimum(rng.uniform(-2.5, 1.0, (len(slots), 1)), 0))
    noise_scale = np.sqrt(drift * (2 - drift))

    def local(point: Floats) -> tuple[Floats, Floats, Metric]:
        here = family.derivatives(point, statistics, target.rows.layout)
        metric = here.metric()
        return here.value, drift * metric.whiten(here.gradient), metric

    with np.errstate(all="ignore"):
        height, push, metric = local(theta)
        noise = rng.standard_normal(theta.shape)
        proposal = theta + metric.colour(push + noise_scale * noise)
        inside = target.supports(proposal)
        proposal[~inside] = theta[~inside]
        new_height, push, back = local(proposal)
        reverse = (back.standardize(theta - proposal) - push) / noise_scale
        volume = back.log_determinant(len(slots)) - metric.log_determinant(len(slots))
        spread = np.vecdot(noise, noise) - np.vecdot(reverse, reverse)
        log_ratio = new_height - height + (volume + spread) / 2
    return _settle(state, slots, proposal, np.where(inside, log_ratio, -np.inf), rng)


def hamiltonian(
    target: Target, family: CurvedFamily, state: State, slots: Ints, rng: np.random.Generator
) -> float:
    """Run a trajectory for each component, whitened by a curvature that only its rows decide."""
    theta, statistics, layout = state.theta[slots], state.statistics[slots], target.rows.layout
    metric = Laplace(family, statistics, layout).metric

    def density(white: Floats) -> tuple[Floats, Floats]:
        point = theta + metric.colour(white)
        inside = target.supports(point)
        value, slope = family.log_posterior(
            np.where(inside[:, None], point, theta), statistics, layout
        )
        return np.where(inside, value, np.nan), metric.whiten(slope) * np.where(inside, 1, np.nan)[
            :, None
        ]

    step = 1.5 * family.size**-0.25 * np.exp(rng.uniform(-1.0, 0.1, (len(slots), 1)))
    end, _, log_ratio = trajectory(density, np.zeros(theta.shape), step, 5, rng)
    with np.errstate(all="ignore"):
        return _settle(state, slots, theta + metric.colour(end), log_ratio, rng)


def _settle(
    state: State, slots: Ints, proposal: Floats, log_ratio: Floats, rng: np.random.Generator
) -> float:
    """Accept or reject each component on its own, and return the share accepted."""
    accepted = log_ratio > -rng.standard_exponential(len(slots))
    state.theta[slots[accepted]] = proposal[accepted]
    return float(accepted.mean())
