"""More separate groups than components: every way to share them out is a mode."""

from itertools import product

import numpy as np
import pytest

import bayesdir as bd
from bayesdir.mcmc import fixed_k
from reports.modes import exact_masses, grouped_counts, sampled_masses, total_variation

pytestmark = pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")


def distance(groups, k, seed, **settings):
    counts, labels = grouped_counts(groups, seed, **settings)
    post = bd.Mixture(k, "multinomial", bd.Dirichlet(np.ones(counts.shape[1]))).fit_mcmc(
        counts, cores=1
    )
    exact = exact_masses(counts, labels, k)
    return total_variation(sampled_masses(post, counts, labels), exact), exact.max()


@pytest.mark.parametrize(("groups", "k"), list(product((5, 8), (2, 3))))
def test_the_heaviest_mode_is_found(groups, k):
    assert distance(groups, k, 0)[0] < 0.05


def test_rival_modes_get_their_masses_and_only_through_the_exchange(monkeypatch):
    found, heaviest = distance(5, 2, 0, alike=True)
    assert heaviest < 0.6
    assert found < 0.05
    monkeypatch.setattr(fixed_k, "separate_groups", lambda *_: None)
    assert distance(5, 2, 0, alike=True)[0] > 0.05
