from itertools import product

import numpy as np
import pytest
from scipy import integrate, stats

import bayesdir as bd

URN = bd.PolyaUrn([0.5, 1, 2.5])
SEQUENCES = np.array(list(product(range(3), repeat=4)))


def ball_by_ball(sequence):
    mass, chance = URN.alpha.copy(), 1.0
    for colour in sequence:
        chance *= mass[colour] / mass.sum()
        mass[colour] += 1
    return chance


def test_draws_are_exchangeable_by_enumeration():
    chances = np.array([ball_by_ball(sequence) for sequence in SEQUENCES])
    assert chances == pytest.approx([ball_by_ball(sorted(sequence)) for sequence in SEQUENCES])
    assert np.exp(URN.log_sequence_probability(SEQUENCES)) == pytest.approx(chances)
    same_counts = (np.sort(SEQUENCES) == [0, 1, 2, 2]).all(axis=1)
    assert np.exp(URN.log_count_probability([1, 1, 2])) == pytest.approx(chances[same_counts].sum())


@pytest.mark.parametrize("sequence", [[0], [1, 0, 0], [1, 1, 0, 1, 1, 0, 1]])
def test_de_finetti_representation_by_quadrature(sequence):
    urn, ones = bd.PolyaUrn([2, 3.5]), sum(sequence)
    mixing = urn.limit().marginal(1)
    mixed, _ = integrate.quad(
        lambda q: q**ones * (1 - q) ** (len(sequence) - ones) * mixing.pdf(q), 0, 1
    )
    assert np.exp(urn.log_sequence_probability(sequence)) == pytest.approx(mixed)


def test_sampled_sequences_have_those_probabilities_and_are_not_independent():
    seen = np.bincount(URN.sample(4, 100_000, seed=0) @ [27, 9, 3, 1], minlength=81)
    assert stats.chisquare(seen, [1e5 * ball_by_ball(s) for s in SEQUENCES]).pvalue > 1e-3
    assert stats.chisquare(seen, 1e5 * URN.predict_next()[SEQUENCES].prod(axis=1)).pvalue < 1e-6


def test_paths_converge_to_beta_of_the_starting_masses():
    paths = bd.PolyaUrn([2, 3]).paths(600, 2000, seed=0)
    assert paths[0, 0] == pytest.approx([0.4, 0.6])
    assert stats.kstest(paths[:, -1, 0], stats.beta(2, 3).cdf).pvalue > 1e-3
    assert stats.kstest(paths[:, -1, 0], stats.beta(0.4, 0.6).cdf).pvalue < 1e-6


def test_empty_and_impossible_sequences():
    assert URN.log_sequence_probability([]) == 0
    with pytest.raises(bd.DataError, match="no part 3"):
        URN.log_sequence_probability([0, 3])
