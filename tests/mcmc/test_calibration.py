"""A quick run of the calibration report, with the cases pooled to make up for its size."""

from itertools import product, starmap

import numpy as np

from reports import calibration
from reports.calibration import CASES, DRAWS, FALSE_ALARM, WRONG, p_values, rank_table, simulate


def ranks_of(cases, simulations):
    jobs = list(product(cases, range(simulations)))
    return rank_table(jobs, starmap(simulate, jobs))


def test_the_truth_is_ranked_uniformly():
    assert p_values(ranks_of(CASES, 8).assign(case="pooled")).min() > FALSE_ALARM


def test_a_sampler_that_counts_rows_twice_is_caught():
    assert p_values(ranks_of([WRONG], 48)).min() < FALSE_ALARM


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
