import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import bayesdir as bd

NESTED = (("a", ("b", "c", "d")), "e", ("f", "g"))
TREE = bd.Tree(NESTED, list("gfedcba"))
UNDER = ["abcd", "e", "fg", "a", "bcd", "b", "c", "d", "f", "g"]
MEMBERS = np.array([[part in under for under in UNDER] for part in TREE.parts], dtype=float)


def test_every_source_gives_the_same_tree():
    taxonomy = pd.DataFrame(
        {
            "kingdom": "Bacteria",
            "phylum": ["P", "P", "P", "P", None, "Q", "Q"],
            "order": ["o__", "", " ", np.nan, None, "O", "O"],
            "genus": ["own", "G", "G ", "G", "own", "G", "H"],
        },
        index=list("abcdefg"),
    )
    text = "[&R] ((a:1e-3, (b,c,d)0.95:[x]2)\n, e [note], ((f:1,extra),g,(x,x))) ;\n"
    for source in (taxonomy, text, TREE, [["a", ["b", "c", "d"]], ["e"], ["f", "g"]]):
        assert bd.Tree(source, TREE.parts) == TREE
    assert bd.Tree(taxonomy).newick() == "((a,(b,c,d)G)P,e,(f,g)O)Bacteria;"
    assert TREE.splits == ("all", "a..d", "b..d", "f+g")
    assert pickle.loads(pickle.dumps(TREE)) == TREE != bd.Tree(NESTED)
    with pytest.raises(AttributeError):
        TREE.children = None


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text("ab _'\"()[],;:\n.1é", min_size=1), min_size=4, max_size=4, unique=True))
def test_any_names_survive_newick(names):
    tree = bd.Tree((names[0], (names[1], names[2]), names[3]))
    assert bd.Tree(tree.newick()) == tree
    assert len(set(tree.branches)) == 5


def test_an_underscore_may_stand_for_a_space():
    tree = bd.Tree("((E_coli,OTU_1),B fragilis)", ["B fragilis", "E coli", "OTU_1"])
    assert tree.newick() == "(('E coli','OTU_1'),'B fragilis');"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("((a,b),C);", "no leaf for 'c'.*not parts are 'C'"),
        ("((a,b),(c,a));", "'a' more than once"),
        ((("a", "b"), "c", "z"), "'z', but there is no such part"),
        ("((a,b),c", "still open"),
        ("(a,b),c);", "character 6"),
        ("((a,b)(c));", "out of place"),
        ("(('a,b),c);", "out of place"),
        ("(a,b,c);(a,b,c);", "give one tree"),
        ("tree.nwk", "not the name of a file"),
        (("a", (), "b"), "neither"),
        ({"a": "b"}, "not a dict"),
        (pd.DataFrame({"g": list("xyz"), "p": list("PPQ")}, index=list("abc")), "broadest first"),
        (pd.DataFrame({"p": list("PPQ")}), "no leaf for 'a'"),
    ],
)
def test_bad_trees_are_refused_with_the_cause(source, message):
    with pytest.raises(bd.DataError, match=message):
        bd.Tree(source, list("abc"))


def test_tuples_may_name_a_dropped_column():
    assert bd.Tree((("a", "z"), "b"), list("ab"), dropped=["z"]).newick() == "(a,b);"


def test_sums_agree_with_the_membership_matrix():
    rng = np.random.default_rng(0)
    values, by_branch = rng.poisson(0.5, (20, 7)).astype(float), rng.random((3, 10))
    np.testing.assert_array_equal(TREE.amounts(values), values @ MEMBERS)
    totals = TREE.sparse_totals(sparse.csr_array(values))
    np.testing.assert_array_equal(totals.toarray()[:, TREE.children], values @ MEMBERS)
    assert totals.data.all()
    np.testing.assert_allclose(TREE.along_paths(by_branch)[:, :7], by_branch @ MEMBERS.T)
    assert TREE.binary().newick() == "((a,(b,(c,d))),(e,(f,g)));"


def test_a_deep_comb_needs_no_recursion():
    nested = 19_999
    for part in reversed(range(19_999)):
        nested = (part, nested)
    comb = bd.Tree.comb(20_000)
    assert bd.Tree(nested) == bd.Tree(comb.newick()) == bd.Tree.flat(20_000).binary() == comb
