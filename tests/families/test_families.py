"""Every family's density, derivatives, prior and moments, against independent references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from bayesdir.families.rows import BLOCK
from tests.cases import CASES, ONE_OF_EACH_LAW, each_case, largest_z, slopes

CURVED = [name for name, case in CASES.items() if case.name not in ("multinomial", "normal")]
CONJUGATE = [name for name in CASES if name not in CURVED]


def statistics_of(case, count):
    memberships = np.random.default_rng(1).uniform(0.2, 1, (count, len(case.rows)))
    return memberships, case.rows.accumulate(memberships)


def hessian(case, theta, statistics):
    def slope(point):
        return case.family.log_posterior(point[None], statistics, case.rows.layout)[1][0]

    return slopes(slope, theta[0])


@each_case()
def test_densities_memberships_and_statistics_match_scipy(case):
    theta, log_weights = case.theta(3), np.log([0.5, 0.3, 0.2])
    joint = case.reference(theta) + log_weights[:, None]
    # Repeated rows reach past one block of the compiled pass.
    index = np.arange(BLOCK + 7) % len(case.rows)
    weights = np.linspace(0.5, 2, len(index))
    own, expected = case.likelihood.take(index, weights), logsumexp(joint, axis=0)[index]
    rows = own.rows
    assert_allclose(case.likelihood.by_component(theta), case.reference(theta), atol=1e-9)

    density, memberships = own.posterior(np.column_stack([log_weights, theta]))
    assert_allclose(density, expected, rtol=1e-9, atol=1e-10)
    assert_allclose(memberships, np.exp(joint[:, index] - expected), atol=1e-9)
    value, statistics = own.expect(log_weights[None], theta)
    assert_allclose(value[0], weights @ expected, rtol=1e-9)
    # Where a row is a cell, only its weight does not depend on where in the cell it lies.
    known = slice(None if rows.exact else 1)
    assert_allclose(statistics[0, :, known], rows.accumulate(memberships)[:, known], atol=1e-8)
    assert_allclose(rows.tally(index % 3, 3), rows.accumulate(np.eye(3)[:, index % 3].copy()))


@each_case()
def test_the_gradient_is_that_of_scipys_likelihood_plus_the_prior(case):
    family, theta, log_weights = case.family, case.theta(2), np.log([0.4, 0.6])
    memberships, statistics = statistics_of(case, 2)
    if not case.rows.exact:
        memberships = case.likelihood.posterior(np.column_stack([log_weights, theta]))[1]
        statistics = case.likelihood.expect(log_weights[None], theta)[1][0]

    def height(point):
        prior = family.log_prior(np.array([theta[0], point]))[0][1]
        return case.reference(point[None])[0] @ memberships[1] + prior

    gradient = family.log_posterior(theta, statistics, case.rows.layout)[1]
    assert_allclose(gradient[1], slopes(height, theta[1]), rtol=1e-5, atol=1e-5)


@each_case(*CURVED)
def test_derivatives_agree_with_the_log_posterior(case):
    arguments = case.theta(3), statistics_of(case, 3)[1], case.rows.layout
    found, expected = case.family.derivatives(*arguments), case.family.log_posterior(*arguments)
    assert_allclose(found.value, expected[0])
    assert_allclose(found.gradient, expected[1], atol=1e-10)


def mode_of(case, family, statistics):
    theta = None
    for _ in range(60):
        theta = family.maximize(statistics, case.rows.layout, theta)
    return theta


@each_case()
def test_the_m_step_reaches_the_mode_and_the_curvature_there_is_close(case):
    statistics = 5 * statistics_of(case, 1)[1]
    theta = mode_of(case, case.family, statistics)
    assert_allclose(case.family.log_posterior(theta, statistics, case.rows.layout)[1], 0, atol=1e-4)
    exact = np.linalg.slogdet(-hessian(case, theta, statistics))[1]
    found = case.family.log_det_curvature(theta, statistics, case.rows.layout)[0]
    # Curved families leave out terms of the prior, and bound those of the patterns of zeros.
    assert found == pytest.approx(exact, abs=1e-4 if hasattr(case.family, "log_evidence") else 0.5)


@each_case("gamma", "generalized_gamma", "sparse_dirichlet_multinomial")
def test_the_curvature_is_exact_at_a_maximum_of_the_likelihood(case):
    family, statistics = case.family.without_prior(), statistics_of(case, 1)[1]
    theta, layout = mode_of(case, family, statistics), case.rows.layout
    exact = -slopes(lambda point: family.gradient(point[None], statistics, layout)[0], theta[0])
    metric = family.derivatives(theta, statistics, layout).metric()
    root = np.array([metric.standardize(unit[None])[0] for unit in np.eye(family.size)])
    assert_allclose(root @ root.T, exact, rtol=1e-4, atol=1e-5)


@each_case()
def test_prior_draws_follow_the_prior_density(case):
    """Stein's identities: E[slope] = 0 and E[slope * theta] = -1 only under that density."""
    theta = case.family.draw_prior(np.random.default_rng(2), 20_000)

    def discrepancy(theta):
        slope, bounded = case.family.log_prior(theta)[1], np.tanh((theta - centre) / spread)
        return largest_z(np.hstack([slope, slope * bounded + (1 - bounded**2) / spread]))

    centre, spread = np.median(theta, axis=0), stats.iqr(theta, axis=0)
    assert discrepancy(theta) < 4
    assert discrepancy(centre + 1.15 * (theta - centre)) > 6


@each_case()
def test_the_prior_integrates_to_one(case):
    """Under the prior, any other density over the prior's has mean one."""
    theta = case.family.draw_prior(np.random.default_rng(3), 60_000)
    density = case.family.log_prior(theta)[0]
    core = theta[:10_000][density[:10_000] > np.median(density)]
    narrow = stats.multivariate_normal(core.mean(axis=0), 0.4 * np.cov(core.T))
    ratios = np.exp(narrow.logpdf(theta[10_000:]) - density[10_000:])
    assert ratios.mean() == pytest.approx(1, abs=0.12)


@each_case()
def test_parameters_and_coordinates_are_inverses(case):
    theta = case.theta(4)
    assert_allclose(case.family.coordinates(case.family.parameters(theta)), theta, atol=1e-10)


@each_case(*ONE_OF_EACH_LAW)
def test_moments_match_draws(case):
    family, theta, count = case.family, case.theta(2), 40_000
    means, covariances = family.moments(theta, 9.0)
    assert_allclose(family.profile(theta), means)
    draws = family.sample(theta[np.ones(count, int)], np.full(count, 9.0), np.random.default_rng(4))
    centred = (draws / 9 if family.kind == "counts" else draws) - means[1]
    assert largest_z(centred) < 4
    assert largest_z(centred[:, :, None] * centred[:, None], covariances[1]) < 4


@each_case("some_zeros", "zeros_anywhere")
@pytest.mark.parametrize("log_scale", [-9, 0, 12])
def test_zero_adjusted_moments_match_the_sum_over_patterns(case, log_scale):
    theta = case.theta(1)
    theta[:, :4] += log_scale
    alpha, presence = (value[0] for value in case.family.parameters(theta).values())
    patterns = np.array(list(np.ndindex(2, 2, 2, 2))[1:])
    chances = np.where(patterns, presence, 1 - presence).prod(axis=1)
    chances /= chances.sum()
    own = patterns * alpha
    total = own.sum(axis=1)
    mean = chances / total @ own
    scale = chances / (total * (total + 1))
    second = (own.T * scale) @ own + np.diag(scale @ own)
    found = case.family.moments(theta, 1.0)
    assert_allclose(found[0][0], mean, rtol=1e-9)
    assert_allclose(found[1][0], second - np.outer(mean, mean), atol=1e-10)


@each_case("some_zeros", "zeros_anywhere")
def test_patterns_of_zeros_are_drawn_with_their_probabilities(case):
    theta = case.theta(1) - 1
    presence = case.family.parameters(theta)["presence"][0]
    draws = case.family.sample(theta[np.zeros(30_000, int)], None, np.random.default_rng(5))
    patterns = np.array(list(np.ndindex(2, 2, 2, 2))[1:])
    chances = np.where(patterns, presence, 1 - presence).prod(axis=1)
    assert largest_z(((draws > 0)[:, None] == patterns).all(axis=2), chances / chances.sum()) < 4


@each_case(*CONJUGATE)
def test_the_evidence_is_the_product_of_one_step_predictions(case):
    family, values, expected = case.family, case.table.dense(), 0.0
    if case.name == "multinomial":
        for row, before in zip(values, values.cumsum(axis=0) - values, strict=True):
            expected += stats.dirichlet_multinomial.logpmf(
                row, family.prior.alpha + before, row.sum()
            )
        expected -= case.rows.base.sum()
    else:
        prior = family.prior
        mean, scatter, strength = prior.mean, np.diag(prior.scale**2), prior.strength
        for seen, row in enumerate(values):
            dof, widening = prior.dof + seen - len(row) + 1, (strength + 1) / strength
            expected += stats.multivariate_t.logpdf(row, mean, scatter * widening / dof, dof)
            scatter = scatter + np.outer(row - mean, row - mean) / widening
            mean, strength = mean + (row - mean) / (strength + 1), strength + 1
    statistics = case.rows.accumulate(np.ones((1, len(values))))
    assert family.log_evidence(statistics)[0] == pytest.approx(expected, abs=1e-7)


@each_case(*CONJUGATE)
def test_exact_posterior_draws_follow_the_posterior_density(case):
    statistics = np.repeat(statistics_of(case, 1)[1], 20_000, axis=0)
    theta = case.family.draw_posterior(statistics, np.random.default_rng(6))
    slope = case.family.log_posterior(theta, statistics, case.rows.layout)[1]
    assert largest_z(np.hstack([slope, slope * (theta - theta.mean(axis=0)) + 1])) < 4


@each_case("dirichlet", "some_zeros", "generalized", "dirichlet_multinomial")
def test_laplace_weights_divide_by_the_density_of_its_draws(case):
    family, statistics, layout = case.family, statistics_of(case, 1)[1], case.rows.layout
    fit = family.conditional(statistics, layout)
    root = np.array([fit.metric.colour(unit[None])[0] for unit in np.eye(family.size)])
    theta = fit.draw(np.random.default_rng(7))
    density = stats.multivariate_normal.logpdf(theta, fit.centre[0], root.T @ root)
    assert_allclose(
        fit.log_weight(theta), family.log_posterior(theta, statistics, layout)[0] - density
    )
