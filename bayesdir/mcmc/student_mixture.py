"""A mixture of Student t kernels that is learned to cover an irregular posterior.

Overlapping and spare components make ridges and funnels that no normal law fits. With few
parameters a pass is so cheap that many thousands of proposals can map them. Labels mean nothing,
so a mixture's density here is the sum over all orders of its components.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Self

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.em.objective import log_shares
from bayesdir.mcmc.independence import t_draws
from bayesdir.special import simd
from bayesdir.special.jit import vector_kernel

_DOF, _BLOCK = 8.0, 256  # tails heavier than the posterior's keep the importance weights bounded
_LIGHTEST, _PATCH = 0.004, 0.02  # the weights that keep an old kernel, and a new one, in use


def coordinates(mixtures: Floats) -> Floats:
    """Return the free coordinates of mixtures (..., k, 1 + size): ln weights less the first."""
    points = mixtures.copy()
    points[..., 0] -= mixtures[..., :1, 0]
    return points.reshape(-1, mixtures.shape[-2] * mixtures.shape[-1])[:, 1:]


@dataclass(frozen=True, eq=False)
class StudentMixture:
    """Kernels over k-component mixtures: `weights` (m,), `centres` (m, d), `scatters` (m, d, d)."""

    k: int
    weights: Floats
    centres: Floats
    scatters: Floats

    @classmethod
    def around(cls, runs: Floats) -> Self:
        """Return one kernel for each run of draws, (runs, draws, k, 1 + size)."""
        points = coordinates(runs).reshape(*runs.shape[:2], -1)
        offsets = points - points.mean(axis=1, keepdims=True)
        scatters = offsets.mT @ offsets / runs.shape[1]
        scatters += (0.1 * scatters + 1e-6) * np.eye(points.shape[2])
        return cls(runs.shape[2], np.full(len(runs), 1 / len(runs)), points.mean(axis=1), scatters)

    @cached_property
    def _roots(self) -> Floats:
        return np.linalg.cholesky(self.scatters)

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats, Floats]:
        inverses = np.linalg.inv(self._roots)
        heights = np.log(self.weights) + np.log(np.linalg.diagonal(inverses)).sum(axis=1)
        return inverses, np.matvec(inverses, self.centres), heights

    @cached_property
    def _orders(self) -> Ints:
        return np.array(list(permutations(range(self.k))))

    def _memberships(self, points: Floats) -> tuple[Floats, Floats]:
        blocks = [
            _t_mixture(points[first : first + _BLOCK].T.copy(), *self._whitening)
            for first in range(0, max(len(points), 1), _BLOCK)
        ]
        densities, shares = zip(*blocks, strict=True)
        return np.concatenate(densities), np.concatenate(shares, axis=1)

    def _by_order(self, mixtures: Floats) -> Floats:
        densities = self._memberships(coordinates(mixtures[:, self._orders]))[0]
        return densities.reshape(-1, len(self._orders))

    def log_density(self, mixtures: Floats) -> Floats:
        """Return the log density of mixtures (batch, k, 1 + size), up to a constant."""
        return np.logaddexp.reduce(self._by_order(mixtures), axis=1)

    def aligned(self, mixtures: Floats) -> Floats:
        """Put each mixture's components in the order that the kernels fit best."""
        orders = self._orders[self._by_order(mixtures).argmax(axis=1)]
        return np.take_along_axis(mixtures, orders[..., None], axis=1)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return mixtures and their log densities."""
        white = t_draws(count, self.centres.shape[1], _DOF, rng)
        pieces = np.split(white, np.cumsum(rng.multinomial(count, self.weights))[:-1])
        placed = zip(self.centres, pieces, self._roots, strict=True)
        points = np.concatenate([centre + piece @ root.T for centre, piece, root in placed])
        mixtures = np.pad(rng.permutation(points), [(0, 0), (1, 0)]).reshape(count, self.k, -1)
        mixtures[..., 0] = log_shares(mixtures[..., 0].copy())
        return mixtures, self.log_density(mixtures)

    def locate(self, mixture: Floats) -> tuple[Ints, float] | None:
        """Return the slots that proposals go to, and the mixture's log density."""
        return self._orders[0], float(self.log_density(mixture[None])[0])

    def refitted(self, points: Floats, weights: Floats) -> Self:
        """Take an EM step on weighted points. A kernel on few stays close to what it was."""
        shares = self._memberships(points)[1] * weights
        sizes, inertia = shares.sum(axis=1), points.shape[1] / 2
        centres, scatters = np.empty_like(self.centres), np.empty_like(self.scatters)
        for j, share in enumerate(shares):
            near = np.flatnonzero(share > 1e-3)
            total, offsets = share[near].sum() + inertia, points[near] - self.centres[j]
            shift = share[near] @ offsets / total
            squares = (offsets.T * share[near]) @ offsets + inertia * self.scatters[j]
            centres[j], scatters[j] = (
                self.centres[j] + shift,
                squares / total - np.outer(shift, shift),
            )
        scatters += (1e-5 * scatters + 1e-8) * np.eye(points.shape[1])  # repeated points are flat
        mass = sizes / sizes.sum() + _LIGHTEST
        return type(self)(self.k, mass / mass.sum(), centres, scatters)

    def patched(self, points: Floats, most: int) -> Self:
        """Put a kernel on each point, shaped as the nearest is. The lightest make room."""
        nearest = self._memberships(points)[1].argmax(axis=0)
        kept = np.argsort(-self.weights)[: most - len(points)]
        weights = np.append(self.weights[kept], np.full(len(points), _PATCH))
        centres = np.concatenate([self.centres[kept], points])
        scatters = self.scatters[np.append(kept, nearest)]
        return type(self)(self.k, weights / weights.sum(), centres, scatters)

    def divided(self, most: int) -> Self:
        """Cut the heaviest kernels in two across their longest axes, up to `most` kernels."""
        cut = np.argsort(-self.weights)[: max(most - len(self.weights), 0)]
        lengths, axes = np.linalg.eigh(self.scatters[cut])
        shifts = 0.7 * np.sqrt(lengths[:, -1:]) * axes[:, :, -1]
        weights, centres, scatters = self.weights.copy(), self.centres.copy(), self.scatters.copy()
        weights[cut] /= 2
        centres[cut] += shifts
        scatters[cut] -= shifts[:, :, None] * shifts[:, None]
        return type(self)(
            self.k,
            np.append(weights, weights[cut]),
            np.concatenate([centres, centres[cut] - 2 * shifts]),
            np.concatenate([scatters, scatters[cut]]),
        )


@vector_kernel
def _t_mixture(
    points: Floats, inverses: Floats, origins: Floats, heights: Floats
) -> tuple[Floats, Floats]:
    """Return the log density of points (dimension, n), up to a constant, and their memberships."""
    dimension, count = points.shape
    shares, white = np.zeros((len(heights), count)), np.empty(count)
    top, total = np.full(count, -np.inf), np.zeros(count)
    for j in range(len(heights)):
        for a in range(dimension):
            for i in range(count):
                white[i] = -origins[j, a]
            for b in range(a + 1):
                for i in range(count):
                    white[i] += inverses[j, a, b] * points[b, i]
            for i in range(count):
                shares[j, i] += white[i] ** 2
        for i in range(count):
            shares[j, i] = heights[j] - (_DOF + dimension) / 2 * simd.log(1 + shares[j, i] / _DOF)
            top[i] = shares[j, i] if shares[j, i] > top[i] else top[i]
    for j in range(len(heights)):
        for i in range(count):
            shares[j, i] = simd.exp(shares[j, i] - top[i])
            total[i] += shares[j, i]
    for j in range(len(heights)):
        for i in range(count):
            shares[j, i] /= total[i]
    for i in range(count):
        top[i] += simd.log(total[i])
    return top, shares
