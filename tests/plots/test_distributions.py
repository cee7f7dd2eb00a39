import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import bayesdir as bd

NAMES = ["$x^$", r"$\nope$", "_c", "d"]
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def ax():
    plt.switch_backend("agg")
    ax = plt.subplots(figsize=(3, 3), dpi=40)[1]
    yield ax
    plt.close("all")


@pytest.mark.parametrize("scale", [1e-3, 1, 1e6])
@pytest.mark.parametrize("parts", [2, 3, 4])
def test_any_dirichlet_renders_with_literal_names(ax, parts, scale):
    drawn = bd.Dirichlet(scale * np.arange(1, parts + 1), NAMES[:parts]).plot(ax)
    drawn.figure.canvas.draw()
    assert drawn.name == ("ternary" if parts == 3 else "rectilinear")


def test_the_beta_curve_is_the_density(ax):
    x, y = bd.Dirichlet([2, 5]).plot(ax).lines[0].get_data()
    assert y == pytest.approx(stats.beta.pdf(x, 2, 5))


def test_a_wide_distribution_shows_its_largest_parts(ax):
    bd.Dirichlet(np.arange(1, 501)).plot(ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(map(str, range(460, 500)))


def test_the_bars_are_the_law_of_the_tables(ax):
    bars = bd.ChineseRestaurant(1).plot(3, ax).patches
    assert [6 * bar.get_height() for bar in bars] == pytest.approx([2, 3, 1])


@pytest.mark.parametrize(
    ("plot", "lines"),
    [
        (lambda ax: bd.PolyaUrn([1, 2], NAMES[:2]).plot(paths=7, ax=ax), 7),
        (lambda ax: bd.DirichletProcess(2, stats.norm()).update([0, 1]).plot(ax=ax), 6),
        (lambda ax: bd.DirichletMultinomial([1, 2, 3]).plot(10, ax), 1),
        (lambda ax: bd.Conjugate(bd.Dirichlet([2] * 4, NAMES)).fit_em([1, 2, 3, 0]).plot(ax), 3),
        (lambda ax: bd.Hierarchical().fit_em([[9, 1], [2, 8], [5, 5]]).plot(ax=ax), 4),
    ],
)
def test_plots_draw_on_the_axes_given(ax, plot, lines):
    assert plot(ax) is ax
    ax.figure.canvas.draw()
    assert len(ax.lines) == lines
