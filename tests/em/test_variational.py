"""Variational EM for the stick-breaking mixture."""

import numpy as np
import pytest
from scipy import stats

import bayesdir as bd
from bayesdir.weights.stick_factors import StickFactors
from benchmarks.workloads import mix, sparse_counts

CASES = {
    "dirichlet": (mix(800, 6, 3)[0], 3),
    "generalized_dirichlet": (mix(800, 6, 3)[0], 3),
    "dirichlet_multinomial": (sparse_counts(200, 30, 2, spread=1.5)[0], 2),
    "multinomial": (
        np.random.default_rng(0).multinomial(40, [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]] * 50),
        2,
    ),
    "normal": (bd.datasets.load("old_faithful"), 2),
}


@pytest.mark.parametrize("family", CASES)
def test_the_bound_never_falls_and_the_clusters_are_found(family):
    data, k = CASES[family]
    fit = bd.DPMixture(family=family).fit_em(data)
    assert (fit.k, fit.converged) == (k, True)
    assert len(fit.trace) > 1
    assert (np.diff(fit.trace) >= 0).all()
    assert np.sum(fit.score_samples(data)) == pytest.approx(fit.log_likelihood)
    assert not hasattr(fit, "aic")
    assert not hasattr(fit, "bic")


@pytest.mark.parametrize("concentration", [0.7, None])
def test_the_sticks_part_of_the_bound_matches_simulation(concentration):
    log_sizes, rng = np.log([[30.0, 2, 11]]), np.random.default_rng(0)
    rule = StickFactors(sticks=4, concentration=concentration)
    a, b, c = (each[0] for each in rule.factors(log_sizes))
    shares = rng.beta(a, b, (400_000, 3))
    log_ratio = -stats.beta.logpdf(shares, a, b).sum(axis=1)
    if concentration is None:
        factor = stats.gamma(4, scale=c[0] / 4)
        c = factor.rvs((len(shares), 1), random_state=rng)
        log_ratio += stats.expon.logpdf(c[:, 0]) - factor.logpdf(c[:, 0])
    log_ratio += stats.beta.logpdf(shares, 1, c).sum(axis=1)
    weights = np.pad(shares, [(0, 0), (0, 1)], constant_values=1)
    weights[:, 1:] *= np.cumprod(1 - shares, axis=1)
    expected, bound = rule.log_weights(log_sizes)
    np.testing.assert_allclose(expected[0], np.log(weights[:, :3]).mean(axis=0), atol=0.02)
    np.testing.assert_allclose(rule.mean_weights(log_sizes[0]), weights.mean(axis=0), atol=1e-3)
    assert bound[0] == pytest.approx(log_ratio.mean(), abs=0.02)


def test_a_hundred_parts_do_not_starve_new_clusters():
    assert bd.DPMixture().fit_em(mix(300, 100, 5)[0]).k == 5


def test_a_truncation_that_binds_is_reported():
    with pytest.warns(bd.FitWarning, match="truncation is too low"):
        bd.DPMixture(2).fit_em(mix(800, 6, 3)[0])


def test_expected_clusters_set_the_concentration():
    fit = bd.DPMixture(expected_clusters=4).fit_em(mix(200, 6, 3)[0])
    c = fit.estimate.details["concentration"]
    assert np.sum(c / (c + np.arange(200))) == pytest.approx(4)
