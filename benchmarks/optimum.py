"""How often the default search reaches the best optimum.

The reference is the best of 200 plain EM runs from random starts and one from the truth, among
those without a collapsed component.
"""

import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import bayesdir as bd
from bayesdir.em.loop import climb
from bayesdir.em.objective import join
from bayesdir.em.polish import polish
from bayesdir.em.starts import Points, partition, soften
from bayesdir.families import Likelihood
from benchmarks.workloads import mix

PLAIN_STARTS, SAME = 200, 0.01


def shortfall(seed):
    """Return a random problem's shape, and how far the default fit ends below the reference."""
    rng = np.random.default_rng(seed)
    n, d, k = (
        int(300 * 30 ** rng.random()),
        int(rng.choice([3, 4, 6, 10, 20])),
        int(rng.integers(2, 8)),
    )
    x, weights, alpha = mix(n, d, k, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bd.FitWarning)
        fit = bd.Mixture(k).fit_em(x)
    objective = fit.estimator.objective(Likelihood.of(fit.family, fit.table))
    rows, points = objective.rows, Points.of(x, np.ones(n))
    seeds = (x[rng.choice(n, k, replace=False)] for _ in range(PLAIN_STARTS))
    statistics = soften(np.array([rows.accumulate(partition(points, each)) for each in seeds]))
    runs = sorted(
        climb(objective, objective.maximize(statistics), 1e-3, 100), key=lambda run: run.rank
    )
    states = [join(np.log(weights), np.log(alpha)), *(run.state for run in runs[:10])]
    best = min((polish(objective, state) for state in states), key=lambda run: run.rank)
    return (n, d, k), best.value - fit.log_likelihood, round(best.statistics[:, 0].min(), 1)


def main(first=5000, problems=100):
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(shortfall, range(first, first + problems)))
    missed = [result for result in results if result[1] > SAME]
    print(f"The best optimum was reached on {problems - len(missed)} of {problems} problems.\n")
    for shape, gap, smallest in missed:
        print(f"- mix{shape}: {gap:.2f} below a fit whose smallest component has {smallest} rows")
