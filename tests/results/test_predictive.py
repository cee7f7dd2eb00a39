"""A posterior's predictions for new rows, against sums over every labelling."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import gammaln, logsumexp, softmax

import bayesdir as bd

pytestmark = pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")
RNG = np.random.default_rng(0)
CENTRES = RNG.dirichlet(np.ones(30), 2)
COUNTS = RNG.multinomial(200, CENTRES[[0] * 14 + [1] * 6])
NEW = RNG.multinomial(
    200, np.vstack([CENTRES, CENTRES.mean(axis=0), RNG.dirichlet(np.ones(30), 3)])
)
PRIOR, RUN = bd.Dirichlet(np.ones(30)), {"draws": 200, "chains": 2, "tune": 50, "cores": 1}


def joint(seats):
    """The two clusters are certain, so a new row joins either, or sits alone."""
    alphas = 1 + np.array([COUNTS[:14].sum(axis=0), COUNTS[14:].sum(axis=0), 0 * COUNTS[0]])
    masses = [stats.dirichlet_multinomial.logpmf(NEW, alpha, 200) for alpha in alphas]
    return np.log(seats / np.sum(seats))[:, None] + masses[: len(seats)]


def test_a_process_gives_the_restaurants_predictive():
    post = bd.DPMixture(None, "multinomial", PRIOR, concentration=0.7).fit_mcmc(COUNTS, **RUN)
    exact = joint([14, 6, 0.7])
    assert_allclose(post.score_samples(NEW), logsumexp(exact, axis=0), atol=0.05)
    assert_allclose(post.predict_novelty(NEW), softmax(exact, axis=0)[2], atol=0.01)
    assert_allclose(post.predict_proba(NEW), softmax(exact[:2], axis=0).T, atol=0.01)
    assert post.predict_novelty(NEW)[-1] > 0.99


def test_so_does_a_finite_mixture():
    post, exact = bd.Mixture(2, "multinomial", PRIOR).fit_mcmc(COUNTS, **RUN), joint([15, 7])
    assert_allclose(post.score_samples(NEW), logsumexp(exact, axis=0), atol=1e-6)
    assert_allclose(post.predict_proba(NEW), softmax(exact, axis=0).T, atol=1e-6)


def test_where_the_partition_is_in_doubt():
    counts = np.array([[5, 1, 0], [4, 1, 1], [1, 4, 1], [0, 3, 3], [1, 1, 5], [2, 2, 2]])
    new = np.array([[3, 3, 0], [0, 0, 40]])

    def evidence(rows):
        members = np.array(list(product(range(2), repeat=len(rows))))[:, None] == [[0], [1]]
        alpha = 1 + members @ rows
        logs = (
            gammaln(alpha).sum(axis=2)
            - gammaln(alpha.sum(axis=2))
            + gammaln(1 + members.sum(axis=2))
        )
        orderings = gammaln(rows.sum(axis=1) + 1).sum() - gammaln(rows + 1).sum()
        return logsumexp(logs.sum(axis=1)) - gammaln(2 + len(rows)) + orderings

    post = bd.Mixture(2, "multinomial", bd.Dirichlet([1, 1, 1])).fit_mcmc(counts, cores=1)
    exact = [evidence(np.vstack([counts, row])) - evidence(counts) for row in new]
    assert_allclose(post.score_samples(new), exact, atol=0.15)


def test_memberships_of_new_rows_are_ratios_of_means_and_of_fitted_rows_means_of_ratios():
    x = np.random.default_rng(1).beta([2] * 8 + [9] * 8, [9] * 8 + [2] * 8)
    post, new = bd.Mixture(2).fit_mcmc(x, draws=200, chains=2, cores=1), np.array([0.45, 0.001])
    drawn = post.idata["posterior"]
    alpha, weights = np.concatenate(drawn["alpha"].values), np.concatenate(drawn["weights"].values)

    def terms(values):
        return weights * stats.beta.pdf(values[:, None, None], alpha[..., 0], alpha[..., 1])

    means = terms(new).mean(axis=1)
    assert_allclose(post.predict_proba(new), means / means.sum(axis=1, keepdims=True))
    ratios = (terms(x) / terms(x).sum(axis=2, keepdims=True)).mean(axis=1)
    assert_allclose(post.predict_proba(), ratios)
    assert_allclose(post.predict_proba(x), ratios)


def test_a_row_from_the_prior_is_novel_in_many_parts_without_conjugacy():
    rng, prior = np.random.default_rng(2), bd.GammaPrior(4.0, 0.5)
    alpha = rng.gamma(4.0, 2.0, (5, 30))
    rows = bd.Dirichlet(alpha[[0] * 20 + [1] * 20 + [2, 3, 4]]).sample(seed=rng)
    post = bd.DPMixture(8, prior=prior, concentration=1.0).fit_mcmc(rows[:40], **RUN)
    assert post.predict_novelty(rows[40:]).min() > 0.99
    # With t the total of the gamma variates behind a row, the parts are independent given t.
    a, t = np.geomspace(0.02, 80, 300), np.geomspace(50, 1000, 300)
    for row, found in zip(rows[40:], post.score_samples(rows[40:]), strict=True):
        amounts = stats.gamma.logpdf(np.outer(t, row)[..., None], a)
        by_part = logsumexp(
            amounts + stats.gamma.logpdf(a, 4, scale=2) + np.log(a * np.log(a[1] / a[0])), axis=2
        )
        exact = logsumexp(by_part.sum(axis=1) + 30 * np.log(t)) + np.log(np.log(t[1] / t[0]) / 41)
        assert found == pytest.approx(exact, abs=2.5)
