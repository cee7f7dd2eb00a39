"""The PyMC models of the logistic normal have the densities that the moves assume."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

import bayesdir as bd
from bayesdir.graphs.mixture import MixtureGraph
from tests.cases import largest_z
from tests.families.test_logistic_normal import ANYWHERE, COUNTED, COUNTING, PLAIN, population

WEIGHTS = np.log([0.6, 0.4])


@pytest.mark.parametrize("case", [PLAIN, ANYWHERE, COUNTING], ids=["all", "zeros", "counts"])
def test_the_model_is_the_familys_likelihood_and_prior(case):
    model = bd.Mixture(2, **case.settings).to_pymc(case.data)
    graph, family = MixtureGraph.of(model), case.family
    outputs = [model.logp(), *model.replace_rvs_by_values([model["mean"], model["covariance"]])]
    evaluate = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    gaps = []
    for seed in range(3):
        theta, likelihood = case.theta(2, seed), case.likelihood
        point = graph.to_point(WEIGHTS, theta, 1.0)
        assert_allclose(graph.from_point(point)[0][:, 1:], theta)
        if case is COUNTING:
            point["contrasts"] = np.random.default_rng(seed).normal(size=(12, 3))
            logs = family.ratios.logs(point["contrasts"])
            likelihood = type(likelihood)(family, case.rows.given(logs))
            counts = stats.multinomial.logpmf(
                case.data, case.data.sum(axis=1), softmax(logs, axis=1)
            )
            assert_allclose(likelihood.base + family.ratios.log_volume, counts, atol=1e-9)
        total, mean, covariance = evaluate(point)
        assert_allclose(mean, family.parameters(theta)["mean"])
        assert_allclose(covariance, family.parameters(theta)["covariance"])
        # PyMC's entries below the diagonal are theta's over their column's diagonal entry.
        ours = family.log_prior(theta)[0].sum() + (theta[:, 3:6] @ [2, 1, 0]).sum()
        gaps.append(total - ours - likelihood.densities(np.column_stack([WEIGHTS, theta])).sum())
    assert np.ptp(gaps) < 1e-6


@pytest.mark.parametrize("case", [PLAIN, ANYWHERE, COUNTING], ids=["all", "zeros", "counts"])
def test_the_model_draws_rows_as_the_family_does(case):
    model, rng = bd.Mixture(1, **case.settings).to_pymc(case.data), np.random.default_rng(0)
    theirs = pm.draw(model["x"], 600, random_seed=0, mode="FAST_COMPILE")[:, -1]
    totals = np.full(600, case.data[-1].sum())
    ours = case.family.sample(case.family.draw_prior(rng, 600), totals, rng)
    assert (
        largest_z(np.hstack([theirs - ours, theirs**2 - ours**2, (theirs > 0) * 1 - (ours > 0)]))
        < 4
    )


@pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")
def test_counts_are_sampled_without_keeping_their_log_ratios(tmp_path):
    counts = np.random.default_rng(0).multinomial(300, population(40, 24))
    model = bd.Mixture(1, COUNTED)
    post = model.fit_mcmc(counts, draws=60, tune=30, chains=2, cores=1)
    assert "contrasts" not in post.idata["posterior"]
    assert np.corrcoef(post.params["mean"][0], model.fit_em(counts).params["mean"][0])[0, 1] > 0.99
    judged = post.diagnostics.index[post.diagnostics.index.str.startswith("covariance")]
    assert {f"covariance[0, {part}, {part}]" for part in post.parts} < set(judged)
    assert len(judged) < 3 * 24
    assert np.isfinite(post.score_samples(counts[:3])).all()
    post.save(tmp_path / "post.nc")
    assert_allclose(bd.load(tmp_path / "post.nc").draws, post.draws)
