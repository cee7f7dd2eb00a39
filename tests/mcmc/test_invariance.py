"""Each move leaves the posterior unchanged, and a broken copy of it does not.

A state drawn from the prior is an exact posterior draw given a table drawn from that state
(Geweke 2004). After any number of right moves it still is, so no statistic may drift.
"""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import rankdata

import bayesdir as bd
from bayesdir.em.objective import PointWeights
from bayesdir.mcmc import components, split_merge, sticks
from bayesdir.mcmc.atlas import Atlas
from bayesdir.mcmc.chain import Chain, Plan
from bayesdir.mcmc.chart import Chart, locate
from bayesdir.mcmc.hamiltonian import glide
from bayesdir.mcmc.independence import Jumper, Modes
from bayesdir.mcmc.labels import draw_labels, draw_weights
from bayesdir.mcmc.outliers import Outliers
from bayesdir.mcmc.resize import resize
from bayesdir.mcmc.state import Target
from bayesdir.mcmc.survey import Survey
from bayesdir.mcmc.weights import DirichletWeights, StickWeights
from bayesdir.special.metric import Metric
from reports.calibration import FAMILIES, draw_joint, fixed_family, log_densities
from tests.cases import largest_z

LIMIT = 4.0
FINITE, LEARNED, BINDING = (
    DirichletWeights(3, 0.7),
    StickWeights(4, learned=True),
    StickWeights(3, 3.0),
)
CURVED = ["dirichlet", "zero-adjusted", "generalized_dirichlet", "dirichlet_multinomial"]


@cache
def family_of(name):
    if name == "many parts":
        return fixed_family("dirichlet", bd.GammaPrior(2.0, 1.0), [[1 / 12] * 12])
    if name == "narrow":  # so that one chart fits most draws from the prior
        return fixed_family(
            "dirichlet", bd.LogisticNormalPrior(1.0, 0.3, (2.0, 0.3)), [[1 / 3] * 3]
        )
    return fixed_family(*FAMILIES[name])


def summary(target, state):
    own = target.family.coefficients(state.theta, target.rows.layout)
    sizes, theta, prior = state.sizes, state.theta, target.family.log_prior(state.theta)[0]
    return [
        log_densities(target, state).sum(), np.vdot(own, state.statistics), prior.sum(),
        sizes @ prior, sizes @ state.log_weights, *state.log_weights[[0, -1]],
        state.log_weights.min(), np.count_nonzero(sizes), *sizes[[0, -1]], sizes.max(),
        state.concentration, theta.mean(), theta.var(axis=0).sum(), theta[state.labels[0]].mean(),
    ]  # fmt: skip


def drift(move, family, weights, rows=6, times=3, count=600, extra=lambda state: [], within=None):
    """Return the largest z-score of the change in any statistic's rank.

    `within` picks out a set of states that the move neither leaves nor enters.
    """
    rng, pairs = np.random.default_rng(0), []
    while len(pairs) < count:
        target, state, _ = draw_joint(family_of(family), weights, rows, rng)
        if within and not within(state):
            continue
        before = summary(target, state) + extra(state)
        for _ in range(times):
            move(target, state, rng)
        if not state.labelled:
            draw_labels(target, state, rng)
        pairs.append([before, summary(target, state) + extra(state)])
    values = np.round(pairs, 9)
    assert np.isfinite(values).all()
    assert (values[:, 0] != values[:, 1]).any(axis=1).mean() > 0.2, "the move hardly moves"
    ranks = rankdata(values.reshape(2 * count, -1), axis=0).reshape(values.shape)
    return largest_z(ranks[:, 1] - ranks[:, 0])


def then_redraw(move, times):
    """Complete a move that integrates out the weights and the empty components."""

    def whole(target, state, rng):
        accepted = [move(target, state, rng) for _ in range(times)]
        if any(accepted):
            draw_weights(target, state, rng)
            if (empty := state.sizes == 0).any():
                state.theta[empty] = target.family.draw_prior(rng, int(empty.sum()))

    return whole


def given_labels(move):
    return lambda target, state, rng: move(
        target, target.family, state, np.flatnonzero(state.sizes), rng
    )


def test_labels():
    def ignoring_weights(target, state, rng):
        kept, state.log_weights = state.log_weights, np.zeros(3)
        draw_labels(target, state, rng)
        state.log_weights = kept

    assert drift(draw_labels, "dirichlet", FINITE) < LIMIT
    assert drift(ignoring_weights, "dirichlet", FINITE) > LIMIT


@pytest.mark.parametrize(
    "weights", [FINITE, LEARNED, BINDING], ids=["finite", "learned", "binding"]
)
def test_weights(weights):
    def twice_the_concentration(target, state, rng):
        state.log_weights = weights.draw(state.sizes, 2 * state.concentration, rng)

    assert drift(draw_weights, "multinomial", weights, times=1) < LIMIT
    assert drift(twice_the_concentration, "multinomial", weights, times=1) > LIMIT


@pytest.mark.parametrize(
    "weights", [FINITE, LEARNED, BINDING], ids=["finite", "learned", "binding"]
)
def test_resize(weights, monkeypatch):
    def move(target, state, rng):
        resize(target, state, rng)
        assert state.log_likelihood == pytest.approx(log_densities(target, state).sum())

    assert drift(move, "multinomial", weights, times=2) < LIMIT
    right = type(weights).exponents
    monkeypatch.setattr(type(weights), "exponents", lambda self, c: right(self, 2 * c))
    assert drift(move, "multinomial", weights, times=2) > LIMIT


@pytest.mark.parametrize("family", ["multinomial", "normal", "many parts"])
def test_all_components(family):
    assert drift(components.draw_components, family, FINITE, times=1) < LIMIT


@pytest.mark.parametrize("family", CURVED)
def test_langevin(family):
    assert drift(given_labels(components.langevin), family, FINITE, times=5) < LIMIT


def test_langevin_needs_its_volume_term(monkeypatch):
    monkeypatch.setattr(Metric, "log_determinant", lambda self, rows: np.zeros(rows))
    assert drift(given_labels(components.langevin), "dirichlet", FINITE, times=5) > LIMIT


@pytest.mark.parametrize("family", ["zero-adjusted", "many parts"])
def test_component_trajectories(family):
    assert drift(given_labels(components.hamiltonian), family, FINITE, times=2) < LIMIT


def test_component_trajectories_need_their_kinetic_energy(monkeypatch):
    right = components.trajectory

    def without_momentum(density, start, *rest):
        end, value, _ = right(density, start, *rest)
        return end, value, np.nan_to_num(value - density(start)[0], nan=-np.inf)

    monkeypatch.setattr(components, "trajectory", without_momentum)
    assert drift(given_labels(components.hamiltonian), "many parts", FINITE, times=2) > LIMIT


@pytest.mark.parametrize(
    ("family", "weights", "rows"),
    [
        ("dirichlet", LEARNED, 6),
        ("zero-adjusted", FINITE, 5),
        ("generalized_dirichlet", BINDING, 5),
        ("dirichlet_multinomial", FINITE, 5),
        ("multinomial", BINDING, 25),
        ("normal", LEARNED, 25),
    ],
)
def test_split_merge(family, weights, rows):
    assert drift(then_redraw(split_merge.split_merge, 8), family, weights, rows, times=1) < LIMIT


@pytest.mark.parametrize(
    ("family", "weights"),
    [("dirichlet", LEARNED), ("dirichlet_multinomial", BINDING), ("normal", LEARNED)],
)
def test_outliers(family, weights):
    def moves(bias):
        def move(target, state, rng):
            outliers = Outliers(target, np.arange(3))
            right = outliers.alone.log_weight
            outliers.alone = SimpleNamespace(
                draw=outliers.alone.draw, log_weight=lambda theta: right(theta) + bias
            )
            for _ in range(4):
                outliers.move(state, rng)
            if (empty := state.sizes == 0).any():
                state.theta[empty] = target.family.draw_prior(rng, int(empty.sum()))

        return move

    assert drift(moves(0.0), family, weights, rows=5, times=1, count=1200) < LIMIT
    assert drift(moves(1.0), family, weights, rows=5, times=1, count=1200) > LIMIT


def test_split_merge_needs_the_chance_of_its_allocation(monkeypatch):
    right = split_merge._allocate
    monkeypatch.setattr(split_merge, "_allocate", lambda *given: (*right(*given)[:2], 0.0))
    assert drift(then_redraw(split_merge.split_merge, 8), "dirichlet", LEARNED, times=1) > LIMIT


@pytest.mark.parametrize(
    ("move", "weights"),
    [
        (sticks.reorder, LEARNED),
        (sticks.reorder, BINDING),
        (sticks.swap, LEARNED),
        (sticks.walk_concentration, LEARNED),
    ],
)
def test_moves_on_sticks(move, weights, monkeypatch):
    def run():
        return drift(then_redraw(move, 12), "multinomial", weights, times=1, count=1000)

    assert run() < LIMIT
    monkeypatch.setattr(sticks, "accept", lambda log_ratio, rng: True)
    assert run() > LIMIT


def fixed_chart(weights, covered, rows, seed):
    """Any chart that does not depend on the state is valid, so this comes from other rows."""
    family, rng = family_of("narrow"), np.random.default_rng(seed)
    theta = 0.8 + 0.3 * np.roll(np.eye(3) - 1 / 3, seed, axis=1)[:covered] + 0.2 * seed
    values = family.sample(theta[np.arange(rows) % covered], None, rng)
    target = Target(family, weights, family.prepare(values, np.ones(rows)))
    return Chart.at(target, np.column_stack([np.zeros(covered), theta]), 0.0, rng)


def nearest_of(charts):
    return lambda state: list(locate(charts, state.components[None])[0])


@pytest.mark.parametrize(
    ("weights", "covered"),
    [(DirichletWeights(2, 2.0), 2), (FINITE, 2), (StickWeights(2, 1.5), 2), (BINDING, 2)],
    ids=["full", "partial", "all sticks", "some sticks"],
)
def test_glide(weights, covered, monkeypatch):
    charts = [fixed_chart(weights, covered, 4, seed) for seed in (0, 1)]

    def move(target, state, rng):
        glide(target, charts, state, 0.5, rng)

    def watched(state):
        (nearest,), slots = locate(charts, state.components[None])
        return [nearest, np.ptp(state.log_weights[slots[nearest][0]])]

    settings = {
        "times": 20,
        "count": 1400,
        "extra": watched,
        "within": lambda s: watched(s)[0] >= 0,
    }
    assert drift(move, "narrow", weights, rows=3, **settings) < LIMIT
    monkeypatch.setattr(type(weights), "within", lambda *_: PointWeights(-0.5))
    assert drift(move, "narrow", weights, rows=3, **settings) > LIMIT


def test_glide_must_end_where_its_chart_is_still_the_nearest(monkeypatch):
    weights = DirichletWeights(2, 2.0)
    charts = [fixed_chart(weights, 2, 4, 0)]

    def unchecked(target, state, rng):
        found = locate(charts, state.components[None])
        monkeypatch.setattr("bayesdir.mcmc.hamiltonian.locate", lambda *_: found)
        glide(target, charts, state, 0.5, rng)

    assert drift(unchecked, "narrow", weights, rows=3, extra=nearest_of(charts)) > LIMIT


def jumper_drift(proposal, extra=lambda state: []):
    def move(target, state, rng):
        state.log_likelihood = log_densities(target, state).sum()
        jumper = Jumper(target, proposal, rng)
        jumper.jump(state, 4)
        jumper.jump(state, 16)
        assert state.log_likelihood == pytest.approx(log_densities(target, state).sum())
        order = rng.permutation(2)  # the move is exact but for the order of the components
        state.log_weights, state.theta = state.log_weights[order], state.theta[order]
        state.labelled = False

    return drift(move, "narrow", DirichletWeights(2, 2.0), 2, times=1, count=800, extra=extra)


def test_jumper_on_one_chart(monkeypatch):
    modes = Modes([fixed_chart(DirichletWeights(2, 2.0), 2, 2, 0)])
    assert jumper_drift(modes) < LIMIT
    monkeypatch.setattr(Modes, "_density", lambda self, chart, white: 0 * white[..., 0])
    assert jumper_drift(modes) > LIMIT


def test_jumper_between_two_charts():
    wide, other = (fixed_chart(DirichletWeights(2, 2.0), 2, 2, seed) for seed in (0, 1))
    narrow = replace(
        other, root=0.7 * other.root, inverse=other.inverse / 0.7,
        log_volume=other.log_volume + other.dimension * np.log(0.7),
    )  # fmt: skip
    nearest = nearest_of([wide, narrow])
    assert jumper_drift(Modes([wide, narrow]), nearest) < LIMIT
    unscaled = replace(narrow, log_volume=other.log_volume)
    assert jumper_drift(Modes([wide, unscaled]), nearest) > LIMIT


def test_jumper_on_an_atlas(monkeypatch):
    rng, family = np.random.default_rng(0), family_of("narrow")
    states = [draw_joint(family, DirichletWeights(2, 2.0), 1, rng)[1] for _ in range(400)]
    runs = np.array([state.components for state in states]).reshape(2, 200, 2, 4)
    runs[0, :, 0, 0] += 2.0  # lopsided, so that the order of the components matters
    runs[1, :, 0, 0] += 1.0
    atlas = Atlas.around(runs)
    assert jumper_drift(atlas) < LIMIT
    monkeypatch.setattr(Atlas, "log_density", lambda self, mixtures: np.zeros(len(mixtures)))
    assert jumper_drift(atlas) > LIMIT


@pytest.mark.parametrize(
    ("weights", "plan"),
    [
        (DirichletWeights(2, 2.0), Plan(0.4, 0.7, tries=1)),
        (FINITE, Plan(0.4, 1)),
        (LEARNED, Plan(1, 0.5)),
    ],
    ids=["whole chart", "partial chart", "sticks"],
)
def test_the_moves_together(weights, plan):
    charts = [fixed_chart(weights, 2, 4, 0)]

    def sweeps(target, state, rng):
        chain = Chain(target, Survey([], charts), 0, 0, rng)
        chain.state, chain.plan, chain.repeats = state, plan, 6
        chain.jumper = Jumper(target, Modes(charts), rng) if plan.tries else None
        state.log_likelihood = log_densities(target, state).sum()
        chain.advance()
        assert state.log_likelihood == pytest.approx(log_densities(target, state).sum())

    assert drift(sweeps, "narrow", weights, rows=3, times=1, count=800) < LIMIT
