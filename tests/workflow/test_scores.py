"""Evidence against enumeration, and held-out scores that treat all fits alike."""

from dataclasses import replace
from itertools import product

import dask.array
import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

import bayesdir as bd
from bayesdir.tables import validate
from bayesdir.workflow.validation import Folds
from benchmarks.workloads import mix
from reports.modes import grouped_counts

pytestmark = pytest.mark.filterwarnings("ignore::bayesdir.FitWarning")


def log_joint(counts, labellings, k, concentration):
    """ln p(counts, labels) under flat priors on the components."""
    members = labellings[:, None] == np.arange(k)[:, None]
    alpha, sizes = 1 + members @ counts, members.sum(axis=2)
    own = gammaln(alpha).sum(axis=2) - gammaln(alpha.sum(axis=2)) + gammaln(counts.shape[1])
    own += gammaln(sizes + concentration) - gammaln(concentration)
    orderings = gammaln(counts.sum(axis=1) + 1).sum() - gammaln(counts + 1).sum()
    weights = gammaln(k * concentration) - gammaln(k * concentration + len(counts))
    return own.sum(axis=1) + orderings + weights


def laplace(counts, k, concentration):
    prior = bd.Dirichlet(np.ones(counts.shape[1]))
    return (
        bd.Mixture(k, "multinomial", prior, weight_concentration=concentration)
        .fit_em(counts)
        .laplace
    )


@pytest.mark.parametrize(("k", "concentration"), [(8, 1.0), (3, 10.0), (3, 0.3)])
def test_laplace_is_the_evidence_of_separate_groups(k, concentration):
    counts, labels = grouped_counts(k, 0)
    exact = log_joint(counts, labels[None], k, concentration)[0] + gammaln(k + 1)
    assert laplace(counts, k, concentration) == pytest.approx(-exact, abs=0.01)


def test_and_of_groups_that_overlap():
    counts = np.random.default_rng(0).multinomial(15, np.array([[0.7, 0.3], [0.3, 0.7]] * 8))
    exact = logsumexp(log_joint(counts, np.array(list(product(range(2), repeat=16))), 2, 1.0))
    assert laplace(counts, 2, 1.0) == pytest.approx(-exact, abs=0.5)


def test_a_dask_fit_has_the_evidence_of_all_its_rows(monkeypatch):
    monkeypatch.setattr("bayesdir.em.distributed._SAMPLE_ROWS", 500)
    x, model = mix(6000, 4, 2)[0], bd.Mixture(2, prior=bd.GammaPrior(1.0, 0.1))
    lazy = model.fit_em(dask.array.from_array(x, chunks=(2000, 4)))
    assert lazy.laplace == pytest.approx(model.fit_em(x).laplace, abs=0.1)


def test_the_mode_and_the_posterior_of_one_multinomial_predict_alike():
    rng, model = np.random.default_rng(0), bd.Mixture(1, "multinomial")
    counts = rng.multinomial(1000, rng.dirichlet(np.full(400, 5.0)), 500)
    fits = model.fit_em(counts, estimate="map"), model.fit_mcmc(counts, draws=100, tune=10, cores=1)
    scores = bd.compare(*fits).scores
    assert set(scores["scored_by"]) == {"10-fold"}
    assert scores["elpd_diff"].min() > -1
    unranked = bd.compare(*fits, refit=False)
    assert "predicts best" not in repr(unranked)


def test_reweighted_folds_match_exact_ones_within_their_monte_carlo_error():
    counts = np.random.default_rng(1).multinomial(20, [0.5, 0.3, 0.2], 60)
    prior, z = bd.Dirichlet([1, 1, 1]), []
    exact = bd.Conjugate(prior).fit_exact(counts), bd.Conjugate(prior).fit_em(counts)
    for seed in range(12):
        post = bd.Mixture(1, "multinomial", prior).fit_mcmc(counts, seed, 100, cores=1, tune=5)
        scores = bd.compare({"drawn": post, "exact": exact[0], "em": exact[1]}).scores
        assert scores["dse"].drop(scores.index[0]).min() > 0
        z.append(
            (scores.loc["drawn", "elpd"] - scores.loc["exact", "elpd"])
            / scores.loc["drawn", "mcse"]
        )
    assert 0.4 < np.sqrt(np.mean(np.square(z))) < 2


def test_a_hierarchy_is_compared_with_the_mixture_that_it_equals():
    alleles = bd.datasets.load("alleles")
    scores = bd.compare(bd.Hierarchical().fit_em(alleles), bd.Mixture(1).fit_em(alleles)).scores
    assert scores["elpd"].notna().all()


def histogram():
    x = np.random.default_rng(0).beta(4, 9, 3000)
    counts, edges = np.histogram(x, 25, (0, 1))
    return (edges[1:] - 0.0191)[counts > 0], counts[counts > 0]


def test_a_histogram_is_cross_validated_as_its_rows_would_be():
    bins, counts = histogram()
    weighted = bd.select_k(bins, [1, 2], sample_weight=counts, family="normal").table
    optimism = weighted["cv"] + weighted["log_likelihood"]
    assert optimism.between(0, 3 * weighted["n_parameters"]).all()
    folds = Folds.deal(validate(bins, sample_weight=counts + 0.5), 5, 0)
    assert sum(folds.held(fold, counts + 0.5) for fold in range(5)) == pytest.approx(counts + 0.5)


def test_weights_that_sum_to_one_are_explained():
    bins, counts = histogram()
    with pytest.raises(bd.DataError, match="how many times each row"):
        bd.select_k(bins, sample_weight=counts / counts.sum())


def test_a_subjects_rows_are_held_out_together():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(6), 8)
    table = validate(bd.Dirichlet(500 * rng.dirichlet([5, 5, 5], 6)[subjects]).sample(seed=rng))
    grouped = replace(table, groups=subjects)
    assert (np.ptp(Folds.deal(grouped, 3, 0).of_row.reshape(6, 8), axis=1) == 0).all()
    picks = (bd.select_k(each, [1, 4], "dirichlet").choices["cv"] for each in (table, grouped))
    assert tuple(picks) == (4, 1)


@pytest.mark.parametrize("seed", range(6))
def test_bouguilas_criterion_adds_no_chance_cluster(seed):
    assert bd.bouguila(mix(600, 10, 3, seed)[0]).k == 3


def test_some_start_leads_to_the_optimum():
    counts = bd.datasets.load("twins").iloc[:90, :40]
    assert min(bd.Mixture(3).fit_em(counts, seed).starts_at_optimum for seed in range(3)) >= 1


def test_a_learned_tree_is_held_out_by_refitting_and_a_given_prior_by_reweighting():
    x, short = mix(60, 3, 1)[0], {"draws": 200, "tune": 60, "chains": 1}
    learned = bd.Mixture(1, "dirichlet_tree").fit_mcmc(x, **short)
    given = bd.Mixture(1, prior=bd.MeanPrecisionPrior(1.0)).fit_mcmc(x, **short)
    assert "LOO" in bd.compare(given, refit=False).scores["scored_by"].iloc[0]
    scores = bd.compare(learned, given, folds=3, refit=False).scores
    assert scores["scored_by"].str.contains("3-fold").all()
    assert np.isfinite(scores["elpd"]).all()
