"""What the families with a vector of alphas for each component have in common."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from bayesdir.arrays import Floats
from bayesdir.distributions.likelihoods import LOG_ALPHA_BOUNDS
from bayesdir.families.alpha_priors import (
    AlphaPrior,
    GammaPrior,
    LogisticNormalPrior,
    MeanPrecisionPrior,
)
from bayesdir.families.base import Parameters
from bayesdir.families.curved import CurvedFamily
from bayesdir.special.newton import Derivatives
from bayesdir.tables import Table


class AlphaFamily(CurvedFamily):
    """theta is ln alpha."""

    prior: AlphaPrior
    prior_types = (LogisticNormalPrior, MeanPrecisionPrior, GammaPrior)
    dims: ClassVar[dict[str, tuple[str, ...]]] = {"alpha": ("part",)}
    bounds = LOG_ALPHA_BOUNDS
    support = (-600.0, LOG_ALPHA_BOUNDS[1])

    def __init__(self, table: Table, prior: Any = None) -> None:
        super().__init__(table, prior)
        vectors, length = self.alpha_shape
        self.size = vectors * length
        self.prior = self.prior.shaped(self.alpha_shape)

    @property
    def alpha_shape(self) -> tuple[int, int]:
        """How many vectors of alphas a component has, and their length."""
        return 1, len(self.parts)

    def log_prior(self, theta: Floats) -> tuple[Floats, Floats]:
        if self.flat:
            return np.zeros(len(theta)), np.zeros(theta.shape)
        return self.prior.log_density(theta)

    def with_prior(self, likelihood: Derivatives, log_alpha: Floats) -> Derivatives:
        """Add the prior's derivatives to the likelihood's."""
        return likelihood if self.flat else likelihood.plus(self.prior.derivatives(log_alpha))

    def draw_prior(self, rng: np.random.Generator, count: int) -> Floats:
        return self.prior.draw(rng, count).reshape(count, -1)

    def log_precision(self, theta: Floats) -> Floats:
        return np.log(np.exp(theta[:, : len(self.parts)]).sum(axis=1))

    def parameters(self, theta: Floats) -> Parameters:
        return {"alpha": np.exp(theta)}

    def derived(self, theta: Floats) -> Parameters:
        return {"precision": np.exp(self.log_precision(theta))}

    def coordinates(self, parameters: Parameters) -> Floats:
        return np.log(parameters["alpha"])

    def profile(self, theta: Floats) -> Floats:
        return softmax(theta, axis=1)
