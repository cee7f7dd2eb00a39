from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesdir.results.relabel import assign, permute, relabelling


def clouds(k, rng):
    centres = np.column_stack([np.log(np.arange(k, 0, -1) / k), rng.normal(0, 2, (k, 4))])
    return centres + rng.normal(0, 0.02, (3, 100, k, 5))


def recovered(mixtures, rng, every_draw=True):
    order = np.argsort(rng.random(mixtures.shape[:3]), axis=2)
    shuffled = permute(mixtures, order if every_draw else order[:, :1])
    return permute(shuffled, relabelling(shuffled, rng.random(mixtures.shape[:2])))


@pytest.mark.parametrize("k", [1, 2, 5, 30])
@pytest.mark.parametrize("every_draw", [False, True], ids=["by chain", "by draw"])
def test_planted_permutations_are_undone_heaviest_first(k, every_draw):
    rng = np.random.default_rng(k)
    mixtures = clouds(k, rng)
    assert_array_equal(recovered(mixtures, rng, every_draw), mixtures)


@pytest.mark.parametrize("seed", range(5))
def test_spare_components_that_wander_do_not_displace_real_ones(seed):
    rng = np.random.default_rng(seed)
    real, spare = clouds(3, rng), rng.normal(0, 3, (3, 100, 3, 5))
    spare[..., 0] = np.log(rng.exponential(0.003, (3, 100, 3)))
    assert_array_equal(recovered(np.concatenate([real, spare], axis=2), rng)[:, :, :3], real)


def test_components_that_differ_only_in_a_tight_contrast_are_told_apart():
    rng = np.random.default_rng(0)
    mixtures = rng.normal(0, 0.005, (2, 200, 2, 4))
    mixtures[..., 1:] += rng.normal(8, 0.3, (2, 200, 2, 1))  # the precision moves all of them
    mixtures[:, :, 1, 1] += 0.1
    found = recovered(mixtures, rng)
    assert np.array_equal(found, mixtures) or np.array_equal(found[:, :, ::-1], mixtures)


def test_the_assignment_is_the_cheapest():
    costs = np.random.default_rng(0).random((200, 4, 4))
    cheapest = np.min(
        [costs[:, order, range(4)].sum(axis=1) for order in permutations(range(4))], axis=0
    )
    assert_allclose(np.take_along_axis(costs, assign(costs)[:, None], 1).sum(axis=(1, 2)), cheapest)
