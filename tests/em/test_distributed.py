"""Dask arrays give the in-memory answer, on a cluster of two processes."""

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy import sparse

import bayesdir as bd
from bayesdir.em import distributed
from benchmarks.workloads import mix, sparse_counts


@pytest.fixture(scope="module", autouse=True)
def cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, processes=True, **options) as local, Client(local):
        yield


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(distributed, "_SAMPLE_ROWS", 1500)


def with_one_late_zero():
    x = mix(6000, 4, 2)[0]
    x[5990] = 0.5, 0.25, 0.25, 0
    return x


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (mix(6000, 4, 2)[0], {}),
        (with_one_late_zero(), {}),
        (with_one_late_zero(), {"zeros": "rounded"}),
        (sparse_counts(3000, 6, 2, spread=1.5)[0].toarray(), {}),
    ],
    ids=["proportions", "absent", "rounded", "counts"],
)
def test_fit_and_scores_equal_the_in_memory_ones(data, settings):
    model, chunked = bd.Mixture(2, **settings), da.from_array(data, chunks=(1100, 2))
    fit, expected = model.fit_em(chunked), model.fit_em(data)
    assert fit.converged
    assert fit.table.n_rows < len(data)
    assert fit.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-5)
    assert fit.bic == pytest.approx(expected.bic, abs=1e-4)
    np.testing.assert_allclose(fit.alpha, expected.alpha, rtol=1e-3)
    np.testing.assert_allclose(fit.score_samples(chunked).compute(), fit.score_samples(data))
    np.testing.assert_allclose(fit.predict_proba(chunked).compute(), fit.predict_proba(data))


def test_weights_are_used():
    x, weights = mix(4000, 3, 2)[0], np.random.default_rng(0).integers(1, 5, 4000)
    fit = bd.Mixture(2).fit_em(da.from_array(x, chunks=1000), sample_weight=weights)
    expected = bd.Mixture(2).fit_em(x, sample_weight=weights)
    assert fit.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-5)


def test_a_bad_cell_is_named():
    x = mix(4000, 3, 2)[0]
    x[3100, 1] = np.nan
    with pytest.raises(bd.DataError, match="Row 3100, column 1"):
        bd.Mixture(2).fit_em(da.from_array(x, chunks=1000))


@pytest.mark.parametrize("chunk", [sparse.csr_matrix, sparse.csr_array, np.asarray])
def test_sparse_and_empty_chunks(chunk):
    counts = sparse_counts(3000, 6, 2, spread=1.5)[0].toarray()
    counts[1000:1100] = 0
    chunked = da.from_array(counts, chunks=((0, 1000, 100, 0, 1900), 6)).map_blocks(chunk)
    fit, expected = bd.Mixture(2).fit_em(chunked), bd.Mixture(2).fit_em(counts)
    assert sparse.issparse(fit.table.values) == (chunk is not np.asarray)
    assert fit.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-5)
    np.testing.assert_allclose(fit.score_samples(chunked).compute(), fit.score_samples(counts))
    np.testing.assert_allclose(fit.predict_proba(chunked).compute(), fit.predict_proba(counts))
    with pytest.raises(bd.DataError, match="empty"):
        bd.Mixture(2).fit_em(da.zeros((0, 6)))
