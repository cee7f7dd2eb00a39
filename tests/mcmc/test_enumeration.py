"""The whole chain's partitions of six rows, against a sum over every labelling."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp, softmax

import bayesdir as bd
from bayesdir.families import Likelihood
from bayesdir.mcmc.chain import Chain
from bayesdir.mcmc.labels import labelled
from bayesdir.mcmc.state import Target
from bayesdir.weights.finite import DirichletWeights
from bayesdir.weights.sticks import StickWeights
from reports.calibration import fixed_family

COUNTS = np.array([[5, 1, 0], [4, 1, 1], [1, 4, 1], [0, 3, 3], [1, 1, 5], [2, 2, 2]], dtype=float)
FIRST_SHARES = np.array([0.08, 0.15, 0.4, 0.55, 0.8, 0.9])
PSEUDO, SHAPE, RATE = np.array([1.0, 0.7, 1.5]), 2.0, 0.4
MODELS = {
    "multinomial": (bd.Dirichlet(PSEUDO), COUNTS),
    "dirichlet": (bd.GammaPrior(SHAPE, RATE), np.column_stack([FIRST_SHARES, 1 - FIRST_SHARES])),
}
SUBSETS = (np.arange(64)[:, None] >> np.arange(6)) & 1
DRAWS, BATCHES = 2400, 60


@cache
def log_evidences(name):
    """Return the evidence of each subset of the rows, up to a factor for each row."""
    if name == "multinomial":
        alpha = PSEUDO + SUBSETS @ COUNTS
        evidence = gammaln(alpha).sum(axis=1) - gammaln(alpha.sum(axis=1))
    else:
        a, b = np.exp(np.mgrid[-8:5:130j, -8:5:130j]).reshape(2, -1)
        prior = sum(stats.gamma.logpdf(x, SHAPE, scale=1 / RATE) + np.log(x) for x in (a, b))
        evidence = logsumexp(
            SUBSETS @ stats.beta.logpdf(FIRST_SHARES[:, None], a, b) + prior, axis=1
        )
    return evidence - evidence[0]


def log_prior(sizes, weights):
    if isinstance(weights, DirichletWeights):
        return gammaln(sizes + weights.concentration).sum(axis=1)
    c = np.exp(np.linspace(-12, 4, 81)) if weights.learned else np.array([weights.concentration])
    later = (6 - sizes.cumsum(axis=1))[:, :-1, None]
    given = (betaln(1 + sizes[:, :-1, None], c + later) - betaln(1, c)).sum(axis=1)
    return logsumexp(given + np.log(c) - c, axis=1)


def partition_codes(labels):
    """Name each partition by the pairs of rows that it joins."""
    first, second = np.triu_indices(6, 1)
    return (labels[:, first] == labels[:, second]) @ 2 ** np.arange(15)


def distance(drawn, name, weights):
    """Return the largest z-score over common partitions, pairs of rows and cluster counts."""
    labels = np.array(list(product(range(weights.k), repeat=6)))
    members = labels[:, None] == np.arange(weights.k)[:, None]
    evidence = log_evidences(name)[members @ 2 ** np.arange(6)].sum(axis=1)
    chances = softmax(evidence + log_prior(members.sum(axis=2), weights))
    common = np.flatnonzero(np.bincount(partition_codes(labels), chances) > 0.01)

    def events(labels):
        codes = partition_codes(labels)[:, None]
        clusters = 1 + np.count_nonzero(np.diff(np.sort(labels), axis=1), axis=1)
        return np.hstack([codes == common, (codes >> np.arange(15)) & 1, clusters[:, None]])

    exact = chances @ events(labels)
    spread = chances @ (events(labels) - exact) ** 2
    batches = events(drawn).reshape(BATCHES, DRAWS // BATCHES, -1).mean(axis=1)
    variance = np.maximum(batches.var(axis=0, ddof=1) / BATCHES, spread / DRAWS)
    return np.max(np.abs(batches.mean(axis=0) - exact) / np.sqrt(variance))


@pytest.mark.parametrize(
    ("name", "weights", "other"),
    [
        ("multinomial", DirichletWeights(3, 0.5), DirichletWeights(3, 1.0)),
        ("multinomial", StickWeights(5, 0.6), StickWeights(5, 1.0)),
        ("multinomial", StickWeights(3, 4.0), StickWeights(4, 4.0)),
        ("multinomial", StickWeights(4, learned=True), StickWeights(4, 0.5)),
        ("dirichlet", DirichletWeights(2, 2.0), DirichletWeights(2, 0.5)),
        ("dirichlet", StickWeights(3, learned=True), StickWeights(5, learned=True)),
    ],
    ids=["finite", "fixed", "binding", "learned", "beta finite", "beta learned and binding"],
)
def test_partition_frequencies_are_exact_and_tell_priors_apart(name, weights, other):
    prior, values = MODELS[name]
    family, rng = fixed_family(name, prior, values), np.random.default_rng(0)
    target = Target(Likelihood(family, family.prepare(values, np.ones(6))), weights)
    chain, drawn = Chain(target, weights.tuner.search(target, values, rng, 400), 0, 60, rng), []
    for _ in range(60 + DRAWS):
        drawn.append(labelled(target, chain.advance(), rng).allocation.labels)
    assert distance(np.array(drawn[60:]), name, weights) < 4
    assert distance(np.array(drawn[60:]), name, other) > 4
