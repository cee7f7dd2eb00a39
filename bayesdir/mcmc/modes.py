"""Laplace approximations at the posterior's modes, for the moves that sum the labels out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.em.objective import join, log_shares
from bayesdir.em.polish import inverse_root, polish
from bayesdir.mcmc.state import Target
from bayesdir.special.gamma import HALF_LOG_TWO_PI

MOST_COORDINATES = 2500  # beyond this the Hessian costs more than it saves
_LEAST_CURVATURE = 0.1  # the widest default prior has about this much
_MOST_HESSIAN_ROWS = 30_000


@dataclass(frozen=True, eq=False)
class Mode:
    """A mode, with an affine map from white coordinates to its components and weight ratios.

    `centre` is (components, 1 + size), as EM holds a mixture. The map is centre + root @ white,
    with the first ln weight held at its place. A mode may cover fewer components than the
    mixture has; the moves then leave the others, and their rows, alone.
    """

    centre: Floats
    root: Floats
    inverse: Floats
    scales: Floats  # (components, 1 + size, 1 + size): whitens one component with the rest fixed
    log_volume: float  # ln det root
    log_mass: float  # the Laplace estimate of the posterior's mass here

    @classmethod
    def at(cls, target: Target, state: Floats, value: float, rng: np.random.Generator) -> "Mode":
        """Whiten by the Hessian at an optimum of `target.objective`, where it has this value."""
        objective, rows = target.objective, target.rows
        centre = objective.mixture(state)
        sizes = np.exp(centre[:, 0]) * len(rows)
        if (share := _MOST_HESSIAN_ROWS / len(rows)) < 0.5 and share * sizes.min() > 1000:
            index = np.sort(rng.choice(len(rows), _MOST_HESSIAN_ROWS, replace=False))
            objective = objective.on(rows.take(index, np.full(len(index), 1 / share)))
        root = inverse_root(objective.information(centre), _LEAST_CURVATURE)
        inverse = np.linalg.inv(root)

        scales = np.zeros((*centre.shape, centre.shape[1]))
        by_component = np.pad(inverse, [(0, 0), (1, 0)]).reshape(len(inverse), *centre.shape)
        for j, scale in enumerate(scales):
            scale[0, 0] = math.sqrt(sizes[j])
            scale[1:, 1:] = np.linalg.qr(by_component[:, j, 1:], mode="r").T
        volume = np.linalg.slogdet(root)[1]
        spare = target.weights.k - len(centre)
        empty = spare * target.weights.concentration * math.log(len(rows))
        mass = value + volume + len(root) * HALF_LOG_TWO_PI - empty
        return cls(centre, np.pad(root, [(1, 0), (0, 0)]), inverse, scales, volume, mass)

    @property
    def dimension(self) -> int:
        """The number of white coordinates."""
        return len(self.inverse)

    def place(self, white: Floats) -> Floats:
        """Return the mixtures, (batch, components, 1 + size), at rows of white coordinates."""
        return self.centre + (white @ self.root.T).reshape(-1, *self.centre.shape)

    def whiten(self, components: Floats) -> Floats:
        """Return the white coordinates of one set of components, in the mode's order."""
        offset = components - self.centre
        offset[:, 0] -= offset[0, 0]
        return self.inverse @ offset.ravel()[1:]

    def match(self, mixtures: Floats) -> tuple[Ints, Floats]:
        """Find each of the mode's components in every mixture (batch, k, 1 + size).

        Returns the nearest slots, (batch, components), and the mean squared distance to them.
        That is infinite if two components claim one slot.
        """
        white = (mixtures[:, None] - self.centre[:, None]) @ self.scales
        distances = np.vecdot(white, white)
        slots = distances.argmin(axis=2)
        ordered = np.sort(slots, axis=1)
        clash = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
        return slots, np.where(clash, np.inf, distances.min(axis=2).sum(axis=1) / self.dimension)

    def covers(self, state: Floats) -> bool:
        """Say whether one of EM's optima lies so deep inside this mode that it is the same."""
        if state.shape != self.centre.shape:
            return False
        mixture = join(log_shares(state[None, :, 0].copy())[0], state[:, 1:])
        slots, distance = self.match(mixture[None])
        return bool(distance[0] < np.inf and (self.whiten(mixture[slots[0]]) ** 2).mean() < 0.5)

    def scattered(self, target: Target, spread: float, rng: np.random.Generator) -> Floats:
        """Draw `spread` times too widely, but not off a cliff that the curvature does not show."""
        white, height = rng.standard_normal(self.dimension), target.objective.expect
        lowest = height(self.centre[None])[0][0] - 2 * spread**2 * (white @ white) - 10
        for point in self.place(spread * 0.5 ** np.arange(6)[:, None] * white):
            if target.supports(point[:, 1:]).all() and height(point[None])[0][0] > lowest:
                return point
        return self.centre


def locate(modes: Sequence[Mode], mixtures: Floats) -> tuple[Ints, list[Ints]]:
    """Return each mixture's nearest mode, or -1 if none fits, and the slots under each mode.

    A move chosen by this must end where it gives the same answer, or it could not be undone.
    """
    slots, distances = zip(*(mode.match(mixtures) for mode in modes), strict=True)
    table = np.array(distances)
    return np.where(table.min(axis=0) < np.inf, table.argmin(axis=0), -1), list(slots)


def mode_near(
    target: Target, mixture: Floats, known: Sequence[Mode], rng: np.random.Generator
) -> Mode | None:
    """Climb to a mode and return it, or a known one that covers it, or None if it is unsound."""
    if not 0 < mixture.size <= MOST_COORDINATES or target.family.only_gibbs(target.weights.k):
        return None
    run = polish(target.objective, mixture, tolerance=1e-3)
    if run.collapsed:
        return None
    covering = (mode for mode in known if mode.covers(run.state))
    return next(covering, None) or Mode.at(target, run.state, run.value, rng)
