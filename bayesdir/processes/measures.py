"""The measures that a Dirichlet process starts from and produces."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Floats, Ints, Seed
from bayesdir.distributions import arguments
from bayesdir.distributions.arguments import Size
from bayesdir.errors import DataError
from bayesdir.seeds import generator


def draw_atoms(base: Any, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Draw from a SciPy distribution of either interface; a vector's axes follow `shape`."""
    count = math.prod(shape)
    wanted = max(count, 2)  # SciPy drops the leading axis of a single vector
    if hasattr(base, "rvs"):
        atoms = np.asarray(base.rvs(size=wanted, random_state=rng))
    else:
        atoms = np.asarray(base.sample(wanted, rng=rng))
    return atoms[:count].reshape(shape + atoms.shape[1:])


def tails(base: Any, x: Floats) -> tuple[Floats, Floats]:
    """Return the base's mass up to `x` and above it, each accurate where it is small."""
    above = getattr(base, "sf", None) or getattr(base, "ccdf", None)
    if above is None:
        raise DataError("This needs a base distribution on the line, with cdf and sf.")
    if np.isnan(x).any():
        raise DataError("The points must be numbers, not NaN.")
    return np.asarray(base.cdf(x)), np.asarray(above(x))


def pick(atoms: Floats, indices: Ints) -> Floats:
    """Return the atoms at `indices`, along the last axis of `indices`."""
    expanded = indices.reshape(indices.shape + (1,) * (atoms.ndim - indices.ndim))
    return np.take_along_axis(atoms, expanded, axis=indices.ndim - 1)


@dataclass(frozen=True, eq=False, repr=False)
class DiscreteMeasure:
    """Probability `weights` (..., atoms) at `atoms`; the leading axes hold separate measures.

    >>> print(DiscreteMeasure(np.array([0.0, 2.0]), np.array([0.25, 0.75])).mass(1, 3))
    0.75
    """

    atoms: Floats
    weights: Floats

    def mass(self, low: float = -np.inf, high: float = np.inf) -> Floats:
        """Return each measure's mass in (low, high]."""
        self._refuse_vectors()
        return np.sum(self.weights, axis=-1, where=(self.atoms > low) & (self.atoms <= high))

    def cdf(self, x: ArrayLike) -> Floats:
        """Return each measure's mass up to each `x`, of shape (..., *x.shape)."""
        points = arguments.as_floats(x, "x")
        masses = np.stack([self.mass(high=point) for point in points.ravel()], axis=-1)
        return masses.reshape(self.weights.shape[:-1] + points.shape)[()]

    def mean(self) -> Floats:
        """Return each measure's mean."""
        extra = (1,) * (self.atoms.ndim - self.weights.ndim)
        weighted = self.atoms * self.weights.reshape(self.weights.shape + extra)
        return weighted.sum(axis=self.weights.ndim - 1)

    def sample(self, n: int, seed: Seed = None) -> Floats:
        """Return `n` independent draws from each measure, of shape (..., n)."""
        n, batch = arguments.whole_number(n, "n"), self.weights.shape[:-1]
        uniforms = generator(seed).random((*arguments.draw_shape(batch, n), n))
        edges, indices = self.weights.cumsum(axis=-1), np.empty(uniforms.shape, dtype=np.int64)
        for row in np.ndindex(batch):
            indices[row] = np.searchsorted(edges[row], uniforms[row] * edges[row][-1])
        return pick(self.atoms, indices)

    def _refuse_vectors(self) -> None:
        if self.atoms.ndim > self.weights.ndim:
            raise DataError("Intervals need atoms on the line, and these are vectors.")

    def __repr__(self) -> str:
        *batch, atoms = self.weights.shape
        return f"DiscreteMeasure({atoms} atoms{f', batch {tuple(batch)}' if batch else ''})"


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorBase:
    """The measure (concentration * base + a unit at each observation) / (concentration + n).

    It has SciPy's `rvs`, `cdf`, `sf` and `mean`.
    """

    concentration: float
    base: Any
    observations: Floats

    @property
    def total(self) -> float:
        """The mass before normalising."""
        return self.concentration + len(self.observations)

    def rvs(self, size: Size = None, random_state: Seed = None) -> Floats:
        """Return independent draws: a past observation, or else a fresh draw of the base."""
        shape, rng = arguments.draw_shape(size, 1), generator(random_state)
        position = rng.random(math.prod(shape)) * self.total
        past = position < len(self.observations)
        draws = np.empty((len(position), *self.observations.shape[1:]))
        draws[past] = self.observations[position[past].astype(np.int64)]
        draws[~past] = draw_atoms(self.base, (int(np.sum(~past)),), rng)
        return draws.reshape(shape + draws.shape[1:])[()]

    def cdf(self, x: ArrayLike) -> Floats:
        """Return the mass up to `x`."""
        return self._tails(x)[0]

    def sf(self, x: ArrayLike) -> Floats:
        """Return the mass above `x`."""
        return self._tails(x)[1]

    def mean(self) -> Floats:
        """Return the mean."""
        centre = self.base.mean() if callable(self.base.mean) else self.base.mean
        return (self.concentration * centre + self.observations.sum(axis=0)) / self.total

    def _tails(self, x: ArrayLike) -> tuple[Floats, Floats]:
        points = arguments.as_floats(x, "x")
        below, above = tails(self.base, points)
        seen = np.searchsorted(np.sort(self.observations), points, side="right")
        return (
            (self.concentration * below + seen) / self.total,
            (self.concentration * above + (len(self.observations) - seen)) / self.total,
        )

    def __repr__(self) -> str:
        return f"{describe(self.base)} and {len(self.observations)} observations"


def describe(base: Any) -> str:
    """Name a distribution; SciPy's frozen ones show only an address."""
    if not hasattr(base, "dist"):
        return repr(base)
    given = [*map(repr, base.args), *(f"{name}={value!r}" for name, value in base.kwds.items())]
    return f"{base.dist.name}({', '.join(given)})"
