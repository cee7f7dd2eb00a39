import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score, mutual_info_score

from bayesdir.workflow.partitions import adjusted_rand_index, expected_variation, summarize


def all_partitions(rows):
    found = [[0]]
    for _ in range(rows - 1):
        found = [[*labels, new] for labels in found for new in range(max(labels) + 2)]
    return np.array(found)


def test_distances_match_scikit_learn():
    for one, other in all_partitions(5)[np.random.default_rng(0).integers(52, size=(40, 2))]:
        both = entropy(np.bincount(one)) + entropy(np.bincount(other))
        variation = both - 2 * mutual_info_score(one, other)
        assert expected_variation(one, other[None]) == pytest.approx(variation, abs=1e-12)
        assert adjusted_rand_index(one, other) == pytest.approx(adjusted_rand_score(one, other))


@pytest.mark.parametrize("seed", range(10))
def test_the_summary_is_the_best_of_all_partitions_of_six_rows(seed):
    rng = np.random.default_rng(seed)
    draws = np.where(
        rng.random((30, 6)) < 0.3, rng.integers(4, size=(30, 6)), rng.integers(3, size=6)
    )
    found = summarize(draws, draws)
    best = min(expected_variation(partition, draws) for partition in all_partitions(6))
    assert expected_variation(found, draws) == pytest.approx(best)
    assert (np.diff(np.bincount(found)) <= 0).all()


def test_a_cluster_that_the_only_candidate_cuts_in_two_is_merged():
    truth = np.repeat([0, 1], [40, 20])
    found = summarize(np.tile(truth, (5, 1)), np.repeat([0, 1, 2], 20)[None])
    np.testing.assert_array_equal(found, truth)
