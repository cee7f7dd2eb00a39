"""Charts: coordinates, whitened at a mode, for the moves that sum the labels out."""

import math
from dataclasses import dataclass

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.em.objective import Objective, PointWeights, log_shares
from bayesdir.em.polish import inverse_root
from bayesdir.mcmc.state import State, Target
from bayesdir.special.gamma import HALF_LOG_TWO_PI

MOST_COORDINATES = 2500  # beyond this the Hessian costs more than it saves
_LEAST_CURVATURE = 0.1  # the widest default prior has about this much
_MOST_HESSIAN_ROWS = 30_000


def mode_objective(target: Target) -> Objective:
    """Return the objective whose maxima are the posterior's modes in the moves' coordinates."""
    pseudo = target.weights.concentration if target.finite else 1.0
    return Objective(target.family, target.rows, PointWeights(pseudo))


@dataclass(frozen=True, eq=False)
class Chart:
    """An affine map from white coordinates to some components and the ratios of their weights.

    `centre` is (components, 1 + size), as EM holds a mixture. The map is centre + root @ white,
    with the first ln weight held at its place. A chart may cover fewer components than the
    mixture has; the moves then leave the others, and their rows, alone.
    """

    centre: Floats
    root: Floats
    inverse: Floats
    gauges: Floats  # (components, 1 + size, 1 + size): whitens one component with the rest fixed
    log_volume: float  # ln det root
    log_mass: float  # the Laplace estimate of the posterior's mass here

    @classmethod
    def at(cls, target: Target, mode: Floats, value: float, rng: np.random.Generator) -> "Chart":
        """Whiten by the Hessian at a mode of `mode_objective`, where it has this value."""
        objective, rows = mode_objective(target), target.rows
        centre = mode.copy()
        centre[:, 0] = log_shares(mode[None, :, 0].copy())[0]
        sizes = np.exp(centre[:, 0]) * len(rows)
        if (share := _MOST_HESSIAN_ROWS / len(rows)) < 0.5 and share * sizes.min() > 1000:
            index = np.sort(rng.choice(len(rows), _MOST_HESSIAN_ROWS, replace=False))
            objective = objective.on(rows.take(index, np.full(len(index), 1 / share)))
        root = inverse_root(objective.information(centre), _LEAST_CURVATURE)
        inverse = np.linalg.inv(root)

        gauges = np.zeros((*centre.shape, centre.shape[1]))
        by_component = np.pad(inverse, [(0, 0), (1, 0)]).reshape(len(inverse), *centre.shape)
        for j, gauge in enumerate(gauges):
            gauge[0, 0] = math.sqrt(sizes[j])
            gauge[1:, 1:] = np.linalg.qr(by_component[:, j, 1:], mode="r").T
        volume = np.linalg.slogdet(root)[1]
        spare = target.weights.k - len(centre)
        empty = spare * target.weights.concentration * math.log(len(rows))
        mass = value + volume + len(root) * HALF_LOG_TWO_PI - empty
        return cls(centre, np.pad(root, [(1, 0), (0, 0)]), inverse, gauges, volume, mass)

    @property
    def dimension(self) -> int:
        """The number of white coordinates."""
        return len(self.inverse)

    def place(self, white: Floats) -> Floats:
        """Return the mixtures, (batch, components, 1 + size), at rows of white coordinates."""
        return self.centre + (white @ self.root.T).reshape(-1, *self.centre.shape)

    def whiten(self, components: Floats) -> Floats:
        """Return the white coordinates of one set of components, in the chart's order."""
        offset = components - self.centre
        offset[:, 0] -= offset[0, 0]
        return self.inverse @ offset.ravel()[1:]

    def match(self, mixtures: Floats) -> tuple[Ints, Floats]:
        """Find each of the chart's components in every mixture (batch, k, 1 + size).

        Returns the nearest slots, (batch, components), and the mean squared distance to them.
        That is infinite if two components claim one slot.
        """
        white = (mixtures[:, None] - self.centre[:, None]) @ self.gauges
        distances = np.vecdot(white, white)
        slots = distances.argmin(axis=2)
        ordered = np.sort(slots, axis=1)
        clash = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
        return slots, np.where(clash, np.inf, distances.min(axis=2).sum(axis=1) / self.dimension)

    def covers(self, mode: Floats) -> bool:
        """Say whether another mode lies so deep inside this one that it needs no chart."""
        if mode.shape != self.centre.shape:
            return False
        mode = mode.copy()
        mode[:, 0] = log_shares(mode[None, :, 0].copy())[0]
        slots, distance = self.match(mode[None])
        return bool(distance[0] < np.inf and (self.whiten(mode[slots[0]]) ** 2).mean() < 0.5)


def locate(charts: list[Chart], mixtures: Floats) -> tuple[Ints, list[Ints]]:
    """Return each mixture's nearest chart, or -1 if none fits, and the slots under each chart.

    A move chosen by this must end where it gives the same answer, or it could not be undone.
    """
    slots, distances = zip(*(chart.match(mixtures) for chart in charts), strict=True)
    table = np.array(distances)
    return np.where(table.min(axis=0) < np.inf, table.argmin(axis=0), -1), list(slots)


def put(state: State, slots: Ints, components: Floats) -> None:
    """Write components into some slots of a state, keeping those slots' total weight."""
    total = np.logaddexp.reduce(state.log_weights[slots])
    state.log_weights[slots] = total + log_shares(components[None, :, 0].copy())[0]
    state.theta[slots] = components[:, 1:]
    state.labelled = False
