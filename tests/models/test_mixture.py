"""The finite mixture as a user meets it through EM."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesdir as bd
from benchmarks.workloads import mix, sparse_counts

X = mix(300, 3, 2)[0]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"], index=[f"s{i}" for i in range(300)])


def test_names_travel_and_new_columns_match_in_any_order():
    fit = bd.Mixture(2).fit_em(FRAME)
    shuffled = fit.predict_proba(FRAME[["c", "a", "b"]])
    assert list(shuffled.index) == list(FRAME.index)
    np.testing.assert_allclose(shuffled, fit.predict_proba(X))
    np.testing.assert_array_equal(fit.predict(), shuffled.idxmax(axis=1))
    assert list(fit.sample(3).columns) == ["a", "b", "c"]
    assert "alpha[1, c]" in fit.summary().index


def test_draws_follow_the_fitted_mixture():
    fit = bd.Mixture(2).fit_em(X)

    def cdf(points):
        a = fit.alpha[:, 0]
        return stats.beta.cdf(points[:, None], a, fit.alpha.sum(axis=1) - a) @ fit.weights

    drawn = fit.sample(20_000, seed=1)
    assert stats.kstest(drawn[:, 0], cdf).pvalue > 0.01
    assert stats.kstest(drawn[:, 0] * 1.02, cdf).pvalue < 0.01


def test_drawn_counts_keep_totals_and_an_empty_row_has_the_weights():
    counts = sparse_counts(100, 8, 2, spread=1.5)[0].toarray()
    fit = bd.Mixture(2).fit_em(counts)
    assert set(fit.sample(50).sum(axis=1)) <= set(counts.sum(axis=1))
    assert (fit.sample(50, total=7).sum(axis=1) == 7).all()
    np.testing.assert_allclose(fit.predict_proba(np.zeros((1, 8)))[0], fit.weights)
    assert fit.score_samples(np.zeros((1, 8)))[0] == pytest.approx(0, abs=1e-12)


def test_zeros_are_not_floored_and_the_fit_says_how_they_were_treated():
    x = np.random.default_rng(0).dirichlet([20, 10, 5], 3000)
    x[::100, 2] = 0
    x /= x.sum(axis=1, keepdims=True)
    absent = bd.Mixture(1).fit_em(x)
    np.testing.assert_allclose(absent.alpha[0], [20, 10, 5], rtol=0.05)
    np.testing.assert_allclose(absent.params["presence"][0], [1, 1, 2971 / 3002])
    assert "30 modelled as absent" in repr(absent)
    assert "30 treated as rounded" in repr(bd.Mixture(1, zeros="rounded").fit_em(x))


def test_a_new_zero_is_flagged_and_assigned_by_the_other_parts():
    fit = bd.Mixture(2).fit_em(X)
    with pytest.warns(bd.FitWarning, match="never zero"):
        memberships = fit.predict_proba([[0.4, 0.6, 0.0]])[0]
    expected = fit.weights * stats.beta.pdf(0.4, fit.alpha[:, 0], fit.alpha[:, 1])
    np.testing.assert_allclose(memberships, expected / expected.sum())


def test_a_name_stays_text_in_a_notebook():
    page = bd.Mixture(1).fit_em(FRAME.rename(columns={"a": "<script>"}))._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bd.Mixture(0), "at least 1"),
        (lambda: bd.Mixture(2.5), "whole number"),
        (lambda: bd.Mixture(301).fit_em(X), "more than the 300 rows"),
        (lambda: bd.Mixture(2, "gaussian"), "no family"),
        (lambda: bd.Mixture(2, zeros="floor"), "absent"),
        (lambda: bd.Mixture(2).fit_em(X, estimate="mle"), "'ml' or 'map'"),
        (lambda: bd.Mixture(2, prior=bd.NormalPrior()).fit_em(X), "not a NormalPrior"),
        (lambda: bd.Mixture(2, prior=bd.MeanPrecisionPrior([1, 1])).fit_em(X), "shape"),
        (lambda: bd.MeanPrecisionPrior(log_precision=(1, -1)), "positive"),
        (
            lambda: bd.Mixture(2, "generalized_dirichlet", zeros="absent").fit_em(
                bd.datasets.load("olive_oils")
            ),
            "rounded",
        ),
        (lambda: bd.Mixture(2).fit_mcmc(X, sampler="gibbs"), "sampler"),
        (lambda: bd.Mixture(2).fit_mcmc(X, draws=10**9), "limit"),
        (lambda: bd.DPMixture(1), "at least 2"),
        (lambda: bd.DPMixture(concentration=1, expected_clusters=3), "not both"),
    ],
)
def test_bad_settings_get_a_plain_message(call, message):
    with pytest.raises(bd.DataError, match=message):
        call()
