"""The whole chain's partitions of six rows, against a sum over every labelling."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import betaln, expit, gammaln, logsumexp, softmax

import bayesdir as bd
from bayesdir.families import Likelihood
from bayesdir.mcmc import annealing, lattice
from bayesdir.mcmc.chain import Chain
from bayesdir.mcmc.labels import labelled
from bayesdir.mcmc.own_lattices import Lattices
from bayesdir.mcmc.state import Target
from bayesdir.weights.finite import DirichletWeights
from bayesdir.weights.sticks import StickWeights
from reports.calibration import fixed_family, learning_its_spread

COUNTS = np.array([[5, 1, 0], [4, 1, 1], [1, 4, 1], [0, 3, 3], [1, 1, 5], [2, 2, 2]], dtype=float)
FIRST_SHARES = np.array([0.08, 0.15, 0.4, 0.55, 0.8, 0.9])
PSEUDO, SHAPE, RATE = np.array([1.0, 0.7, 1.5]), 2.0, 0.4
# Rows with one ratio at a split would draw its precision beyond the reach of the quadrature.
_SECOND = np.array([0.7, 0.85, 0.2, 0.35, 0.6, 0.5]) * (1 - FIRST_SHARES)
UNTIED = np.column_stack([FIRST_SHARES, _SECOND, 1 - FIRST_SHARES - _SECOND])
TREE, SPLITS = (0, (1, 2)), bd.TreePrior([3, 5, 2, 4], 0.4, 0.8, precision_dof=8)
MODELS = {
    "multinomial": (bd.Dirichlet(PSEUDO), COUNTS),
    "dirichlet": (bd.GammaPrior(SHAPE, RATE), np.column_stack([FIRST_SHARES, 1 - FIRST_SHARES])),
    "dirichlet_tree_multinomial": (SPLITS, 3 * COUNTS),
    "dirichlet_tree": (SPLITS, UNTIED),
}
SUBSETS = (np.arange(64)[:, None] >> np.arange(6)) & 1
DRAWS, BATCHES = 2400, 60


def tree_evidences(name):
    """Integrate each split on a fine grid, for equally likely values of the learned spread."""
    (_, x), u = MODELS[name], np.linspace(-3.2, 3.2, 81)
    tilt, level = (each.ravel() for each in np.meshgrid(np.sinh(u), np.sinh(u)))
    spreads = 0.4 * np.exp(0.5 * stats.norm.ppf((np.arange(24) + 0.5) / 24))
    masses = stats.t.pdf(tilt, 5, scale=np.sqrt(2) * spreads[:, None]) * stats.t.pdf(
        level, 8, scale=0.8
    )
    masses *= np.hypot(1, tilt) * np.hypot(1, level)
    evidences = 0
    for left, right, (a, b) in [
        (x[:, :1], x[:, 1:2] + x[:, 2:], (3, 5)),
        (x[:, 1:2], x[:, 2:], (2, 4)),
    ]:
        share, precision = expit(np.log(a / b) + tilt), (a + b) * np.exp(level)
        shapes = share * precision, (1 - share) * precision
        if name == "dirichlet_tree":
            logs = stats.beta.logpdf(left / (left + right), *shapes)
        else:
            logs = stats.betabinom.logpmf(left, left + right, *shapes)
        evidences += np.log(masses @ np.exp(SUBSETS @ logs).T)
    return evidences - evidences[:, :1]


@cache
def log_evidences(name):
    """Return the evidence of each subset of the rows, up to a factor for each row."""
    if "tree" in name:
        return tree_evidences(name)
    if name == "multinomial":
        alpha = PSEUDO + SUBSETS @ COUNTS
        evidence = gammaln(alpha).sum(axis=1) - gammaln(alpha.sum(axis=1))
    else:
        a, b = np.exp(np.mgrid[-8:5:130j, -8:5:130j]).reshape(2, -1)
        prior = sum(stats.gamma.logpdf(x, SHAPE, scale=1 / RATE) + np.log(x) for x in (a, b))
        evidence = logsumexp(
            SUBSETS @ stats.beta.logpdf(FIRST_SHARES[:, None], a, b) + prior, axis=1
        )
    return (evidence - evidence[0])[None]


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
    evidence = logsumexp(log_evidences(name)[:, members @ 2 ** np.arange(6)].sum(axis=2), axis=0)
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


def partitions(name, weights, check=lambda kernel: True):
    (prior, values), rng = MODELS[name], np.random.default_rng(0)
    family = learning_its_spread(
        fixed_family(name, prior, values, TREE if "tree" in name else None)
    )
    target = Target(Likelihood(family, family.prepare(values, np.ones(6))), weights)
    chain, drawn = Chain(target, weights.tuner.search(target, values, rng, 400), 0, 60, rng), []
    for _ in range(60 + DRAWS):
        drawn.append(labelled(target, chain.advance(), rng).allocation.labels)
    assert bool(chain.kernel.collapsed) == (
        isinstance(weights, StickWeights) and name != "dirichlet"
    )
    assert check(chain.kernel)
    return np.array(drawn[60:])


@pytest.mark.parametrize(
    ("name", "weights", "other"),
    [
        ("multinomial", DirichletWeights(3, 0.5), DirichletWeights(3, 1.0)),
        ("multinomial", StickWeights(5, 0.6), StickWeights(5, 1.0)),
        ("multinomial", StickWeights(3, 4.0), StickWeights(4, 4.0)),
        ("multinomial", StickWeights(4, learned=True), StickWeights(4, 0.5)),
        ("dirichlet", DirichletWeights(2, 2.0), DirichletWeights(2, 0.5)),
        ("dirichlet", StickWeights(3, learned=True), StickWeights(5, learned=True)),
        ("dirichlet_tree_multinomial", StickWeights(5, learned=True), StickWeights(5, 0.5)),
        ("dirichlet_tree", StickWeights(3, 3.0), StickWeights(4, 3.0)),
    ],
    ids=[
        "finite",
        "fixed",
        "binding",
        "learned",
        "beta finite",
        "beta learned and binding",
        "tree of counts",
        "tree and binding",
    ],
)
def test_partition_frequencies_are_exact_and_tell_priors_apart(name, weights, other):
    drawn = partitions(name, weights)
    assert distance(drawn, name, weights) < 4
    assert distance(drawn, name, other) > 4


def test_a_poor_lattice_is_exact_too_but_only_as_it_is_shifted(monkeypatch):
    name, weights = "dirichlet_tree_multinomial", StickWeights(4, learned=True)
    poor = np.array([[[2.0], [-2.0]], [[0.3], [0.3]]]) * np.ones(2)

    def refitted(old, *_):
        splits = old.splits._replace(frame=poor).with_points(np.array([16, 64]))
        return Lattices._tabulated(splits, old.paired, old.scale)

    monkeypatch.setattr(Lattices, "refitted", refitted)
    assert distance(partitions(name, weights), name, weights) < 4
    monkeypatch.setattr(lattice, "shifts_through", lambda _, at: np.full(at.shape, 0.004))
    assert distance(partitions(name, weights), name, weights) > 4


def test_annealing_and_jumps_leave_the_chain_exact(monkeypatch):
    name, weights = "dirichlet_tree_multinomial", StickWeights(5, learned=True)
    monkeypatch.setattr(annealing, "_MELTED", 1)

    def has_both(kernel):
        return len(kernel.collapsed.modes.log_weights) > 2 and kernel.collapsed.doubtful

    drawn = partitions(name, weights, has_both)
    assert distance(drawn, name, weights) < 4
