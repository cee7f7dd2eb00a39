"""Memory follows the job: no parts x parts array, no dense copy of sparse counts."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import bayesdir as bd
from bayesdir.tables import limits, validate

pytestmark = pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")
COUNT_FAMILIES = ["dirichlet_multinomial", "multinomial"]
SHORT = {"draws": 25, "tune": 10, "chains": 1}


def peak(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def counts(rows, parts, total, precision=10):
    rng = np.random.default_rng(0)
    alphas = precision * rng.dirichlet(np.full(parts, 2.0), 2)
    gammas = rng.gamma(alphas[np.arange(rows) % 2])
    return rng.multinomial(total, gammas / gammas.sum(axis=1, keepdims=True)).astype(float)


@pytest.mark.parametrize("family", COUNT_FAMILIES)
@pytest.mark.parametrize(
    ("shape", "form"),
    [((400_000, 5, 100), np.asarray), ((3000, 400, 800, 200), np.asarray),
     ((40_000, 100, 50, 60), sparse.csr_array)],
    ids=["narrow", "broad", "sparse"],
)  # fmt: skip
def test_em_on_counts_takes_at_most_three_tables(family, shape, form):
    table, model = form(counts(*shape)), bd.Mixture(2, family)
    model.fit_em(table[:3000, :5])  # loads the kernels
    size = table.data.nbytes + table.indices.nbytes if sparse.issparse(table) else table.nbytes
    assert peak(lambda: model.fit_em(table)) < 3 * size


def with_absent_parts(table):
    shares = table + (np.arange(table.shape[1]) > 3) + (np.arange(len(table)) % 2)[:, None]
    return shares / shares.sum(axis=1, keepdims=True)


def positive(table):
    shares = table + np.random.default_rng(0).random(table.shape)
    return shares / shares.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("fit", "form"),
    [
        *((bd.Mixture(1, family).fit_em, np.asarray) for family in COUNT_FAMILIES),
        (bd.Mixture(1, "dirichlet").fit_em, positive),
        (bd.Mixture(1, "dirichlet", zeros="absent").fit_em, with_absent_parts),
        (lambda table: bd.Conjugate(bd.Dirichlet(np.ones(table.shape[1]))).fit_exact(table), abs),
        (bd.Hierarchical().fit_em, np.asarray),
    ],
    ids=[*COUNT_FAMILIES, "dirichlet", "absent", "conjugate", "hierarchical"],
)
def test_a_check_holds_no_parts_by_parts_array(fit, form):
    parts = 3000
    bd.check(fit(form(counts(4, 4, 50))), replicates=200)  # imports
    wide = fit(form(counts(4, parts, 5000, precision=1000)))
    assert peak(lambda: bd.check(wide, replicates=200)) < 8 * parts**2 / 2


@pytest.mark.parametrize("family", COUNT_FAMILIES)
def test_some_parts_have_the_law_that_they_have_among_all(family):
    fit, parts = bd.Mixture(1, family).fit_em(counts(50, 6, 30)), np.array([4, 1])
    theta, rng = fit.mixtures[0, :, 1:], np.random.default_rng(0)
    mean, cov = fit.family.moments(theta, 30.0)
    some = fit.family.moments(theta, 30.0, parts)
    assert_allclose(some[0], mean[:, parts])
    assert_allclose(some[1], cov[:, parts[:, None], parts])
    drawn = fit.family.sample(theta.repeat(50_000, axis=0), np.full(50_000, 30.0), rng, parts) / 30
    assert_allclose(drawn.mean(axis=0), some[0][0], rtol=0.02)
    assert_allclose(drawn.var(axis=0), np.diag(some[1][0]), rtol=0.05)


@pytest.fixture
def never_expanded(monkeypatch):
    """A sparse table that fails the test if over a quarter of it is made dense at once."""
    table = sparse.csr_array(counts(13_000, 160, 6))

    def guarded(self, *args, expand=sparse.csr_array.toarray, **kwargs):
        assert self.shape[1] < 160 or self.shape[0] < 13_000 / 4
        return expand(self, *args, **kwargs)

    monkeypatch.setattr(sparse.csr_array, "toarray", guarded)
    return table


def test_a_mixture_keeps_sparse_counts_sparse(never_expanded, tmp_path):
    model = bd.Mixture(1)
    em, post = model.fit_em(never_expanded), model.fit_mcmc(never_expanded, **SHORT)
    bd.report(tmp_path / "report.html", em, post)
    post.save(tmp_path / "fit.nc")
    assert sparse.issparse(bd.load(tmp_path / "fit.nc").table.values)


def test_conjugate_and_hierarchical_fits_keep_sparse_counts_sparse(never_expanded, tmp_path):
    exact = bd.Conjugate(bd.Dirichlet(np.ones(160))).fit_exact(never_expanded)
    groups = bd.Hierarchical().fit_em(never_expanded)
    bd.report(tmp_path / "exact.html", exact)
    bd.report(tmp_path / "groups.html", groups, check=False)
    assert np.isfinite([exact.log_evidence, exact.aic, groups.log_likelihood]).all()
    assert groups.score_samples().sum() == pytest.approx(groups.log_likelihood)


@pytest.mark.parametrize("method", ["fit_exact", "fit_em"])
def test_a_conjugate_fit_is_the_same_on_sparse_counts(method):
    table = counts(30, 5, 6)
    fit = getattr(bd.Conjugate(bd.Dirichlet(np.full(5, 2.0))), method)
    thin, full = fit(sparse.csr_array(table)), fit(table)
    assert thin.log_likelihood == pytest.approx(stats.multinomial(6, full.p).logpmf(table).sum())
    assert_allclose(thin.score_samples(), full.score_samples())
    pearson = stats.chi2_contingency(table)
    assert f"{pearson.statistic / pearson.dof:.3g}" in thin.judgements()[-1].text


@pytest.mark.parametrize("family", [*COUNT_FAMILIES, "dirichlet_tree_multinomial", "hierarchical"])
def test_the_samplers_graph_of_sparse_counts_has_the_dense_density(family):
    from bayesdir.graphs.mixture import mixture_model

    table = validate(sparse.csr_array(np.vstack([counts(12, 5, 6), np.zeros(5)])))
    if family == "hierarchical":
        graphs = [bd.Hierarchical()._graph(table, keep_sparse=keep) for keep in (True, False)]
    else:
        bound = (model := bd.Mixture(2, family)).choice.bind(table)
        weights = model.weight_prior(bound, table)
        graphs = [mixture_model(bound, weights, table, keep) for keep in (True, False)]
    rng, shapes = np.random.default_rng(0), graphs[1].initial_point()
    point = {name: rng.normal(size=value.shape) for name, value in shapes.items()}
    thin, full = (graph.compile_fn(graph.logp(), mode="FAST_COMPILE")(point) for graph in graphs)
    assert not graphs[0].observed_RVs
    assert thin == pytest.approx(full)


@pytest.mark.parametrize("fit", [bd.Mixture(1).fit_em, bd.DirichletMultinomial.fit])
def test_huge_totals_are_fitted_or_refused(fit):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([2, 3, 5], 100)
    alpha = fit(rng.multinomial(2**42 - 1, shares)).alpha
    assert_allclose(alpha.ravel(), bd.Dirichlet.fit(shares).alpha, rtol=1e-3)
    for total in (2**42, 2**52):
        with pytest.raises(bd.DataError, match="fit them as proportions"):
            fit(rng.multinomial(total, shares))


@pytest.mark.parametrize(
    ("work", "table"),
    [
        (bd.Mixture(8).fit_em, counts(20, 500, 1000)),
        (bd.Mixture(1, "normal").fit_em, np.random.default_rng(0).normal(size=(2000, 30))),
        (lambda table: bd.Mixture(2).fit_em(table, starts=5000), counts(200, 4, 30)),
    ],
    ids=["components", "products of columns", "starts"],
)
def test_the_limit_on_cells_also_bounds_what_a_fit_works_on(work, table, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 1_000_000)
    with pytest.raises(bd.DataError, match="working numbers"):
        work(table)


def test_the_default_search_of_a_wide_table_stops_soon_after_the_best():
    selection = bd.select_k(counts(20, 1100, 2000, 1e9), family="multinomial", folds=None)
    assert selection.k == 2 < max(selection.fits) <= 4


@pytest.mark.parametrize("family", ["dirichlet_multinomial", "dirichlet_tree_multinomial"])
def test_rows_of_any_total_keep_their_exact_log_mass(family):
    table = counts(40, 4, 2 ** np.arange(2, 42))
    fit = bd.Mixture(1, family).fit_em(table)
    law = fit.family.components if "tree" in family else lambda theta: bd.Dirichlet(np.exp(theta))
    exact = law(fit.mixtures[0, :, 1:]).log_evidence(table)
    assert_allclose(fit.score_samples(), exact, atol=1e-6)
