"""What a posterior says of a new row: p(row, cluster), averaged over the draws.

Memberships are ratios of these averages. Where draws would miss the integral, it is taken
directly: over the prior for empty components, and for a conjugate family over each cluster's
posterior.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.special import logsumexp

from bayesdir.arrays import Bools, Floats, Ints
from bayesdir.em.objective import join
from bayesdir.families import Likelihood
from bayesdir.families.curved import Laplace
from bayesdir.mcmc.state import Target

_CELLS = 1 << 22  # in one temporary array
_FEW_CLUSTERS = 64  # their exact predictive then costs less than the draws' average
_PRIOR_DRAWS, _FEW_EFFECTIVE, _LAPLACE_DRAWS = 1000, 10, 8


def averaged(
    rows: Likelihood, mixtures: Iterable[Floats], columns: Iterable[Ints], width: int
) -> tuple[Floats, Floats]:
    """Return ln p(row, column), (width, rows), and the share of the draws that is effective.

    Each mixture's components count towards its `columns`.
    """
    count, marks = 0, np.eye(width)
    top, squares = np.full(len(rows.rows), -1e300), np.zeros(len(rows.rows))
    total = np.zeros((width, len(top)))
    for mixture, own in zip(mixtures, columns, strict=True):
        density, memberships = rows.posterior(mixture)
        if (higher := density > top).any():
            shrink = np.exp(top[higher] - density[higher])
            total[:, higher] *= shrink
            squares[higher] *= shrink**2
            top[higher] = density[higher]
        memberships *= (share := np.exp(density - top))
        total += marks[:, own] @ memberships
        squares, count = squares + share**2, count + 1
    with np.errstate(divide="ignore"):
        return top + np.log(total / count), total.sum(axis=0) ** 2 / (count * squares)


@dataclass(frozen=True)
class Predictive:
    """`mixtures` with their labels' effect: which components are `occupied`, (draws, k), and the
    mass that each cluster has in each column. The first of the `clusters` is the empty one.
    """

    target: Target
    mixtures: Floats
    columns: Ints
    occupied: Bools
    clusters: Floats  # (distinct clusters, width): their statistics, for a conjugate family
    masses: Floats  # (distinct clusters, columns)
    exact_rows: bool  # whether a row's features are known, and need no completing
    spreads: Floats | None = None  # draws of the prior's spread, if it was learned

    @classmethod
    def of(
        cls, target: Target, mixtures: Floats, concentrations: Floats, labels: Iterable[Ints],
        columns: Ints, width: int,
    ) -> "Predictive":  # fmt: skip
        """Take in one set of labels for each mixture."""
        weights, rng, occupied = target.weights, np.random.default_rng(0), []
        empty = np.zeros(target.rows.width)
        masses: dict[bytes, Floats] = {empty.tobytes(): np.zeros(width)}
        for mixture, c, own, places in zip(mixtures, concentrations, labels, columns, strict=True):
            completed = target.likelihood.completed(mixture[:, 1:].copy(), own, rng)
            statistics = completed.rows.tally(own, weights.k)
            occupied.append(statistics[:, 0] > 0)
            # The chance that one more row gets each label.
            chances = weights.log_labels(statistics[:, 0] + np.eye(weights.k + 1, weights.k), c)
            for j in np.flatnonzero(target.family.conjugate | ~occupied[-1]):
                mass = masses.setdefault(statistics[j].tobytes(), np.zeros(width))
                mass[places[j]] += np.exp(chances[j] - chances[-1])
            if len(masses) * len(empty) > 8 * _CELLS:
                break
        count, clusters = len(occupied), np.array([np.frombuffer(key) for key in masses])
        return cls(
            target, mixtures[:count], columns[:count], np.array(occupied), clusters,
            np.array(list(masses.values())) / count, completed is target.likelihood,
        )  # fmt: skip

    @property
    def is_exact(self) -> bool:
        """Whether no draw of a component is used."""
        few = len(self.clusters) <= _FEW_CLUSTERS
        return self.target.family.conjugate and self.exact_rows and few

    def joint(self, rows: Likelihood) -> Floats:
        """Return ln p(row, column), (columns, rows)."""
        if self.is_exact:
            return self._given_clusters(rows, len(self.clusters))
        held = (
            [each[own] for each, own in zip(values, self.occupied, strict=True)]
            for values in (self.mixtures, self.columns)
        )
        joint, effective = averaged(rows, next(held), next(held), self.masses.shape[1])
        if self.masses[0].any():
            np.logaddexp(joint, self._in_empty(rows), out=joint)
        if self.target.family.conjugate and len(hard := np.flatnonzero(effective < 0.5)):
            joint[:, hard] = self._given_clusters(rows.take(hard), len(self.clusters))
        return joint

    def _given_clusters(self, rows: Likelihood, count: int) -> Floats:
        """Sum the first clusters' exact predictive densities, which are ratios of evidences."""
        clusters, joint = self.clusters[:count], []
        before = rows.conditional(clusters).log_evidence()
        for some, features in _in_batches(rows, count):
            joined = (clusters[:, None] + features).reshape(-1, clusters.shape[1])
            logs = rows.conditional(joined).log_evidence().reshape(count, -1) - before[:, None]
            top = logs.max(axis=0)
            with np.errstate(divide="ignore"):
                joint.append(np.log(self.masses[:count].T @ np.exp(logs - top)) + top + some.base)
        return np.concatenate(joint, axis=1)

    @cached_property
    def _prior(self) -> Floats:
        family = self.target.family
        count = int(np.clip(_CELLS // self.target.rows.width, _LAPLACE_DRAWS, _PRIOR_DRAWS))
        rng = np.random.default_rng(0)
        spreads = None if self.spreads is None else rng.choice(self.spreads.ravel(), count)
        theta = np.clip(family.draw_prior_at(spreads, rng, count), *family.support)
        return join(np.full(count, -np.log(count)), theta)

    def _in_empty(self, rows: Likelihood) -> Floats:
        """The prior predictive: exact, or else by draws from the prior or the row's posterior."""
        if self.target.family.conjugate:
            return self._given_clusters(rows, 1)
        if self.spreads is not None:  # prior draws miss a row of many parts, which pin the spread
            rows = replace(rows, family=rows.family.at_spread(float(np.median(self.spreads))))
        density = []
        for some, features in _in_batches(rows, _LAPLACE_DRAWS):
            own, memberships = some.posterior(self._prior)
            if (missed := (memberships**2).sum(axis=0) > 1 / _FEW_EFFECTIVE).any():
                laws = cast(Laplace, some.conditional(features[missed])).along_funnel(3)
                near = _by_importance(laws) + (some.base + 0 * own)[missed]
                # Either estimate is too low when it misses the mass, and seldom too high.
                own[missed] = np.maximum(own[missed], near)
            density.append(own)
        with np.errstate(divide="ignore"):
            return np.log(self.masses[0])[:, None] + np.concatenate(density)


def _by_importance(laws: list[Laplace]) -> Floats:
    """Return the log evidence, by draws from an even mixture of these proposals."""
    rng, weights = np.random.default_rng(0), []
    with np.errstate(all="ignore"):
        for theta in (law.draw(rng) for law in laws * _LAPLACE_DRAWS):
            weights.append(-logsumexp([-law.log_weight(theta) for law in laws], 0, 1 / len(laws)))
    return logsumexp(np.nan_to_num(weights, nan=-np.inf), 0, 1 / len(weights))


def _in_batches(rows: Likelihood, copies: int) -> Iterable[tuple[Likelihood, Floats]]:
    """Yield some of the rows at a time, with each one's statistics."""
    size = int(np.clip(_CELLS // (copies * rows.rows.width), 1, 256))
    for first in range(0, len(rows.rows), size):
        some = rows.take(np.arange(first, min(first + size, len(rows.rows))))
        yield some, some.rows.accumulate(np.eye(len(some.rows)))
