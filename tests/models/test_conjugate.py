from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesdir as bd
from bayesdir.workflow.conjugate import check_conjugate

COUNTS = pd.DataFrame([[3, 0, 1, 2], [2, 0, 4, 1]], index=["x", "y"], columns=list("abcd"))
PRIORS = [bd.Dirichlet([2, 1.5, 1, 3]), bd.GeneralizedDirichlet([2, 1.5, 6], [3, 8, 2])]
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module", params=PRIORS, ids=lambda prior: type(prior).__name__)
def post(request):
    return bd.Conjugate(request.param).fit_mcmc(COUNTS, seed=0, draws=2000)


def test_nuts_agrees_with_every_closed_form(post):
    result = bd.check(post)
    assert result.passed, result
    assert result.comparisons == 2 * (4 + 4 + 6)
    assert post.idata["sample_stats"]["n_steps"].mean() > 1
    table = bd.compare(bd.Conjugate(post.prior).fit_em(COUNTS), post).parameters
    assert table["em"].to_numpy() == pytest.approx(post.posterior.mode())
    assert table["mean"].to_numpy() == pytest.approx(post.posterior.mean(), abs=0.01)


def test_nuts_copes_with_parts_of_very_different_size():
    post = bd.Conjugate(bd.Dirichlet([1, 1, 1, 1])).fit_mcmc([1e9, 2e9, 5, 0], seed=0)
    assert check_conjugate(post).passed


def test_a_wrong_update_fails(post):
    assert not check_conjugate(post, against=post.prior.update(COUNTS.sum() + np.eye(4)[0])).passed


def test_a_wrong_covariance_formula_fails(post, monkeypatch):
    right = type(post.prior).cov
    monkeypatch.setattr(type(post.prior), "cov", lambda *given: np.abs(right(*given)))
    failed = check_conjugate(post).failures.index.get_level_values("statistic")
    assert set(failed) == {"covariance"}


def test_a_predictive_that_forgets_the_doubt_about_p_fails(post, monkeypatch):
    def plug_in(self, total, parts=None):
        return stats.multinomial(total, self.prior.mean()).cov()

    monkeypatch.setattr(type(post.prior.predictive()), "cov", plug_in)
    failed = check_conjugate(post).failures.index.get_level_values("distribution")
    assert set(failed) == {"predictive"}


def test_chains_that_disagree_fail(post):
    idata = post.idata.copy(deep=True)
    idata["posterior"]["p"][0] = post.draws[0, :, ::-1]
    broken = replace(post, idata=idata)
    assert not broken.converged
    assert "R-hat" in check_conjugate(broken).verdict


def test_summaries_draws_and_pointwise_likelihood(post):
    exact = bd.Conjugate(post.prior).fit_exact(COUNTS)
    assert post.summary().index.tolist() == list("abcd")
    assert post.summary().iloc[:, :4].to_numpy() == pytest.approx(
        exact.summary().to_numpy(), abs=0.01
    )
    for fit in (post, exact):
        assert fit.sample(20_000, total=9).var(axis=0) == pytest.approx(
            exact.posterior.predictive().var(9), rel=0.08
        )
    pointwise = post.idata["log_likelihood"]["counts"].sel(row="y")[0, 0]
    assert float(pointwise) == pytest.approx(
        stats.multinomial.logpmf([2, 0, 4, 1], 7, post.draws[0, 0])
    )


def test_it_survives_netcdf(post, tmp_path):
    for fit in (post, bd.Conjugate(post.prior).fit_em(COUNTS)):
        fit.save(path := tmp_path / f"{fit.method}.nc")
        assert repr(bd.load(path)) == repr(fit)


@pytest.mark.parametrize("prior", PRIORS)
def test_pymcs_joint_density_is_posterior_times_evidence(prior):
    model, exact = bd.Conjugate(prior).to_pymc(COUNTS), bd.Conjugate(prior).fit_exact(COUNTS)
    joint = model.compile_logp(jacobian=False, mode="FAST_COMPILE")(
        {"p_sticks__": -np.log([3, 2, 1])}
    )
    assert joint == pytest.approx(exact.posterior.logpdf([0.25] * 4) + exact.log_evidence)


def test_the_mode_and_its_scores():
    em = bd.Conjugate(bd.Dirichlet([1, 1, 1, 1])).fit_em(COUNTS, sample_weight=[2, 1])
    assert em.p == pytest.approx(np.array([8, 0, 6, 5]) / 19)
    scores = stats.multinomial.logpmf(COUNTS.to_numpy(), [6, 7], em.p)
    assert em.score_samples(COUNTS[list("dcba")]) == pytest.approx(scores)
    assert em.log_likelihood == pytest.approx(scores @ [2, 1])


def test_named_counts_are_matched_to_a_named_prior():
    model = bd.Conjugate(bd.Dirichlet([1, 2, 3, 4], parts=list("dcba")))
    assert model.posterior(COUNTS).alpha.tolist() == [4, 7, 3, 9]
    assert model.posterior([0, 0, 0, 0]).alpha.tolist() == [1, 2, 3, 4]


def test_different_priors_are_compared_by_evidence():
    fits = [bd.Conjugate(prior).fit_exact(COUNTS) for prior in PRIORS]
    comparison = bd.compare(*fits)
    assert set(comparison.scores["log_evidence"]) == {fit.log_evidence for fit in fits}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: bd.Conjugate([1, 1]), "prior must be"),
        (lambda m: m.fit_exact([1, 2]), "4 parts but the counts have 2"),
        (lambda m: m.fit_exact([[0.1, 0.2, 0.3, 0.4]]), "whole"),
        (lambda m: m.fit_em(COUNTS), "no mode.*part b.*fit_exact"),
        (lambda m: m.fit_mcmc(COUNTS, sampler="gibbs"), "sampler"),
        (lambda m: m.fit_mcmc(COUNTS, draws=10**9), "fewer draws"),
        (lambda m: bd.compare(m.fit_exact(COUNTS), m.fit_exact(COUNTS + 1)), "same rows"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(bd.DataError, match=message):
        call(bd.Conjugate(bd.Dirichlet([0.5] * 4)))
