import numpy as np
import pytest
from scipy import signal

import bayesdir as bd
from bayesdir.workflow.mcse import MomentCheck, moment_z_scores, z_threshold

NAMES = ["a", "b", "c"]


def check(draws, mean, cov):
    return MomentCheck(moment_z_scores(draws, mean, cov, NAMES))


def autocorrelated(seed, memory=0.7):
    noise = np.random.default_rng(seed).normal(size=(4, 1200, 3)) * np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], noise, axis=1)[:, 200:]


def test_z_scores_of_autocorrelated_draws_are_standard():
    z = np.array([check(autocorrelated(s), np.zeros(3), np.eye(3)).table["z"] for s in range(40)])
    assert z.std() == pytest.approx(1, abs=0.12)
    assert abs(z.mean()) < 0.2


def test_skewed_and_rare_quantities_raise_few_false_alarms():
    law = bd.DirichletMultinomial([0.002, 0.05, 20])
    passes = [
        check(law.sample(10, (4, 500), seed), law.mean(10), law.cov(10)).passed
        for seed in range(40)
    ]
    passes += [
        check(law.prior.sample((4, 500), seed), law.prior.mean(), law.prior.cov()).passed
        for seed in range(40)
    ]
    assert sum(passes) >= 78


@pytest.mark.parametrize(
    ("mean", "cov", "statistic"),
    [
        ([0.25, 0, 0], np.eye(3), "mean"),
        ([0, 0, 0], np.diag([1, 1.4, 1]), "variance"),
        ([0, 0, 0], [[1, 0.2, 0], [0.2, 1, 0], [0, 0, 1]], "covariance"),
    ],
)
def test_each_kind_of_error_is_found(mean, cov, statistic):
    result = check(autocorrelated(0), np.array(mean), np.array(cov))
    assert not result.passed
    assert result.failures.index.get_level_values("statistic").tolist() == [statistic]


def test_stuck_chains_and_missing_values_never_pass():
    assert "too few" in check(autocorrelated(0, 0.999), np.zeros(3), np.eye(3)).verdict
    assert not check(np.full((4, 500, 3), 0.5), np.full(3, 0.5), np.eye(3)).passed
    assert not check(autocorrelated(0), np.array([np.nan, 0, 0]), np.eye(3)).passed


def test_the_threshold_grows_with_the_comparisons():
    assert 2.57 < z_threshold(1) < z_threshold(100) < z_threshold(10_000) < 6
