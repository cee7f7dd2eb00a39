import arviz as az
import numpy as np
import pytest

from bayesdir.workflow.diagnostics import describe, diagnose, failures

NAMES = ["log_likelihood", "other"]


def noise(chains=4, draws=1000):
    return np.random.default_rng(0).normal(size=(chains, draws, 2))


def doubts(draws, label_free=True):
    table = diagnose(draws, NAMES).assign(label_free=[True, label_free])
    return " ".join(failures(table, len(draws)))


def test_the_numbers_are_arvizs():
    draws = noise().cumsum(axis=1)
    found = diagnose(draws, NAMES).join(describe(draws, NAMES, 0.8)).loc["other"]
    own = draws[..., 1]
    expected = [az.rhat(own), az.ess(own), az.mcse(own), *np.quantile(own, [0.1, 0.9])]
    assert list(found[["r_hat", "ess_bulk", "mcse", "lower", "upper"]]) == pytest.approx(
        [float(value) for value in expected]
    )


def test_a_constant_is_shown_as_one_and_raises_no_doubt():
    draws = noise()
    draws[..., 1] = 3
    assert list(diagnose(draws, NAMES)["status"]) == ["ok", "constant"]
    assert not doubts(draws)
    assert "never moved" in doubts(draws[..., ::-1])


@pytest.mark.parametrize("levels", [[2, 2, 2, 3], [2, 2, 3, 3]])
def test_chains_stuck_at_different_constants_disagree(levels):
    draws = noise()
    draws[..., 1] = np.array(levels)[:, None]
    assert "different modes" in doubts(draws)


@pytest.mark.parametrize("draws", [noise(chains=1), noise(draws=3), noise() * [1, np.nan]])
def test_a_missing_r_hat_never_passes(draws):
    assert "R-hat cannot be computed" in doubts(draws)


def test_each_kind_of_failure_has_its_remedy():
    draws = noise()
    draws[0, :, 1] += 2
    assert "different modes" in doubts(draws)
    assert "smaller k" in doubts(draws, label_free=False)
    assert "more draws" in doubts(noise(draws=60))


def test_slow_tails_and_divergences_count():
    draws = noise()
    for chain in draws:  # each chain takes its lowest values in a few stays
        order = chain[:, 1].argsort()
        low, rest = order[:40], np.sort(order[40:])
        chain[:, 1] = np.concatenate(
            [
                *np.concatenate(
                    [chain[low, 1].reshape(2, 20), chain[rest, 1].reshape(2, 480)], axis=1
                )
            ]
        )
    table = diagnose(draws, NAMES).assign(label_free=True)
    assert table["ess_bulk"].min() > 400
    assert "tail ESS" in doubts(draws)
    clean = diagnose(noise(), NAMES).assign(label_free=True)
    assert (failures(clean, 4), len(failures(clean, 4, diverged=1))) == ([], 1)
