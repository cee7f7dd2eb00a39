from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesdir as bd
from tests.cases import two_clusters

pytestmark = pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")
TABLE, LABELS = two_clusters(60)


@pytest.fixture(scope="module")
def post():
    return bd.DPMixture().fit_mcmc(TABLE, draws=200, chains=2, cores=1, tune=50)


def test_the_summary_partition_and_its_components_are_the_planted_ones(post):
    assert_array_equal(post.partition()["cluster"], LABELS)
    assert_array_equal(post.predict(), LABELS)
    assert post.partition()["uncertainty"].between(0, 0.5).all()
    assert_allclose(post.weights, [2 / 3, 1 / 3], atol=0.03)
    assert_allclose(post.profiles(), [TABLE[j == LABELS].mean(axis=0) for j in (0, 1)], atol=0.02)


def test_coclustering_is_the_mean_product_of_memberships(post):
    passes = post.evaluate(post.prepare(post.table))
    expected = np.mean([memberships.T @ memberships for _, memberships in passes], axis=0)
    np.fill_diagonal(expected, 1)
    together = post.coclustering().to_numpy()
    assert_allclose(together, expected, atol=0.06)
    assert_array_equal(together, together.T)
    assert_array_equal(post.coclustering([5, 0]), together[np.ix_([5, 0], [5, 0])])


def test_coclustering_refuses_rows_that_are_not_there(post):
    with pytest.raises(bd.DataError):
        post.coclustering([60])


def test_cluster_counts_are_the_shares_of_the_draws(post):
    shares = np.bincount(post.statistics["n_clusters"].ravel()) / 400
    counts = post.cluster_counts()
    assert_allclose(counts, shares[counts.index])
    assert counts.sum() == pytest.approx(1)
    assert counts.idxmax() == 2


def test_a_row_far_from_every_cluster_is_novel(post):
    usual, strange = post.predict_novelty(np.array([[0.7, 0.2, 0.1], [0.02, 0.96, 0.02]]))
    assert usual < 0.05
    assert strange > 0.5


def test_only_label_free_quantities_are_diagnosed(post):
    assert post.diagnostics["label_free"].all()
    assert {"concentration", "n_clusters", "log_likelihood"} < set(post.diagnostics.index)


def test_a_constant_cluster_count_is_shown_as_constant(post):
    fixed = replace(post, statistics=post.statistics | {"n_clusters": np.full((2, 200), 2)})
    assert fixed.diagnostics.loc["n_clusters", "status"] == "constant"
    assert "2 in every draw (constant)" in str(fixed)
