"""Sampling goes on until the diagnostics pass, unless the user fixed its length."""

import numpy as np
import pytest

import bayesdir as bd
from bayesdir.graphs import sampling
from bayesdir.graphs.step import MixtureStep
from bayesdir.mcmc.chain import Chain
from tests.cases import two_clusters

pytestmark = pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")
X, MODEL = two_clusters()[0], bd.Mixture(1)


@pytest.fixture
def sluggish(monkeypatch):
    """After tuning a chain moves in one step of ten, so 4000 steps are worth some 200 draws."""
    advance = Chain.advance

    def seldom(chain, thin):
        moves = chain.draws < chain.tuner.tune or chain.rng.random() > 0.9**thin
        return advance(chain) if moves else chain.state

    monkeypatch.setattr(Chain, "advance", seldom)


def test_a_run_that_converges_at_once_is_that_of_1000_draws():
    post = MODEL.fit_mcmc(X)
    assert post.transitions == 1000
    assert (post.draws == MODEL.fit_mcmc(X, draws=1000).draws).all()


def test_slow_chains_go_on_only_by_default(sluggish, tmp_path):
    fixed, post = MODEL.fit_mcmc(X, draws=1000, cores=1), MODEL.fit_mcmc(X, cores=1)
    assert not fixed.converged
    assert post.converged
    assert post.draws.shape == fixed.draws.shape
    assert f"thinned from {post.transitions}" in post.how
    assert "draws" not in post.call()[1]
    post.save(tmp_path / "fit.nc")
    assert bd.load(tmp_path / "fit.nc").how == post.how
    assert post.refit(post.table, np.random.default_rng(0)).transitions is None


def test_cores_change_neither_the_draws_nor_their_number(monkeypatch):
    monkeypatch.setattr(bd.Posterior, "could_settle", lambda post, _: post.transitions < 2000)
    one, two = (MODEL.fit_mcmc(X, chains=2, cores=cores) for cores in (1, 2))
    assert one.transitions == two.transitions == 2000
    assert (one.draws == two.draws).all()


def test_a_spent_budget_is_no_convergence(sluggish, monkeypatch):
    monkeypatch.setattr(sampling, "BUDGET_SECONDS", 0.01)
    post = MODEL.fit_mcmc(X, cores=1)
    assert not post.converged
    assert "more draws than the 1000 that each chain ran" in post.failures()[0]


def test_ctrl_c_keeps_the_last_whole_run(sluggish, monkeypatch):
    first, step = MODEL.fit_mcmc(X, draws=1000, cores=1), MixtureStep.step

    def stopped(self, point):
        if self.thin > 1:
            raise KeyboardInterrupt
        return step(self, point)

    monkeypatch.setattr(MixtureStep, "step", stopped)
    post = MODEL.fit_mcmc(X, cores=1)
    assert post.interrupted
    assert (post.draws == first.draws).all()
