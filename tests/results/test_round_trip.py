"""To ArviZ with every group, and back from an extended PyMC model."""

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayesdir as bd
from tests.cases import COUNTS, each_case, two_clusters

pytestmark = pytest.mark.filterwarnings("ignore::bayesdir.FitWarning", "ignore::FutureWarning")
SHORT = {"draws": 12, "tune": 10, "chains": 2, "cores": 1}
GROUPS = {"posterior", "prior", "prior_predictive", "posterior_predictive", "log_likelihood"}
GROUPS |= {"log_prior", "observed_data", "sample_stats"}
TABLE, MODEL = two_clusters(45)[0], bd.Mixture(2)


@pytest.fixture(scope="module")
def post():
    return MODEL.fit_mcmc(TABLE, draws=300, cores=1)


def assert_pymc_agrees(tree, model):
    assert set(tree.children) >= GROUPS
    (observed,) = model.observed_RVs
    assert set(model.named_vars) - {observed.name} <= set(tree["prior"]) & set(tree["posterior"])
    few = tree.isel(draw=slice(5))
    with model, pytensor.config.change_flags(mode="FAST_COMPILE"):
        quiet = {"progressbar": False, "extend_inferencedata": False}
        theirs = {
            "log_prior": pm.stats.compute_log_prior(few, **quiet),
            "log_likelihood": pm.stats.compute_log_likelihood(few, **quiet),
        }
        for group in ("prior", "posterior")[: 2 * bool(model.deterministics)]:
            theirs[group] = pm.compute_deterministics(few[group].to_dataset(), progressbar=False)
    for group, variables in theirs.items():
        for name in variables:
            assert_allclose(few[group][name], variables[name], rtol=1e-5, atol=1e-6, err_msg=name)


@each_case("dirichlet", "gamma", "some_zeros", "generalized", "sparse_multinomial", "normal")
@pytest.mark.parametrize("kind", [bd.Mixture, bd.DPMixture])
def test_every_group_is_what_pymc_computes(case, kind):
    model = kind(2, **case.settings)
    assert_pymc_agrees(model.fit_mcmc(case.data, **SHORT).to_arviz(), model.to_pymc(case.data))


@pytest.mark.parametrize("model", [bd.Conjugate(bd.Dirichlet([1, 2, 3, 4])), bd.Hierarchical()])
def test_so_it_is_for_counts_under_one_law(model):
    tree = model.fit_mcmc(COUNTS, **SHORT).to_arviz()
    assert_pymc_agrees(tree, model.to_pymc(COUNTS))
    assert (tree["prior_predictive"]["counts"].sum("part") == COUNTS.sum(axis=1)).all()


def test_the_prior_and_the_replicas_have_their_laws(post):
    tree = post.to_arviz()
    precision = np.log(tree["prior"]["precision"]).values.ravel()
    assert stats.kstest(precision, stats.norm(np.log(100), 3).cdf).pvalue > 0.01
    assert stats.kstest(tree["prior"]["weights"][0, :, 0], "uniform").pvalue > 0.01
    replicas = tree["posterior_predictive"]["x"].mean(("chain", "draw", "row"))
    assert_allclose(replicas, TABLE.mean(axis=0), atol=0.015)
    assert "component" in post.idata["posterior"].dims


def test_arvizs_workflow_runs(post):
    tree, single = post.to_arviz(), bd.Mixture(1).fit_mcmc(TABLE, draws=300).to_arviz()
    assert az.loo(tree, reff=1.0).elpd == pytest.approx(post.loo.elpd)
    assert az.compare({"one": single, "two": tree}).index[0] == "two"
    assert len(az.psense_summary(tree)) > 10
    az.plot_prior_posterior(tree)
    for group in ("posterior_predictive", "prior_predictive"):
        az.plot_ppc_dist(tree, group=group, num_samples=5)
    az.plot_ppc_tstat(tree)
    pyplot.close("all")


@pytest.fixture(scope="module")
def extended():
    with MODEL.to_pymc(TABLE) as graph:
        target = pm.Beta("target", 20, 20)
        pm.Potential("balanced", -200 * (graph["weights"].max() - target) ** 2)
        pm.Deterministic("tightness", graph["precision"] ** 0.5, dims="component")
        draws = pm.sample(500, tune=400, chains=4, random_seed=0, quiet=True)
    for array in draws["posterior"].values():  # so that the labels switch, whatever NUTS did
        if "component" in array.dims:
            array.values[0, ::2] = array.values[0, ::2, ::-1].copy()
    return draws


def test_an_extended_models_draws_become_a_fit(extended, post, tmp_path):
    fit = MODEL.from_idata(extended, TABLE)
    assert az.rhat(extended)["alpha"].max() > 1.05
    assert fit.converged, fit.doubts()
    assert 0.5 < fit.weights[0] < post.weights[0] - 0.03
    posterior = fit.idata["posterior"]
    assert_allclose(posterior["tightness"] ** 2, posterior["precision"])
    assert_array_equal(posterior["target"], extended["posterior"]["target"])
    assert bd.check(fit).moments.passed
    assert bd.compare(fit, post).scores["elpd"].notna().all()
    assert "from_idata(draws, data)" in bd.report(tmp_path / "r.html", fit).read_text("utf-8")
    fit.save(tmp_path / "fit.nc")
    assert repr(bd.load(tmp_path / "fit.nc")) == repr(fit)
    assert set(fit.to_arviz().children) == GROUPS - {"prior", "prior_predictive", "log_prior"}


def test_a_process_and_our_own_trees_come_back_too(post):
    assert_allclose(MODEL.from_idata(post.to_arviz(), TABLE).draws, post.draws, atol=1e-9)
    process = bd.DPMixture().fit_mcmc(TABLE, **SHORT)
    again = bd.DPMixture().from_idata(process.idata, TABLE)
    least = np.log(np.finfo(float).tiny)  # `idata` has the weights themselves
    assert_allclose(again.draws, np.maximum(process.draws, least), atol=1e-9)


def test_draws_of_another_likelihood_are_refused(extended):
    def changed(group, **variables):
        tree = extended.copy()
        tree[group] = tree[group].to_dataset().assign(variables)
        return tree

    own = extended["posterior"]
    unsigned = extended.copy()
    unsigned["posterior"] = own.to_dataset().drop_vars("table_log_likelihood")
    for draws, model, table, cause in (
        (extended, MODEL, TABLE[::-1], "other data"),
        (extended, bd.Mixture(3), TABLE, "'weights' with the shape"),
        (
            changed("posterior", weights=own["weights"].expand_dims(row=45, axis=2)),
            MODEL,
            TABLE,
            "shape",
        ),
        (changed("posterior", alpha=2 * own["alpha"]), MODEL, TABLE, "no longer the model's"),
        (changed("observed_data", depth=3.0), MODEL, TABLE, "also observe 'depth'"),
        (unsigned, MODEL, TABLE, "compute_log_likelihood"),
        (TABLE, MODEL, TABLE, "pm.sample"),
    ):
        with pytest.raises(bd.DataError, match=cause):
            model.from_idata(draws, table)
