"""Independent proposals from the Laplace approximation at each mode, with the labels summed out.

Proposals do not depend on the chain, so they are drawn and scored in batches, and a try costs
one pass without a gradient. With several charts the same move jumps between modes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.em.objective import Objective, PointWeights, log_shares
from bayesdir.mcmc.chart import Chart, locate
from bayesdir.mcmc.state import State, Target

_CELLS_PER_BATCH, _LARGEST_BATCH = 2_000_000, 256


class _Proposal(NamedTuple):
    components: Floats
    log_likelihood: float
    log_weight: float  # ln(posterior / proposal)
    threshold: float  # minus the log of the uniform that decides


class Jumper:
    """The independence move of one chain of a finite mixture, over charts that cover all of it."""

    def __init__(self, target: Target, charts: list[Chart], rng: np.random.Generator) -> None:
        self.target, self.charts, self.rng = target, charts, rng
        prior = PointWeights(target.weights.concentration)
        self.objective = Objective(target.family, target.rows, prior)
        self._proposals: Iterator[_Proposal] = iter(())
        self._batch = 4
        self._here: tuple[Ints, float] | None = None

    def forget(self) -> None:
        """Say that another move has changed the state."""
        self._here = None

    def jump(self, state: State, tries: int) -> float:
        """Try some proposals in turn, and return the share accepted."""
        if self._here is None and (here := self._weigh(state)) is None:
            return 0.0
        slots, log_weight = self._here or here
        accepted, last = 0, None
        for _ in range(tries):
            if (proposal := next(self._proposals, None)) is None:
                self._proposals = self._draw_batch()
                proposal = next(self._proposals)
            if proposal.log_weight - log_weight > -proposal.threshold:
                accepted, last, log_weight = accepted + 1, proposal, proposal.log_weight
        if last is not None:
            state.log_weights[slots] = last.components[:, 0]
            state.theta[slots] = last.components[:, 1:]
            state.log_likelihood, state.labelled = last.log_likelihood, False
        self._here = slots, log_weight
        return accepted / tries

    def _weigh(self, state: State) -> tuple[Ints, float] | None:
        """Return the state's slots under its nearest chart, and its log importance weight."""
        components = state.components
        (nearest,), by_chart = locate(self.charts, components[None])
        if nearest < 0:
            return None
        chart, slots = self.charts[nearest], by_chart[nearest][0]
        value = state.log_likelihood + self.objective.log_priors(components[None])[0]
        return slots, float(value - _log_density(chart, chart.whiten(components[slots])))

    def _draw_batch(self) -> Iterator[_Proposal]:
        cells = len(self.target.rows) * self.target.weights.k * len(self.charts)
        self._batch = min(2 * self._batch, _LARGEST_BATCH, max(_CELLS_PER_BATCH // cells, 4))
        which = self.rng.integers(len(self.charts), size=self._batch)
        dimension = self.charts[0].dimension
        dof = _degrees_of_freedom(dimension)
        white = self.rng.standard_normal((self._batch, dimension))
        white *= np.sqrt(dof / self.rng.chisquare(dof, (self._batch, 1)))
        mixtures, density = (
            np.empty((self._batch, *self.charts[0].centre.shape)),
            np.empty(self._batch),
        )
        for index, chart in enumerate(self.charts):
            own = which == index
            mixtures[own], density[own] = chart.place(white[own]), _log_density(chart, white[own])
        mixtures[..., 0] = log_shares(mixtures[..., 0].copy())

        nearest, by_chart = locate(self.charts, mixtures)
        slots = np.array(by_chart)[which, np.arange(self._batch)]
        valid = (nearest == which) & (slots == np.arange(slots.shape[1])).all(axis=1)
        valid &= self.target.supports(mixtures[..., 1:]).all(axis=1)
        mixtures[~valid] = self.charts[0].centre
        value = self.objective.expect(mixtures)[0]
        likelihood = value - self.objective.log_priors(mixtures)
        log_weight = np.where(valid, value - density, -np.inf)
        thresholds = self.rng.standard_exponential(self._batch)
        return map(
            _Proposal, mixtures, likelihood.tolist(), log_weight.tolist(), thresholds.tolist()
        )


def _degrees_of_freedom(dimension: int) -> float:
    """Tails a little heavier than the normal's, at a cost that does not grow with the dimension."""
    return 3.0 * dimension + 6


def _log_density(chart: Chart, white: Floats) -> Floats:
    """Return the multivariate t density, up to a constant that all charts share."""
    dof = _degrees_of_freedom(chart.dimension)
    spread = np.log1p(np.vecdot(white, white) / dof)
    return -(dof + chart.dimension) / 2 * spread - chart.log_volume
