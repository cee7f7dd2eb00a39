"""Independent proposals for a whole finite mixture, with the labels summed out.

Proposals do not depend on the chain, so they are drawn and scored in batches, and a try costs
one pass without a gradient. The same move jumps between modes.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.em.objective import log_shares
from bayesdir.mcmc.chart import Chart, locate, mode_objective
from bayesdir.mcmc.state import State, Target

_SECONDS_PER_BATCH, _LARGEST_BATCH = 0.01, 1024


class Proposal(Protocol):
    """A law on mixtures that covers each in at most one order of its components."""

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return up to `count` mixtures, and their log densities up to a constant."""

    def locate(self, mixture: Floats) -> tuple[Ints, float] | None:
        """Return the order in which a mixture could be drawn, and its log density there."""


@dataclass(frozen=True)
class Modes:
    """A t law on each of some charts, over the mixtures to which that chart is the nearest."""

    charts: list[Chart]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        which = rng.integers(len(self.charts), size=count)
        white = t_draws(count, self.charts[0].dimension, self._dof, rng)
        mixtures, density = np.empty((count, *self.charts[0].centre.shape)), np.empty(count)
        for index, chart in enumerate(self.charts):
            own = which == index
            mixtures[own], density[own] = chart.place(white[own]), self._density(chart, white[own])
        mixtures[..., 0] = log_shares(mixtures[..., 0].copy())
        nearest, by_chart = locate(self.charts, mixtures)
        slots = np.array(by_chart)[which, np.arange(count)]
        valid = (nearest == which) & (slots == np.arange(slots.shape[1])).all(axis=1)
        return mixtures[valid], density[valid]

    def locate(self, mixture: Floats) -> tuple[Ints, float] | None:
        (nearest,), by_chart = locate(self.charts, mixture[None])
        if nearest < 0:
            return None
        chart, slots = self.charts[nearest], by_chart[nearest][0]
        return slots, float(self._density(chart, chart.whiten(mixture[slots])))

    @property
    def _dof(self) -> float:
        """Tails a little heavier than the normal's, at a cost that the dimension leaves alone."""
        return 3.0 * self.charts[0].dimension + 6

    def _density(self, chart: Chart, white: Floats) -> Floats:
        spread = np.log1p(np.vecdot(white, white) / self._dof)
        return -(self._dof + chart.dimension) / 2 * spread - chart.log_volume


def t_draws(count: int, dimension: int, dof: float, rng: np.random.Generator) -> Floats:
    """Return draws of a standard multivariate t."""
    return rng.standard_normal((count, dimension)) * np.sqrt(dof / rng.chisquare(dof, (count, 1)))


def weighed_draws(
    target: Target, proposal: Proposal, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Return some proposals, their log-likelihoods, and ln(posterior / proposal)."""
    mixtures, density = proposal.draw(count, rng)
    inside = target.supports(mixtures[..., 1:]).all(axis=1)
    if not inside.any():
        return mixtures[:0], density[:0], density[:0]
    objective, mixtures = mode_objective(target), mixtures[inside]
    with np.errstate(all="ignore"):  # a proposal that overflows is rejected
        value = np.nan_to_num(
            objective.expect(mixtures)[0], nan=-np.inf, neginf=-np.inf, posinf=-np.inf
        )
        return mixtures, value - objective.log_priors(mixtures), value - density[inside]


class Jumper:
    """The independence move of one chain."""

    def __init__(self, target: Target, proposal: Proposal, rng: np.random.Generator) -> None:
        self.target, self.proposal, self.rng = target, proposal, rng
        self._batch = 4
        self._waiting: list[tuple[Floats, float, float, float]] = []
        self._here: tuple[Ints, float] | None = None

    def forget(self) -> None:
        """Say that another move has changed the state."""
        self._here = None

    def jump(self, state: State, tries: int) -> float:
        """Try some proposals in turn, and return the share accepted."""
        if (here := self._here or self._weigh(state)) is None:
            return 0.0
        slots, log_weight = here
        accepted, last = 0, None
        for _ in range(tries):
            if not (self._waiting or self._draw_batch()):
                break
            mixture, likelihood, weight, allowance = self._waiting.pop()
            if weight + allowance > log_weight:
                accepted, last, log_weight = accepted + 1, (mixture, likelihood), weight
        if last is not None:
            state.log_weights[slots], state.theta[slots] = last[0][:, 0], last[0][:, 1:]
            state.log_likelihood, state.labelled = last[1], False
        self._here = slots, log_weight
        return accepted / tries

    def _weigh(self, state: State) -> tuple[Ints, float] | None:
        """Return the state's slots in the proposal's order, and its log importance weight."""
        components = state.components
        if (found := self.proposal.locate(components)) is None:
            return None
        priors = mode_objective(self.target).log_priors(components[None])[0]
        return found[0], float(state.log_likelihood + priors - found[1])

    def _draw_batch(self) -> bool:
        affordable = int(_SECONDS_PER_BATCH / self.target.pass_seconds)
        self._batch = min(2 * self._batch, _LARGEST_BATCH, max(affordable, 8))
        mixtures, *scores = weighed_draws(self.target, self.proposal, self._batch, self.rng)
        scores.append(self.rng.standard_exponential(len(mixtures)))
        self._waiting = list(zip(mixtures, *(each.tolist() for each in scores), strict=True))
        return bool(self._waiting)
