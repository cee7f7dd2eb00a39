"""Every move of the chain, on rows that are cells, against integration on a grid."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import betainc, gammaln, softmax

import bayesdir as bd
from bayesdir.families import Likelihood
from bayesdir.families.dirichlet import DirichletFamily
from bayesdir.families.grid import Grid
from bayesdir.families.rounding import Recording
from bayesdir.mcmc.chain import Chain
from bayesdir.mcmc.kernel import gibbs_sweep
from bayesdir.mcmc.labels import labelled
from bayesdir.mcmc.state import Target
from bayesdir.tables import validate
from bayesdir.weights.finite import DirichletWeights

SHARES, STEP, SHAPE, RATE = np.array([0, 0, 0.25, 0.5, 1]), 0.25, 2.0, 0.4
PAIRS, DRAWS, BATCHES = np.triu_indices(5, 1), 1500, 50


def exact():
    """Return the chance that each pair of rows shares a component, and the first row's E ln a."""
    a, b = np.exp(np.mgrid[-7:5:100j, -7:5:100j]).reshape(2, -1)
    prior = np.prod([stats.gamma.pdf(x, SHAPE, scale=1 / RATE) * x for x in (a, b)], axis=0)
    low, high = (np.clip(SHARES + side * STEP / 2, 0, 1)[:, None] for side in (-1, 1))
    cells = betainc(a, b, high) - betainc(a, b, low)
    labels = np.array([(0, *rest) for rest in product((0, 1), repeat=4)])
    own, other = (np.array([prior * cells[z == j].prod(axis=0) for z in labels]) for j in (0, 1))
    sizes = labels.sum(axis=1)
    chances = softmax(np.log(own.sum(1) * other.sum(1)) + gammaln(sizes + 1) + gammaln(6 - sizes))
    together = labels[:, PAIRS[0]] == labels[:, PAIRS[1]]
    return chances @ np.column_stack([together, own @ np.log(a) / own.sum(axis=1)])


def largest_z(whole_chain):
    table = validate(SHARES)
    grid = Grid(np.full(2, STEP), np.zeros(2), np.ones(2, bool), 1.0, True)
    recording = Recording(grid, np.full(2, STEP / 2), np.full(2, 0.5), size=127)
    family = DirichletFamily.bind_recorded(table, bd.GammaPrior(SHAPE, RATE), recording)
    target, rng = (
        Target(Likelihood.of(family, table), DirichletWeights(2)),
        np.random.default_rng(0),
    )
    chain = Chain(target, target.weights.tuner.search(target, table.values, rng, 400), 0, 60, rng)
    for _ in range(60):
        state = chain.advance()
    seen = []
    for _ in range(DRAWS):
        state = chain.advance() if whole_chain else gibbs_sweep(target, state, 1, rng)
        labels = (drawn := labelled(target, state, rng)).allocation.labels
        seen.append([*(labels[PAIRS[0]] == labels[PAIRS[1]]), drawn.theta[labels[0], 0]])
        state = drawn._replace(allocation=None)
    means = np.reshape(seen, (BATCHES, DRAWS // BATCHES, -1)).mean(axis=1)
    return np.max(np.abs(means.mean(axis=0) - exact()) / stats.sem(means))


@pytest.mark.parametrize("whole_chain", [True, False], ids=["tuned chain", "Gibbs sweeps"])
def test_the_posterior_is_that_of_the_true_cell_probabilities(whole_chain):
    assert largest_z(whole_chain) < 4


def test_sweeps_that_take_each_row_at_its_typical_point_are_caught(monkeypatch):
    def typical(self, theta, labels, rng):
        return replace(self, rows=self.family.prepare(self.family.seen(table), np.ones(5)))

    table = validate(SHARES)
    monkeypatch.setattr(Likelihood, "completed", typical)
    assert largest_z(False) > 4
