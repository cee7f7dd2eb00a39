"""One small table for each kind of component and prior, with its density written from SciPy."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pytest
from scipy import sparse, stats

import bayesdir as bd
from bayesdir.families import FamilyChoice, Likelihood
from bayesdir.tables import validate

_rng = np.random.default_rng(0)
SHARES = _rng.dirichlet([3, 5, 2, 4], 12)
COUNTS = _rng.multinomial([0, 1, *_rng.integers(5, 60, 10)], _rng.dirichlet([1, 2, 0.5, 3], 12))
REALS = _rng.normal(size=(12, 3)) @ [[1, 0.5, 0], [0, 2, 1], [0, 0, 30]] + [5, -3, 100]


def _without(*cells):
    values = SHARES.copy()
    values[tuple(zip(*cells, strict=True))] = 0
    return values / values.sum(axis=1, keepdims=True)


SOME_ZEROS = _without((0, 1), (1, 3), (2, 1), (2, 3))
ZEROS_ANYWHERE = _without((0, 0), (1, 1), (2, 2), (3, 3), (4, 0), (4, 1), (4, 3))
COARSE = np.repeat(
    [[0.8, 0, 0.2], [0.85, 0.05, 0.1], [0.9, 0, 0.1], [0.75, 0.1, 0.15], [1, 0, 0]], 4, axis=0
)


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    data: Any
    prior: Any = None
    zeros: str = "auto"
    tree: Any = None

    @property
    def settings(self):
        return {"family": self.name, "prior": self.prior, "zeros": self.zeros, "tree": self.tree}

    @cached_property
    def table(self):
        return validate(self.data, FamilyChoice(self.name).kind)

    @cached_property
    def family(self):
        return FamilyChoice(**self.settings).bind(self.table)

    @cached_property
    def likelihood(self):
        return Likelihood.of(self.family, self.table)

    @cached_property
    def rows(self):
        return self.likelihood.rows

    def theta(self, count, seed=0):
        """Return moderate coordinates, all different."""
        return np.random.default_rng(seed).normal(0.5, 0.6, (count, self.family.size))

    def reference(self, theta):
        """Return the log density of each row under each component, (components, rows)."""
        points = self.family.recording.points(self.table)
        corners = [self.table.dense()] if points is None else points.corners()
        named, density = self.family.parameters(theta), _DENSITIES[self.name]
        if "tree" in self.name:
            density = partial(density, self.family.tree)
        components = [{name: value[j] for name, value in named.items()} for j in range(len(theta))]
        logs = np.mean(
            [[[density(x, **own) for x in at] for own in components] for at in corners], 0
        )
        if points is None:
            return logs
        by_cell = np.logaddexp.reduceat(logs + points.log_weights, points.starts[:-1], axis=1)
        return by_cell[:, points.cells]


def _dirichlet(x, alpha, presence=1.0):
    present = x > 0
    pattern = np.where(present, presence, 1 - presence).prod() / (1 - np.prod(1 - presence))
    shares = stats.dirichlet.logpdf(x[present], alpha[present]) if present.sum() > 1 else 0.0
    return np.log(pattern) + shares


def _generalized_dirichlet(x, a, b):
    rest = 1 - np.append(0, np.cumsum(x[:-2]))
    return (stats.beta.logpdf(x[:-1] / rest, a, b) - np.log(rest)).sum()


def _splits(tree, x, alpha):
    """Yield each split's amounts and alphas, found by following the branches down."""

    def amount(node):
        own = slice(*tree.starts[node - len(x) :][:2])
        return x[node] if node < len(x) else sum(map(amount, tree.children[own]))

    for own in map(slice, tree.starts[:-1], tree.starts[1:]):
        yield np.array(list(map(amount, tree.children[own]))), alpha[own]


def _dirichlet_tree(tree, x, alpha, presence=1.0):
    value = np.log(np.where(x > 0, presence, 1 - presence).prod() / (1 - np.prod(1 - presence)))
    for amounts, own in _splits(tree, x, alpha):
        if (free := np.count_nonzero(amounts) - 1) > 0:
            value += _dirichlet(amounts[amounts > 0] / amounts.sum(), own[amounts > 0])
            value -= free * np.log(amounts.sum())
    return value


def _dirichlet_tree_multinomial(tree, x, alpha):
    return sum(
        stats.dirichlet_multinomial.logpmf(z, a, z.sum()) for z, a in _splits(tree, x, alpha)
    )


_DENSITIES = {
    "dirichlet_tree": _dirichlet_tree,
    "dirichlet_tree_multinomial": _dirichlet_tree_multinomial,
    "dirichlet": _dirichlet,
    "generalized_dirichlet": _generalized_dirichlet,
    "dirichlet_multinomial": lambda x, alpha: stats.dirichlet_multinomial.logpmf(x, alpha, x.sum()),
    "multinomial": lambda x, probabilities: stats.multinomial.logpmf(x, x.sum(), probabilities),
    "normal": lambda x, mean, covariance: stats.multivariate_normal.logpdf(x, mean, covariance),
}

CASES = {
    "dirichlet": Case("dirichlet", SHARES),
    "mean_precision": Case("dirichlet", SHARES, bd.MeanPrecisionPrior([1, 2, 3, 1.5], (2.0, 0.8))),
    "gamma": Case("dirichlet", SHARES, bd.GammaPrior([2, 1, 3, 1.5], 0.5)),
    "some_zeros": Case("dirichlet", SOME_ZEROS),
    "zeros_anywhere": Case("dirichlet", ZEROS_ANYWHERE),
    "rounded": Case("dirichlet", SOME_ZEROS, zeros="rounded"),
    "coarse": Case("dirichlet", COARSE, zeros="rounded"),
    "generalized": Case("generalized_dirichlet", SHARES),
    "generalized_mean_precision": Case(
        "generalized_dirichlet", SOME_ZEROS, bd.MeanPrecisionPrior([[1, 3], [2, 2], [4, 1]]),
        "rounded",
    ),
    "generalized_gamma": Case("generalized_dirichlet", SHARES, bd.GammaPrior(2.0, 0.3)),
    "dirichlet_multinomial": Case("dirichlet_multinomial", COUNTS),
    "sparse_dirichlet_multinomial": Case(
        "dirichlet_multinomial", sparse.csr_array(COUNTS), bd.GammaPrior(1.0, 0.2)
    ),
    "tree": Case("dirichlet_tree", SHARES),
    "tree_zeros": Case("dirichlet_tree", ZEROS_ANYWHERE, tree=((3, 1, 0), 2)),
    "tree_mean_precision": Case(
        "dirichlet_tree", SOME_ZEROS, bd.MeanPrecisionPrior([1, 2, 3, 1.5, 2], (2.0, 0.8)),
        tree=((1, 3), 0, 2),
    ),
    "tree_counts": Case(
        "dirichlet_tree_multinomial", sparse.csr_array(COUNTS), tree=(2, (0, 3), 1)
    ),
    "multinomial": Case("multinomial", COUNTS),
    "sparse_multinomial": Case(
        "multinomial", sparse.csr_array(COUNTS), bd.Dirichlet([1, 2, 3, 0.7])
    ),
    "normal": Case("normal", REALS),
    "normal_one_column": Case("normal", REALS[:, :1], bd.NormalPrior(4.0, 2.0, 0.5, 3)),
}  # fmt: skip
ONE_OF_EACH_LAW = (
    "dirichlet", "some_zeros", "zeros_anywhere", "generalized", "dirichlet_multinomial",
    "multinomial", "normal", "tree_zeros", "tree_counts",
)  # fmt: skip


def each_case(*names):
    """Run a test on the named cases, or on all."""
    names = names or tuple(CASES)
    return pytest.mark.parametrize("case", [CASES[name] for name in names], ids=names)


def slopes(function, point, step=1e-5):
    """Return central differences of a function of one vector, (inputs, ...)."""
    shifts = step * np.eye(len(point))
    return np.array([(function(point + s) - function(point - s)) / (2 * step) for s in shifts])


def largest_z(samples, expected=0.0):
    """Return how many standard errors the furthest column mean lies from its expectation."""
    error = samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
    return np.max(np.abs(samples.mean(axis=0) - expected) / (error + 1e-12))


def two_clusters(rows=120, seed=0):
    """Return proportions from two distinct Dirichlets, two thirds from the first, and labels."""
    labels = (np.arange(rows) % 3 == 0).astype(int)
    gammas = np.random.default_rng(seed).gamma(np.array([[30, 8, 4], [4, 10, 30]])[labels])
    return gammas / gammas.sum(axis=1, keepdims=True), labels
