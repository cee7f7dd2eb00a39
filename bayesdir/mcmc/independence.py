"""Independent proposals for a whole finite mixture, with the labels summed out.

Proposals do not depend on the chain, so they are drawn and scored in batches, and a try costs
one pass without a gradient. The same move jumps between modes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.em.objective import log_shares
from bayesdir.mcmc.modes import Mode, locate
from bayesdir.mcmc.state import State, Target

_SECONDS_PER_BATCH, _LARGEST_BATCH = 0.01, 1024


class Proposal(Protocol):
    """A law on mixtures that covers each in at most one order of its components."""

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return up to `count` mixtures, and their log densities up to a constant."""

    def locate(self, mixture: Floats) -> tuple[Ints, float] | None:
        """Return the order in which a mixture could be drawn, and its log density there."""


@dataclass(frozen=True)
class LaplaceProposal:
    """A t law at each of some modes, over the mixtures that are nearest to it."""

    modes: Sequence[Mode]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        which = rng.integers(len(self.modes), size=count)
        white = t_draws(count, self.modes[0].dimension, self._dof, rng)
        mixtures, density = np.empty((count, *self.modes[0].centre.shape)), np.empty(count)
        for index, mode in enumerate(self.modes):
            own = which == index
            mixtures[own], density[own] = mode.place(white[own]), self._density(mode, white[own])
        mixtures[..., 0] = log_shares(mixtures[..., 0].copy())
        nearest, by_mode = locate(self.modes, mixtures)
        slots = np.array(by_mode)[which, np.arange(count)]
        valid = (nearest == which) & (slots == np.arange(slots.shape[1])).all(axis=1)
        return mixtures[valid], density[valid]

    def locate(self, mixture: Floats) -> tuple[Ints, float] | None:
        (nearest,), by_mode = locate(self.modes, mixture[None])
        if nearest < 0:
            return None
        mode, slots = self.modes[nearest], by_mode[nearest][0]
        return slots, float(self._density(mode, mode.whiten(mixture[slots])))

    @property
    def _dof(self) -> float:
        """Tails a little heavier than the normal's, at a cost that the dimension leaves alone."""
        return 3.0 * self.modes[0].dimension + 6

    def _density(self, mode: Mode, white: Floats) -> Floats:
        spread = np.log1p(np.vecdot(white, white) / self._dof)
        return -(self._dof + mode.dimension) / 2 * spread - mode.log_volume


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
    objective, mixtures = target.objective, mixtures[inside]
    with np.errstate(all="ignore"):  # a proposal that overflows is rejected
        value = np.nan_to_num(
            objective.expect(mixtures)[0], nan=-np.inf, neginf=-np.inf, posinf=-np.inf
        )
        return mixtures, value - objective.log_priors(mixtures), value - density[inside]


class IndependenceSampler:
    """The independence move of one chain, with its stock of scored proposals."""

    def __init__(self, target: Target, proposal: Proposal, rng: np.random.Generator) -> None:
        self.target, self.proposal, self.rng = target, proposal, rng
        self._batch = 4
        self._waiting: list[tuple[Floats, float, float, float]] = []
        self._last: tuple[State, Ints, float] | None = None  # spares weighing a state twice

    def move(self, state: State, tries: int) -> tuple[State, float]:
        """Try some proposals in turn, and give the share accepted too."""
        here = self._last if self._last and self._last[0] is state else self._weigh(state)
        if here is None:
            return state, 0.0
        _, slots, log_weight = here
        accepted, last = 0, None
        for _ in range(tries):
            if not (self._waiting or self._draw_batch()):
                break
            mixture, likelihood, weight, allowance = self._waiting.pop()
            if weight + allowance > log_weight:
                accepted, last, log_weight = accepted + 1, (mixture, likelihood), weight
        if last is not None:
            placed = last[0][slots.argsort()]
            state = State(placed[:, 0], placed[:, 1:].copy(), state.concentration, None, last[1])
        self._last = state, slots, log_weight
        return state, accepted / tries

    def _weigh(self, state: State) -> tuple[State, Ints, float] | None:
        """Find the state's slots in the proposal's order, and its log importance weight."""
        if (found := self.proposal.locate(mixture := state.mixture)) is None:
            return None
        priors = self.target.objective.log_priors(mixture[None])[0]
        return state, found[0], float(state.log_likelihood + priors - found[1])

    def _draw_batch(self) -> bool:
        affordable = int(_SECONDS_PER_BATCH / self.target.pass_seconds)
        self._batch = min(2 * self._batch, _LARGEST_BATCH, max(affordable, 8))
        mixtures, *scores = weighed_draws(self.target, self.proposal, self._batch, self.rng)
        scores.append(self.rng.standard_exponential(len(mixtures)))
        self._waiting = list(zip(mixtures, *(each.tolist() for each in scores), strict=True))
        return bool(self._waiting)
