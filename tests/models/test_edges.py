"""Tables and arguments at the edge of what a mixture can mean."""

import numpy as np
import pandas as pd
import pytest

import bayesdir as bd
from tests.cases import two_clusters

SHARES = two_clusters(60)[0]
REALS = np.random.default_rng(0).normal(size=(20, 100))


@pytest.mark.parametrize("rows", [REALS, REALS[:2, :3], SHARES], ids=["wide", "two", "closed"])
def test_a_singular_covariance_is_no_estimate(rows):
    with pytest.raises(bd.DataError, match="No finite"):
        bd.Mixture(1, "normal").fit_em(rows)


def test_a_constant_measurement_is_named():
    frame = pd.DataFrame(REALS[:, :2], columns=["x", "y"]).assign(z=0.0)
    with pytest.warns(bd.FitWarning, match="Constant.*'z'"):
        assert bd.Mixture(2, "normal").fit_em(frame).parts == ("x", "y")
    with pytest.raises(bd.DataError, match="'z' is the same"):
        bd.Mixture(2, "normal").fit_em(frame.head(10))


@pytest.mark.parametrize("model", [bd.Mixture(2), bd.DPMixture(family="multinomial")])
def test_a_table_without_counts_is_refused(model):
    with pytest.raises(bd.DataError, match="zero"):
        model.fit_em(np.zeros((5, 3), dtype=int))


@pytest.mark.parametrize("seed", [-1, 1.5, "a"])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(bd.DataError, match="seed"):
        bd.Mixture(2).fit_em(SHARES, seed)


def test_weights_in_a_series_follow_their_row_names():
    frame, weights = pd.DataFrame(SHARES), pd.Series(np.arange(60.0))
    fits = [bd.Mixture(2).fit_em(frame, sample_weight=each) for each in (weights, weights[::-1])]
    assert fits[0].log_likelihood == fits[1].log_likelihood


def test_variational_em_warns_only_of_a_truncation_that_binds():
    with pytest.warns(bd.FitWarning, match="truncation is too low"):
        bd.DPMixture(5, concentration=10).fit_em(SHARES)
    assert bd.DPMixture(concentration=1e-8).fit_em(SHARES).doubts() == []


@pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")
@pytest.mark.parametrize("rare_count", [0, 1])
def test_a_rare_part_does_not_hide_a_misfit(rare_count):
    counts = np.random.default_rng(0).multinomial(100, SHARES)
    counts = np.column_stack([counts, rare_count * (np.arange(60) == 0)])
    post = bd.Mixture(2, "multinomial").fit_mcmc(counts, draws=200, tune=50, chains=2, cores=1)
    assert not bd.check(post).data.passed
