from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp

import bayesdir as bd
from tests.cases import COUNTS, two_clusters

TABLE, LABELS = two_clusters(300)


@pytest.fixture(scope="module")
def post():
    return bd.Mixture(2).fit_mcmc(TABLE, cores=1)


def test_an_easy_table_converges_on_the_truth(post):
    assert post.converged
    assert post.doubts() == []
    assert_array_equal(post.predict(), LABELS)
    truth, summary = [2 / 3, 1 / 3, 30, 8, 4, 4, 10, 30, 42, 44], post.summary()
    assert (np.abs(summary["mean"] - truth) < 3.5 * summary["sd"]).all()


@pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")
def test_one_multinomial_has_its_conjugate_posterior():
    fit = bd.Mixture(1, "multinomial", bd.Dirichlet([1, 2, 3, 4])).fit_mcmc(
        COUNTS, cores=1, draws=500
    )
    exact, summary = stats.dirichlet(COUNTS.sum(axis=0) + np.arange(1, 5)), fit.summary().iloc[1:]
    assert (np.abs(summary["mean"] - exact.mean()) < 4 * summary["mcse"]).all()
    assert_allclose(summary["sd"], np.sqrt(exact.var()), rtol=0.1)


def test_predictions_average_scipys_density_over_the_draws(post):
    few, new = replace(post, draws=post.draws[:, :10]), two_clusters(5, seed=1)[0]
    logs = np.array([
        logsumexp([own[0] + stats.dirichlet.logpdf(new.T, np.exp(own[1:])) for own in draw], axis=0)
        for draw in few.draws.reshape(40, 2, 4)
    ])  # fmt: skip
    assert_allclose(few.score_samples(new), logsumexp(logs, axis=0) - np.log(40))
    expected = [np.exp(logs).mean(axis=0), *np.quantile(np.exp(logs), [0.1, 0.9], axis=0)]
    assert_allclose(few.predictive_density(new, 0.8).T, expected)


def test_the_recorded_likelihood_is_that_of_the_relabelled_draws(post):
    assert_allclose(
        post.pointwise_log_likelihood().sum(axis=2), post.statistics["table_log_likelihood"]
    )


def test_chains_in_different_modes_are_not_converged_even_at_equal_likelihoods(post):
    draws = post.draws.copy()
    draws[0, ..., 1:] = draws[0, ..., :0:-1]
    split = replace(post, draws=draws)
    assert not split.converged
    assert "different modes" in split.doubts()[0]
    assert "NOT converged" in str(split)


@pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")
def test_two_components_on_three_equal_clusters_visit_every_mode_or_say_so():
    one = np.random.default_rng(0).dirichlet([60, 6, 6], 60)
    table = np.vstack([np.roll(one, shift, axis=1) for shift in range(3)])
    fit = bd.Mixture(2).fit_mcmc(table, cores=1, draws=400, tune=100)
    alone = fit.draws[:, :, 1, 1:].argmax(axis=-1)  # the cluster with a component to itself
    shares = (alone[..., None] == np.arange(3)).mean(axis=(0, 1))
    assert not fit.converged or np.abs(shares - 1 / 3).max() < 0.1
    assert np.count_nonzero(shares) > 1


@pytest.mark.parametrize("probability", [0, 1, 90])
def test_an_impossible_interval_is_refused(post, probability):
    with pytest.raises(bd.DataError, match="between 0 and 1"):
        post.summary(probability)
