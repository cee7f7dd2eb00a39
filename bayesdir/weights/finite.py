"""Symmetric Dirichlet weights, for a finite mixture."""

import math

import numpy as np
from scipy.special import gammaln

from bayesdir.arrays import Floats, Ints
from bayesdir.em.objective import PointWeights, log_shares
from bayesdir.mcmc.fixed_k import FixedK
from bayesdir.mcmc.state import State, Weights
from bayesdir.special.variates import log_gamma_draws


class DirichletWeights(Weights):
    """k weights ~ Dirichlet(concentration, ..., concentration)."""

    tuner = FixedK

    @property
    def rule(self) -> PointWeights:
        return PointWeights(self.concentration)

    def exponents(self, concentration: float) -> tuple[Floats, Floats]:
        return np.full(self.k, concentration), self.k * concentration * np.eye(1, self.k)[0]

    def within(self, slots: Ints, state: State) -> PointWeights:
        return self.rule

    def log_labels(self, sizes: Floats, concentration: float) -> Floats:
        constant = math.lgamma(self.k * concentration) - self.k * math.lgamma(concentration)
        total = sizes.sum(axis=1) + self.k * concentration
        return gammaln(sizes + concentration).sum(axis=1) - gammaln(total) + constant

    def draw(self, sizes: Floats, concentration: float, rng: np.random.Generator) -> Floats:
        return log_shares(log_gamma_draws(sizes + concentration, rng)[None])[0]

    def visiting_order(self, rng: np.random.Generator) -> Ints:
        return rng.permutation(self.k)  # other moves leave the components in an order of their own

    def move(self, state: State, rng: np.random.Generator) -> State:
        return state

    def describe(self) -> list[str]:
        return [f"weights ~ Dirichlet({self.concentration:.3g})"]
