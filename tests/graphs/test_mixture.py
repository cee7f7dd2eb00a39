"""The PyMC model is the same law as the one that our moves sample."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import gammaln, logsumexp

import bayesdir as bd
from bayesdir.em.objective import Objective
from bayesdir.graphs.mixture import MixtureGraph, mixture_model
from bayesdir.mcmc.state import State
from bayesdir.weights.finite import DirichletWeights
from bayesdir.weights.sticks import StickWeights
from tests.cases import (
    CASES,
    COUNTS,
    ONE_OF_EACH_LAW,
    SHARES,
    SOME_ZEROS,
    each_case,
    largest_z,
    slopes,
)

pytestmark = pytest.mark.filterwarnings("error", "ignore::bayesdir.FitWarning")


@pytest.fixture(autouse=True)
def _uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def assert_same_density(case, weights):
    """Compare the value and gradient in ln weight ratios, theta and ln concentration."""
    model = mixture_model(case.family, weights, case.table)
    graph, k = MixtureGraph.of(model), weights.k
    logp = model.logp()
    evaluate = pytensor.function(model.value_vars, [logp, *pytensor.grad(logp, model.value_vars)])

    def unpack(free):
        state = np.append(0, free[: len(free) - weights.learned]).reshape(k, -1)
        state[:, 0] -= logsumexp(state[:, 0])
        return state, np.exp(free[-1]) if weights.learned else weights.concentration

    def values(free):
        state, concentration = unpack(free)
        point = graph.to_point(state[:, 0], state[:, 1:], concentration)
        return [point[variable.name] for variable in model.value_vars]

    def jacobian(free):
        return slopes(
            lambda at: np.concatenate([np.ravel(each) for each in values(at)]), free, 1e-4
        )

    def log_volume(free):
        return np.linalg.slogdet(jacobian(free))[1]

    free = np.random.default_rng(0).normal(
        0.5, 0.5, k * (1 + case.family.size) - 1 + weights.learned
    )
    state, c = unpack(free)
    prior = weights.within(np.arange(k), State(state[:, 0], state[:, 1:], c))
    ours, slope, _ = Objective(case.likelihood, prior).differentiate(state[None])
    ours, slope = ours[0], slope.ravel()[1:]
    # The moves leave out the constant of the weights' prior.
    if isinstance(weights, DirichletWeights):
        ours += gammaln(k * c) - k * gammaln(c)
    else:
        ours += (k - 1) * np.log(c)
    if weights.learned:
        ours, slope = ours + np.log(c) - c, np.append(slope, k - c + c * state[-1, 0])

    theirs, *gradients = evaluate(*values(free))
    assert theirs + log_volume(free) == pytest.approx(ours, abs=1e-6)
    pulled = jacobian(free) @ np.concatenate([np.ravel(each) for each in gradients])
    if isinstance(weights, StickWeights):  # the other maps are linear, or shears
        pulled += slopes(log_volume, free, 1e-3)
    assert_allclose(pulled, slope, rtol=1e-5, atol=1e-5)

    point = dict(zip([variable.name for variable in model.value_vars], values(free), strict=True))
    for found, expected in zip(graph.from_point(point), (state, c), strict=True):
        assert_allclose(found, expected, atol=1e-12)


@each_case()
def test_density_and_gradient_equal_ours(case):
    assert_same_density(case, DirichletWeights(2, 1.7))


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("dirichlet", DirichletWeights(1)),
        ("dirichlet", StickWeights(4, learned=True)),
        ("multinomial", StickWeights(5, 0.3)),
        ("normal_one_column", StickWeights(2, 2.5)),
    ],
)
def test_density_and_gradient_equal_ours_for_other_weights(name, weights):
    assert_same_density(CASES[name], weights)


def test_thirty_sticks_at_a_small_concentration_have_a_finite_density():
    case, weights, rng = CASES["multinomial"], StickWeights(30, 0.05), np.random.default_rng(0)
    model = mixture_model(case.family, weights, case.table)
    logp, graph = model.compile_logp(), MixtureGraph.of(model)
    for _ in range(20):
        log_weights = weights.draw(np.zeros(30), 0.05, rng)
        point = graph.to_point(log_weights, case.theta(30), 0.05)
        assert np.isfinite(logp(point))
        assert_allclose(graph.from_point(point)[0][:, 0], log_weights, atol=1e-9)
    drawn = pm.draw(model["weights"], 50, random_seed=0)
    assert drawn.min() >= 0
    assert_allclose(drawn.sum(axis=1), 1)


@each_case(*ONE_OF_EACH_LAW)
def test_prior_predictive_draws_follow_our_law(case):
    family, rng, count = case.family, np.random.default_rng(0), 400
    with bd.Mixture(2, **case.settings).to_pymc(case.data):
        drawn = pm.sample_prior_predictive(count, random_seed=0)["prior_predictive"]["x"]
    assert drawn.dims == ("chain", "draw", "row", "part")
    theirs = drawn.values[0, :, -1]
    totals = np.full(5 * count, case.table.dense()[-1].sum())
    ours = family.sample(family.draw_prior(rng, len(totals)), totals, rng)
    assert np.isfinite(drawn.values).all()
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-3
    if family.kind != "real":
        assert_allclose(drawn.values[0].sum(axis=2) - case.table.dense().sum(axis=1), 0, atol=1e-9)


@pytest.mark.parametrize(
    ("family", "data"),
    [
        ("dirichlet", SHARES),
        ("dirichlet", SOME_ZEROS),
        ("generalized_dirichlet", SHARES),
        ("dirichlet_multinomial", COUNTS),
    ],
)
def test_tiny_precisions_give_rows_that_add_up(family, data):
    prior = bd.LogisticNormalPrior(log_precision=(-9.0, 0.1))
    model = bd.DPMixture(3, family, prior).to_pymc(data)
    assert_allclose(
        pm.draw(model["x"], 20, random_seed=0).sum(axis=2) - data.sum(axis=1), 0, atol=1e-9
    )


@each_case(*ONE_OF_EACH_LAW)
def test_pymc_scores_and_replicates_our_draws(case):
    model = bd.Mixture(2, **case.settings)
    post = model.fit_mcmc(case.data, draws=200, chains=1, tune=10)
    with model.to_pymc(case.data):
        scored = pm.stats.compute_log_likelihood(post.idata.copy(), progressbar=False)
        predictive = pm.sample_posterior_predictive(post.idata, random_seed=0, progressbar=False)
    assert_allclose(scored["log_likelihood"]["x"], post.pointwise_log_likelihood(), atol=1e-6)
    assert bd.check(post, predictive=predictive).moments.passed

    if "presence" in post.params:
        presence = post.idata["posterior"]["presence"].values[0]
        presence = presence / (1 - np.prod(1 - presence, axis=-1, keepdims=True))
        expected = np.vecmat(np.exp(post.draws[0, ..., 0]), presence)
        seen = (predictive["posterior_predictive"]["x"].values[0] > 0).mean(axis=1)
        assert largest_z(seen - expected) < 4

    right = post.family.moments
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(post.family, "moments", lambda *at: (right(*at)[0], 2 * right(*at)[1]))
        assert not bd.check(post, predictive=predictive).moments.passed
