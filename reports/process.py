"""Whether the chains of a Dirichlet process on a tree agree, on real counts."""

import warnings
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

import bayesdir as bd
from benchmarks.tables import markdown
from benchmarks.timing import duration, in_child, measure

SEEDS, FAMILY = (0, 1, 2), "dirichlet_tree_multinomial"
JUDGED = {
    "n_clusters": "Clusters",
    "concentration": "Concentration",
    "log_likelihood": "Likelihood",
}


def sampled(counts, seed):
    """Return a fit's cells of the table and its co-clustering, and leave its draws behind."""
    with warnings.catch_warnings(action="ignore", category=bd.FitWarning):
        cost = measure(partial(bd.DPMixture(family=FAMILY).fit_mcmc, counts, seed))
    post = cost.result
    judged = post.diagnostics.loc[list(JUDGED)].itertuples()
    cells = [
        ", ".join(f"{mean:.1f}" for mean in post.statistics["n_clusters"].mean(axis=1)),
        *(f"{row.r_hat:.3f}, {min(row.ess_bulk, row.ess_tail):.0f}" for row in judged),
        "yes" if post.converged else "no",
        post.transitions,
        duration(cost.wall),
        duration(cost.cpu),
        f"{cost.megabytes:.0f} MB",
    ]
    print(seed, *cells, sep=" | ", flush=True)
    return cells, post.coclustering().to_numpy()


def section(name, counts):
    cells, together = zip(
        *(in_child(partial(sampled, counts, seed)) for seed in SEEDS), strict=True
    )
    pairs = np.triu_indices(len(together[0]), 1)
    gaps = [np.abs(one - other)[pairs].mean() for one, other in combinations(together, 2)]
    level = np.mean(together, axis=0)[pairs].mean()
    head = [
        "Seed",
        "Mean clusters by chain",
        *JUDGED.values(),
        "Converged",
        "Steps",
        "Elapsed",
        "CPU time",
        "Memory added",
    ]
    table = markdown(head, [[seed, *own] for seed, own in zip(SEEDS, cells, strict=True)])
    return f"""\
## {name}

{table}

Two seeds' co-clustering probabilities differ by {min(gaps):.3f} to {max(gaps):.3f} on average
over the pairs of rows. The probabilities themselves average {level:.3f}.
"""


def main(dietswap=None):
    tables = {"Twins": bd.datasets.load("twins")}
    if dietswap:
        tables["dietswap"] = bd.read_table(dietswap)
    with warnings.catch_warnings(action="ignore", category=bd.FitWarning):  # fills numba's cache
        bd.DPMixture(4, FAMILY).fit_mcmc(tables["Twins"][:20], draws=10, tune=40, cores=1)
    sections = "\n".join(section(*each) for each in tables.items())
    page = f"""\
# The Dirichlet process on real counts

Each fit is `bd.DPMixture(family="{FAMILY}").fit_mcmc(counts, seed)`. Its four chains
start from random partitions into 1, 3, 8 and 20 clusters, and each anneals its own. They share any
modes that the search found, so the seeds, which share nothing, are the sterner test. A quantity's
cell has its R-hat, and the smaller of its bulk and tail effective sample sizes. CPU time is that
of all processes together.

Rebuild with `python -m reports process --dietswap PATH`. That table (O'Keefe et al. 2015) has 222
samples of 38 people, and comes with Bioconductor's microbiome package.

{sections}"""
    (Path(__file__).parent / "process.md").write_text(page, encoding="utf-8")
