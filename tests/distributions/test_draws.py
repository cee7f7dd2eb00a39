"""The samplers, against the Beta marginals that SciPy gives."""

import numba
import numpy as np
import pytest
from scipy import stats

import bayesdir as bd


def least_p_value(x, alpha):
    laws = [stats.beta(a, np.sum(alpha) - a) for a in alpha]
    return min(stats.kstest(part, law.cdf).pvalue for part, law in zip(x.T, laws, strict=True))


@pytest.mark.parametrize("method", ["gamma", "stick"])
@pytest.mark.parametrize(
    "alpha",
    [[1, 1], [2, 3, 5], [0.3, 0.9, 1.0, 40], [0.03, 0.5, 0.7], [2e6, 1e6, 9e5], [1e12, 3e12]],
)
def test_exact_methods_have_beta_marginals(alpha, method):
    x = bd.Dirichlet(alpha).sample(200_000, seed=1, method=method)
    np.testing.assert_allclose(x.sum(axis=1), 1, rtol=1e-14)
    normal = stats.norm(0.25, np.sqrt(0.1875 / 4e12))  # SciPy's Beta is slow at this size
    p_value = (
        stats.kstest(x[:, 0], normal.cdf).pvalue if alpha[0] == 1e12 else least_p_value(x, alpha)
    )
    assert p_value > 1e-3


def test_that_test_notices_a_two_percent_error():
    assert least_p_value(bd.Dirichlet([2.04, 3, 5]).sample(200_000, seed=1), [2, 3, 5]) < 1e-6


def test_urn_reaches_the_dirichlet_only_in_the_limit():
    d = bd.Dirichlet([2, 3, 5])
    assert least_p_value(d.sample(4000, seed=1, method="urn"), d.alpha) > 1e-3
    early = d.sample(20_000, seed=1, method="urn", steps=10)
    assert early.var(axis=0) == pytest.approx(d.var() / 2, rel=0.05)


def test_far_tails_have_their_mass():
    x = bd.Dirichlet([1.2, 30]).sample(2_000_000, seed=2)[:, 0]
    edges = np.array([0, 1e-5, 1e-4, 1e-2, 0.5, 0.99, 1 - 1e-4, 1 - 1e-5, 1])
    counts = np.histogram(x, stats.beta(1.2, 30).ppf(edges))[0]
    assert stats.chisquare(counts, np.diff(edges) * len(x)).pvalue > 1e-3


def test_draws_are_independent_and_never_repeat():
    x = bd.Dirichlet([0.7, 2]).sample(500_000, seed=3)[:, 0]
    assert len(np.unique(x)) == len(x)
    spectrum = np.abs(np.fft.rfft(x - x.mean(), 2 * len(x))) ** 2
    correlation = np.fft.irfft(spectrum)[: len(x) // 2]
    assert np.abs(correlation[1:] / correlation[0]).max() < 5.5 / np.sqrt(len(x))


def test_each_member_of_a_batch_gets_its_own_law():
    alpha = np.array([[0.4, 0.6, 2], [8, 1, 3]])
    x = bd.Dirichlet(np.tile(alpha, (60_000, 1))).sample(seed=4)
    assert min(least_p_value(x[i::2], alpha[i]) for i in range(2)) > 1e-3


@pytest.mark.parametrize("method", ["gamma", "stick"])
def test_tiny_alpha_gives_corners(method):
    x = bd.Dirichlet([2e-4] * 3).sample(30_000, seed=5, method=method)
    np.testing.assert_allclose(x.sum(axis=1), 1)
    assert (x > 0.99).mean(axis=0) == pytest.approx([1 / 3] * 3, abs=0.01)


@pytest.mark.parametrize(
    "d",
    [
        bd.Dirichlet([2e-4] * 3),
        bd.Dirichlet([1e-8, 2, 5]),
        bd.GeneralizedDirichlet([1e-4, 2], [3e-4, 1e-3]),
    ],
)
def test_log_draws_can_be_scored(d):
    logs = d.sample_log(40_000, seed=6)
    scores = d.logpdf_log(logs)
    assert abs(scores.mean() + d.entropy()) < 4 * stats.sem(scores)
    assert np.all(np.abs(logs.mean(axis=0) - d.mean_log()) < 4 * stats.sem(logs))


def test_the_seed_decides_and_the_number_of_threads_does_not(monkeypatch):
    d = bd.Dirichlet([2, 0.5, 5])
    many = d.sample(300_000, seed=7)
    assert not np.array_equal(many, d.sample(300_000, seed=8))
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    assert np.array_equal(many, d.sample(300_000, seed=7))
