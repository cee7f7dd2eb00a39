"""The procedure of Bouguila, Ziou and Vaillancourt (2004), with a weight update that works.

As published, an entropy penalty sets the weights, and it never removes a component. Here the
penalty only proposes which component to remove; every recorded fit is a maximum of the likelihood.
"""

import numpy as np
from scipy.special import xlogy

from bayesdir.arrays import Floats
from bayesdir.distributions.moments import moment_estimate
from bayesdir.em.loop import Run
from bayesdir.em.objective import Objective, join
from bayesdir.em.polish import polish
from bayesdir.em.starts import Points, fuzzy_c_means, partition, seed_centres

LIGHTEST = 0.01
_PENALISED_STEPS, _FUZZY_STEPS = 100, 50


def prune(objective: Objective, values: Floats, most: int, rng: np.random.Generator) -> list[Run]:
    """Return a fit for each number of components from `most` down to one."""
    points = Points.of(values, objective.rows.weights)
    runs = [polish(objective, fuzzy_start(points, most, rng))]
    for k in range(most - 1, 0, -1):
        starts = _without_one(objective, runs[-1]), fuzzy_start(points, k, rng)
        runs.append(min((polish(objective, start) for start in starts), key=lambda run: run.rank))
    return runs


def fuzzy_start(points: Points, k: int, rng: np.random.Generator) -> Floats:
    """Cluster the rows by fuzzy c-means, and fit each cluster by the method of moments."""
    centres = fuzzy_c_means(points, seed_centres(points, k, 1, rng)[0], _FUZZY_STEPS)
    # A trace of every row gives a cluster of identical rows a variance.
    members = (partition(points, centres) + 1e-9) * points.weights
    alpha = np.array([moment_estimate(points.coordinates, own) for own in members])
    return join(np.log(members.sum(axis=1)), np.log(alpha))


def scoring_step(objective: Objective, theta: Floats, statistics: Floats) -> tuple[Floats, Floats]:
    """Return each component's Fisher scoring step F^-1 u in ln alpha, and u' F^-1 u."""
    here = objective.likelihood.derivatives(theta, statistics)
    metric = here.metric()
    white = metric.whiten(here.gradient)
    return metric.colour(white), np.vecdot(white, white)


def _without_one(objective: Objective, run: Run) -> Floats:
    """Iterate under the entropy penalty until a weight is negligible, and remove the lightest."""
    weights, theta = np.exp(objective.mixture(run.state)[:, 0]), run.state[:, 1:].copy()
    for _ in range(0 if run.collapsed else _PENALISED_STEPS):
        (likelihood,), (statistics,) = objective.expect(join(np.log(weights), theta)[None])
        step = scoring_step(objective, theta, statistics)[0]
        theta = theta + step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        pull = abs(likelihood / xlogy(weights, weights).sum()) * weights * (1 + np.log(weights))
        weights = (statistics[:, 0] + pull) / (objective.rows.total_weight + pull.sum())
        if not weights.min() >= LIGHTEST:
            break
    collapsed = objective.collapsed(run.state[None], run.statistics[None, :, 0])[0]
    kept = np.arange(len(weights)) != np.argmin(np.where(collapsed, -np.inf, weights))
    return join(np.log(np.fmax(weights[kept], LIGHTEST)), theta[kept])
