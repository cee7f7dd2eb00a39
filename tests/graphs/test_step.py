"""Our step inside a plain call to `pm.sample`."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesdir as bd
from bayesdir.graphs.step import MixtureStep
from tests.cases import ONE_OF_EACH_LAW, SHARES, each_case

pytestmark = pytest.mark.filterwarnings("error")
SHORT = {
    "draws": 15,
    "tune": 15,
    "random_seed": 1,
    "quiet": True,
    "compute_convergence_checks": False,
}


@pytest.fixture(autouse=True)
def _uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


@each_case(*ONE_OF_EACH_LAW)
def test_the_step_reports_the_likelihood_that_pymc_finds_at_its_draws(case):
    with bd.DPMixture(3, **case.settings).to_pymc(case.data):
        idata = pm.sample(step=MixtureStep(), chains=1, **SHORT)
        pm.stats.compute_log_likelihood(idata, progressbar=False)
    theirs = idata["log_likelihood"]["x"].sum("row")
    assert_allclose(idata["sample_stats"]["table_log_likelihood"], theirs, atol=1e-6)
    assert len(np.unique(theirs)) == 15


@pytest.mark.parametrize(
    "change",
    [
        lambda model: pm.Potential("tilted", model["weights"][0]),
        lambda model: pm.Normal("extra"),
        lambda model: pm.Normal("seen", model["weights"][0], observed=0.3),
    ],
    ids=["potential", "variable", "observation"],
)
def test_a_changed_model_is_refused_even_after_the_step_is_made(change):
    with bd.Mixture(2).to_pymc(SHARES) as model:
        step = MixtureStep()
        change(model)
        with pytest.raises(bd.DataError, match="unchanged model"):
            MixtureStep()
        with pytest.raises(bd.DataError, match="unchanged model"):
            step.setup_chain(np.random.default_rng(0), 10, 10)


def test_an_intervention_is_refused_and_a_deterministic_is_not():
    with bd.Mixture(2).to_pymc(SHARES) as model:
        pm.Deterministic("odds", model["weights"][0] / model["weights"][1])
        assert MixtureStep().vars == model.value_vars
    with pytest.raises(bd.DataError, match="unchanged model"):
        MixtureStep(model=pm.do(model, {"weights": np.array([0.5, 0.5])}))


def test_spawned_processes_give_the_same_draws():
    with bd.Mixture(2).to_pymc(SHARES):
        here = pm.sample(step=MixtureStep(), chains=2, cores=1, **SHORT)
        spawned = pm.sample(step=MixtureStep(), chains=2, cores=2, mp_ctx="spawn", **SHORT)
    assert_array_equal(here["posterior"]["alpha"], spawned["posterior"]["alpha"])
