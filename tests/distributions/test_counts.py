from itertools import product

import numpy as np
import pytest
from scipy import sparse, stats

import bayesdir as bd

TOTAL = 6
OUTCOMES = np.array([z for z in product(range(TOTAL + 1), repeat=3) if sum(z) == TOTAL])
LAWS = [
    bd.DirichletMultinomial([0.7, 2, 3.5]),
    bd.GeneralizedDirichletMultinomial([0.7, 4], [1.5, 6]),
]


@pytest.mark.parametrize("law", LAWS)
def test_mass_and_moments_by_enumeration(law):
    mass = law.pmf(OUTCOMES)
    assert mass.sum() == pytest.approx(1)
    assert law.mean(TOTAL) == pytest.approx(mass @ OUTCOMES)
    assert law.cov(TOTAL) == pytest.approx(np.cov(OUTCOMES.T, aweights=mass, ddof=0))
    assert law.logpmf([0, 0, 0]) == 0


@pytest.mark.parametrize("law", LAWS)
def test_draws_follow_the_mass_and_not_the_multinomials(law):
    draws = law.sample(TOTAL, 40_000, seed=0)
    seen = (draws[:, None] == OUTCOMES).all(axis=-1).sum(axis=0)
    assert stats.chisquare(seen, len(draws) * law.pmf(OUTCOMES)).pvalue > 1e-3
    wrong = stats.multinomial.pmf(OUTCOMES, TOTAL, law.prior.mean())
    assert stats.chisquare(seen, len(draws) * wrong).pvalue < 1e-6


@pytest.mark.parametrize("law", LAWS)
def test_each_total_gets_its_own_probabilities(law):
    draws = law.sample(np.full(20_000, 50), seed=1)
    assert draws.var(axis=0) == pytest.approx(law.var(50), rel=0.06)


def test_mass_matches_scipy_across_blocks():
    rng, alpha = np.random.default_rng(0), [0.3, 1, 2, 40]
    counts = rng.integers(0, 10 ** rng.integers(1, 5, (80_000, 1)), (80_000, 4)) + np.eye(4)[0]
    expected = stats.dirichlet_multinomial.logpmf(counts, alpha, counts.sum(axis=1))
    law = bd.DirichletMultinomial(alpha)
    np.testing.assert_allclose(law.logpmf(counts), expected, rtol=1e-9)
    np.testing.assert_allclose(law.logpmf(sparse.csr_array(counts[:9])), expected[:9], rtol=1e-9)


def test_a_huge_precision_gives_the_multinomial():
    law = bd.DirichletMultinomial(1e17 * np.array([0.2, 0.3, 0.5]))
    assert law.logpmf([2, 3, 5]) == pytest.approx(-2.46451596, abs=1e-8)


@pytest.mark.parametrize("law", LAWS)
def test_bad_counts_are_refused(law):
    with pytest.raises(bd.DataError, match="For proportions"):
        law.logpmf([0.2, 0.3, 0.5])
    for cell in (-1, np.nan, np.inf):
        with pytest.raises(bd.DataError, match="row 1, column 0"):
            law.logpmf([[1, 2, 3], [cell, 2, 3]])
    with pytest.raises(bd.DataError, match="whole"):
        law.sample(2.5)
