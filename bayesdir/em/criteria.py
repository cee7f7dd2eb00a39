"""Criteria for the number of components. Lower is better for all of them."""

import math

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.loop import Run
from bayesdir.em.objective import Objective
from bayesdir.special.gamma import HALF_LOG_TWO_PI


def count_parameters(k: int, size: int) -> int:
    """Return P = k size + k - 1."""
    return k * size + k - 1


def aic(log_likelihood: float, parameters: int) -> float:
    """Return -2 L + 2 P."""
    return 2 * (parameters - log_likelihood)


def bic(log_likelihood: float, parameters: int, rows: float) -> float:
    """Return -2 L + P ln n."""
    return parameters * math.log(rows) - 2 * log_likelihood


def mdl(log_likelihood: float, weights: Floats, size: int, rows: float) -> float:
    """Return BIC / 2 + (size / 2) sum ln weights (Figueiredo, Leitao and Jain 1999)."""
    usual = bic(log_likelihood, count_parameters(len(weights), size), rows) / 2
    return usual + size / 2 * float(np.log(weights).sum())


def laplace(objective: Objective, mode: Run) -> float:
    """Return minus the log evidence, by Laplace's method at a posterior mode.

    As in Holmes, Harris and Quince (2012), the Hessian is that of each component with the
    memberships held fixed, and n / weight for each weight but the largest.
    """
    theta, sizes = mode.state[:, 1:].copy(), np.sort(mode.statistics[:, 0])
    curvature = objective.likelihood.log_det_curvature(theta, mode.statistics).sum()
    curvature += np.log(objective.rows.total_weight**2 / (sizes[:-1] + 1e-300)).sum()
    return float(curvature / 2 - mode.value - count_parameters(*theta.shape) * HALF_LOG_TWO_PI)
