"""Learning a proposal by adaptive importance sampling (Cappé et al. 2008; Raftery and Bao 2010)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.mcmc.independence import weighed_draws
from bayesdir.mcmc.kernel import gibbs_sweep
from bayesdir.mcmc.scaling import scale_weights
from bayesdir.mcmc.state import State, Target
from bayesdir.mcmc.student_mixture import StudentMixture, coordinates

_DRAWS, _MOST_DIVIDED, _MOST_KERNELS, _PATCHES = 2000, 32, 64, 2
_LEVELLED = 20  # this many of a round's largest weights are made equal, so that no one draw rules
_MEMORY = 0.87  # what is left of a round's weight after the next
_UNCOVERED = 3.0  # how far a log weight must exceed the mean to earn a kernel of its own
_FAINT = 0.3  # lighter points are thinned, so that the fits stay quick


@dataclass(frozen=True)
class ImportanceSampler:
    """A proposal, with the weighted points of a finite mixture's posterior that it is fitted to.

    Points that chains have `visited` never fade, so a place once seen stays covered. `efficiency`
    estimates the share of the proposal's proposals that a chain would accept.
    """

    target: Target
    proposal: StudentMixture
    points: Floats
    weights: Floats
    visited: Floats
    efficiency: float = 0.0

    @classmethod
    def after_pilots(
        cls, target: Target, pilots: list[State], tune: int, rng: np.random.Generator
    ) -> Self:
        """Learn from short runs on the labels, with an effort in proportion to `tune`."""

        def walk(state: State) -> Iterator[Floats]:
            for _ in range(20 + tune // 4):
                state = scale_weights(target, gibbs_sweep(target, state, 0, rng), rng)
                yield state.mixture

        runs = np.array([list(walk(state))[10:] for state in pilots])
        visited = coordinates(runs)
        sampler = cls(target, StudentMixture.around(runs), visited[:0], np.empty(0), visited)
        for _ in range(3):
            sampler = sampler._refitted()
        for _ in range(1 + tune // 16):
            sampler = sampler._after_round(rng)
        return sampler

    def with_draws(self, draws: Floats, rng: np.random.Generator) -> Self:
        """Cover the places where a chain has lingered."""
        draws = self.proposal.aligned(draws)
        log_weights = self.target.objective.expect(draws)[0] - self.proposal.log_density(draws)
        worst = coordinates(draws[np.argsort(-log_weights)[: 8 * _PATCHES : 8]])
        visited = np.concatenate([self.visited, coordinates(draws)])
        sampler = replace(
            self, proposal=self.proposal.patched(worst, _MOST_KERNELS), visited=visited
        )
        for _ in range(4):
            sampler = sampler._after_round(rng)
        return sampler

    def _after_round(self, rng: np.random.Generator) -> Self:
        """Take in one round of the proposal's own draws, and patch it where they weigh too much."""
        mixtures, _, log_weights = weighed_draws(self.target, self.proposal, _DRAWS, rng)
        if np.isfinite(log_weights).sum() < _LEVELLED:
            return self
        heaviest = np.argsort(-log_weights)
        weights = np.exp(np.minimum(log_weights - log_weights[heaviest[_LEVELLED - 1]], 0))
        effective = weights.sum() ** 2 / (weights @ weights)
        sampler = self._with(mixtures, weights * effective / weights.sum(), rng)
        usual = log_weights[heaviest[_LEVELLED - 1]] + np.log(weights.mean())
        uncovered = heaviest[:_PATCHES][log_weights[heaviest[:_PATCHES]] > usual + _UNCOVERED]
        proposal = sampler.proposal.patched(coordinates(mixtures[uncovered]), _MOST_KERNELS)
        return replace(sampler, proposal=proposal, efficiency=effective / len(weights))

    def _with(self, mixtures: Floats, weights: Floats, rng: np.random.Generator) -> Self:
        """Add draws whose weights sum to their effective number."""
        weights = np.append(_MEMORY * self.weights, weights)
        points = np.concatenate([self.points, coordinates(mixtures)])
        # Faint points are thinned at random, which keeps each one's expected weight.
        kept = _FAINT * rng.random(len(weights)) < weights
        weights = np.maximum(weights[kept], _FAINT)
        return replace(self, points=points[kept], weights=weights)._refitted()

    def _refitted(self) -> Self:
        points = np.concatenate([self.visited, self.points])
        weights = np.append(np.ones(len(self.visited)), self.weights)
        supported = int(weights.sum() / (2 * points.shape[1]))
        proposal = self.proposal.divided(min(_MOST_DIVIDED, supported))
        for _ in range(1 if len(proposal.weights) == len(self.proposal.weights) else 3):
            proposal = proposal.refitted(points, weights)
        return replace(self, proposal=proposal)
