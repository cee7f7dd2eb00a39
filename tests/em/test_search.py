"""EM against SciPy's densities and optimisers, R's fits and known mixtures."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, sparse, special, stats
from scipy.spatial.distance import pdist

import bayesdir as bd
from bayesdir.em.loop import climb
from bayesdir.em.objective import Objective, join
from bayesdir.em.starts import Points
from bayesdir.families import Likelihood
from benchmarks.workloads import HISTOGRAMS, histogram_bins, histogram_sample, mix, sparse_counts

REFERENCE = json.loads((Path(__file__).parents[1] / "data/reference_fits.json").read_text())


def scipy_log_likelihood(x, weights, alpha):
    densities = [stats.dirichlet.logpdf(x.T, own) for own in alpha]
    return special.logsumexp(np.transpose(densities) + np.log(weights), axis=1).sum()


def by_mean(weights, alpha):
    order = np.argsort(np.asarray(alpha)[:, 0] / np.sum(alpha, axis=1))
    return np.asarray(weights)[order], np.asarray(alpha)[order]


@pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")  # one blood sample sums to 1.147
@pytest.mark.parametrize("name", REFERENCE["dirichlet"])
def test_one_dirichlet_matches_r(name):
    fit, expected = bd.Mixture(1).fit_em(bd.datasets.load(name)), REFERENCE["dirichlet"][name]
    np.testing.assert_allclose(fit.alpha[0], expected["alpha"], rtol=1e-6)
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-7)


def test_one_dirichlet_multinomial_matches_r():
    fit = bd.Mixture(1).fit_em(bd.datasets.load("alleles"))
    expected = REFERENCE["dirichlet_multinomial"]["alleles_D3S1358"]
    np.testing.assert_allclose(fit.alpha[0], expected["alpha"], rtol=1e-5)
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-7)


def test_no_optimiser_improves_on_the_fit_and_criteria_follow_their_formulas():
    x = mix(600, 3, 3, seed=1)[0]
    fit = bd.Mixture(3).fit_em(x)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(scipy_log_likelihood(x, fit.weights, fit.alpha))
    assert fit.score_samples(x).sum() == pytest.approx(fit.log_likelihood)

    def loss(point):
        return -scipy_log_likelihood(x, special.softmax(point[:3]), np.exp(point[3:]).reshape(3, 3))

    further = optimize.minimize(loss, np.log(np.append(fit.weights, fit.alpha)))
    assert -further.fun < fit.log_likelihood + 1e-6
    assert fit.aic == pytest.approx(-2 * fit.log_likelihood + 22)
    assert fit.bic == pytest.approx(-2 * fit.log_likelihood + 11 * np.log(600))
    assert 600 * fit.weights[2] < 10  # too few rows for a discount
    assert fit.mdl == pytest.approx(fit.bic / 2 + 1.5 * np.log(fit.weights[:2]).sum())
    two = bd.Mixture(2).fit_em(x)
    assert two.mdl == pytest.approx(two.bic / 2 + 1.5 * np.log(two.weights).sum())
    assert (np.diff(fit.weights) <= 0).all()


@pytest.mark.parametrize("shape", [(400, 3, 4), (40_000, 4, 4), (1500, 60, 5)])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_ends_no_lower_than_a_climb_from_the_truth(shape, seed):
    x, weights, alpha = mix(*shape, seed)
    fit = bd.Mixture(shape[2]).fit_em(x)
    objective = Objective(Likelihood.of(fit.family.without_prior(), fit.table))
    truth = climb(objective, join(np.log(weights), np.log(alpha))[None], 1e-6, 2000)[0]
    assert fit.log_likelihood > truth.value - 1e-4
    assert (np.diff(fit.trace) >= -1e-9).all()
    assert fit.trace[-1] == pytest.approx(fit.log_likelihood)


def test_a_rare_cluster_in_a_large_table_is_found():
    rng = np.random.default_rng(0)
    x = np.vstack([mix(150_000, 5, 2)[0], rng.dirichlet([300, 3, 3, 3, 300], 60)])
    fit = bd.Mixture(3).fit_em(rng.permutation(x))
    assert fit.weights[-1] * len(x) == pytest.approx(60, abs=2)


@pytest.mark.parametrize("name", HISTOGRAMS)
def test_histograms_are_recovered_from_their_bins(name):
    midpoints, shares = histogram_bins(name)
    weights, alpha = by_mean(*HISTOGRAMS[name][1:])
    fit = bd.Mixture(len(weights)).fit_em(midpoints, sample_weight=shares)
    found = by_mean(fit.weights, fit.alpha)
    np.testing.assert_allclose(found[0], weights, atol=0.002)
    np.testing.assert_allclose(found[1], alpha, rtol=0.01)


@pytest.mark.parametrize("name", HISTOGRAMS)
def test_pruning_from_five_finds_the_true_k(name):
    x, k = histogram_sample(name, 10_000), len(HISTOGRAMS[name][1])
    result = bd.bouguila(x, max_k=5)
    assert result.k == k
    assert list(result.table.index) == [1, 2, 3, 4, 5]
    assert result.best.log_likelihood == pytest.approx(bd.Mixture(k).fit_em(x).log_likelihood)
    assert result.table.loc[k, "chi_square"] < 1e-4
    assert result.table.loc[k, "chi_square_limit"] == pytest.approx(stats.chi2.ppf(0.95, 2))


def test_weights_equal_repeated_rows():
    x = mix(300, 3, 2)[0]
    times = np.random.default_rng(0).integers(0, 4, 300)
    weighted = bd.Mixture(2).fit_em(x, sample_weight=times)
    repeated = bd.Mixture(2).fit_em(np.repeat(x, times, axis=0))
    np.testing.assert_allclose(weighted.alpha, repeated.alpha, rtol=1e-4)
    assert weighted.bic == pytest.approx(repeated.bic)
    np.testing.assert_allclose(weighted.summary()["se"], repeated.summary()["se"], rtol=1e-3)


@pytest.mark.parametrize("family", ["dirichlet_multinomial", "multinomial"])
def test_sparse_counts_stay_sparse_and_fit_like_dense_ones(family):
    counts = sparse_counts(150, 40, 2, spread=1.5)[0]
    fit, dense = (bd.Mixture(2, family).fit_em(each) for each in (counts, counts.toarray()))
    assert sparse.issparse(fit.table.values)
    assert fit.log_likelihood == pytest.approx(dense.log_likelihood, abs=1e-3)


@pytest.mark.parametrize("k", range(1, 8))
def test_twins_likelihood_is_at_least_rs(k):
    twins = bd.datasets.load("twins")
    fit = bd.Mixture(k).fit_em(twins)
    assert fit.converged
    assert fit.log_likelihood >= REFERENCE["twins"]["log_likelihood"][k - 1]
    counts = twins.to_numpy()
    masses = [
        stats.dirichlet_multinomial.logpmf(counts, own, counts.sum(axis=1)) for own in fit.alpha
    ]
    total = special.logsumexp(np.transpose(masses) + np.log(fit.weights), axis=1).sum()
    assert fit.log_likelihood == pytest.approx(total, abs=1e-5)


def test_twins_under_the_published_prior_gives_the_published_analysis():
    published, prior = REFERENCE["twins"], bd.GammaPrior(0.1, 0.1)
    result = bd.select_k(
        bd.datasets.load("twins"), range(1, 8), prior=prior, estimate="map", folds=None
    )
    assert result.k == 4
    heights = np.array([fit.trace[-1] for fit in result.fits.values()])
    gain = heights + published["minus_log_posterior"]
    assert (gain > -0.01).all()
    # Only a better optimum may have another score. The published one depends a little on order.
    gap = (result.table["laplace"] - published["laplace"]).to_numpy()
    assert gain[0] == pytest.approx(0, abs=0.01)
    assert np.abs(gap[gain < 0.05]).max() < 1
    assert gap[3] < 1
    np.testing.assert_allclose(
        result.best.weights, sorted(published["k4_weights"])[::-1], atol=0.02
    )


def test_alphas_at_zero_are_named_and_do_not_rule_out_new_rows():
    rng = np.random.default_rng(0)
    one = [rng.multinomial(60, np.append(rng.dirichlet([8, 2, 2]), 0)) for _ in range(60)]
    other = [rng.multinomial(60, rng.dirichlet([1, 9, 9, 6])) for _ in range(40)]
    fit = bd.Mixture(2).fit_em(np.array(one + other))
    assert fit.converged
    assert fit.at_zero == {0: ["3"]}
    assert np.isnan(fit.summary().loc["alpha[0, 3]", "se"])
    assert fit.summary()["se"].isna().sum() == 1
    assert fit.predict([[45, 7, 7, 1]]).tolist() == [0]


def test_a_component_on_tied_rows_never_wins():
    x = np.vstack([mix(200, 3, 1)[0], np.tile([0.3, 0.3, 0.4], (3, 1))])
    result = bd.select_k(x, range(1, 4), folds=None, criterion="aic")
    assert result.best.alpha.sum(axis=1).max() < 1e5


def test_too_many_components_are_reported_as_collapsed():
    with pytest.warns(bd.FitWarning, match="collapsed"):
        fit = bd.Mixture(4).fit_em(mix(6, 3, 1)[0])
    assert not fit.converged


@pytest.mark.parametrize(
    "data", [[[0.2, 0.3, 0.5]], [[0.2, 0.3, 0.5]] * 9, [[5, 5], [5, 5], [4, 6], [6, 4], [5, 5]]]
)
def test_no_finite_estimate_is_said(data):
    with pytest.raises(bd.DataError, match=r"No finite.*fit_mcmc"):
        bd.Mixture(1).fit_em(data)


def test_multinomial_clusters_get_their_map_estimate_and_the_right_k():
    rows = [[20, 5, 5], [19, 6, 5], [21, 5, 4], [5, 5, 20], [4, 6, 20], [5, 4, 21]] * 15
    with pytest.warns(bd.FitWarning, match="No finite maximum-likelihood"):
        best = bd.select_k(rows, range(1, 4), "dirichlet_multinomial", folds=None).best
    assert (best.k, best.method) == (2, "map")
    best = bd.select_k(rows, range(1, 4), folds=None).best
    assert (best.k, best.family.name) == (2, "multinomial")


def test_a_precision_of_a_hundred_million_is_estimated():
    x = np.random.default_rng(0).dirichlet([2e7, 3e7, 5e7], 4000)
    assert bd.Mixture(1).fit_em(x).alpha.sum() == pytest.approx(1e8, rel=0.05)


def test_map_maximises_the_posterior_under_a_gamma_prior():
    x = mix(15, 3, 1)[0]

    def loss(log_alpha):
        prior = stats.loggamma.logpdf(log_alpha + np.log(0.5), 2.0).sum()
        return -scipy_log_likelihood(x, [1.0], np.exp(log_alpha)[None]) - prior

    fit = bd.Mixture(1, prior=bd.GammaPrior(2.0, 0.5)).fit_em(x, estimate="map")
    np.testing.assert_allclose(
        fit.alpha[0], np.exp(optimize.minimize(loss, np.zeros(3)).x), rtol=1e-4
    )


def test_normal_mixture_matches_scikit_learn():
    from sklearn.mixture import GaussianMixture

    x = bd.datasets.load("old_faithful")
    fit, peer = (
        bd.Mixture(2).fit_em(x),
        GaussianMixture(2, tol=1e-12, reg_covar=0, random_state=0).fit(x),
    )
    order = np.argsort(-peer.weights_)
    np.testing.assert_allclose(fit.params["covariance"], peer.covariances_[order], rtol=1e-4)
    assert fit.bic == pytest.approx(peer.bic(x))


def test_generalized_dirichlet_mixture_is_recovered():
    one, other = (
        bd.GeneralizedDirichlet([2, 30], [3, 30]),
        bd.GeneralizedDirichlet([40, 2], [10, 6]),
    )
    x = np.vstack([one.sample(6000, seed=1), other.sample(3000, seed=2)])
    fit = bd.Mixture(2, "generalized_dirichlet").fit_em(x)
    np.testing.assert_allclose(fit.params["a"], [one.a, other.a], rtol=0.1)
    np.testing.assert_allclose(fit.params["b"], [one.b, other.b], rtol=0.1)


def test_wald_intervals_cover_the_truth():
    alpha, covered = np.array([[12.0, 4, 3], [3, 5, 9]]), []
    truth = np.concatenate([[0.7, 0.3], alpha.ravel(), alpha.sum(axis=1)])
    for seed in range(100):
        rng = np.random.default_rng(seed)
        gammas = rng.gamma(alpha[(rng.random(800) < 0.3).astype(int)])
        summary = bd.Mixture(2).fit_em(gammas / gammas.sum(axis=1, keepdims=True)).summary()
        covered.append(abs(summary["estimate"] - truth) / summary["se"])
    # Errors that were off by a quarter either way would cover 58% or 79%.
    assert (np.array(covered) < 1).mean() == pytest.approx(0.683, abs=0.06)


def test_crossing_brings_seeds_to_one_optimum_of_many_components(monkeypatch):
    oils, model = bd.datasets.load("olive_oils"), bd.Mixture(15, "dirichlet_tree")

    def heights():
        return [model.fit_em(oils, seed).trace[-1] for seed in (0, 1)]

    crossed = heights()
    monkeypatch.setattr("bayesdir.em.search._FEWEST_CROSSED", 16)
    assert np.ptp(crossed) < 4
    assert min(heights()) < min(crossed) - 10


def test_a_rare_cluster_is_found_beside_far_ones_too():
    rng = np.random.default_rng(0)
    alpha = 20 * rng.uniform(0.5, 1.5, (2, 60))
    common = np.vstack([rng.dirichlet(own, 3000) for own in alpha])
    rare = rng.dirichlet(np.repeat([2000, 0.3], [2, 58]), 4)
    for seed in range(4):
        assert bd.Mixture(2).fit_em(common, seed).weights == pytest.approx([0.5, 0.5])
        fit = bd.Mixture(3).fit_em(np.vstack([common, rare]), seed)
        assert fit.weights.min() * 6004 == pytest.approx(4, abs=0.1)


def test_leading_axes_keep_the_gaps_between_groups_and_drop_the_noise():
    rng, groups = np.random.default_rng(0), np.arange(900) % 3
    centres = 5 + 3 * np.eye(3, 100)
    points = Points.of(centres[groups] + 0.3 * rng.standard_normal((900, 100)), np.ones(900))
    few = points.on_leading_axes(6, rng)
    means = few.means(1.0 * (groups == np.arange(3)[:, None]))
    assert pdist(means) == pytest.approx(pdist(centres), rel=0.03)
    assert np.mean((few.coordinates - means[groups]) ** 2) < 2 * 0.3**2
