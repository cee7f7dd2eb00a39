"""Families whose prior is conjugate, so that a component's posterior is known exactly."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.families.base import Conditional, Family


class ConjugateFamily(Family):
    """A family with exact posterior draws and a closed-form evidence."""

    conjugate = True

    @abstractmethod
    def draw_posterior(self, statistics: Floats, rng: np.random.Generator) -> Floats:
        """Return one draw of theta for each row of statistics."""

    @abstractmethod
    def log_evidence(self, statistics: Floats) -> Floats:
        """Return ln of the integral of exp(statistics . coefficients) over the prior."""

    def conditional(self, statistics: Floats, layout: Any) -> Conditional:
        return Exact(self, statistics)


@dataclass(frozen=True)
class Exact:
    """The posterior of components with these statistics."""

    family: ConjugateFamily
    statistics: Floats

    def draw(self, rng: np.random.Generator) -> Floats:
        return self.family.draw_posterior(self.statistics, rng)

    def log_weight(self, theta: Floats) -> Floats:
        return self.family.log_evidence(self.statistics)

    def log_evidence(self) -> Floats:
        return self.family.log_evidence(self.statistics)
