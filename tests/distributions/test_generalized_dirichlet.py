import numpy as np
import pytest
from scipy import stats

import bayesdir as bd

D = bd.GeneralizedDirichlet([2, 4, 3], [4, 6, 2])


def scipy_draws(d, size):
    fractions = stats.beta(d.a, d.b).rvs((size, len(d.a)), random_state=0)
    ones = np.ones((size, 1))
    return np.hstack([fractions, ones]) * np.hstack([ones, np.cumprod(1 - fractions, axis=1)])


def test_a_converted_dirichlet_is_the_same_distribution():
    d, other = bd.Dirichlet([1.5, 2.5, 1.8, 3]), bd.Dirichlet([2, 1, 1.3, 4])
    g, x, counts = bd.GeneralizedDirichlet.from_dirichlet(d), d.sample(9, seed=0), [3, 0, 2, 7]
    for name in ("mean", "mode", "cov", "mean_log", "entropy"):
        assert getattr(g, name)() == pytest.approx(getattr(d, name)())
    assert g.logpdf(x) == pytest.approx(d.logpdf(x))
    assert g.kl(other) == pytest.approx(d.kl(other))
    assert other.kl(g) == pytest.approx(other.kl(d))
    assert g.moment([1, -0.5, 2, 3]) == pytest.approx(d.moment([1, -0.5, 2, 3]))
    assert g.log_evidence(counts) == pytest.approx(d.log_evidence(counts))
    assert g.update(counts).cov() == pytest.approx(d.update(counts).cov())
    assert g.interval() == pytest.approx(d.interval(), abs=0.004)


@pytest.mark.parametrize(
    "x", [[0.4, 0.6, 0, 0], [0, 0.5, 0, 0.5], [1, 0, 0, 0], [0.2, 0.3, 0.5, 0]]
)
@pytest.mark.parametrize("alpha", [[1, 1, 1, 1], [2, 3, 1, 1], [2, 2, 2, 2], [0.5, 0.5, 0.5, 0.5]])
def test_it_is_the_same_on_the_boundary(alpha, x):
    expected = bd.Dirichlet(alpha).logpdf(x)
    assert bd.GeneralizedDirichlet.from_dirichlet(alpha).logpdf(x) == pytest.approx(expected)


def test_draws_match_sticks_broken_with_scipy():
    ours, theirs = D.sample(50_000, seed=0), scipy_draws(D, 50_000)
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-3
    assert stats.ks_2samp(ours[:, ::-1], theirs).pvalue.max() < 1e-6


def test_divergence_is_the_mean_log_ratio():
    other, x = bd.GeneralizedDirichlet([1, 2, 5], [3, 1, 2]), scipy_draws(D, 50_000)
    ratios = D.logpdf(x) - other.logpdf(x)
    assert abs(ratios.mean() - D.kl(other)) < 4 * stats.sem(ratios)


def test_the_update_obeys_bayes_rule():
    counts, x = [3, 0, 5, 2], D.sample(5, seed=0)
    joint = D.logpdf(x) + stats.multinomial.logpmf(counts, 10, x)
    assert D.update(counts).logpdf(x) == pytest.approx(joint - D.log_evidence(counts))


def test_mode_is_the_highest_point_or_is_refused():
    assert 0 < D.logpdf(D.mode()) - D.logpdf(D.sample(50_000, seed=0)).max() < 0.02
    with pytest.raises(bd.DataError, match="unbounded"):
        bd.GeneralizedDirichlet([2, 2], [1.5, 2]).mode()
    with pytest.raises(bd.DataError, match="flat"):
        bd.GeneralizedDirichlet([1, 1], [2, 1]).mode()


def test_batches_and_bad_input():
    batch = bd.GeneralizedDirichlet([[2, 4, 3], [1, 1, 1]], D.b)
    assert batch.sample(7, seed=0).shape == (7, 2, 4)
    assert batch.cov()[0] == pytest.approx(D.cov())
    assert batch.interval()[0] == pytest.approx(D.interval(), abs=0.005)
    assert D.logpdf([0.5, 0.6, 0.7, 0.1]) == -np.inf
    with pytest.raises(bd.DataError, match="a has 2 and b has 1"):
        bd.GeneralizedDirichlet([1, 2], [1])


def test_many_rows_score_as_each_does_alone():
    law = bd.GeneralizedDirichlet([2, 0.4, 300], [3, 1, 1e7])
    x = law.sample(40, seed=0)
    x[:4] = [[0, 0.5, 0.2, 0.3], [0.2, 0, 0.5, 0.3], [0.5, 0.6, 0.7, 0.1], [20, 30, 10, 40]]
    np.testing.assert_allclose(law.logpdf(x), [law.logpdf(row) for row in x], rtol=1e-10)
    counts = law.predictive().sample(np.arange(40), seed=0)
    alone = [law.predictive().logpmf(row) for row in counts]
    np.testing.assert_allclose(law.predictive().logpmf(counts), alone, rtol=1e-10)
