import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesdir as bd

ALPHA = np.array([1.5, 2.5, 0.8, 3.0])


def test_log_density_gives_one_value_a_row():
    values = bd.Dirichlet([2, 3, 4]).logpdf([[0.2, 0.3, 0.5], [0.1, 0.6, 0.3]])
    assert values == pytest.approx([2.02287, 1.18354], abs=1e-5)


@pytest.mark.parametrize("parts", [2, 3, 50, 3000])
def test_log_density_matches_scipy_across_blocks(parts):
    rng = np.random.default_rng(parts)
    alpha = rng.uniform(0.5, 9, parts)
    x = rng.dirichlet(alpha, 600_000 // parts)
    expected = stats.dirichlet.logpdf(x.T, alpha)
    np.testing.assert_allclose(bd.Dirichlet(alpha).logpdf(x), expected, rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize(("first", "expected"), [(1, 2.1564025828), (1.5, -np.inf), (0.5, np.inf)])
def test_log_density_on_the_boundary(first, expected):
    d = bd.Dirichlet([first, 2, 3])
    assert d.logpdf([0, 0.4, 0.6]) == pytest.approx(expected)
    assert bd.GeneralizedDirichlet.from_dirichlet(d).logpdf([0, 0.4, 0.6]) == pytest.approx(
        expected
    )


def test_rows_off_the_simplex_have_no_density_and_rounded_ones_are_closed():
    d, x = bd.Dirichlet([2, 3, 4]), np.array([0.2, 0.3, 0.5])
    assert d.logpdf([[0.5, 0.6, 0.7], [0, 0, 0]]).tolist() == [-np.inf, -np.inf]
    assert d.logpdf([0.999 * x, 100.1 * x]) == pytest.approx([d.logpdf(x)] * 2)
    assert d.logpdf(x.astype(np.float32)) == pytest.approx(d.logpdf(x))
    assert d.logpdf(np.empty((0, 3))).shape == (0,)


@pytest.mark.parametrize("cell", [-0.1, np.nan, np.inf])
def test_a_bad_cell_is_located(cell):
    with pytest.raises(bd.DataError, match="row 1, column 2"):
        bd.Dirichlet([2, 3, 4]).logpdf([[0.2, 0.3, 0.5], [0.5, 0.6, cell]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: bd.Dirichlet([1, 0]), r"alpha\[1\] is 0"),
        (lambda d: bd.Dirichlet([1, np.nan]), "positive and finite"),
        (lambda d: bd.Dirichlet([3]), "2 or more"),
        (lambda d: bd.Dirichlet(["a", "b"]), "numbers"),
        (lambda d: bd.Dirichlet.from_mean([0.5, 0.7], 3), "sum to 1"),
        (lambda d: d.logpdf(np.full((4, 7), 0.25)), "Transpose"),
        (lambda d: d.sample(-1), "whole number"),
        (lambda d: d.sample(10**12), "limit"),
        (lambda d: d.sample(5, method="magic"), "method"),
        (lambda d: d.sample(10**7, method="urn"), "too long"),
        (lambda d: d.mgf([1e12, 0, 0, 0]), "limit"),
        (lambda d: d.mode(), "below 1 for part 2"),
        (lambda d: bd.Dirichlet([1, 1]).mode(), "flat"),
        (lambda d: d.marginal(4), "no part 4"),
        (lambda d: d.aggregate([[0, 1], [1]]), "twice"),
        (lambda d: d.kl(bd.Dirichlet([1, 1])), "4 parts"),
        (lambda d: d.interval(89), "between 0 and 1"),
        (lambda d: d.update([1, -1, 0, 0]), "column 1"),
        (lambda d: bd.Dirichlet([ALPHA] * 2).logpdf(np.full((3, 4), 0.25)), "broadcast"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(bd.DataError, match=message):
        call(bd.Dirichlet(ALPHA))


def test_it_cannot_be_changed_and_survives_pickling():
    source = ALPHA.copy()
    d = bd.Dirichlet(source)
    source[0] = 9
    with pytest.raises(AttributeError):
        d.alpha = source
    with pytest.raises(ValueError, match="read-only"):
        d.alpha[0] = 9
    assert pickle.loads(pickle.dumps(d)).alpha.tolist() == ALPHA.tolist()


def test_names_travel_and_columns_are_matched():
    d = bd.Dirichlet(pd.Series({"sand": 2, "silt": 3, "clay": 4}))
    shuffled = pd.DataFrame({"clay": [0.5], "sand": [0.2], "silt": [0.3]})
    assert d.logpdf(shuffled) == pytest.approx([2.02287], abs=1e-5)
    assert repr(d.aggregate({"fine": ["silt", "clay"]})) == (
        "Dirichlet(alpha=[7, 2], parts=['fine', 'rest'])"
    )
    with pytest.raises(bd.DataError, match="clay"):
        d.logpdf(shuffled.rename(columns={"clay": "mud"}))


def test_a_batch_behaves_as_its_members_do():
    batch = bd.Dirichlet(np.random.default_rng(0).uniform(1, 5, (2, 3, 4)))
    x = batch.sample(5, seed=0)
    assert x.shape == (5, 2, 3, 4)
    assert batch.logpdf(x)[:, 1, 2] == pytest.approx(batch[1, 2].logpdf(x[:, 1, 2]))
    for name in ("mean", "mode", "var", "cov", "mean_log", "entropy", "interval"):
        assert getattr(batch, name)()[1, 2] == pytest.approx(getattr(batch[1, 2], name)())


def test_mode_is_the_highest_point():
    d = bd.Dirichlet([2, 3, 6])
    assert d.logpdf(d.mode()) > d.logpdf(d.sample(20_000, seed=0)).max() > d.logpdf(d.mode()) - 0.01


def test_marginals_aggregates_and_neutrality_hold_in_numpys_draws():
    d, x = bd.Dirichlet(ALPHA), np.random.default_rng(0).dirichlet(ALPHA, 20_000)
    share = x[:, 0] / (x[:, 0] + x[:, 2])
    near = np.abs(x[:, 1] - 0.3) < 0.03
    rest, scale = d.conditional({1: 0.3})
    for values, law in [
        (x[:, 2], d.marginal(2)),
        (x[:, 0] + x[:, 3], d.aggregate([[0, 3]]).marginal(0)),
        (x[:, 0] + x[:, 2], d.joint_marginal([3, 1]).marginal(2)),
        (share, d.subcomposition([0, 2]).marginal(0)),
        (x[near, 3] / scale, rest.marginal(2)),
    ]:
        assert stats.kstest(values, law.cdf).pvalue > 0.001
    assert stats.spearmanr(share, x[:, 1]).pvalue > 0.001
    lower, upper = d.interval(0.8).T
    assert ((x > lower) & (x < upper)).mean(axis=0) == pytest.approx([0.8] * 4, abs=0.01)


def test_infinite_answers():
    assert bd.Dirichlet([2, 3]).mutual_information(0, 1) == np.inf
    assert bd.Dirichlet(ALPHA).mutual_information(1, -3) == np.inf
    assert bd.Dirichlet([2, 3]).moment([-2, 0]) == np.inf


def test_bayes_factor_against_a_point_null_and_another_prior():
    flat, counts = bd.Dirichlet([1, 1]), [9, 1]
    assert flat.log_bayes_factor(counts, [0.4, 0.6]) == pytest.approx(
        -np.log(11) - stats.binom.logpmf(9, 10, 0.4)
    )
    assert flat.log_bayes_factor(counts, bd.Dirichlet([5, 2])) == pytest.approx(
        -np.log(11) - stats.betabinom.logpmf(9, 10, 5, 2)
    )
    assert flat.log_bayes_factor(counts, [1, 0]) == np.inf
