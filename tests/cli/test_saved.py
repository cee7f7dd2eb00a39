import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesdir as bd

SAVED = Path(__file__).parents[1] / "data" / "saved"


def test_predict_finds_the_parts_by_name(command):
    lake = bd.datasets.load("arctic_lake")
    em = bd.Mixture(2).fit_em(lake)
    em.save("fit.nc")
    Path("new.csv").write_text("site,clay,depth,sand,silt\nA,10,3.5,60,30\nB,45,80,5,50\n")
    status, out, _ = command("predict", "fit.nc", "new.csv")

    rows = np.array([[0.6, 0.3, 0.1], [0.05, 0.5, 0.45]])
    joint = np.array([stats.dirichlet(alpha).pdf(rows.T) for alpha in em.alpha]).T * em.weights
    table = pd.read_csv(io.StringIO(out), index_col="site")
    assert (status, list(table.index)) == (0, ["A", "B"])
    assert_allclose(table["log_density"], np.log(joint.sum(axis=1)))
    assert_allclose(table.filter(like="probability"), joint / joint.sum(axis=1, keepdims=True))
    assert list(table["component"]) == list(joint.argmax(axis=1))


@pytest.mark.parametrize(
    "name", ["process-em", "process-posterior", "conjugate-exact", "hierarchical-em"]
)
def test_predict_takes_any_kind_of_fit(command, name):
    record = json.loads((SAVED / "v1.json").read_text())[f"v1-{name}.nc"]
    pd.DataFrame(record["new"], columns=record["parts"]).to_csv("new.csv", index=False)
    found = json.loads(command("predict", SAVED / f"v1-{name}.nc", "new.csv", "--json").out)
    fit = bd.load(SAVED / f"v1-{name}.nc")
    assert_allclose(found["log_density"], fit.score_samples(np.array(record["new"])))


def test_exported_names_are_not_formulas(command):
    names = ["=1+1", "+A1", "-A1", "@SUM(A1)", "plain"]
    rows = "".join(f"{name},0.2,0.3,0.5\n" for name in names)
    Path("new.csv").write_text(f"=id,sand,silt,clay\n{rows}")
    assert command("predict", SAVED / "v1-posterior.nc", "new.csv", "--out", "o.csv").status == 0
    cells = [line.split(",")[0] for line in Path("o.csv").read_text().splitlines()]
    assert cells == ["'=id", "'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "plain"]


def test_report_takes_a_saved_fit_and_a_title(command):
    result = command("report", SAVED / "v1-conjugate-exact.nc", "--out", "r.html", "--title", "A<B")
    assert result == (0, "Wrote r.html.\n", "")
    assert "<h1>A&lt;B</h1>" in Path("r.html").read_text("utf-8")


def test_update_is_the_beta_posterior(command):
    words = ["update", "--counts", "heads=7,tails=3", "--prior", "2,1", "--probability", 0.8]
    found = json.loads(command(*words, "--json").out)
    assert (found["parts"], found["alpha"]) == (["heads", "tails"], [9, 4])
    assert_allclose([found["lower"][0], found["upper"][0]], stats.beta(9, 4).interval(0.8))
    assert found["log_evidence"] == pytest.approx(stats.betabinom(10, 2, 1).logpmf(7))
    assert "heads 7 2 9 0.6923" in " ".join(command(*words).out.split())


def test_updates_chain_by_name(command):
    Path("monday.csv").write_text("red,green,blue\n3,1,0\n2,2,1\n")
    assert command("update", "monday.csv", "--prior", 0.5, "--save", "monday.nc").err == ""
    later = command("update", "--counts", "blue=4,red=0,green=1", "--after", "monday.nc", "--json")
    assert json.loads(later.out)["alpha"] == [5.5, 4.5, 5.5]


def test_update_warns_of_rows_that_cannot_share_probabilities(command):
    Path("t.csv").write_text("a,b\n80,5\n10,60\n")
    pearson = stats.chi2_contingency([[80, 5], [10, 60]], correction=False).statistic
    assert f"vary {pearson:.0f} times as much" in command("update", "t.csv").err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("predict fit.nc other.csv", "no column named 'sand'"),
        ("predict other.csv other.csv", "not a saved bayesdir fit"),
        ("predict fit.nc other.csv --out fit.nc", "overwrite"),
        ("report fit.nc --out fit.nc", "overwrite"),
        ("report none.nc --out r.html", "No such file"),
        ("update --counts 1.5,2", "whole numbers"),
        ("update --counts 3", "two or more"),
        ("update --counts a=1,2", "name"),
        ("update --counts 1,2 --prior 1,2,3", "3 parts"),
        ("update --counts 1,2 --prior 0", "positive"),
        ("update --counts 1,2 --probability 90", "between 0 and 1"),
        ("update --counts 1,2,3 --after fit.nc", "update --save"),
        ("update other.csv --save other.csv", "overwrite"),
    ],
)
def test_bad_input_gets_a_plain_message(command, words, cause):
    Path("fit.nc").write_bytes((SAVED / "v1-em.nc").read_bytes())
    Path("other.csv").write_text("a,b\n1,2\n3,1\n")
    status, out, err = command(*words.split())
    assert (status, out) == (2, "")
    assert cause in err
