"""Recorded precision is part of the data."""

from dataclasses import replace

import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayesdir as bd
from bayesdir.families import FamilyChoice, Likelihood
from bayesdir.families.grid import Grid
from bayesdir.families.rounding import Recording
from bayesdir.tables import validate

pytestmark = pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")
RARE, SMALL = [60, 36, 1.5, 1.5, 1], [8, 4, 1, 1]


def draws(alpha, rows=1000, seed=0):
    return np.random.default_rng(seed).dirichlet(alpha, rows)


def nearest(x, step):
    return np.rint(x / step) * step


def figures(x, digits):
    return nearest(x, 10.0 ** (np.floor(np.log10(x)) + 1 - digits))


def closed(x):
    return x / x.sum(axis=1, keepdims=True)


def cut(x, limit=0.01):
    return np.where(x < limit, 0, x)


def selected(x, family="dirichlet", **settings):
    return bd.select_k(x, range(1, 4), family, folds=None, **settings)


RECORDINGS = {
    "two decimals": (RARE, lambda x: x.round(2)),
    "nearest 5%": (SMALL, lambda x: nearest(x, 0.05)),
    "tenths": ([8, 4, 2], lambda x: x.round(1)),
    "whole percent": (RARE, lambda x: validate((100 * x).round(), "proportions")),
    "float32": (RARE, lambda x: x.round(2).astype(np.float32)),
    "closed afterwards": (SMALL, lambda x: closed(nearest(x, 0.05))),
    "own grids": (RARE, lambda x: nearest(x, np.array([0.05, 0.01, 0.01, 0.001, 0.005]))),
    "one figure": ([30, 3, 2, 1], lambda x: figures(x, 1)),
    "one column": ([1, 12], lambda x: x[:, 0].round(2)),
    "one column to one figure": ([2, 12], lambda x: figures(x[:, 0], 1)),
    "mostly in corners": ([0.1, 0.1, 0.2], lambda x: x.round(2)),
    "censored": ([0.5, 4, 6], cut),
    "censored and closed": ([0.5, 4, 6], lambda x: closed(cut(x))),
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_one_dirichlet_stays_one_however_it_is_recorded(name):
    alpha, record = RECORDINGS[name]
    selection = selected(record(x := draws(alpha)))
    assert selection.k == 1
    assert_allclose(selection.best.alpha, bd.Dirichlet.fit(x).alpha[None], rtol=0.08)


@pytest.mark.parametrize("name", ["two decimals", "mostly in corners"])
def test_no_other_family_wins_by_fitting_the_points(name):
    alpha, record = RECORDINGS[name]
    best = bd.select_k(record(draws(alpha))).best
    assert (best.family.name, best.k) == ("dirichlet", 1)


def test_rows_with_many_censored_parts_stay_sound():
    selection = selected(closed(cut(x := draws([20, 10, *[0.2] * 10]), 0.002)))
    assert selection.k == 1
    # Each rare part has lost over half its values, so they are judged together.
    ratios = selection.best.alpha[0] / bd.Dirichlet.fit(x).alpha
    assert_allclose([*ratios[:2], ratios[2:].mean()], 1, atol=0.05)


def test_a_third_of_a_part_censored_leaves_the_alphas_within_five_percent():
    selection = selected(cut(x := draws([0.5, 4, 6])), zeros="rounded", detection_limit=0.01)
    assert selection.k == 1
    assert_allclose(selection.best.alpha[0], bd.Dirichlet.fit(x).alpha, rtol=0.05)


@pytest.mark.parametrize("family", ["generalized_dirichlet", "dirichlet_tree"])
def test_other_families_get_the_same_cells_and_compare(family):
    x = draws(RARE, 400).round(2)
    selection = selected(x, family=family)
    assert selection.k == 1
    assert len(bd.compare(selection.best, bd.Mixture(1).fit_em(x), folds=2).fits) == 2


def test_real_clusters_are_found_though_only_one_has_zeros():
    x = np.vstack([draws([30, 20, 0.2], 500), draws([30, 20, 5], 500)]).round(2)
    best = selected(x).best
    assert_allclose(np.sort(best.alpha[:, 2]), [0.2, 5], rtol=0.25)


def test_rounded_measurements_lose_their_rounding_variance():
    x = np.random.default_rng(0).normal(5, [0.6, 1], (2000, 2))
    selection = selected(x.round(), family="normal")
    assert selection.k == 1
    assert_allclose(np.diag(selection.best.params["covariance"][0]), x.var(axis=0), rtol=0.05)


def cell_probabilities(rows, alpha, step):
    """Integrate the first share by its quantiles, and the split of the rest exactly."""
    first, rest = stats.beta(alpha[0], sum(alpha[1:])), stats.beta(*alpha[1:])
    low, high = np.clip(rows - step / 2, 0, 1), np.clip(rows + step / 2, 0, 1)
    start, stop = first.cdf(low[:, :1]), first.cdf(high[:, :1])
    left = 1 - first.ppf(start + (stop - start) * (np.arange(400) + 0.5) / 400)
    least = np.maximum(low[:, 1:2] / left, 1 - high[:, 2:] / left)
    most = np.minimum(high[:, 1:2] / left, 1 - low[:, 2:] / left)
    return (stop - start)[:, 0] * np.maximum(rest.cdf(most) - rest.cdf(least), 0).mean(axis=1)


@pytest.mark.parametrize("alpha", [[0.2, 0.3, 0.5], [0.7, 4, 12], [20, 30, 2]])
def test_a_density_is_the_cells_probability_over_its_area(alpha):
    table = validate(x := nearest(draws(alpha, 300), 0.05))
    likelihood = Likelihood.of(FamilyChoice(zeros="rounded").bind(table), table)
    area = cell_probabilities(x, [1, 1, 1], 0.05) / 2
    for scale in (0.6, 1, 1.5):
        own = scale * np.array(alpha)
        error = likelihood.by_component(np.log([own]))[0]
        error -= np.log(cell_probabilities(x, own, 0.05) / area)
        assert abs(error.mean()) < 0.02
        assert error.std() < 0.06


def test_a_censored_share_is_integrated_below_its_own_limit(tmp_path):
    x = closed(cut(draws([0.5, 4, 6], 200)))
    limits = np.where(np.arange(200) % 2, 0.01, 0.02)
    frame = pd.DataFrame(x, columns=list("abc")).astype(object)
    frame.loc[x[:, 0] == 0, "a"] = [f"<{limit}" for limit in limits[x[:, 0] == 0]]
    frame.to_csv(tmp_path / "assays.csv", index=False)
    fit = bd.Mixture(1).fit_em(bd.read_table(tmp_path / "assays.csv"))
    (a, b, c), below = fit.alpha[0], x[:, 0] == 0
    limits = limits[below] / (1 + limits[below])  # the other parts already sum to 1
    exact = stats.beta.logcdf(limits, a, b + c) - np.log(limits)
    exact += stats.beta.logpdf(x[below, 1], b, c)
    assert_allclose(fit.score_samples().to_numpy()[below], exact, atol=0.03)


def test_no_component_gains_by_settling_on_a_point():
    table = validate(x := nearest(draws(SMALL), 0.05))
    family = FamilyChoice().bind(table)
    rows, counts = np.unique(x, axis=0, return_counts=True)
    cell = validate(np.tile(rows[counts.argmax()], (2, 1)), "proportions", close=True)
    points = family.recording.points(cell).values
    spikes = np.log(np.vstack([points * precision for precision in np.logspace(3, 12, 10)]))
    ceiling = -np.log(0.05**3 * 2 / 3)  # the density if the cell had all the probability
    assert Likelihood.of(family, cell).by_component(spikes).max() < ceiling + 1
    family.recording = replace(family.recording, blur=0.0)
    assert Likelihood.of(family, cell).by_component(spikes).max() > ceiling + 5


def test_a_row_scores_the_same_alone_in_percent_and_after_saving(tmp_path):
    fit = bd.Mixture(2).fit_em(x := draws(RARE, 500).round(2))
    scores = fit.score_samples()
    assert_allclose(fit.score_samples(x[::-7]), scores[::-7])
    assert_allclose(fit.score_samples(100 * x), scores)
    assert_allclose(scores.sum(), fit.log_likelihood)
    fit.save(tmp_path / "fit.nc")
    assert_array_equal(bd.load(tmp_path / "fit.nc").score_samples(), scores)


def test_weights_and_dask_give_what_the_rows_give():
    fit = bd.Mixture(1).fit_em(x := nearest(draws(SMALL), 0.05))
    rows, counts = np.unique(x, axis=0, return_counts=True)
    assert_allclose(bd.Mixture(1).fit_em(rows, sample_weight=counts).alpha, fit.alpha, rtol=1e-4)
    chunked = bd.Mixture(1).fit_em(dask.array.from_array(x, (400, 4)))
    assert_allclose(chunked.alpha, fit.alpha, rtol=1e-4)


def test_replicates_are_rounded_as_the_data_were():
    fit = bd.Mixture(1).fit_em(draws([30, 40, 5], 3000).round(1))
    assert fit.check().passed
    fit.family.as_recorded = lambda values, like: values
    assert not fit.check().data.passed


def test_fits_with_different_limits_do_not_compare():
    x = cut(draws([0.5, 4, 6], 100))
    fits = [bd.Mixture(1, detection_limit=limit).fit_em(x) for limit in (0.01, 0.005)]
    with pytest.raises(bd.DataError):
        bd.compare(*fits)


@pytest.mark.parametrize("name", ["skye_lavas", "arctic_lake", "glacial_tills"])
def test_a_fine_grid_is_left_alone(name):
    table = validate(bd.datasets.load(name))
    assert Recording.of(table).points(table) is None


def test_grids_are_found_past_stray_values_and_off_the_decimals():
    x = np.random.default_rng(0).normal(5, 1, (500, 3))
    x = np.column_stack([x[:, 0].round(), nearest(x[:, 1], 1 / 3), np.floor(x[:, 2] / 0.7) * 0.7])
    x[:3, 0], x[:, 2] = 5.0123, x[:, 2] + 0.123
    assert_allclose(Grid.of(validate(x, "real")).steps, [1, 1 / 3, 0.7])


@pytest.mark.parametrize("decimals", [2, 16])
@pytest.mark.parametrize(("alpha", "missing"), [([4, 3, 5], 60), ([20, 10, 5], 2)])
def test_parts_that_go_missing_at_random_are_absent(alpha, missing, decimals):
    x = draws(alpha, 300)
    x[:missing, 0] = 0
    presence = bd.Mixture(1).fit_em(closed(x).round(decimals)).params["presence"]
    assert presence[0, 0] == pytest.approx(1 - missing / 300, abs=0.01)


def test_the_tills_zeros_are_absent_and_the_oils_rounded():
    tills, oils = (
        bd.Mixture(1).fit_em(bd.datasets.load(n)) for n in ("glacial_tills", "olive_oils")
    )
    assert "48 modelled as absent" in repr(tills)
    assert "56 treated as rounded" in repr(oils)


@pytest.mark.parametrize("family", ["dirichlet", "normal"])
def test_a_constant_column_is_named_and_left_out(family):
    x = np.column_stack([0.8 * draws([2, 3, 5], 300), np.full(300, 0.2)])
    if family == "normal":
        x[:, :3] = np.random.default_rng(0).normal(size=(300, 3))
    with pytest.warns(bd.FitWarning, match="Constant.*'3'"):
        best = selected(x, family=family).best
    assert (best.k, best.parts) == (1, ("0", "1", "2"))
    assert_allclose(best.score_samples(x), best.score_samples())
    chunked = bd.Mixture(1, family).fit_em(dask.array.from_array(x, (100, 4)))
    assert chunked.log_likelihood == pytest.approx(best.log_likelihood)


@pytest.mark.parametrize("decimals", [2, 16])
def test_copies_of_rows_are_named_and_count_once(decimals):
    x = draws([2, 3, 5], 40).round(decimals)
    with pytest.warns(bd.FitWarning, match="160 rows repeat"):
        selection = bd.select_k(
            copies := np.repeat(x, 5, axis=0), range(1, 6), "dirichlet", folds=None
        )
    assert selection.k == 1
    assert selection.best.predict().shape == (200,)
    assert bd.bouguila(copies).k == bd.DPMixture().fit_em(copies).k == 1
    weighted = bd.Mixture(1).fit_em(x, sample_weight=np.full(40, 5))
    assert bd.Mixture(1).fit_em(copies).log_likelihood == pytest.approx(weighted.log_likelihood)


def test_chance_ties_and_equal_counts_are_not_copies():
    counts = np.repeat(np.random.default_rng(0).multinomial(50, [0.2, 0.3, 0.5], 10), 5, axis=0)
    assert bd.select_k(counts, [1], "multinomial", folds=None).best.table.weights is None
    assert bd.select_k(draws([8, 4, 2]).round(1), [1], folds=None).best.table.weights is None
