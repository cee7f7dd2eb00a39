"""What a sampler is asked for, and what it returns."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints, Seed
from bayesdir.errors import DataError
from bayesdir.mcmc.labels import draw_labels
from bayesdir.mcmc.state import State, Target

# The PyMC model's own variables by name: the labels along each of their axes, and their draws.
type FreeVariables = dict[str, tuple[dict[str, list], Floats]]


@dataclass(frozen=True)
class Run:
    """The settings of one call to a sampler."""

    seed: Seed = 0
    draws: int = 1000
    chains: int = 4
    cores: int | None = None
    sampler: str = "auto"
    tune: int | None = None

    def __post_init__(self) -> None:
        if self.sampler not in ("auto", "nuts"):
            raise DataError(f"sampler must be 'auto' or 'nuts', not {self.sampler!r}.")
        for name, value in (("cores", self.cores), ("tune", self.tune)):
            if value is not None and not (isinstance(value, Integral) and value >= 1):
                raise DataError(f"{name} must be a whole number of at least 1, not {value!r}.")


@dataclass(frozen=True)
class Draws:
    """Draws in the moves' coordinates. Every array starts with the axes (chain, draw)."""

    log_weights: Floats
    theta: Floats
    concentration: Floats
    log_likelihood: Floats
    n_clusters: Ints
    last_stick_used: Bools
    diverging: Bools | None
    free: FreeVariables

    @classmethod
    def labelled(
        cls,
        target: Target,
        log_weights: Floats,
        theta: Floats,
        concentration: Floats,
        diverging: Bools,
        free: FreeVariables,
        rng: np.random.Generator,
    ) -> "Draws":
        """Complete draws that came without labels, by drawing labels for each."""
        shape = concentration.shape
        log_likelihood, sizes = np.empty(shape), np.empty(log_weights.shape)
        for at in np.ndindex(shape):
            state = State.unlabelled(log_weights[at], theta[at], float(concentration[at]))
            draw_labels(target, state, rng)
            log_likelihood[at], sizes[at] = state.log_likelihood, state.sizes
        occupied = sizes > 0
        return cls(
            log_weights, theta, concentration, log_likelihood, occupied.sum(axis=-1),
            occupied[..., -1], diverging, free,
        )  # fmt: skip
