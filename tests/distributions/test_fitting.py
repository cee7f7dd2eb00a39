import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse

import bayesdir as bd

R_FITS = json.loads((Path(__file__).parents[1] / "data" / "reference_fits.json").read_text())
TRUTHS = [
    bd.Dirichlet([0.6, 2, 5]),
    bd.GeneralizedDirichlet([2, 6], [3, 1.5]),
    bd.DirichletMultinomial([0.6, 2, 5]),
    bd.GeneralizedDirichletMultinomial([2, 6], [3, 1.5]),
]


def draw(law, rows):
    return law.sample(rows, seed=0) if hasattr(law, "logpdf") else law.sample(40, rows, seed=0)


def log_likelihood(kind, flat, data):
    law = kind(*np.split(flat, len(kind.parameter_names)))
    return (law.logpdf(data) if hasattr(law, "logpdf") else law.logpmf(data)).sum()


def flatten(params):
    return np.concatenate(list(params.values()))


@pytest.mark.parametrize("name", R_FITS["dirichlet"])
@pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")  # one blood sample sums to 1.147
def test_dirichlet_fits_match_r(name):
    reference = R_FITS["dirichlet"][name]
    fit = bd.Dirichlet.fit(bd.datasets.load(name))
    assert fit.parts == tuple(reference["columns"])
    assert fit.alpha == pytest.approx(reference["alpha"], rel=1e-7)
    assert fit.estimate.log_likelihood == pytest.approx(reference["log_likelihood"], rel=1e-9)


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_array])
def test_allele_fit_matches_r(container):
    reference = R_FITS["dirichlet_multinomial"]["alleles_D3S1358"]
    fit = bd.DirichletMultinomial.fit(container(bd.datasets.load("alleles")))
    assert fit.alpha == pytest.approx(reference["alpha"], rel=1e-5)
    assert fit.estimate.log_likelihood == pytest.approx(reference["log_likelihood"], rel=1e-9)


@pytest.mark.parametrize("truth", TRUTHS)
def test_the_fit_is_the_maximum_and_its_errors_are_the_curvature(truth):
    kind, data = type(truth), draw(truth, 300)
    fit = kind.fit(data)
    best = flatten(fit.params)
    assert fit.estimate.log_likelihood == pytest.approx(log_likelihood(kind, best, data))

    def slope(flat):
        steps = 1e-4 * np.eye(len(flat))
        ends = [[log_likelihood(kind, flat + s * h, data) for h in steps] for s in (1, -1)]
        return np.subtract(*ends) / 2e-4

    assert slope(best) == pytest.approx(0, abs=1e-4)
    errors = np.sqrt(np.diag(np.linalg.inv(-optimize.approx_fprime(best, slope, 1e-4))))
    assert flatten(fit.estimate.standard_error) == pytest.approx(errors, rel=0.01)


@pytest.mark.parametrize("method", ["mle", "moments"])
@pytest.mark.parametrize("truth", TRUTHS)
def test_fits_recover_the_truth_and_weights_are_repeats(truth, method):
    data, repeats = draw(truth, 20_000), np.arange(20_000) % 3
    weighted = type(truth).fit(data, repeats, method)
    repeated = type(truth).fit(np.repeat(data, repeats, axis=0), method=method)
    assert flatten(weighted.params) == pytest.approx(flatten(truth.params), rel=0.06)
    assert flatten(weighted.params) == pytest.approx(flatten(repeated.params), rel=1e-7)
    assert weighted.estimate.log_likelihood == pytest.approx(repeated.estimate.log_likelihood)


@pytest.mark.parametrize("precision", [0.2, 1e6, 1e10])
def test_extreme_precisions_are_recovered(precision):
    truth = bd.Dirichlet.from_mean([0.2, 0.3, 0.5], precision)
    assert bd.Dirichlet.fit(truth.sample(20_000, seed=0)).alpha == pytest.approx(
        truth.alpha, rel=0.04
    )


def test_a_constant_part_does_no_harm():
    x = [[0.25, 0.25, 0.5], [0.25, 0.5, 0.25], [0.25, 0.125, 0.625]]
    assert bd.Dirichlet.fit(x).alpha == pytest.approx([3.83640, 3.83640, 6.21898], abs=1e-5)


@pytest.mark.parametrize("method", ["mle", "moments"])
@pytest.mark.parametrize(
    ("kinds", "data"),
    [
        (TRUTHS[:2], [[0.2, 0.3, 0.5]]),
        (TRUTHS[:2], [[0.1, 0.2, 0.7]] * 5000),
        (TRUTHS[:2], [[0.2, 0.3, 0.5], [0.5, 0, 0.5]]),
        (TRUTHS[2:], [[2, 3, 5]]),
        (TRUTHS[2:], [[2, 3, 5]] * 9),
        (TRUTHS[2:], [[20, 30, 50], [21, 29, 50], [19, 30, 51]]),
        (TRUTHS[2:], [[4, 0, 0], [0, 5, 0], [0, 0, 2]]),
        (TRUTHS[2:], [[0, 0, 0], [0, 0, 0]]),
    ],
)
def test_no_finite_estimate_is_said_with_a_remedy(kinds, data, method):
    for law in kinds:
        with pytest.raises(bd.DataError, match=r"(?i)no finite estimate exists.*bd\.Mixture"):
            type(law).fit(data, method=method)


@pytest.mark.parametrize("truth", [TRUTHS[0], TRUTHS[2]])
def test_an_empty_part_is_named_and_the_others_fitted(truth):
    data = pd.DataFrame(draw(truth, 200), columns=["a", "b", "c"])
    with pytest.warns(bd.FitWarning, match="ghost"):
        fit = type(truth).fit(data.assign(ghost=0))
    assert fit.alpha[:3] == pytest.approx(type(truth).fit(data).alpha)


def test_an_underdispersed_share_is_named_and_the_others_fitted():
    first = np.array([2, 30, 10, 18, 4, 26])
    counts = pd.DataFrame({"a": first, "b": (40 - first) // 2, "c": (40 - first) // 2})
    with pytest.warns(bd.FitWarning, match="shares of .b."):
        fit = bd.GeneralizedDirichletMultinomial.fit(counts)
    two_parts = bd.DirichletMultinomial.fit(np.column_stack([first, 40 - first]))
    assert [fit.a[0], fit.b[0]] == pytest.approx(two_parts.alpha)
