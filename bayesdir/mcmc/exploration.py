"""Learning an atlas by adaptive importance sampling (Cappé et al. 2008; Raftery and Bao 2010)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.mcmc.atlas import Atlas, coordinates
from bayesdir.mcmc.chart import mode_objective
from bayesdir.mcmc.independence import weighed_draws
from bayesdir.mcmc.resize import resize
from bayesdir.mcmc.state import State, Target
from bayesdir.mcmc.sweep import relabel

_DRAWS, _MOST_DIVIDED, _MOST_KERNELS, _PATCHES = 2000, 32, 64, 2
_LEVELLED = 20  # this many of a round's largest weights are made equal, so that no one draw rules
_MEMORY = 0.87  # what is left of a round's weight after the next
_UNCOVERED = 3.0  # how far a log weight must exceed the mean to earn a kernel of its own
_FAINT = 0.3


@dataclass(frozen=True)
class Explorer:
    """An atlas, with the weighted points of a finite mixture's posterior that it is fitted to.

    Points that chains have `visited` never fade, so a place once seen stays covered. `coverage`
    estimates the share of the atlas's proposals that a chain would accept.
    """

    target: Target
    atlas: Atlas
    points: Floats
    weights: Floats
    visited: Floats
    coverage: float = 0.0

    @classmethod
    def after_pilots(
        cls, target: Target, pilots: list[State], tune: int, rng: np.random.Generator
    ) -> Self:
        """Learn from short runs on the labels, with an effort in proportion to `tune`."""

        def step(state: State) -> Floats:
            relabel(target, state, 0, rng)
            resize(target, state, rng)
            return state.components

        length = 20 + tune // 4
        runs = np.array([[step(state) for _ in range(length)][10:] for state in pilots])
        visited = coordinates(runs)
        explorer = cls(target, Atlas.around(runs), visited[:0], np.empty(0), visited)
        for _ in range(3):
            explorer = explorer._refitted()
        for _ in range(1 + tune // 16):
            explorer = explorer._explored(rng)
        return explorer

    def with_draws(self, draws: Floats, rng: np.random.Generator) -> Self:
        """Cover the places where a chain has lingered."""
        draws = self.atlas.aligned(draws)
        log_weights = mode_objective(self.target).expect(draws)[0] - self.atlas.log_density(draws)
        worst = coordinates(draws[np.argsort(-log_weights)[: 8 * _PATCHES : 8]])
        visited = np.concatenate([self.visited, coordinates(draws)])
        explorer = replace(self, atlas=self.atlas.patched(worst, _MOST_KERNELS), visited=visited)
        for _ in range(4):
            explorer = explorer._explored(rng)
        return explorer

    def _explored(self, rng: np.random.Generator) -> Self:
        """Take in one round of the atlas's own draws, and patch it where they weigh too much."""
        mixtures, _, log_weights = weighed_draws(self.target, self.atlas, _DRAWS, rng)
        if np.isfinite(log_weights).sum() < _LEVELLED:
            return self
        heaviest = np.argsort(-log_weights)
        weights = np.exp(np.minimum(log_weights - log_weights[heaviest[_LEVELLED - 1]], 0))
        effective = weights.sum() ** 2 / (weights @ weights)
        explorer = self._with(mixtures, weights * effective / weights.sum(), rng)
        usual = log_weights[heaviest[_LEVELLED - 1]] + np.log(weights.mean())
        uncovered = heaviest[:_PATCHES][log_weights[heaviest[:_PATCHES]] > usual + _UNCOVERED]
        atlas = explorer.atlas.patched(coordinates(mixtures[uncovered]), _MOST_KERNELS)
        return replace(explorer, atlas=atlas, coverage=effective / len(weights))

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
        atlas = self.atlas.divided(min(_MOST_DIVIDED, supported))
        for _ in range(1 if len(atlas.weights) == len(self.atlas.weights) else 3):
            atlas = atlas.refitted(points, weights)
        return replace(self, atlas=atlas)
