"""Polya's urn."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Floats, Ints, Seed
from bayesdir.distributions import arguments
from bayesdir.distributions.arguments import Size
from bayesdir.distributions.base import Distribution
from bayesdir.distributions.dirichlet import Dirichlet
from bayesdir.distributions.urn_draws import urn_paths
from bayesdir.errors import DataError
from bayesdir.seeds import generator


class PolyaUrn(Distribution):
    """An urn that starts with mass alpha_i of colour i, and gains one unit of each colour drawn.

    Its draws are dependent but exchangeable, and its proportions converge to a draw of `limit()`.

    >>> urn = PolyaUrn([1, 2], parts=["black", "white"])
    >>> print(f"{np.exp(urn.log_sequence_probability(['black', 'black', 'white'])):.4f}")
    0.0667
    >>> urn.sample(10, size=3, seed=0).shape
    (3, 10)
    """

    parameter_names = ("alpha",)
    alpha: Floats

    def __init__(self, alpha: ArrayLike, parts: Sequence[str] | None = None) -> None:
        limit = Dirichlet(alpha, parts)
        if limit.batch_shape:
            raise DataError(f"alpha must hold one mass a colour; its shape is {limit.alpha.shape}.")
        self._define(limit.n_parts, limit.parts, alpha=limit.alpha)

    def limit(self) -> Dirichlet:
        """Return the law of the limiting proportions, which is de Finetti's mixing measure."""
        return Dirichlet(self.alpha, self.parts)

    def sample(self, steps: int, size: Size = None, seed: Seed = None) -> Ints:
        """Return the colours drawn, as positions in alpha, of shape (*size, steps)."""
        steps = arguments.whole_number(steps, "steps")
        shape = arguments.draw_shape(size, steps)
        colours = urn_paths(self.alpha, steps, math.prod(shape), generator(seed))
        return colours.reshape(*shape, steps)

    def paths(self, steps: int, size: Size = None, seed: Seed = None) -> Floats:
        """Return the proportions at the start and after each draw: (*size, steps + 1, parts)."""
        steps = arguments.whole_number(steps, "steps")
        mass = np.zeros((*arguments.draw_shape(size, (steps + 1) * self.n_parts), steps + 1, 1))
        mass = mass + self.alpha
        drawn = self.sample(steps, size, seed)[..., None] == np.arange(self.n_parts)
        mass[..., 1:, :] += drawn.cumsum(axis=-2)
        return mass / mass.sum(axis=-1, keepdims=True)

    def log_sequence_probability(self, sequence: ArrayLike) -> Floats:
        """Return ln[prod (alpha_i)_{z_i} / (alpha_0)_N] for colours of shape (..., steps)."""
        colours = np.atleast_1d(sequence)
        distinct, codes = np.unique(colours, return_inverse=True)
        positions = np.array([self._index(colour) for colour in distinct.tolist()], dtype=np.int64)
        counts = np.zeros((*colours.shape[:-1], self.n_parts))
        rows = np.indices(colours.shape, sparse=True)[:-1]
        np.add.at(counts, (*rows, positions[codes.reshape(colours.shape)]), 1)
        return self.limit().log_evidence(counts, ordered=True)

    def log_count_probability(self, counts: ArrayLike) -> Floats:
        """Return the log probability of drawing those counts, in any order."""
        return self.limit().log_evidence(counts)

    def predict_next(self, counts: ArrayLike | None = None) -> Floats:
        """Return each colour's chance (alpha_j + z_j) / (alpha_0 + N) after drawing `counts`."""
        return self.limit().predict_next(counts)

    def plot(
        self, steps: int = 200, paths: int = 20, part: int | str = 0, seed: Seed = 0, ax: Any = None
    ) -> Any:
        """Draw one colour's proportion along several paths; return the axes."""
        from bayesdir.plots.distributions import plot_paths

        index = self._index(part)
        shares = self.paths(steps, arguments.whole_number(paths, "paths"), seed)[..., index]
        return plot_paths(shares, f"proportion of colour {self.labels[index]}", ax)
