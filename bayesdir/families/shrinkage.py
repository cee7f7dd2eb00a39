"""How far to shrink a covariance of log-ratios, and towards what: empirical Bayes.

The precision of z is Wishart with `dof` degrees of freedom, which on p axes weighs as much as
dof - p + 2 rows. Where z is seen through noise, each axis has a reliability b, the share of its
variance that a row reveals, and n rows tell as much about a pair of axes as n b b' exact ones.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, multigammaln

from bayesdir.arrays import Floats
from bayesdir.families.log_ratios import LogRatios

LEAST_ROWS = 4.0  # the lightest prior under which the covariance has a mean
_LEVELS = 6  # axes of like reliability are treated as one kind
_LEVEL_SPREAD = 2.5  # of the mean log variance a priori: precisions from 0.1 to 10,000 are usual
_LEAST_SPREAD = 0.1  # assumed of the log variances, where they differ no more than by chance


@dataclass(frozen=True, eq=False)
class Scatter:
    """A component's rows, and a prior with the identity for its scatter, weighing `rows` rows.

    `scatter` is expected, and `hidden` is the part of it that is only uncertainty about z.
    """

    size: float
    scatter: Floats
    hidden: Floats
    rows: float

    def turned(self, turn: Floats, rows: float) -> "Scatter":
        """Return the same rows on the axes z @ turn, under a prior of another weight."""
        return Scatter(self.size, turn.T @ self.scatter @ turn, turn.T @ self.hidden @ turn, rows)

    @cached_property
    def _axes(self) -> tuple[Floats, Floats]:
        """The reliabilities, and axes along which the estimated covariance is the identity."""
        estimate = (np.eye(len(self.scatter)) + self.scatter) / (self.size + self.rows)
        white = np.linalg.inv(np.linalg.cholesky(estimate)).T
        if not self.hidden.any():
            return np.ones(len(white)), white
        noise, turn = np.linalg.eigh(white.T @ self.hidden @ white / self.size)
        return np.clip(1 - noise, 0, 1), white @ turn

    @property
    def reliabilities(self) -> Floats:
        """Each axis's, from the highest down."""
        return self._axes[0]

    @cached_property
    def _kinds(self) -> tuple[Floats, Floats]:
        """The number of axes of each kind, and their reliability."""
        every = self.reliabilities
        kinds = np.array_split(every, min(_LEVELS, len(every)) if self.hidden.any() else 1)
        return np.array([len(kind) for kind in kinds]), np.array([kind.mean() for kind in kinds])

    @cached_property
    def _curvatures(self) -> tuple[Floats, Floats]:
        """For each kind, the curvature in a column of the precision, and its diagonal part."""
        (every, axes), level = self._axes, self._kinds[1][:, None]
        usual, own = self.rows + self.size * level * every, np.eye(len(every))
        return usual[:, None] * own + (1 - level[:, None]) * (
            axes.T @ axes - self.rows * own
        ), usual

    def mean_precision(self) -> Floats:
        """Return the posterior mean of the precision."""
        axes, p = self._axes[1], len(self.scatter)
        excess = np.tensordot(self._kinds[0], np.linalg.inv(self._curvatures[0]), 1) * (p - 2) / p
        return axes @ (np.eye(p) + excess) @ axes.T

    def centre_information(self, strength: float) -> Floats:
        """Return the precision with which the rows fix the centre of the mean's prior."""
        b, axes = self._axes
        return (axes * (strength * self.size * b / (strength + self.size * b))) @ axes.T

    def weight_step(self, precision: Floats) -> float:
        """Return the factor that takes `rows` towards the highest evidence (after MacKay 1992).

        It is what the rows could tell about the precision, over how far they have moved it.
        """
        (counts, level), p = self._kinds, len(precision)
        dof = self.rows + p - 2
        left = counts @ _jensen_gap(dof + self.size * np.outer(level, level), p) @ counts / p**2
        distance = np.trace(precision) / dof - np.linalg.slogdet(precision / dof)[1] - p
        return float((_jensen_gap(np.array(dof), p) - left) / max(distance, 1e-12))

    def noise_allowance(self, strength: float) -> float:
        """Return what the log evidence gains because the posterior is wider than for exact z.

        That is Laplace's ratio of volumes, and the change in the error of Laplace's method, which
        is known for a Wishart and is taken on as many axes as the reliabilities amount to.
        """
        b, n, rows = self.reliabilities + 1e-12, self.size, self.rows
        narrowing = np.log((rows + n) / (rows + n * np.outer(b, b)))
        volume = (narrowing.sum() + narrowing.trace()) / 4
        volume += np.log((strength + n) / (strength + n * b)).sum() / 2
        curvatures, usual = self._curvatures
        volume -= (
            self._kinds[0] @ (np.linalg.slogdet(curvatures)[1] - np.log(usual).sum(axis=1)) / 2
        )
        seen = round(float(b.sum() ** 2 / (b @ b)))
        errors = _laplace_error(seen, rows, n * (b.sum() / seen) ** 3)
        return float(volume + errors - _laplace_error(len(b), rows, n))


def improved(ratios: LogRatios, scatter: Scatter) -> tuple[Floats, float]:
    """Return scales and a weight in rows that give the table more evidence."""
    forward, precision, p = ratios.forward, scatter.mean_precision(), len(scatter.scatter)
    factors = (scatter.rows + p - 2) * np.vecdot(forward, forward)
    factors /= np.vecdot(forward @ precision, forward)
    # The scales can match the table exactly unless there are many more pairs than parts, and a
    # prior that is sure of them would then count the rows twice.
    most = max(LEAST_ROWS, p * (p - 2) / 2)
    rows = np.clip(scatter.rows * np.clip(scatter.weight_step(precision), 0.5, 2), LEAST_ROWS, most)
    return ratios.scale * np.sqrt(factors * rows / scatter.rows), float(rows)


def moderated(log_variances: Floats, errors: Floats | float) -> tuple[Floats, float]:
    """Draw estimates with these squared errors together, as far as they differ only by chance.

    Also returns what learning them costs in log evidence, under the normal law that they share.
    """
    errors, spread = errors + np.zeros(len(log_variances)), _LEAST_SPREAD**2
    spread += float(log_variances.var())
    for _ in range(20):
        weights = 1 / (spread + errors)
        gaps = log_variances - np.average(log_variances, weights=weights)
        spread = max(np.average(gaps**2 - errors, weights=weights**2), _LEAST_SPREAD**2)
    cost = (np.log1p(spread / errors) + gaps**2 * spread / (spread + errors) ** 2).sum() / 2
    cost += np.log1p(_LEVEL_SPREAD**2 * (1 / (spread + errors)).sum()) / 2  # for that law's mean
    return log_variances - gaps * errors / (spread + errors), float(cost)


def _jensen_gap(dof: Floats, p: int) -> Floats:
    """Return ln det E(W) - E(ln det W) for a Wishart."""
    return p * np.log(dof / 2) - digamma((dof[..., None] - np.arange(p)) / 2).sum(axis=-1)


def _laplace_error(p: int, rows: float, size: float) -> float:
    """Return how much `size` more rows raise ln(a Wishart's integral / Laplace's value)."""
    weight = np.array([rows, rows + size])
    dof = weight + p - 2
    exact = multigammaln(dof / 2, p) + p * (dof * np.log(2 / weight) + weight) / 2
    return float(np.diff(exact + p * (p + 1) / 4 * np.log(weight))[0])
