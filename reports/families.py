"""Does the default choice of family and k invent clusters, and does it predict well?"""

import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from scipy.special import softmax
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import bayesdir as bd
from benchmarks.tables import markdown
from benchmarks.workloads import mix

FIRST_SEED = 7000
# Parts, rows, and how many of each kind's 100 tables.
POPULATIONS = [(3, 300, 25), (8, 400, 25), (15, 300, 20), (30, 150, 20), (130, 200, 10)]
MIXES = [(60, 6, 3), (300, 3, 3), (300, 20, 4), (1000, 3, 3), (3000, 4, 4), (2000, 8, 5)]
REPEATS = 20
REAL = ("olive_oils", "arctic_lake", "glacial_tills", "blood_samples", "skye_lavas")


def without_zeros(table):
    """Replace each zero by 0.65 of its part's least share, so that all models score one table."""
    x = np.asarray(table, dtype=float)
    x = x / x.sum(axis=1, keepdims=True)
    x = np.where(x > 0, x, 0.65 * np.where(x > 0, x, 1).min(axis=0))
    return x / x.sum(axis=1, keepdims=True)


def population(parts, rows, seed, counts):
    """Draw from one logistic normal with the mean and covariance of a real table's logs."""
    if parts > 8:
        twins = bd.datasets.load("twins").to_numpy()
        logs = np.log(twins[:, np.argsort(-twins.sum(axis=0))[:parts]] + 0.5)
    else:
        logs = np.log(
            without_zeros(bd.datasets.load("arctic_lake" if parts == 3 else "olive_oils"))
        )
    rng = np.random.default_rng([seed, parts, counts])
    shares = softmax(rng.multivariate_normal(logs.mean(axis=0), np.cov(logs.T), rows), axis=1)
    return (
        rng.multinomial(np.ceil(rng.lognormal(7.3, 0.4, rows)).astype(int), shares)
        if counts
        else shares
    )


def _chosen(*arguments, **settings):
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        return bd.select_k(*arguments, folds=None, **settings).best


def _one_population(parts, rows, seed, counts):
    table = population(parts, rows, seed, counts)
    plain = _chosen(table, range(1, 5), "dirichlet_multinomial" if counts else "dirichlet")
    return _chosen(table).k == 1, plain.k == 1


def one_population(pool):
    rows = []
    for counts in (False, True):
        total = np.zeros(2, dtype=int)
        for parts, size, tables in POPULATIONS:
            jobs = [(parts, size, FIRST_SEED + at, counts) for at in range(tables)]
            hits = np.sum(list(pool.map(_one_population, *zip(*jobs, strict=True))), axis=0)
            rows.append(
                [f"{size} x {parts} {'counts' if counts else 'proportions'}", tables, *hits]
            )
            total += hits
        rows.append(["**All**", 100, *(f"**{each}**" for each in total)])
    return markdown(["Table", "Tables", "k = 1 by default", "k = 1 with Dirichlets alone"], rows)


def _true_k(shape, seed):
    x = mix(*shape, seed)[0]
    best = _chosen(x)
    return (
        best.k == shape[2],
        best.family.name == "dirichlet",
        _chosen(x, None, "dirichlet").k == shape[2],
    )


def true_k(pool):
    seeds = range(FIRST_SEED, FIRST_SEED + REPEATS)
    hits = {
        shape: np.sum(list(pool.map(_true_k, [shape] * REPEATS, seeds)), axis=0) for shape in MIXES
    }
    rows = [[f"mix{shape}", *own] for shape, own in hits.items()]
    rows.append(["**All**", *(f"**{each}**" for each in sum(hits.values()))])
    return markdown(
        ["Table", "True k by default", "Dirichlet chosen", "True k with Dirichlets alone"], rows
    )


def gaussian_mixture(train, test):
    """Score scikit-learn's mixture on isometric log-ratios, with k and its covariances by BIC."""
    basis, parts = helmert(train.shape[1]).T, train.shape[1]
    z = np.log(train) @ basis
    most = int(np.clip(len(z) // (3 * parts), 1, 12))  # with more, BIC picks collapsed components
    settings = product(range(1, most + 1), ("full", "tied", "diag", "spherical"))
    fits = (
        GaussianMixture(k, covariance_type=kind, n_init=3, random_state=0).fit(z)
        for k, kind in settings
    )
    best = min(fits, key=lambda fit: fit.bic(z))
    return best.score_samples(np.log(test) @ basis) - np.log(test).sum(axis=1) - np.log(parts) / 2


def _fold(name, fold):
    table = bd.datasets.load(name)
    x = table.to_numpy() if name == "twins" else without_zeros(table)
    held = np.random.default_rng(0).permutation(len(x)) % 3 == fold
    best = _chosen(x[~held])
    plain = _chosen(x[~held], None, "dirichlet_multinomial" if name == "twins" else "dirichlet")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        rival = np.nan if name == "twins" else gaussian_mixture(x[~held], x[held])
        scores = {"default": best.score_samples(x[held]), "plain": plain.score_samples(x[held])}
    return pd.DataFrame(scores | {"rival": rival}), f"{best.family.name} {best.k}"


def held_out(pool):
    rows = []
    for name in (*REAL, "twins"):
        scores, models = zip(*pool.map(_fold, [name] * 3, range(3)), strict=True)
        scores = pd.concat(scores)
        lead = scores["default"] - scores["rival"]
        means = ["" if np.isnan(mean) else f"{mean:.2f}" for mean in scores.mean()]
        ahead = "" if name == "twins" else f"{lead.mean():.2f} ± {lead.sem():.2f}"
        rows.append([name, *means, ahead, ", ".join(models)])
    header = [
        "Table",
        "Default",
        "Dirichlets alone",
        "Gaussian mixture",
        "Default's lead",
        "Chosen in each fold",
    ]
    return markdown(header, rows)


def main():
    with ProcessPoolExecutor() as pool:
        sections = [section(pool) for section in (one_population, true_k, held_out)]
    page = """# Clusters or correlation?

Made by `python -m reports families`. "Default" is `bd.select_k` with no family named, and
"Dirichlets alone" names the Dirichlet or the Dirichlet-multinomial.

## One population

Each table is drawn from one logistic normal with the mean and covariance of a real table's logs:
the lake (3 parts), the oils (8), or the commonest genera of Twins. Counts have about 1,500 a row.

{}

## Real clusters

Each row counts {repeats} tables from a mixture of Dirichlets. Random components sometimes overlap
too much for any criterion to tell them apart.

{}

## Real tables

The log density a row, held out in three folds (`default_rng(0).permutation(n) % 3`), with the
family, the tree and k all chosen inside the fold. Zeros in proportions are first replaced by 0.65
of the part's least share. The Gaussian mixture is scikit-learn's on isometric log-ratios, Jacobian
included, with k and the covariance type by BIC, and at least three rows a part for each component.
The lead has its standard error.

{}
"""
    path = Path(__file__).parent / "families.md"
    path.write_text(page.format(*sections, repeats=REPEATS), encoding="utf-8")
