"""Every public feature through Python."""

import io
import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from nongaussian_mixtures import DirichletMixture
from scipy import stats
from sklearn.mixture import GaussianMixture

import bayesdir as bd
from bayesdir.results.relabel import relabelling
from benchmarks.sweep import Feature, table
from benchmarks.workloads import of_family, sparse_counts

SHORT = {"draws": 250, "tune": 100}
FAMILIES = ("dirichlet", "generalized_dirichlet", "dirichlet_multinomial", "multinomial", "normal")
rng = np.random.default_rng(7)
ALPHA = rng.uniform(0.5, 8, 6)
LAWS = {
    "Dirichlet": bd.Dirichlet(ALPHA),
    "GeneralizedDirichlet": bd.GeneralizedDirichlet(ALPHA[:-1], ALPHA[1:]),
    "DirichletMultinomial": bd.DirichletMultinomial(ALPHA),
    "GeneralizedDirichletMultinomial": bd.GeneralizedDirichletMultinomial(ALPHA[:-1], ALPHA[1:]),
}


def shares(n):
    return of_family("dirichlet", n)


def by_rows(name, law):
    counts = name.endswith("Multinomial")
    draw = (lambda n: law.sample(200, n, seed=0)) if counts else partial(law.sample, seed=0)
    score = law.logpmf if counts else law.logpdf
    for method, prepare in [
        (score.__name__, lambda n: partial(score, draw(n))),
        ("sample", lambda n: partial(draw, n)),
        ("fit", lambda n: partial(type(law).fit, draw(n))),
    ]:
        yield Feature(f"`{name}.{method}`, rows", 100, 100_000, prepare)


def by_parts(kind, method, *arguments, usual=1000, scipy=None):
    """A method of a law with d parts. The arguments are functions of that law."""

    def prepare(d):
        alpha = rng.uniform(0.5, 8, d)
        law = bd.Dirichlet(alpha)
        law = law if kind is bd.Dirichlet else kind.from_dirichlet(law)
        return partial(getattr(law, method), *(argument(law) for argument in arguments))

    baseline = scipy and ("SciPy", lambda d: partial(scipy, rng.uniform(0.5, 8, d)))
    return Feature(f"`{kind.__name__}.{method}`, parts", 3, usual, prepare, baseline)


def distributions():
    for name, law in LAWS.items():
        yield from by_rows(name, law)
    ones, dirichlet = (lambda law: np.ones(len(law.mean()))), bd.Dirichlet
    for method in ("mean", "var", "entropy"):
        yield by_parts(dirichlet, method, scipy=getattr(stats.dirichlet, method))
    yield by_parts(dirichlet, "cov", usual=300, scipy=stats.dirichlet.cov)
    yield by_parts(dirichlet, "kl", lambda law: law.update(ones(law)))
    yield by_parts(dirichlet, "mutual_information", lambda law: 0, lambda law: 1)
    yield by_parts(dirichlet, "mgf", lambda law: ones(law).cumsum() % 3)
    yield by_parts(dirichlet, "interval")
    for kind in (dirichlet, bd.GeneralizedDirichlet):
        yield from (by_parts(kind, method, ones) for method in ("moment", "update", "log_evidence"))
    yield by_parts(bd.GeneralizedDirichlet, "cov", usual=300)
    yield by_parts(bd.GeneralizedDirichlet, "entropy")


def processes():
    urn, restaurant = bd.PolyaUrn(ALPHA), bd.ChineseRestaurant(3.0)
    process, grid = bd.DirichletProcess(5, stats.norm()), np.linspace(-3, 3, 100)
    for name, usual, prepare in [
        ("`PolyaUrn.paths`, steps", 10_000, lambda n: partial(urn.paths, n, 10, seed=0)),
        ("`ChineseRestaurant.sample`, customers", 100_000, lambda n: partial(restaurant.sample, n)),
        ("`ChineseRestaurant.tables_pmf`", 2000, lambda n: partial(restaurant.tables_pmf, n)),
        ("`ChineseRestaurant.fit`", 100_000,
         lambda n: partial(restaurant.fit, restaurant.sample(n))),
        ("`DirichletProcess.sample`, measures", 1000, lambda n: partial(process.sample, n)),
        ("`DirichletProcess.cdf_band`, rows", 10_000,
         lambda n: lambda: process.update(rng.normal(size=n)).cdf_band(grid)),
    ]:  # fmt: skip
        yield Feature(name, 50, usual, prepare)


def fitting():
    def gaussian(n):
        peer = GaussianMixture(4, tol=1e-8, max_iter=10_000, random_state=0)
        return partial(peer.fit, of_family("normal", n))

    def each_k(n):
        x = shares(n)
        return lambda: [DirichletMixture(k, tol=1e-6, random_state=0).fit(x) for k in range(1, 9)]

    def fit(model, method, family, n, **settings):
        return partial(getattr(model, method), of_family(family, n), **settings)

    for family in (*FAMILIES, "zeros"):
        name, choice = ("many zero patterns", "auto") if family == "zeros" else (family, family)
        finite, process = bd.Mixture(4, choice), bd.DPMixture(family=choice)
        peer = ("scikit-learn, one start", gaussian) if family == "normal" else None
        yield Feature(f"EM, {name}", 200, 10_000, partial(fit, finite, "fit_em", family), peer)
        yield Feature(f"MCMC, {name}", 200, 2000, partial(fit, finite, "fit_mcmc", family, **SHORT))
        yield Feature(
            f"DP MCMC, {name}", 200, 2000, partial(fit, process, "fit_mcmc", family, **SHORT)
        )
    yield Feature(
        "DP variational EM", 200, 10_000, partial(fit, bd.DPMixture(), "fit_em", "dirichlet")
    )
    yield Feature(
        "EM, sparse counts of 5,000 parts", 100, 1000,
        lambda n: partial(bd.Mixture(4).fit_em, sparse_counts(n, 5000, 4, seed=7)[0]),
    )  # fmt: skip
    yield Feature(
        "`select_k`, 1 to 8, no folds", 200, 10_000,
        lambda n: partial(bd.select_k, shares(n), range(1, 9), "dirichlet", folds=None),
        ("the EM peer, one start", each_k),
    )  # fmt: skip
    yield Feature(
        "`select_k`, all families", 200, 10_000, lambda n: partial(bd.select_k, shares(n))
    )


def switched_draws(draws, k=30):
    centres = rng.normal(size=(k, 9))
    order = rng.permuted(np.tile(np.arange(k), (4, draws // 4, 1)), axis=2)
    mixtures = centres[order] + 0.1 * rng.normal(size=(*order.shape, 9))
    return partial(relabelling, mixtures, rng.normal(size=order.shape[:2]))


def results(folder):
    def em(n):
        return bd.Mixture(4).fit_em(shares(n))

    def post(n, model=None):
        return (model or bd.Mixture(4)).fit_mcmc(shares(n), **SHORT)

    def afresh(action, *fits):
        """Act on copies, which have none of the cached results."""
        return lambda: action(*map(replace, fits))

    def render(fit):
        fit.plot().figure.savefig(io.BytesIO(), format="png")

    def csv(n):
        pd.DataFrame(shares(n)).add_prefix("p").round(5).to_csv(folder / "table.csv", index=False)
        return folder / "table.csv"

    def saved(n):
        post(n).save(folder / "fit.nc")
        return folder / "fit.nc"

    def peer_scores(n):
        return partial(
            DirichletMixture(4, random_state=0).fit(shares(500)).predict_proba, shares(n)
        )

    process, report = bd.DPMixture(12), partial(bd.report, folder / "report.html")
    yield Feature("Relabelling at k = 30, draws", 40, 4000, switched_draws)
    for name, prepare in {
        "DP summary partition": lambda n: afresh(bd.DPPosterior.partition, post(n, process)),
        "DP co-clustering": lambda n: afresh(bd.DPPosterior.coclustering, post(n, process)),
        "`summary` of EM": lambda n: afresh(bd.PointFit.summary, em(n)),
        "`compare(em, post)`": lambda n: afresh(bd.compare, em(n), post(n)),
        "`check(post)`": lambda n: afresh(bd.check, post(n)),
        "`post.predict_proba`": lambda n: partial(post(500).predict_proba, shares(n)),
        "`post.save`": lambda n: afresh(lambda fit: fit.save(folder / "fit.nc"), post(n)),
        "`load`": lambda n: partial(bd.load, saved(n)),
        "`post.plot`, to PNG": lambda n: afresh(render, post(n)),
        "`report`, comparing and checking": lambda n: afresh(report, em(n), post(n)),
    }.items():
        yield Feature(name, 200, 2000, prepare)
    yield Feature(
        "`em.predict_proba`", 200, 100_000, lambda n: partial(em(500).predict_proba, shares(n)),
        ("the EM peer", peer_scores),
    )  # fmt: skip
    yield Feature("`em.sample`", 200, 100_000, lambda n: partial(em(500).sample, n))
    yield Feature(
        "`read_table`", 200, 100_000, lambda n: partial(bd.read_table, csv(n)),
        ("pandas", lambda n: partial(pd.read_csv, csv(n))),
    )  # fmt: skip


def main():
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        print(table([*distributions(), *processes(), *fitting(), *results(Path(folder))]))
