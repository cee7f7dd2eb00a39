import numpy as np
import pytest
from scipy import special, stats

import bayesdir as bd
from bayesdir.workflow.mcse import MomentCheck, moment_z_scores

COUNTS = np.array([[9, 3], [2, 8], [6, 6], [14, 2], [5, 9]])
MODEL = bd.Hierarchical(bd.MeanPrecisionPrior(mean=[2, 1], log_precision=(2, 1)))
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def post():
    return MODEL.fit_mcmc(COUNTS, seed=0)


@pytest.fixture(scope="module")
def grid():
    """The posterior by quadrature: weights, and the two alphas at each point."""
    mean, log_precision = np.meshgrid((np.arange(150) + 0.5) / 150, np.linspace(-4, 8, 150))
    a, b = (share.ravel() * np.exp(log_precision.ravel()) for share in (mean, 1 - mean))
    log_weight = (stats.beta.logpdf(mean, 2, 1) + stats.norm.logpdf(log_precision, 2, 1)).ravel()
    log_weight += sum(stats.betabinom.logpmf(row[0], row.sum(), a, b) for row in COUNTS)
    return special.softmax(log_weight), a, b


def test_the_posterior_matches_quadrature(post, grid):
    weights, a, b = grid
    points, posterior = np.array([a / (a + b), np.log(a + b)]), post.idata["posterior"]
    draws = np.stack([posterior["mean"][..., 0], np.log(posterior["precision"])], axis=-1)
    exact = points @ weights, np.cov(points, aweights=weights, ddof=0)
    assert MomentCheck(moment_z_scores(draws, *exact, ["mean", "log precision"])).passed
    shrunk = weights @ ((a + 14) / (a + b + 16))
    assert post.group_means().iloc[3, 0] == pytest.approx(shrunk, abs=0.005)
    assert float(posterior["p"][:, :, 3, 0].mean()) == pytest.approx(shrunk, abs=0.008)


@pytest.mark.parametrize("rows", [1, 300])
def test_predictions_match_quadrature(post, grid, rows):
    weights, a, b = grid
    expected = np.log(weights @ stats.betabinom.pmf(3, 4, a + 2, b + 8))
    assert post.score_samples([[3, 1]] * rows, group=1) == pytest.approx(
        [expected] * rows, abs=0.04
    )
    match = weights @ stats.beta(a, b).moment(4) / (weights @ stats.beta(a, b).moment(2))
    assert post.match_probability(0, 0) == pytest.approx(match, abs=0.01)


def test_match_probabilities_are_balding_and_nicholss():
    fit = bd.Hierarchical().fit_em(bd.datasets.load("alleles"))
    t, p = fit.theta, dict(zip(fit.parts, fit.alpha / fit.alpha.sum(), strict=True))
    scale = (1 + t) * (1 + 2 * t)
    mixed = 2 * (t + (1 - t) * p["13"]) * (t + (1 - t) * p["15.2"]) / scale
    same = (2 * t + (1 - t) * p["19"]) * (3 * t + (1 - t) * p["19"]) / scale
    assert fit.match_probability(13, 15.2) == pytest.approx(mixed)
    assert fit.match_probability("19", "19") == pytest.approx(same)
    assert fit.match_probability(18, 18, "FBIC") > 2 * fit.match_probability(18, 18, "FBIA")
    with pytest.raises(bd.DataError, match="no allele 3"):
        fit.match_probability(3, 15)
    with pytest.raises(bd.DataError, match="FBIA"):
        fit.match_probability(15, 15, "Mars")


def test_the_check_passes_like_groups_and_names_an_alien_one(post):
    assert bd.check(post).passed
    counts = bd.DirichletMultinomial([40, 40, 40, 1]).sample(200, 60, seed=0)
    counts[7] = [190, 5, 5, 0]
    assert "[7]" in bd.check(bd.Hierarchical().fit_em(counts)).verdict


def test_comparison_and_netcdf(post, tmp_path):
    em = MODEL.fit_em(COUNTS)
    theta = bd.compare(em, post).table.loc["theta"]
    assert theta["lower"] < theta["em"] < theta["upper"]
    for fit in (em, post):
        fit.save(path := tmp_path / f"{fit.method}.nc")
        assert repr(bd.load(path)) == repr(fit)


def test_the_uncollapsed_model_has_each_groups_probabilities():
    model = MODEL.to_pymc(COUNTS, collapsed=False)
    assert [rv.name for rv in model.free_RVs] == ["mean", "precision", "p"]
    assert model.named_vars_to_dims["p"] == ("group", "part")
