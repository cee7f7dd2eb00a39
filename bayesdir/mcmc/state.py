"""The posterior that the moves share, and a chain's place in it."""

from dataclasses import dataclass

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints
from bayesdir.errors import DataError
from bayesdir.families import Family, Rows
from bayesdir.mcmc.weights import DirichletWeights, WeightPrior


@dataclass(frozen=True)
class Target:
    """A mixture's posterior: its components' family, its weights' prior and the rows."""

    family: Family
    weights: WeightPrior
    rows: Rows

    @property
    def finite(self) -> bool:
        """Whether the components are exchangeable, unlike sticks."""
        return isinstance(self.weights, DirichletWeights)

    @property
    def pass_seconds(self) -> float:
        """About how long a pass takes."""
        return self.weights.k * self.rows.seconds

    def supports(self, theta: Floats) -> Bools:
        """Say which components lie where float64 can evaluate them; the prior is cut off there."""
        low, high = self.family.support
        return (theta.min(axis=-1) > low) & (theta.max(axis=-1) < high)

    def check_prior(self) -> None:
        """Refuse a prior of which that cut would take a noticeable share."""
        if self.supports(self.family.draw_prior(np.random.default_rng(0), 100)).mean() < 0.9:
            raise DataError(
                "This prior puts much of its mass on parameters too small or too large for "
                "float64. Raise its `mean` or `shape` to 0.02 or more, or narrow its precision."
            )


@dataclass
class State:
    """ln weights (k,), coordinates (k, size) and the concentration of the weights' prior.

    `labels` (rows,) and their `statistics` (k, width) are current only while `labelled` is true.
    A move that sums the labels out clears it, and `draw_labels` sets it again.
    """

    log_weights: Floats
    theta: Floats
    concentration: float
    labels: Ints
    statistics: Floats
    labelled: bool = False
    log_likelihood: float = np.nan

    @classmethod
    def unlabelled(cls, log_weights: Floats, theta: Floats, concentration: float) -> "State":
        """Return a state whose labels are yet to be drawn."""
        nothing = np.empty(0, dtype=np.int64)
        return cls(log_weights.copy(), theta.copy(), concentration, nothing, np.empty((0, 0)))

    @property
    def sizes(self) -> Floats:
        """The number of rows with each label."""
        return self.statistics[:, 0]

    @property
    def components(self) -> Floats:
        """The state as EM holds one: (k, 1 + size), the ln weight first."""
        return np.concatenate([self.log_weights[:, None], self.theta], axis=1)


def accept(log_ratio: float, rng: np.random.Generator) -> bool:
    """The Metropolis-Hastings decision. A NaN ratio is a rejection."""
    return bool(log_ratio > -rng.standard_exponential())
