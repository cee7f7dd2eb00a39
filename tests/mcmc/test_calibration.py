"""Every family's whole sweep, and a quick run of the calibration report, each with a wrong twin."""

from dataclasses import replace
from itertools import product, starmap

import numpy as np
import pytest

from bayesdir.mcmc.kernel import Kernel, transition
from bayesdir.mcmc.singletons import Singletons
from reports import calibration
from reports.calibration import (
    CASES,
    DRAWS,
    FALSE_ALARM,
    FAMILIES,
    WRONG,
    Case,
    p_values,
    rank_table,
    simulate,
)
from tests.drift import FINITE, LEARNED, LIMIT, drift


def sweeps(target, state, rng):
    kernel = Kernel(splits=1.0, repeats=3, singletons=Singletons(target.likelihood, np.arange(2)))
    return transition(target, kernel, state, rng)[0]


def counting_rows_twice(target, state, rng):
    rows = np.arange(len(target.rows))
    twice = replace(target, likelihood=target.likelihood.take(rows, np.full(len(rows), 2.0)))
    moved = transition(twice, Kernel(splits=0.0, repeats=3), state._replace(allocation=None), rng)[
        0
    ]
    return moved._replace(allocation=None)


# Hidden log-ratios must be drawn with the table, which test_log_ratios does.
@pytest.mark.parametrize(
    "family", [name for name in FAMILIES if name != "logistic_normal_multinomial"]
)
def test_whole_sweeps_leave_the_posterior_unchanged(family):
    assert drift(sweeps, family, FINITE, times=1, count=150) < LIMIT
    assert drift(sweeps, f"{family}, spread", LEARNED, times=1, count=150) < LIMIT
    assert drift(counting_rows_twice, family, FINITE, times=1, count=300) > LIMIT


def test_a_process_on_a_tree_ranks_the_truth_uniformly_unless_it_counts_rows_twice():
    def smallest_p(wrong):
        jobs = list(product([Case("dirichlet_tree_multinomial", True, wrong)], range(40)))
        return p_values(rank_table(jobs, starmap(simulate, jobs))).min()

    assert smallest_p(wrong=False) > FALSE_ALARM > smallest_p(wrong=True)


def test_the_report_fails_unless_only_the_wrong_sampler_is_uneven(tmp_path):
    jobs = list(product([CASES[0], WRONG], range(80)))
    even, uneven = np.arange(80) % (DRAWS + 1), np.arange(80) % 3

    def verdict(*ranks):
        table = rank_table(jobs, [{"weight": rank} for rank in np.concatenate(ranks)])
        return calibration.write_report(table, 80, tmp_path)

    assert verdict(even, uneven)
    assert not verdict(even, even)
    assert not verdict(uneven, uneven)
    assert "A sampler FAILS" in (tmp_path / "calibration.md").read_text()
    assert (tmp_path / "figures" / "calibration.png").exists()
