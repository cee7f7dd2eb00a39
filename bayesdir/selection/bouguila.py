"""Choosing k by pruning from an upper bound, as Bouguila, Ziou and Vaillancourt proposed."""

import time
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtri

from bayesdir.arrays import Seed
from bayesdir.em.estimate import Estimator
from bayesdir.em.pruning import prune, scoring_step
from bayesdir.em.search import Search
from bayesdir.errors import DataError
from bayesdir.families import Likelihood
from bayesdir.families.redundancy import copies_counted_once
from bayesdir.models.mixture import Mixture
from bayesdir.seeds import generator
from bayesdir.selection.result import Selection, criteria_of
from bayesdir.workflow.validation import check_weights


def bouguila(
    data: Any,
    max_k: int = 5,
    seed: Seed = 0,
    *,
    criterion: str = "mdl",
    zeros: str = "auto",
    sample_weight: ArrayLike | None = None,
) -> Selection:
    """Fit Dirichlet mixtures from `max_k` components down to one, and choose by a criterion.

    The start is fuzzy c-means with moments, the alphas move by Fisher scoring in ln alpha, and
    the penalty mu sum p ln p, with mu = |L / sum p ln p|, proposes the component to remove.
    The table's `chi_square` is the largest of the components' statistics u' F^-1 u, which the
    authors stop on once it is below `chi_square_limit`. That happens far from the optimum, so
    here it is only reported. `select_k` searches harder, and for every family.

    >>> import numpy as np
    >>> import bayesdir as bd
    >>> rng = np.random.default_rng(0)
    >>> bd.bouguila(np.append(rng.beta(2, 12, 600), rng.beta(12, 2, 400)), max_k=4).k
    2
    """
    if criterion not in ("aic", "bic", "mdl", "laplace"):
        raise DataError(f"criterion must be aic, bic, mdl or laplace, not {criterion!r}.")
    began, model = time.perf_counter(), Mixture(max_k, "dirichlet", zeros=zeros)
    table = model.validate(data, sample_weight)
    check_weights(table)
    table = copies_counted_once(table)
    family = model.choice.bind(table)
    model.weight_prior(family, table)
    if "presence" in family.dims:
        raise DataError(
            "This procedure has no absent parts. Pass zeros='rounded', or use select_k."
        )
    estimator, rows = Estimator(), Likelihood.of(family, table)
    objective, fits, records = estimator.objective(rows), {}, []
    runs = prune(objective, family.seen(table), max_k, generator(seed))
    for k, run in enumerate(reversed(runs), start=1):
        found = estimator.finish(rows, Search([run], 1, 1))
        fits[k] = Mixture(k, "dirichlet", zeros=zeros).point_fit(family, table, found, seed, began)
        statistics = scoring_step(objective, run.state[:, 1:].copy(), run.statistics)[1]
        test = {"chi_square": statistics.max(), "chi_square_limit": chdtri(family.size, 0.05)}
        records.append(criteria_of(fits[k]) | test)
    selection = Selection(pd.DataFrame(records).set_index("k"), fits, criterion)
    selection.best.announced()
    return selection
