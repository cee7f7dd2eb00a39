import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesdir as bd
from tests.cases import two_clusters

pytestmark = pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")
SHORT = {"draws": 300, "chains": 2, "cores": 1, "tune": 100}


def test_scores_and_pareto_k_equal_arvizs():
    post = bd.Mixture(2).fit_mcmc(two_clusters(60)[0], **SHORT)
    theirs = az.loo(post.idata_with_log_likelihood(), pointwise=True, reff=1.0)
    assert_allclose(post.loo.pointwise, theirs.elpd_i)
    assert_allclose(post.loo.pareto_k, theirs.pareto_k)
    assert (post.loo.elpd, post.loo.se) == pytest.approx((theirs.elpd, theirs.se))


def test_a_large_table_smooths_few_rows_and_matches_exact_leave_one_out():
    counts = np.random.default_rng(0).multinomial(20, [0.5, 0.3, 0.2], 1200)
    counts[0] = [0, 0, 40]
    post = bd.Mixture(1, "multinomial", bd.Dirichlet([1, 1, 1])).fit_mcmc(counts, **SHORT)
    others = 1 + counts.sum(axis=0) - counts
    exact = stats.dirichlet_multinomial.logpmf(counts, others, counts.sum(axis=1))
    assert np.isfinite(post.loo.pareto_k[0])
    assert np.isnan(post.loo.pareto_k).mean() > 0.9
    assert_allclose(post.loo.pointwise[1:], exact[1:], atol=0.02)
    # Leaving rows in would gain about one nat for each of the two parameters.
    assert post.loo.elpd == pytest.approx(exact.sum(), abs=0.5)
