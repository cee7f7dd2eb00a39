"""The tabulated evidence of a tree, and the blocked sweeps on it, against plain sums."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp, softmax

import bayesdir as bd
from bayesdir.families import Likelihood
from bayesdir.mcmc.blocked_sweeps import blocked_sweeps
from bayesdir.mcmc.clusters import clusters_of
from bayesdir.mcmc.own_lattices import Lattices
from bayesdir.mcmc.state import Target
from bayesdir.weights.sticks import StickWeights

COUNTS = np.array([[15, 0, 0], [12, 3, 3], [3, 12, 3], [0, 9, 9], [3, 3, 15]])
CARRIED = np.random.default_rng(0).normal(0, 0.6, (len(COUNTS), 4))


@pytest.fixture(scope="module")
def table():
    prior = bd.TreePrior([3, 5, 2, 4], 0.8, 0.8)
    model = bd.Mixture(1, "dirichlet_tree_multinomial", prior, tree=(0, (1, 2)))
    family = model.bind(counts := model.validate(COUNTS))
    return Lattices.of(Target(Likelihood.of(family, counts), StickWeights(4))).table


def log_evidence(table, rows):
    logs = table.prior + table.logs[rows].sum(axis=0, dtype=float)
    return sum(map(logsumexp, np.split(logs, table.edges[1:-1].astype(int))))


def test_each_route_to_a_rows_density_is_the_sum_over_the_points(table):
    sums, whole, running = table.room(3)
    sums[:] = table.prior
    table.summarize(sums, running)
    for row in range(len(COUNTS)):
        before, after = (log_evidence(table, np.arange(stop)) for stop in (row, row + 1))
        ahead = table.log_predictive(row, running, False)
        table.absorb(row, running)
        table.add(row, 1.0, sums)
        assert table.summarize(sums, whole) == pytest.approx(after, abs=1e-4)
        behind = table.log_predictive(row, whole, True)
        assert [ahead, behind] == pytest.approx([after - before] * 2, abs=1e-4)
    for row in range(len(COUNTS)):
        table.add(row, -1.0, sums)
    assert (sums == table.prior).all()


def test_blocked_sweeps_keep_the_posterior_and_are_reversible(table):
    slots = (0, 1, 3)
    states = [each for each in product(slots, repeat=len(COUNTS)) if len(set(each)) == 3]
    members = np.array(states)[:, None] == np.array(slots)[:, None]
    logs = [sum(log_evidence(table, rows) for rows in each) for each in members]
    logs += gammaln(members.sum(axis=2)).sum(axis=1)
    chances = softmax(logs + CARRIED[np.arange(len(COUNTS)), states].sum(axis=1))

    def flows(swept):
        rng, counts = np.random.default_rng(0), np.zeros((len(states), len(states)))
        for start in rng.choice(len(states), 10_000, p=chances):
            clusters = clusters_of(table, np.array(states[start]), CARRIED)
            blocked_sweeps(2, swept, clusters, rng)
            counts[start, states.index(tuple(clusters.labels))] += 1
        return counts

    right, wrong = flows(table), flows(table._replace(by_point=table.by_point * np.float32(0.7)))
    assert np.trace(right) < 7000
    assert stats.power_divergence(right.sum(axis=0), 10_000 * chances).pvalue > 0.001
    assert stats.power_divergence(wrong.sum(axis=0), 10_000 * chances).pvalue < 1e-6
    often = np.triu(right + right.T >= 10, 1)
    imbalance = np.sum((right - right.T)[often] ** 2 / (right + right.T)[often])
    assert stats.chi2.sf(imbalance, often.sum()) > 0.001
