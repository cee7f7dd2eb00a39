import base64
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bayesdir as bd
from bayesdir.cli import main
from bayesdir.results.metadata import associations, predictability, remarks

CLUSTERS = np.repeat([0, 1, 2], [60, 40, 20])
PLATFORMS = np.array(["MiSeq", "<b>454", "$x_{"])[CLUSTERS]


def frame(n_parts=3):
    rng = np.random.default_rng(0)
    alphas = np.array([[60, 6, 6, 6], [6, 60, 6, 6], [30, 30, 50, 6]])[:, :n_parts]
    shares = pd.DataFrame([rng.dirichlet(alphas[j]) for j in CLUSTERS]).add_prefix("p")
    return shares.assign(
        sample=[f"s{j}" for j in range(120)],
        platform=PLATFORMS,
        sex=rng.choice(["f", "m", None], 120),
        age=rng.uniform(20, 80, 120).round(1),
    )


@pytest.fixture(scope="module")
def fit():
    return bd.Mixture(3).fit_em(bd.read_table(frame()))


@pytest.mark.parametrize("seed", range(5))
def test_predictability_is_that_of_guessing_each_row_from_the_others(seed):
    rng = np.random.default_rng(seed)
    clue = rng.integers(9, size=60)
    target = np.where(rng.random(60) < 0.7, clue % 3, rng.integers(3, size=60))
    right = 0
    for row in range(60):
        tally = Counter(target[(clue == clue[row]) & (np.arange(60) != row)])
        best = [value for value in range(3) if tally[value] == max(tally.values(), default=0)]
        right += (target[row] in best) / len(best)
    errors = 60 - np.bincount(target).max()
    assert predictability(target, clue) == pytest.approx(1 - (60 - right) / errors)


def test_unrelated_variables_gain_little_however_many_their_values():
    rng = np.random.default_rng(0)
    noise = {f"{n} {j}": rng.integers(n, size=120).astype(str) for n in (2, 50) for j in range(20)}
    noise |= {f"x{j}": rng.normal(size=120) for j in range(20)}
    found = associations(pd.DataFrame(noise), CLUSTERS)
    assert len(found) == 60
    assert found["predicts_clusters"].max() < 0.3
    assert remarks(found, 120) == []


@pytest.mark.parametrize(
    ("variable", "remark"),
    [
        (PLATFORMS, "merely repeat 'v'"),
        (np.arange(120.0), "merely repeat 'v'"),
        (CLUSTERS > 0, "subdivide 'v'"),
        (2 * CLUSTERS + np.arange(120) % 2, "merge values of 'v'"),
        ((np.arange(120) // 4).astype(str), None),  # a subject's rows usually do stay together
        (np.where(np.arange(120) % 5, None, PLATFORMS), None),  # known for too few rows
        (np.arange(120).astype(str), None),
        (np.ones(120), None),
    ],
)
def test_remarks(variable, remark):
    said = remarks(associations(pd.DataFrame({"v": variable}), CLUSTERS), 120)
    assert [remark in sentence for sentence in said] == ([True] if remark else [])


def test_fit_names_the_variable_that_it_repeats(fit, tmp_path):
    assert fit.associations["repeats"].to_dict() == {"platform": True, "sex": False, "age": False}
    fit.save(tmp_path / "fit.nc")
    for each in (fit, bd.load(tmp_path / "fit.nc")):
        assert "merely repeat 'platform'" in repr(each)
    assert bd.Mixture(1).fit_em(bd.read_table(frame())).associations.empty


def test_report(fit, tmp_path):
    page = bd.report(tmp_path / "r.html", fit, check=False, colour="platform").read_text("utf-8")
    assert "The clusters merely repeat" in page
    assert "&lt;b&gt;454" in page.partition("The clusters and the metadata")[2]
    assert "<b>454" not in page
    assert b"MiSeq" in base64.b64decode(re.findall(r"base64,([^\"]+)", page)[1])
    with pytest.raises(bd.DataError, match=r"no variable 'diet'.*'platform'"):
        bd.report(tmp_path / "r.html", fit, check=False, colour="diet")


@pytest.mark.parametrize("n_parts", [2, 3, 4])
def test_rows_are_coloured_by_their_values(n_parts):
    table = frame(n_parts)
    fit = bd.Mixture(2).fit_em(bd.read_table(table))
    ax = fit.plot(ax=Figure().add_subplot(), colour="sex")
    drawn = {marks.get_label(): len(marks.get_offsets()) for marks in ax.collections}
    assert drawn == table["sex"].fillna("missing").value_counts().to_dict()
    ax = fit.plot(ax=Figure().add_subplot(), colour="age")
    np.testing.assert_array_equal(ax.collections[-1].get_array(), table["age"])
    with pytest.raises(bd.DataError, match="no rows to colour"):
        fit.plot("heatmap", colour="age")


def test_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame().iloc[:, :4].to_csv("t.csv", index=False)
    frame().iloc[::-1, 3:].to_csv("m.csv", index=False)
    command = [
        "fit",
        "t.csv",
        "--metadata",
        "m.csv",
        "--k",
        "3",
        "--method",
        "em",
        "--family",
        "dirichlet",
        "--out",
    ]
    assert main([*command, "r.html", "--colour", "age"]) == 0
    assert "merely repeat 'platform'" in " ".join(capsys.readouterr().out.split())
    assert "coloured by &#39;age&#39;" in (tmp_path / "r.html").read_text("utf-8")
    assert main([*command, "r.html", "--colour", "diet"]) == main([*command, "m.csv"]) == 2
