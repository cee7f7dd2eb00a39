import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats

import bayesdir as bd
from bayesdir.tables import validate
from bayesdir.trees import evidence
from bayesdir.trees.learning import learn_tree


def clades(tree):
    members = tree.totals(np.eye(tree.n_parts))[:, tree.n_parts :].T
    return {frozenset(np.array(tree.parts)[row > 0]) for row in members}


def balanced(parts):
    half = len(parts) // 2
    return (balanced(parts[:half]), balanced(parts[half:])) if half else parts[0]


def truth(n_parts):
    """Each level is six times as tight as the one above it, so that the tree can be told."""
    tree = bd.Tree(balanced([f"p{i}" for i in range(n_parts)]))
    depth = tree.along_paths(np.ones(tree.n_branches))[n_parts:]
    return bd.DirichletTree.from_mean(tree, np.full(n_parts, 1 / n_parts), 3 * 6.0**depth)


def frame(law, kind, rows=500):
    draws = law.predictive().sample(10**5, rows, 0) if kind == "counts" else law.sample(rows, 0)
    return pd.DataFrame(draws, columns=law.parts)


@pytest.mark.parametrize("counts", [False, True])
def test_a_splits_evidence_is_the_integral(counts):
    rng = np.random.default_rng(0)
    share, total = rng.beta(2, 5, 200), rng.integers(0, 150, 200)
    odds, level = np.meshgrid(np.linspace(-2, 0, 101), np.linspace(0.5, 3.5, 101))
    a, b = (np.exp(level)[..., None] * special.expit(s * odds)[..., None] for s in (1, -1))
    if counts:
        left = rng.binomial(total, share)
        groups, prior = np.array([left, total - left], float), evidence.COUNTS_PRIOR
        terms = special.betaln(a + left, b + total - left) - special.betaln(a, b)
    else:
        groups, prior = np.array([share, 1 - share]) / 3, evidence.PROPORTIONS_PRIOR
        groups[0, :20] = 0
        terms = (stats.beta.logpdf(share, a, b) + np.log(share * (1 - share)))[..., 20:]
    joint = (
        terms.sum(-1) + stats.norm.logpdf(odds, *prior[:2]) + stats.norm.logpdf(level, *prior[2:])
    )
    found = evidence.split_evidence(groups, np.ones(200), np.array([0, 200]), counts)[3, 1]
    assert found == pytest.approx(special.logsumexp(joint) + np.log(0.02 * 0.03), abs=0.05)


def test_the_best_nesting_is_the_best_of_all_trees():
    table = np.random.default_rng(0).normal(size=(32, 32))

    def values(groups):
        if len(groups) == 1:
            return [0.0]
        return [
            table[sum(groups), sum(left)] + first + second
            for size in range(1, len(groups))
            for left in combinations(groups[:-1], size)
            for first in values(left)
            for second in values([group for group in groups if group not in left])
        ]

    every = values([1, 2, 4, 8, 16])
    assert evidence.best_nesting(table)[0] == pytest.approx(max(every))
    cost = learn_tree(validate(frame(truth(5), "proportions"))).search_cost
    assert cost == pytest.approx(math.log(len(every)))


@pytest.mark.parametrize("kind", ["proportions", "counts"])
@pytest.mark.parametrize("n_parts", [6, 20])
def test_the_true_tree_is_found(kind, n_parts):
    law = truth(n_parts)
    assert clades(learn_tree(validate(frame(law, kind)))) == clades(law.tree)


def test_zeros_and_a_sample_of_many_rows_do_not_hide_it():
    law = truth(6)
    x = frame(law, "proportions", 6000)
    x.iloc[::50, 2] = 0
    assert clades(learn_tree(validate(x, close=True))) == clades(law.tree)


@pytest.mark.parametrize("name", ["olive_oils", "twins"])
def test_the_order_of_the_columns_does_not_matter(name):
    # Only their names could tell identical columns apart.
    table = validate(validate(bd.datasets.load(name)).frame().T.drop_duplicates().T)
    tree, order = learn_tree(table), np.random.default_rng(0).permutation(table.n_parts)
    assert learn_tree(validate(table.frame().iloc[:, order])).newick() == tree.newick()
    values = table.values[:, order]
    unnamed = learn_tree(validate(sparse.csr_array(values) if name == "twins" else values))
    assert unnamed.replace([table.parts[part] for part in order]).newick() == tree.newick()


def test_weights_and_memberships_choose_the_rows_that_count():
    law = truth(4)
    x = frame(law, "proportions").to_numpy()
    both, first = np.vstack([x, x[:, [0, 2, 1, 3]]]), np.arange(1000) < 500
    for weights, pair in ((first + 0.01, "01"), (1.01 - first, "02")):
        assert frozenset(pair) in clades(learn_tree(validate(both, sample_weight=weights)))
    # Two groups that differ within each true pair: pooled, the pairs look the loosest.
    groups = validate(np.vstack([x * [30, 1, 30, 1], x * [1, 30, 1, 30]]), close=True)
    assert frozenset("01") not in clades(learn_tree(groups))
    assert frozenset("01") in clades(learn_tree(groups, np.array([first, ~first], float)))


def test_rare_parts_share_one_flat_split():
    counts = frame(truth(4), "counts", 50).assign(x=0, y=0, z=0)
    counts.iloc[0, 4:6] = 1
    assert frozenset("xyz") in clades(tree := learn_tree(validate(counts)))
    assert tree.n_splits == 5
    assert learn_tree(validate([[1, 0, 2], [0, 0, 0]])).n_splits == 1
