"""PyMC graphs for multinomial counts under one Dirichlet prior, known or learned."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy import sparse

from bayesdir.arrays import Floats, Ints, Seed
from bayesdir.distributions.prior import SimplexDistribution
from bayesdir.graphs.components import compound_cells
from bayesdir.graphs.dirichlet_tree import DirichletTree, SplitTransform
from bayesdir.graphs.sparse import over_cells
from bayesdir.mcmc.draws import Sampling
from bayesdir.seeds import generator
from bayesdir.tables import Table
from bayesdir.trees.tree import Tree


def _observe(counts: pd.DataFrame) -> dict[str, Any]:
    observed = counts.to_numpy(np.int64)
    return {"n": observed.sum(axis=1), "observed": observed}


def conjugate_model(prior: SimplexDistribution, counts: pd.DataFrame) -> pm.Model:
    """Return the model p ~ prior, each row of counts ~ Multinomial(its total, p)."""
    options = {"dims": "part", "default_transform": SplitTransform(prior.tree)}
    with pm.Model(coords={"row": counts.index, "part": counts.columns}) as model:
        if prior.tree.n_splits == 1:
            p = pm.Dirichlet("p", a=np.array(prior.alpha_on(Tree.flat(prior.n_parts))), **options)
        else:
            p = DirichletTree("p", prior.tree, np.array(prior.alpha), **options)
        pm.Multinomial("counts", p=p, dims=("row", "part"), **_observe(counts))
    return model


def hierarchical_model(
    mean_prior: Floats,
    log_precision: tuple[float, float],
    table: Table,
    *,
    collapsed: bool = True,
    keep_sparse: bool = False,
) -> pm.Model:
    """Return the model in which each row has its own p ~ Dirichlet(precision * mean)."""
    with pm.Model(coords={"group": table.row_names, "part": table.parts}) as model:
        mean = pm.Dirichlet("mean", a=mean_prior, dims="part")
        precision = pm.LogNormal("precision", *log_precision)
        alpha = pm.Deterministic("alpha", precision * mean, dims="part")
        if keep_sparse and sparse.issparse(table.values):  # PyMC observes only dense arrays
            pm.Potential("counts", over_cells(compound_cells, table.values, alpha[None]))
        elif collapsed:
            observed = _observe(table.frame())
            pm.DirichletMultinomial("counts", a=alpha, dims=("group", "part"), **observed)
        else:
            p = pm.Dirichlet("p", a=alpha, dims=("group", "part"))
            pm.Multinomial("counts", p=p, dims=("group", "part"), **_observe(table.frame()))
    return model


def _integer_seed(seed: Seed) -> int:
    return int(generator(seed).integers(2**31))


def run_nuts(model: pm.Model, run: Sampling) -> Any:
    """Sample quietly; the caller reports on convergence."""
    return pm.sample(
        run.draws,
        tune=run.tune,
        chains=run.chains,
        cores=run.cores,
        model=model,
        random_seed=_integer_seed(run.seed),
        # Parts with no counts have long left tails, which short steps explore safely.
        target_accept=0.9,
        quiet=True,
        compute_convergence_checks=False,
    )


def draw_counts(p: Floats, total: int, seed: Seed) -> Ints:
    """Return PyMC's draw of `total` new counts for each row of `p`, without compiling."""
    counts = pm.Multinomial.dist(n=total, p=p)
    return pm.draw(counts, random_seed=_integer_seed(seed), mode="FAST_COMPILE")
