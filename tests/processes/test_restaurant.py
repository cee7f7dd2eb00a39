from itertools import product

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import bayesdir as bd

RESTAURANT = bd.ChineseRestaurant(1.7)
PARTITIONS = np.array(
    [
        seats
        for seats in product(range(5), repeat=5)
        if all(seat <= max(seats[:i], default=-1) + 1 for i, seat in enumerate(seats))
    ]
)


def chances(restaurant):
    return np.exp([restaurant.log_partition_probability(seats) for seats in PARTITIONS])


def test_partitions_and_tables_by_enumeration():
    assert len(PARTITIONS) == 52
    assert chances(RESTAURANT).sum() == pytest.approx(1)
    law = np.bincount(PARTITIONS.max(axis=1) + 1, chances(RESTAURANT))
    assert RESTAURANT.tables_pmf(5) == pytest.approx(law)
    assert RESTAURANT.expected_tables(5) == pytest.approx(law @ np.arange(6))
    assert RESTAURANT.predict_next([2, 1]) == pytest.approx(np.array([2, 1, 1.7]) / 4.7)


def test_seatings_have_those_probabilities():
    seen = (RESTAURANT.sample(5, 50_000, seed=0)[:, None] == PARTITIONS).all(axis=-1).sum(axis=0)
    assert stats.chisquare(seen, 50_000 * chances(RESTAURANT)).pvalue > 1e-3
    assert stats.chisquare(seen, 50_000 * chances(bd.ChineseRestaurant(1.9))).pvalue < 1e-6


@pytest.mark.parametrize("concentration", [1e-8, 0.3, 40, 1e12])
def test_closed_forms_match_mpmath(concentration):
    restaurant, c = bd.ChineseRestaurant(concentration), mp.mpf(concentration)
    with mp.workdps(60):
        law = [abs(mp.stirling1(30, k)) * c**k / mp.rf(c, 30) for k in range(1, 13)]
        mean = c * (mp.digamma(c + 3000) - mp.digamma(c))
        alone = mp.log(c * mp.factorial(29) / mp.rf(c, 30))
    assert restaurant.tables_pmf(30)[1:13] == pytest.approx(
        np.array(law, float), rel=1e-9, abs=1e-300
    )
    assert restaurant.expected_tables(3000) == pytest.approx(float(mean), rel=1e-12)
    assert restaurant.tables_pmf(3000) @ np.arange(3001) == pytest.approx(float(mean), rel=1e-9)
    assert restaurant.log_partition_probability([0] * 30) == pytest.approx(
        float(alone), rel=1e-9, abs=0
    )


def test_the_estimate_maximises_the_partitions_probability():
    labels = RESTAURANT.sample(500, seed=1)
    best = bd.ChineseRestaurant.fit(labels).concentration
    low, peak, high = (
        bd.ChineseRestaurant(best * f).log_partition_probability(labels) for f in (0.999, 1, 1.001)
    )
    assert low < peak > high
    assert bd.ChineseRestaurant.from_expected_tables(7.5, 99).expected_tables(99) == pytest.approx(
        7.5
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bd.ChineseRestaurant(0), "positive"),
        (lambda: bd.ChineseRestaurant.fit(["a", "a"]), "No finite"),
        (lambda: bd.ChineseRestaurant.fit([1, 2, 3]), "No finite"),
        (lambda: bd.ChineseRestaurant.from_expected_tables(12, 10), "below the number"),
        (lambda: RESTAURANT.tables_pmf(10**7), "limited"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(bd.DataError, match=message):
        call()
