import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from bayesdir import DataError, FitWarning, datasets, read_table
from bayesdir.tables import limits, validate

SHARES = np.random.default_rng(0).dirichlet([2, 3, 4], 50)
COUNTS = np.random.default_rng(0).poisson([3, 20, 8], (50, 3))


@pytest.mark.parametrize("scale", [1, 0.999, 100.1, 1e6, 24])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_with_a_common_total_are_closed(scale, dtype):
    table = validate((scale * SHARES).astype(dtype))
    assert (table.kind, table.values.dtype) == ("proportions", np.float64)
    assert_allclose(table.values, SHARES, rtol=1e-6)
    assert_allclose(table.values.sum(axis=1), 1, rtol=1e-14)


@pytest.mark.parametrize(
    ("data", "kind", "cause"),
    [
        ([[0.5, 0.6, 0.7]], "proportions", "--close"),
        (COUNTS, "proportions", "--close"),
        (SHARES, "counts", "row 1 .*column '0' is 0.*--family dirichlet"),
        ([[0.5, 0.5], [0, 0]], "proportions", "zero in row 2"),
        ([[1, 2], [3, np.nan]], "real", "row 2 .*column '1' is missing"),
        ([[1, 2], [3, None]], "auto", "row 2 .*column '1' is missing"),
        (np.ma.masked_equal([[1, 2], [3, 9]], 9), "auto", "row 2 .*column '1' is missing"),
        (sparse.csr_array([[0, 0], [0, -1.0]]), "auto", "row 2 .*column '1' is negative"),
        (sparse.csr_array([[0, 1], [0.5, 0]]), "counts", "row 2 .*column '0' is 0.5"),
        ([[1e308, 1e308]], "auto", "too large"),
        ([[1e17, 1]], "counts", "too many"),
        ([[1, 2], [3]], "auto", "differ in length"),
        (np.ones((2, 2, 2)), "auto", "shape"),
        (np.ones((2, 2), complex), "auto", "real numbers"),
        ([], "auto", "empty"),
        (pd.DataFrame(), "auto", "empty"),
        ("oils.csv", "auto", "read_table"),
        ([1.5, 20.0], "auto", "--family normal"),
        ([[1.0, 0.0], [1.0, 0.0]], "proportions", "Only one part"),
        (np.broadcast_to(1, (10**6, 10**5)), "auto", "cells are more than the limit"),
    ],
)
def test_refusals_name_the_cause(data, kind, cause):
    with pytest.raises(DataError, match=cause):
        validate(data, kind)


def test_one_dimensional_input_depends_on_the_kind():
    assert_allclose(validate([0.2, 0.7]).values, [[0.2, 0.8], [0.7, 0.3]])
    assert_array_equal(validate([2, -7], "real").values, [[2], [-7]])
    tally = validate(pd.Series({"red": 2, "blue": 7}).rename_axis("taxon"))
    assert (tally.parts, tally.values.tolist()) == (("red", "blue"), [[2, 7]])


def test_small_integers_do_not_overflow():
    pixel = np.array([[200, 150, 120]], np.uint8)
    assert_allclose(validate(pixel, close=True).values, pixel / 470)


def test_sparse_counts_stay_sparse_and_the_input_is_untouched():
    given = sparse.csr_matrix(([1.0, 2.0, 0.0], [1, 1, 0], [0, 3] + [3] * 9999), (10000, 500000))
    table = validate(given)
    assert isinstance(table.values, sparse.csr_array)
    assert (table.values.data.tolist(), given.nnz) == ([3], 3)
    with pytest.raises(DataError, match="limit"):
        table.dense()


def test_sparse_frame_stays_sparse():
    table = validate(pd.DataFrame(COUNTS, columns=list("abc")).astype(pd.SparseDtype(int, 0)))
    assert sparse.issparse(table.values)
    assert_array_equal(table.frame()[["a", "b", "c"]], COUNTS)


def test_large_closed_array_is_shared_and_a_small_one_is_not():
    large = np.tile(SHARES, (8000, 1))
    assert np.shares_memory(validate(large).values, large)
    assert not np.shares_memory(validate(SHARES).values, SHARES)


def test_part_that_is_always_zero():
    with pytest.warns(FitWarning, match="left out of the fit: '3'"):
        assert_allclose(validate(np.pad(SHARES, [(0, 0), (0, 1)])).values, SHARES)
    counts = validate(np.pad(COUNTS, [(0, 1), (0, 1)]))
    assert counts.values.shape == (51, 4)
    assert "kept: '3'" in counts.notes[-1]


def test_weights_follow_their_rows():
    table = validate(SHARES, sample_weight=np.arange(50))
    assert validate(table) is table
    taken = table.take([7, 2])
    assert (taken.total_weight, taken.row_names.tolist()) == (9, [7, 2])


@pytest.mark.parametrize("weights", [[1], [1, -1], [1, np.nan], [0, 0], ["a", "b"]])
def test_bad_weights(weights):
    with pytest.raises(DataError, match="sample_weight"):
        validate(SHARES[:2], sample_weight=weights)


@pytest.mark.parametrize("name", ["olive_oils", "arctic_lake", "twins", "alleles"])
def test_frame_from_pandas_reads_like_its_file(name):
    frame = read_table(pd.read_csv(datasets.path(name)))
    table, expected = validate(frame), validate(datasets.load(name))
    assert table.parts == expected.parts
    assert_allclose(table.values, expected.values)


@pytest.mark.parametrize("n_parts", [3, 8, 40])
@pytest.mark.parametrize("total", [1, 100])
@pytest.mark.parametrize("seed", range(3))
def test_covariates_are_found_wherever_they_stand(n_parts, total, seed):
    rng = np.random.default_rng(seed)
    parts = pd.DataFrame(rng.dirichlet(rng.uniform(0.1, 5, n_parts), 80).round(4) * total)
    frame = parts.add_prefix("p").assign(
        u=rng.uniform(size=80), v=rng.integers(2, size=80), w=rng.normal(size=80), y=2020
    )
    table = validate(read_table(frame[rng.permutation(frame.columns)]))
    assert set(table.parts) == {f"p{j}" for j in range(n_parts)}


@pytest.mark.parametrize("n_rows", [2, 5, 30])
def test_counts_lose_no_column_to_a_chance_total(n_rows):
    for seed in range(20):
        counts = np.random.default_rng(seed).poisson(25, (n_rows, 10))
        assert_array_equal(read_table(pd.DataFrame(counts).add_prefix("p")), counts)


def test_sum_and_counter_beside_counts_are_left_out():
    frame = pd.DataFrame(COUNTS, columns=list("abc")).assign(n=COUNTS.sum(axis=1), t=range(50))
    assert list(read_table(frame)) == ["a", "b", "c"]


def test_counted_words_are_not_taken_for_covariates():
    words = [f"a{j}" for j in range(20)] + ["time", "group"] + [f"z{j}" for j in range(20)]
    counts = np.random.default_rng(0).poisson(1, (9, 42))
    assert list(read_table(pd.DataFrame(counts, columns=words))) == words


def test_a_fit_takes_every_numeric_column_and_keeps_the_rest_as_metadata():
    words = ["love", "time", "day", "war", "year", "class"]
    frame = pd.DataFrame(np.tile(COUNTS, 2), columns=words).assign(author=list("ab" * 25))
    table = validate(frame.astype({"day": object}))
    assert (table.parts, list(table.metadata)) == (tuple(words), ["author"])
    assert_array_equal(table.values, frame[words])


def test_a_fit_refuses_numbers_held_as_text_and_read_table_reads_them():
    frame = pd.DataFrame({"a": [60.5, 20.0], "b": [39.5, 70.0], "c": ["<0.1", "10"]})
    with pytest.raises(DataError, match=r"'c' holds numbers as text.*read_table"):
        validate(frame)
    assert_allclose(validate(read_table(frame)).values, [[0.605, 0.395, 0], [0.2, 0.7, 0.1]])


def test_what_a_frame_remembers_cannot_mislead():
    lavas, alleles = datasets.load("skye_lavas"), datasets.load("alleles")
    assert validate(lavas.iloc[:5]).kind == "proportions"
    assert not any("23 rows" in note for note in validate(lavas.iloc[:5]).notes)
    assert validate(lavas, "counts").kind == "counts"
    with pytest.raises(DataError, match="--close"):
        validate(lavas[["A", "F"]])
    for frame in (alleles, datasets.load("old_faithful")):
        assert validate(frame.div(frame.sum(axis=1), axis=0)).kind == "proportions"
    assert validate(datasets.load("galaxies") / 1000).kind == "real"


@pytest.mark.parametrize(
    ("check", "allowed", "refused"),
    [
        (limits.check_shape, (11_000_000, 3), (10**9, 1)),
        (limits.check_k, (30,), (10**6,)),
        (limits.check_k, (np.int64(1),), (2.5,)),
        (limits.check_draws, (1000, 4, 150_000), (10**6, 4, 150_000)),
        (limits.check_draws, (1,), (0,)),
    ],
)
def test_limits(check, allowed, refused):
    check(*allowed)
    with pytest.raises(DataError):
        check(*refused)


def test_validation_loads_no_reader():
    code = "import sys, bayesdir.tables as t; t.match([1, 2], t.validate([3, 4]))\n"
    code += "print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"bayesdir.tables.reading", "python_calamine", "numba"} & set(loaded)
