"""The tree families in whole fits. tests/cases.py checks their densities and graphs."""

import dask.array
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesdir as bd
from bayesdir.cli import main
from bayesdir.families import FamilyChoice
from bayesdir.families.trees import POOLED_DOF
from bayesdir.tables import validate
from bayesdir.workflow.conjugate import check_conjugate
from tests.cases import CASES, COUNTS, SHARES, ZEROS_ANYWHERE

TREE = bd.Tree((("a", "b"), ("c", "d $x$")))
TRUTH = bd.DirichletTree(TREE, [[6, 3, 300, 30, 200, 20], [3, 6, 30, 300, 20, 200]])
LABELS = (np.arange(600) % 3 == 0).astype(int)
X = pd.DataFrame(TRUTH[LABELS].sample(seed=0), columns=TREE.parts)
Z = pd.DataFrame(TRUTH[LABELS].predictive().sample(3000, seed=0), columns=TREE.parts)
KINDS = pytest.mark.parametrize(
    ("data", "family"), [(X, "dirichlet_tree"), (Z, "dirichlet_tree_multinomial")], ids="xz"
)


def pairs(tree):
    return {frozenset(name.split("+")) for name in tree.splits if "+" in name}


@KINDS
def test_the_tree_within_the_clusters_is_found_though_the_pooled_one_differs(data, family):
    assert pairs(bd.Mixture(1, family).fit_em(data).tree) != pairs(TREE)
    fit = bd.Mixture(2, family).fit_em(data)
    assert pairs(fit.tree) == pairs(TREE)
    assert (fit.predict() == LABELS).all()
    assert_allclose(fit.profiles(), TRUTH.mean(), rtol=0.08)
    assert_allclose(bd.Mixture(2, tree=TREE).fit_em(data).alpha, TRUTH.alpha, rtol=0.25)
    shuffled = bd.Mixture(2, family).fit_em(data.iloc[:, [2, 0, 3, 1]], seed=1)
    assert shuffled.tree.newick() == fit.tree.newick()
    assert bd.DPMixture(family=family).fit_em(data).k == 2


@pytest.mark.parametrize(
    ("data", "other", "tree"),
    [
        (SHARES, "dirichlet", (0, 1, 2, 3)),
        (ZEROS_ANYWHERE, "dirichlet", (2, 0, 3, 1)),
        (COUNTS, "dirichlet_multinomial", (3, 1, 2, 0)),
        (SHARES, "generalized_dirichlet", (0, (1, (2, 3)))),
    ],
)
def test_the_other_families_are_special_cases(data, other, tree):
    ours = bd.Mixture(1, tree=tree).fit_em(data, estimate="ml")
    theirs = bd.Mixture(1, other).fit_em(data)
    assert ours.log_likelihood == pytest.approx(theirs.log_likelihood, rel=1e-9)
    assert ours.family.law == theirs.family.law


@KINDS
def test_one_components_evidence_gains_nothing_from_the_centred_prior(data, family):
    fit = bd.Mixture(1, family).fit_em(data)
    odds, level, spread = fit.family.pooled_prior
    wide = bd.TreePrior(np.exp(level) / 2, odds / np.sqrt(2), spread, POOLED_DOF)
    honest = bd.Mixture(1, tree=fit.tree.newick(), prior=wide).fit_em(data)
    assert fit.family.centring_cost > 3
    assert fit.laplace == pytest.approx(honest.laplace + np.log(15), abs=0.05)  # 15 binary trees


def test_a_fold_learns_from_its_own_rows_even_after_saving(tmp_path):
    first, other = (
        X[LABELS == 0],
        validate(X[LABELS == 0].set_axis(X.columns[[0, 2, 1, 3]], axis=1)[X.columns]),
    )
    for options in ({}, {"prior": bd.GammaPrior(1.0, 0.01)}, {"tree": TREE}):
        bd.Mixture(1, "dirichlet_tree", **options).fit_em(first).save(tmp_path / "fit.nc")
        family = bd.load(tmp_path / "fit.nc").family.for_rows(other)
        fresh = FamilyChoice("dirichlet_tree", **options).bind(other)
        assert (pairs(family.tree) == pairs(TREE)) == ("tree" in options)
        assert family.tree == fresh.tree
        assert family.describe_prior() == fresh.describe_prior()


def test_a_posterior_has_ems_tree_and_says_that_it_is_conditional(tmp_path):
    model = bd.Mixture(2, "dirichlet_tree")
    post, em = model.fit_mcmc(X, draws=800, chains=2, cores=1), model.fit_em(X)
    assert post.tree == em.tree
    assert_allclose(post.alpha, em.alpha, rtol=0.05)
    assert "conditional on it" in post.notes[-1]
    assert post.converged
    assert bd.check(post).passed
    ax = post.plot("tree")
    assert {text.get_text() for text in ax.texts} >= {"a", r"d \$x\$"}
    assert len(ax.collections) == 2
    plt.close(ax.figure)


@KINDS
def test_dask_reaches_the_same_fit(data, family):
    values = data.to_numpy()
    chunked = bd.Mixture(2, family).fit_em(dask.array.from_array(values, chunks=250))
    assert_allclose(chunked.alpha, bd.Mixture(2, family).fit_em(values).alpha, rtol=1e-3)


def test_a_block_of_the_moments_with_absent_parts():
    case, parts = CASES["tree_zeros"], np.array([2, 0, 3])
    mean, cov = case.family.moments(case.theta(2), 1.0)
    block = case.family.moments(case.theta(2), 1.0, parts)
    assert_allclose(block[0], mean[:, parts])
    assert_allclose(block[1], cov[:, parts[:, None], parts])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff((a:1,b:2)0.9,((c,extra),'d $x$'));\r\n",
        "Feature ID\tTaxon\tConfidence\na\tk__B; p__P\t0.9\nb\tk__B; p__P\t0.8\n"
        "c\tk__B; p__Q; g__\t0.9\nd $x$\tk__B; p__Q; g__G\t0.8\n",
        '"phylum";"genus"\n"a";"P";NA\n"b";"P";"G"\n"c";"Q";NA\n"d $x$";"Q";NA\n',
    ],
    ids=["newick", "qiime", "r"],
)
def test_the_command_takes_a_tree_and_saves_it(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Z.to_csv("z.csv", index=False)
    (tmp_path / "tree").write_text(text, encoding="utf-8")
    main(["fit", "z.csv", "--k", "2", "--method", "em", "--tree", "tree", "--save", "fit.nc"])
    fit = bd.load("fit.nc")
    assert (fit.tree, fit.family.name) == (TREE, "dirichlet_tree_multinomial")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "dirichlet", "tree": TREE}, "does not take tree"),
        ({"family": "generalized_dirichlet", "tree": TREE}, "does not take tree"),
        ({"tree": "((a,b),c);"}, "no leaf for"),
        ({"tree": "taxonomy"}, "no taxonomy"),
        ({"family": "dirichlet_tree", "prior": bd.TreePrior([1] * 6)}, "pass tree="),
        ({"tree": TREE, "prior": bd.NormalPrior()}, "takes a TreePrior"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(bd.DataError, match=message):
        bd.Mixture(1, **options).fit_em(X)


def test_a_tree_is_a_conjugate_prior(tmp_path):
    prior, counts = bd.DirichletTree(((0, 2), 1, 3), [3, 1, 2, 20, 10]), Z.iloc[:2] // 500
    post = bd.Conjugate(prior).fit_mcmc(counts, seed=0, chains=2, cores=1)
    assert post.posterior.tree.newick() == "((a,c),b,'d $x$');"
    assert bd.check(post).passed
    flat = bd.Dirichlet.from_mean(post.posterior.mean(), post.posterior.precision[0])
    assert not check_conjugate(post, against=flat).passed
    post.save(tmp_path / "post.nc")
    assert repr(bd.load(tmp_path / "post.nc").posterior) == repr(post.posterior)


def test_censored_zeros_are_not_taken_for_absent_parts_when_the_tree_is_learned_again():
    limit = X["c"].quantile(0.15)
    censored = validate(X.assign(c=X["c"].mask(X["c"] < limit, 0.0)), close=True)
    fit = bd.Mixture(2, "dirichlet_tree", zeros="rounded", detection_limit=limit).fit_em(censored)
    assert pairs(fit.tree) == pairs(TREE)
    assert list(fit.params) == ["alpha"]
    assert_allclose(fit.profiles(), TRUTH.mean(), rtol=0.1)
