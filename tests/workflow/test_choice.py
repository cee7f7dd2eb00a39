"""Choosing the family, and telling groups from slices."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import bayesdir as bd
from bayesdir.cli import main
from bayesdir.results.separation import modes_of
from benchmarks.workloads import mix
from reports.families import population
from tests.cases import two_clusters

pytestmark = pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")
SMOOTH = softmax(np.random.default_rng(0).normal(0, [0.1, 0.1, 0.3, 1], (300, 4)), axis=1)


def test_one_correlated_population_is_one_component_unless_dirichlets_are_named():
    selection = bd.select_k(SMOOTH)
    assert selection.k == 1
    assert set(selection.families.index) == {"dirichlet", "dirichlet_tree", "logistic_normal"}
    assert selection.families.index[0] == selection.best.family.name != "dirichlet"
    assert selection.families.loc["dirichlet", "behind"] > 50
    plain = bd.select_k(SMOOTH, family="dirichlet", folds=None)
    assert (plain.k > 3, list(plain.families.index)) == (True, ["dirichlet"])
    assert plain.best.structure().n_groups == 1


@pytest.mark.parametrize(("parts", "counts"), [(3, False), (15, False), (8, True)])
def test_so_it_is_with_a_real_tables_correlations(parts, counts):
    assert bd.select_k(population(parts, 150, 0, counts), folds=None).k == 1


def test_the_simpler_family_is_kept_where_it_is_true():
    selection = bd.select_k(mix(400, 5, 3)[0], folds=None)
    assert (selection.best.family.name, selection.k) == ("dirichlet", 3)
    assert selection.best.model.fit_em(selection.best.table).k == 3
    counts = np.random.default_rng(0).multinomial(50, [0.2, 0.3, 0.5], 80)
    assert bd.select_k(counts, folds=None).best.family.name == "multinomial"


def test_the_order_of_the_columns_does_not_decide():
    tills = bd.datasets.load("glacial_tills")
    one, other = (bd.select_k(x, [1], folds=None).families for x in (tills, tills.iloc[:, ::-1]))
    assert list(one.index) == list(other.index)
    assert one["score"].to_numpy() == pytest.approx(other["score"].to_numpy(), abs=0.5)


def test_a_family_that_cannot_take_the_table_is_named_and_passed_over():
    selection = bd.select_k(mix(20, 320, 1)[0], [1], folds=None)
    assert "logistic_normal" not in selection.families.index
    assert "at most 300 parts" in repr(selection)


@pytest.mark.parametrize("dimensions", [1, 3, 100])
def test_cuts_through_one_cloud_are_slices_and_clouds_apart_are_modes(dimensions):
    rng = np.random.default_rng(0)
    for cloud in (rng.normal(size=(200, dimensions)), rng.random((200, dimensions)) * 3.5):
        cuts = np.searchsorted(np.quantile(cloud[:, 0], [0.3, 0.65]), cloud[:, 0])
        assert list(modes_of(cloud, cuts, 3)) == [0, 0, 0]
        cloud[cuts == 2, 0] += 6
        assert list(modes_of(cloud, cuts, 3)) == [0, 0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_thin_counts_show_their_groups_and_no_others(seed):
    rng, halves = np.random.default_rng(seed), np.kron(np.eye(2), np.full(20, 0.05))
    apart = rng.multinomial(12, np.repeat(halves, 12, axis=0))
    assert bd.Mixture(2, "multinomial").fit_em(apart).structure().n_groups == 2
    shares = softmax(rng.normal(size=(200, 1)) * np.linspace(-1, 1, 40), axis=1)
    gradient = rng.multinomial(rng.integers(5, 60, 200), shares)
    assert bd.Mixture(3, "multinomial").fit_em(gradient).structure().n_groups == 1


def test_real_clusters_are_separate_and_stable_and_their_markers_cover_the_truth():
    x, labels = two_clusters(150)
    found = bd.Mixture(2).fit_em(pd.DataFrame(x, columns=["a", "b", "c"])).structure()
    assert found.verdict.startswith("2 separate groups")
    assert found.components["separate"].all()
    assert found.components["stability"].min() > 0.95
    assert found.judgements()[0].grade == "pass"
    marker = found.table.loc[(0, "a")]
    assert marker["inside"] == pytest.approx(x[labels == 0, 0].mean())
    many, sides = two_clusters(60_000, 99)
    ratio, covered = np.log(many[:, 0] / many[:, 1]), []
    truth = ratio[sides == 0].mean() - ratio[sides == 1].mean()
    for seed in range(40):
        marker = (
            bd.Mixture(2).fit_em(two_clusters(150, seed)[0], starts=1).structure().markers.iloc[0]
        )
        covered.append(marker["lower"] < truth < marker["upper"])
        assert marker["upper"] - marker["lower"] < 0.7
    assert np.mean(covered) >= 0.85


def test_copied_rows_make_no_clusters_and_the_best_fit_is_of_the_table_as_given():
    x = np.repeat(bd.Dirichlet([4, 5, 6]).sample(40, seed=0), 5, axis=0)
    best = bd.select_k(x, folds=None).best
    assert best.k == 1
    assert len(bd.compare(best, bd.Mixture(1).fit_em(x)).scores) == 2


def test_components_that_are_not_there_do_not_come_back():
    found = bd.Mixture(3).fit_em(bd.Dirichlet([4, 4, 4, 4]).sample(200, seed=0)).structure()
    assert found.n_groups == 1
    assert found.components["stability"].min() < 0.75
    assert found.judgements()[0].grade == "caution"


def test_the_command_chooses_the_family_and_exports_the_structure(tmp_path, capsys):
    table, exported, page = (tmp_path / name for name in ("x.csv", "groups.csv", "r.html"))
    pd.DataFrame(SMOOTH, columns=["=a", "b", "c", "d"]).to_csv(table, index=False)
    common = ["fit", str(table), "--method", "em", "--json"]
    assert main(common) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["k"], found["structure"]["groups"], len(found["selection"]["families"])) == (
        1,
        1,
        3,
    )
    assert main([*common, "--k", "dp"]) == 0
    assert json.loads(capsys.readouterr().out)["family"] == found["family"]
    assert main([*common, "--k", "3", "--structure", str(exported), "--out", str(page)]) == 0
    rows = pd.read_csv(exported)
    assert (len(rows), rows["part"][0], set(rows["group"])) == (12, "'=a", {0})
    text = page.read_text("utf-8")
    assert "which are slices of it" in text
    assert "More components" not in text


def test_aics_disagreement_is_no_caution():
    selection = bd.select_k(mix(600, 10, 3)[0], range(1, 6), "dirichlet", folds=None)
    assert selection.choices["aic"] > selection.k
    assert {each.grade for each in selection.judgements()} == {"pass"}
