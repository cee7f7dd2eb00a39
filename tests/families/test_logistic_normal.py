"""The logistic normal, for proportions and counts, against SciPy and quadrature."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, sparse, stats
from scipy.special import gammaln, log_softmax, logsumexp, softmax

import bayesdir as bd
from bayesdir.families import Likelihood, quadratic_rows
from bayesdir.families.cell_blocks import CellBlocks
from bayesdir.families.cell_rows import CellRows
from bayesdir.special.propagation import inverses, tilted
from reports.calibration import fixed_family
from tests.cases import COUNTS, SHARES, SOME_ZEROS, ZEROS_ANYWHERE, Case, largest_z, slopes
from tests.families import test_families as shared

SHARED, COUNTED = "logistic_normal", "logistic_normal_multinomial"
PRIOR = bd.NormalPrior([0.5, -1, 0, 0.2], [1, 2, 1.5, 3], strength=0.5, dof=8)


def ratios_of(mean, covariance, parts):
    """Return the law of the logs of some parts over the last of them."""
    contrast = np.eye(len(mean))[parts[:-1]] - np.eye(len(mean))[parts[-1]]
    return stats.multivariate_normal(contrast @ mean, contrast @ covariance @ contrast.T)


def density(x, mean, covariance, presence=1.0):
    pattern = np.where(x > 0, presence, 1 - presence).prod() / (1 - np.prod(1 - presence))
    if len(parts := np.flatnonzero(x)) == 1:
        return np.log(pattern)
    logs = np.log(x[parts])
    shares = ratios_of(mean, covariance, parts).logpdf(logs[:-1] - logs[-1]) - logs.sum()
    return np.log(pattern) + shares


def masses(counts, mean, covariance):
    """Integrate over two log-ratios on a fine grid."""
    law, axis = ratios_of(mean, covariance, [0, 1, 2]), np.linspace(-13, 13, 601)
    white = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    logs = np.pad(law.mean + white @ np.linalg.cholesky(law.cov).T, [(0, 0), (0, 1)])
    weights = log_softmax(-(white**2).sum(axis=1) / 2)
    ways = gammaln(counts.sum(axis=1) + 1) - gammaln(counts + 1).sum(axis=1)
    return ways + logsumexp(counts @ log_softmax(logs, axis=1).T + weights, axis=1)


class Own(Case):
    def reference(self, theta):
        named = self.family.parameters(theta)
        components = [{name: value[j] for name, value in named.items()} for j in range(len(theta))]
        return np.array([[density(x, **own) for x in self.table.values] for own in components])


PLAIN, SOME, ANYWHERE = (Own(SHARED, x, PRIOR) for x in (SHARES, SOME_ZEROS, ZEROS_ANYWHERE))
COUNTING = Own(COUNTED, COUNTS, PRIOR)
each_law = pytest.mark.parametrize("case", [PLAIN, SOME, ANYWHERE], ids=["all", "some", "any"])


def population(rows, parts, seed=0, spread=1.0):
    """Return the shares of one population with a few strong factors."""
    rng = np.random.default_rng(seed)
    root = np.vstack([rng.normal(0, 0.5, (3, parts)), np.diag(rng.uniform(0.2, 1, parts))])
    logs = rng.normal(0, spread, parts) + rng.standard_normal((rows, len(root))) @ root
    return softmax(logs, axis=1)


@pytest.mark.parametrize("stored", [20, 0], ids=["stored", "in blocks"])
def test_the_pass_matches_scipy(stored, monkeypatch):
    monkeypatch.setattr(quadratic_rows, "_MOST_STORED_AXES", stored)
    monkeypatch.setattr(quadratic_rows.BlockRows, "block_rows", 5)
    case = Own(SHARED, SHARES)
    assert case.rows.stored == bool(stored)
    shared.test_densities_memberships_and_statistics_match_scipy(case)
    shared.test_the_gradient_is_that_of_scipys_likelihood_plus_the_prior(case)


@each_law
def test_present_parts_are_logistic_normal_and_the_e_step_gives_the_gradient(case):
    theta, log_weights = case.theta(2), np.log([0.7, 0.3])
    assert_allclose(case.likelihood.by_component(theta), case.reference(theta), atol=1e-8)

    def height(point):
        return logsumexp(case.reference(point.reshape(2, -1)).T + log_weights, axis=1).sum()

    value, statistics = case.likelihood.expect(log_weights[None], theta)
    assert value[0] == pytest.approx(height(theta))
    found = case.likelihood.gradient(theta, statistics[0]).ravel()
    assert_allclose(found, slopes(height, theta.ravel()), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("case", [SOME, ANYWHERE], ids=["some", "any"])
def test_completed_rows_have_the_expected_statistics(case):
    theta, rng = case.theta(1) - 0.5, np.random.default_rng(0)
    expected = case.likelihood.expect(np.zeros((1, 1)), theta)[1][0, 0, : case.family.width]
    many = case.likelihood.take(np.tile(np.arange(12), 3000))
    features = many.completed(theta, np.zeros(36_000, int), rng).rows.dense
    assert (
        largest_z(features.reshape(-1, 3000, 12).sum(axis=2).T.round(9), expected[1:].round(9)) < 4
    )


@pytest.mark.parametrize("case", [PLAIN, ANYWHERE, COUNTING], ids=["all", "any", "counts"])
@pytest.mark.parametrize(
    "test",
    [
        shared.test_prior_draws_follow_the_prior_density,
        shared.test_parameters_and_coordinates_are_inverses,
        shared.test_moments_match_draws,
    ],
    ids=["prior", "parameters", "moments"],
)
def test_what_holds_for_every_family(test, case):
    test(case)


def test_patterns_are_drawn_with_their_probabilities():
    shared.test_patterns_of_zeros_are_drawn_with_their_probabilities(ANYWHERE)


@each_law
def test_the_m_step_is_the_mode_and_draws_and_evidence_follow_the_posterior(case):
    family, rng = case.family, np.random.default_rng(0)
    completed = case.likelihood.completed(case.theta(1), np.zeros(12, int), rng)
    statistics = completed.rows.tally(np.zeros(12, int), 1)
    assert_allclose(
        completed.log_posterior(completed.maximize(statistics), statistics)[1], 0, atol=1e-7
    )
    theta = family.draw_posterior(repeated := np.repeat(statistics, 30_000, axis=0), rng)
    height, slope = completed.log_posterior(theta, repeated)
    assert largest_z(np.hstack([slope, slope * (theta - theta.mean(axis=0)) + 1])) < 4
    narrow = stats.multivariate_normal(theta.mean(axis=0), 0.5 * np.cov(theta.T))
    ratios = np.exp(narrow.logpdf(theta) - height + family.log_evidence(statistics))
    assert ratios.mean() == pytest.approx(1, abs=0.12)


def test_the_prior_is_an_inverse_wishart_for_any_log_ratios():
    drawn = PLAIN.family.parameters(PLAIN.family.draw_prior(np.random.default_rng(0), 5000))
    contrast = np.eye(4)[1:] - np.eye(4)[0]
    precisions = np.linalg.inv(contrast @ drawn["covariance"] @ contrast.T)
    scatter = contrast @ np.diag(np.square(PRIOR.scale)) @ contrast.T
    assert largest_z(precisions, 8 * np.linalg.inv(scatter)) < 4
    assert largest_z(drawn["mean"] @ contrast.T, contrast @ PRIOR.mean) < 4


@pytest.mark.parametrize("size", [3, 20])
def test_inverses_match_numpy_and_a_singular_matrix_is_no_error(size):
    root = np.random.default_rng(0).normal(size=(size, 2 * size))
    found, log_dets = inverses(np.array([matrix := root @ root.T, np.ones((size, size))]))
    assert_allclose(found[0], np.linalg.inv(matrix), atol=1e-12)
    assert_allclose(log_dets, [np.linalg.slogdet(matrix)[1], np.nan])


@pytest.mark.parametrize("count", [0, 1, 7, 1e6])
@pytest.mark.parametrize(("precision", "pull"), [(0.05, -0.3), (1.0, 2.0), (300.0, -600.0)])
def test_a_site_matches_quadrature(count, precision, pull):
    mass, mean, variance, *_ = tilted(*np.array([[count], [precision], [pull]]))[:, 0]
    v = mean + np.sqrt(variance) * np.linspace(-25, 12, 20_001)
    height = np.exp((pull + count) * v - precision * v**2 / 2 - (count + 0.5) * np.expm1(v) - mass)
    white = (v - mean) / np.sqrt(variance)
    assert_allclose(
        [integrate.simpson(height * white**n, x=v) for n in range(3)], [1, 0, 1], atol=2e-3
    )


@pytest.mark.parametrize(
    ("spreads", "correlation"), [([1, 0.5, 2], 0.0), ([2, 2, 0.3], 0.95), ([0.05, 0.02, 0.1], 0.0)]
)
def test_masses_of_counts_match_quadrature_within_their_stated_error(spreads, correlation):
    counts = np.array(
        [[0, 0, 0], [0, 1, 0], [0, 0, 3], [2, 1, 1], [9, 0, 30], [40, 25, 3], [0, 0, 200]]
    )
    mean, covariance = np.array([0.3, -1.0, 0.7]), np.diag(np.square(spreads, dtype=float))
    covariance[0, 1] = covariance[1, 0] = correlation * spreads[0] * spreads[1]
    case = Own(COUNTED, counts, bd.NormalPrior())
    theta = case.family.coordinates({"mean": mean[None], "covariance": covariance[None]})
    mixture = np.pad(theta, [(0, 0), (1, 0)])
    errors = np.abs(case.likelihood.densities(mixture) - masses(counts, mean, covariance))
    assert errors.max() < 0.02
    assert (errors < 2e-3 + np.sqrt(case.likelihood.density_variance(mixture))).all()


def test_masses_with_many_parts_match_a_long_simulation():
    rng = np.random.default_rng(0)
    fit = bd.Mixture(1, COUNTED).fit_em(rng.multinomial(200, population(80, 12, spread=2)))
    counts = fit.sample(6, total=8)
    chances = rng.multivariate_normal(*(value[0] for value in fit.params.values()), 400_000)
    ways = gammaln(9) - gammaln(counts + 1).sum(axis=1)
    terms = np.exp(ways + log_softmax(chances, axis=1) @ counts.T - fit.score_samples(counts))
    assert (np.abs(terms.mean(axis=0) - 1) < 0.01 + 4 * stats.sem(terms)).all()


def test_the_evidence_of_counts_matches_importance_sampling():
    rng = np.random.default_rng(1)
    counts = rng.multinomial(6, softmax(rng.normal([1, 0, -1.5], 1, (25, 3)), axis=1))
    prior = bd.NormalPrior([1, 0, -1], 3.0, strength=3.0, dof=12)
    fit = bd.Mixture(1, COUNTED, prior).fit_em(counts)
    theta = fit.family.draw_prior(rng, 3000)
    logs = fit.prepare(fit.table).by_component(theta).sum(axis=1)
    assert -fit.laplace == pytest.approx(logsumexp(logs) - np.log(len(logs)), abs=0.4)
    # Taking the log-ratios for known would miss by more.
    statistics = fit.prepare(fit.table).expect(np.zeros((1, 1)), fit.estimate.state[:, 1:])[1][0]
    assert fit.family.noise_allowance(statistics)[0] > 1


def test_the_evidence_with_parts_that_are_never_seen_is_that_of_the_others():
    """With many parts Laplace's method is far out, and the allowance must make up for that too."""
    shares, prior = population(60, 30), bd.NormalPrior(0.0, 4.0, strength=1.0, dof=45)
    seen = bd.Mixture(1, SHARED, replace(prior, dof=35)).fit_em(
        softmax(np.log(shares[:, :20]), axis=1)
    )
    shares[:, 20:] = 0
    family = fixed_family(SHARED, prior, shares := shares / shares.sum(axis=1, keepdims=True))
    likelihood, theta = Likelihood(family, family.prepare(shares, np.ones(60))), family.pooled[None]
    for _ in range(150):
        (value,), (statistics,) = likelihood.expect(np.zeros((1, 1)), theta)
        theta = likelihood.maximize(statistics)
    occam = likelihood.conditional(statistics).log_evidence() - likelihood.score(theta, statistics)
    assert value + occam[0] + 10 * np.log(61) == pytest.approx(-seen.laplace, abs=5)
    assert family.noise_allowance(statistics)[0] > 100


def test_cells_in_blocks_agree_with_stored_cells(monkeypatch):
    rounded = np.random.default_rng(0).dirichlet([3, 5, 0.7], 40).round(2)
    family = (model := bd.Mixture(2, SHARED, zeros="rounded")).bind(
        table := model.validate(rounded)
    )
    stored = Likelihood.of(family, table)
    monkeypatch.setattr(quadratic_rows, "_MOST_STORED_AXES", 0)
    blocks = Likelihood.of(family, table)
    assert (type(stored.rows), type(blocks.rows)) == (CellRows, CellBlocks)
    theta, log_weights = family.draw_prior(rng := np.random.default_rng(0), 2), np.log([[0.6, 0.4]])
    for ours, theirs in zip(*(x.expect(log_weights, theta) for x in (blocks, stored)), strict=True):
        assert_allclose(ours, theirs)
    assert_allclose(blocks.take([3, 1]).by_component(theta), stored.by_component(theta)[:, [3, 1]])
    drawn = blocks.take(np.zeros(2000, int)).completed(theta, np.ones(2000, int), rng).rows.dense
    expected = stored.take([0]).expect(np.zeros((1, 1)), theta[1:])[1][0, 0, 1:3]
    assert largest_z(drawn.T, expected) < 4


def tables():
    shares = population(60, 6)
    shares[:25] = softmax(np.log(shares[:25]) + np.array([4, 0, 0, -3, 0, 0]), axis=1)
    holes = shares * (np.random.default_rng(1).random(shares.shape) < [1, 1, 0.7, 1, 0.8, 1])
    counts = np.random.default_rng(2).multinomial(80, shares)
    yield from [(SHARED, shares), (SHARED, holes / holes.sum(axis=1)[:, None]), (COUNTED, counts)]


each_table = pytest.mark.parametrize(
    ("name", "values"), list(tables()), ids=["all", "zeros", "counts"]
)


@each_table
def test_two_groups_are_found_in_any_order_of_the_columns_and_saved(name, values, tmp_path):
    frame, model = pd.DataFrame(values, columns=list("abcdef")), bd.Mixture(2, name, zeros="absent")
    fit, other = model.fit_em(frame), model.fit_em(frame[list("dbface")])
    assert (fit.predict() == (np.arange(60) < 25)).mean() > 0.9
    assert fit.laplace < bd.Mixture(1, name, zeros="absent").fit_em(frame).laplace
    assert_allclose(other.score_samples(frame), fit.score_samples(), atol=1e-3)
    assert other.laplace == pytest.approx(fit.laplace, abs=1e-2)
    assert fit.law == bd.Mixture(1, zeros="absent").fit_em(frame).law
    fit.save(tmp_path / "fit.nc")
    loaded = bd.load(tmp_path / "fit.nc")
    assert_allclose(loaded.score_samples(), fit.score_samples())
    assert loaded.laplace == pytest.approx(fit.laplace, abs=0.05)


def test_sparse_counts_and_weights_give_the_same_fit():
    model = bd.Mixture(1, COUNTED)
    repeated = model.fit_em(np.repeat(COUNTS, times := 1 + np.arange(12) % 3, axis=0))
    weighted = model.fit_em(sparse.csr_array(COUNTS), sample_weight=times)
    assert_allclose(weighted.params["covariance"], repeated.params["covariance"], atol=1e-6)


@pytest.mark.parametrize("estimate", [None, "ml"])
def test_more_parts_than_rows_still_predict_well(estimate):
    train, test = np.split(population(530, 60), [30])
    fit = bd.Mixture(1, SHARED).fit_em(train, estimate=estimate)
    assert fit.converged
    assert "shrunk" in str(fit)
    assert (
        fit.score_samples(test).mean() > bd.Mixture(1).fit_em(train).score_samples(test).mean() + 3
    )


def test_the_learned_prior_is_near_the_one_that_made_the_table():
    rng, made = (
        np.random.default_rng(0),
        bd.NormalPrior(0.0, np.geomspace(2, 8, 40), 100.0, 37 + 50),
    )
    family = Own(SHARED, population(2, 40), made).family
    values = family.sample(np.repeat(family.draw_prior(rng, 1), 200, axis=0), None, rng)
    learned = Own(SHARED, values).family
    assert learned.prior.dof == pytest.approx(made.dof, rel=0.15)
    assert np.abs(np.log(learned.prior.scale / made.scale)).mean() < 0.15
    assert learned.search_cost > 20
    assert family.search_cost == 0


def test_a_prior_centred_on_a_tight_table_is_no_advantage():
    rng = np.random.default_rng(0)
    shares, counts = rng.dirichlet(np.full(20, 2000), 50), rng.multinomial(50, [1 / 12] * 12, 80)
    # So tight a Dirichlet is all but logistic normal, so the two nearly tie and the simpler stays.
    assert bd.select_k(shares, [1]).best.family.name == "dirichlet"
    assert bd.select_k(counts, [1]).best.family.name == "multinomial"


def test_a_refit_learns_its_prior_from_its_own_rows_and_keeps_its_law():
    family = (case := Own(SHARED, SOME_ZEROS)).family
    before, refit = family.prior, family.for_rows(case.table.take(np.arange(3, 12)))
    assert (family.prior, refit.law, refit.size) == (before, family.law, family.size)
    assert not np.allclose(refit.prior.mean, before.mean)


@pytest.mark.parametrize("name", [SHARED, COUNTED])
def test_too_many_parts_are_refused(name):
    with pytest.raises(bd.DataError, match="at most 300 parts"):
        bd.Mixture(1, name).fit_em(np.ones((5, 301)) / (301 if name == SHARED else 1))
