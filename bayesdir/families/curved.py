"""Families without a conjugate prior, which are fitted and sampled through their curvature."""

from abc import abstractmethod
from typing import Any

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.families.base import Conditional, Family
from bayesdir.special.gamma import HALF_LOG_TWO_PI
from bayesdir.special.newton import ascend

# An M-step ends with the first Newton step that promises less than this for each row.
_DECREMENT_PER_ROW = 0.02


class CurvedFamily(Family):
    """A family that supplies a rough estimate and `derivatives`."""

    blocks = 1  # independent groups of coordinates, each of which may stop that far short

    @abstractmethod
    def rough(self, statistics: Floats, layout: Any) -> Floats:
        """Return a moment estimate of theta, finite even for no rows."""

    def maximize(self, statistics: Floats, layout: Any, start: Floats | None = None) -> Floats:
        return ascend(
            lambda theta: self.derivatives(theta, statistics, layout),
            self.rough(statistics, layout) if start is None else start,
            (_DECREMENT_PER_ROW * statistics[:, 0] + 1e-6) * self.blocks,
            self.bounds,
            steps=25,
        )

    def typical(self, statistics: Floats, layout: Any) -> Floats:
        """Return a point in the bulk of the posterior given the statistics."""
        return ascend(
            lambda theta: self.derivatives(theta, statistics, layout),
            self.rough(statistics, layout),
            0.5 * self.size,
            self.bounds,
            steps=12,
        )

    def conditional(self, statistics: Floats, layout: Any) -> Conditional:
        return Laplace(self, statistics, layout)

    def log_det_curvature(self, theta: Floats, statistics: Floats, layout: Any) -> Floats:
        return self.derivatives(theta, statistics, layout).metric().log_determinant(len(theta))


class Laplace:
    """A normal approximation to each component's posterior."""

    def __init__(
        self, family: CurvedFamily, statistics: Floats, layout: Any, centre: Floats | None = None
    ) -> None:
        self.family, self.statistics, self.layout = family, statistics, layout
        self.centre = family.typical(statistics, layout) if centre is None else centre
        self.metric = family.derivatives(self.centre, statistics, layout).metric()

    def draw(self, rng: np.random.Generator) -> Floats:
        """Return one draw for each component."""
        return self.centre + self.metric.colour(rng.standard_normal(self.centre.shape))

    def log_weight(self, theta: Floats) -> Floats:
        """Return ln(likelihood * prior / the normal density)."""
        white = self.metric.standardize(theta - self.centre)
        density = (self.metric.log_determinant(len(theta)) - np.vecdot(white, white)) / 2
        likelihood = np.vecdot(self.family.coefficients(theta, self.layout), self.statistics)
        prior = self.family.log_prior(theta)[0]
        return likelihood + prior - density + theta.shape[1] * HALF_LOG_TWO_PI

    def log_evidence(self) -> Floats:
        """Return Laplace's estimate."""
        return self.log_weight(self.centre)

    def along_funnel(self, count: int) -> list["Laplace"]:
        """Return approximations from this one to the mode, since no one normal law fits one row."""
        mode = self.family.maximize(self.statistics, self.layout, self.centre)
        centres = np.linspace(self.centre, mode, count)
        return [Laplace(self.family, self.statistics, self.layout, each) for each in centres]
