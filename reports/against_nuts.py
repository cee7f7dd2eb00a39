"""The default sampler beside long NUTS runs, on posteriors that are far from normal."""

import warnings
from pathlib import Path

import numpy as np

import bayesdir as bd
from bayesdir.workflow.diagnostics import describe, diagnose
from bayesdir.workflow.mcse import z_threshold
from benchmarks.tables import markdown
from benchmarks.workloads import histogram_sample, mix

DRAWS, LONG = 5000, {"sampler": "nuts", "draws": 10_000, "tune": 2000}
NAMES = ["log-likelihood", "largest weight", "smallest weight", "first row", "last row"]


def cases():
    """Yield a name, a table, a model, and how long NUTS runs."""
    yield "39 rows: Arctic lake, k = 3", bd.datasets.load("arctic_lake"), bd.Mixture(3), LONG
    yield "Heavy overlap: histogram II, 255 rows", histogram_sample("II", 255), bd.Mixture(2), LONG
    yield "Too large a k: mix(200, 4, 2), k = 3", mix(200, 4, 2)[0], bd.Mixture(3), LONG
    yield (
        "mix(10,000, 8, 5)",
        mix(10_000, 8, 5)[0],
        bd.Mixture(5),
        {"sampler": "nuts", "draws": 300, "tune": 300},
    )
    trees, twins = bd.Mixture(2, "dirichlet_tree"), bd.datasets.load("twins")
    yield "Learned tree: Arctic lake, k = 2", bd.datasets.load("arctic_lake"), trees, LONG
    trees = bd.Mixture(
        2, tree=(("Red.Sandstone", "Crystalline", "Miscellaneous"), "Gray.Sandstone")
    )
    yield (
        "Given tree, absent parts: glacial tills, k = 2",
        bd.datasets.load("glacial_tills"),
        trees,
        LONG,
    )
    genera, trees = (
        twins[twins.sum().nlargest(5).index][:100],
        bd.Mixture(2, "dirichlet_tree_multinomial"),
    )
    yield "Learned tree, counts: Twins, 100 x 5, k = 2", genera, trees, LONG
    normals, tills = (
        bd.Mixture(2, "logistic_normal", zeros="absent"),
        bd.datasets.load("glacial_tills"),
    )
    yield "Logistic normal: Arctic lake, k = 2", bd.datasets.load("arctic_lake"), normals, LONG
    normals = bd.Mixture(1, "logistic_normal", zeros="absent")
    yield "Logistic normal, absent parts: glacial tills, k = 1", tills, normals, LONG
    genera = twins[twins.sum().nlargest(41).index[::10]][:60]
    normals = bd.Mixture(1, "logistic_normal_multinomial")
    yield "Logistic normal, counts: Twins, 60 x 5, k = 1", genera, normals, LONG


def label_free(post):
    weights = np.exp(post.draws[..., 0])
    mixtures = post.draws.reshape(-1, *post.draws.shape[2:])
    passes = post.evaluate(post.prepare(post.table.take([0, post.table.n_rows - 1])), mixtures)
    densities = np.reshape([density for density, _ in passes], (*weights.shape[:2], 2))
    total = post.statistics["table_log_likelihood"]
    if not post.prepare(post.table).rows.tractable:  # the samplers then record different things
        total = post.pointwise_log_likelihood().sum(axis=2)
    scalars = [total, weights.max(axis=2), weights.min(axis=2)]
    draws = np.dstack([*scalars, densities])
    return describe(draws, NAMES, 0.9).join(diagnose(draws, NAMES))


def compare(name, table, model, settings):
    nuts = model.fit_mcmc(table, **settings)
    ours, theirs = label_free(model.fit_mcmc(table, draws=DRAWS)), label_free(nuts)
    z = ((ours["mean"] - theirs["mean"]) / np.hypot(ours["mcse"], theirs["mcse"])).abs()
    ratio = ours["sd"] / theirs["sd"]
    mixing = [f"{each['r_hat'].max():.3f}, {each['ess_bulk'].min():.0f}" for each in (ours, theirs)]
    gaps = [f"{z.max():.1f} ({z.idxmax()})", f"{ratio.min():.2f} to {ratio.max():.2f}"]
    settled = max(ours["r_hat"].max(), theirs["r_hat"].max()) < 1.02
    return z.max() if settled else np.inf, [
        name,
        *mixing,
        f"{nuts.statistics['diverging'].mean():.1%}",
        *gaps,
    ]


def main():
    with warnings.catch_warnings(action="ignore", category=bd.FitWarning):
        scores, rows = zip(*(compare(*case) for case in cases()), strict=True)
    limit = z_threshold(len(rows) * len(NAMES))
    header = ["Case", "Default: R-hat, ESS", "NUTS", "Diverged", "Largest z", "Ratio of sds"]
    page = f"""\
# The default sampler against NUTS

Four chains of {DRAWS:,} draws, beside four NUTS chains on the same PyMC model: {LONG["draws"]:,}
draws each on the small tables, and 300 on the large one. The quantities have no labels: the
log-likelihood, the largest and smallest weight, and the log density of the first and last rows.
z is the gap between the two posterior means, in Monte Carlo standard errors.
Rebuild with `python -m reports against_nuts`.

**{sum(score < limit for score in scores)} of {len(rows)} cases agree**: both R-hats are under
1.02, and every z is under {limit:.1f}, the limit for this many comparisons.

{markdown(header, rows)}
"""
    Path(__file__).with_suffix(".md").write_text(page, encoding="utf-8")
