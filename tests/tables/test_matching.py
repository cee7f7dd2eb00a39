import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from bayesdir import DataError, FitWarning, datasets, read_table
from bayesdir.tables import match, read_new_rows, validate

RAW = pd.read_csv(datasets.path("arctic_lake"))
LAKE = validate(read_table(RAW))
REFERENCE = replace(LAKE, values=None, row_names=None)  # all that a saved fit needs to keep


@pytest.mark.parametrize(
    "new",
    [
        RAW,
        RAW[["clay", "depth", "sand", "silt"]].assign(note="x", gap=np.nan),
        RAW.assign(depth=np.nan),
        RAW.astype(str),
        RAW.to_numpy(),
        RAW.to_numpy()[:, :3] * 100,
        pd.DataFrame(RAW.to_numpy()[:, :3]),
        validate(RAW[["silt", "clay", "sand"]]),
        LAKE,
    ],
)
def test_every_form_of_the_same_rows(new):
    table = match(new, REFERENCE)
    assert table.parts == LAKE.parts
    assert_allclose(table.values, LAKE.values)


@pytest.mark.parametrize("new", [[0.775, 0.195, 0.03], RAW.iloc[0][::-1], RAW.iloc[0].to_dict()])
def test_one_row(new):
    assert_allclose(match(new, REFERENCE).values, LAKE.values[:1])


def test_one_column_references_take_many_rows():
    assert_array_equal(match([1, 2, 3], validate([0.5, 9], "real")).values, [[1], [2], [3]])
    beta = validate([0.2, 0.4, 0.5])
    for new in ([0.1, 0.9], pd.Series([0.1, 0.9], name="p"), [[0.1, 0.9], [0.9, 0.1]]):
        assert_allclose(match(new, beta).values, [[0.1, 0.9], [0.9, 0.1]])


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (RAW.drop(columns="silt"), "no column named 'silt'"),
        (RAW.rename(columns={"silt": "mud"}), "no column named 'silt'"),
        ([[0.5, 0.5]], "2 columns, but the fit has 3 parts"),
        ([[0.5, 0.6, 0.7]], "--close"),
        ([[0.5, np.nan, 0.5]], "column 'silt' is missing"),
    ],
)
def test_refusals(new, cause):
    with pytest.raises(DataError, match=cause):
        match(new, REFERENCE)


def test_row_somewhat_off_the_total_is_closed_with_a_warning():
    with pytest.warns(FitWarning, match="divided by its sum"):
        assert_allclose(match([0.55, 0.33, 0.22], REFERENCE).values, [[0.5, 0.3, 0.2]])


def test_zero_parts_of_new_rows_are_kept():
    new = pd.DataFrame({"sand": [0.5], "silt": [0.5], "clay": [0.0]})
    with pytest.warns(FitWarning):
        validated = validate(new)
    for form in (new, validated):
        assert_array_equal(match(form, REFERENCE).values, new)


def test_part_that_the_fit_left_out():
    with pytest.warns(FitWarning):
        reference = validate([[0.2, 0, 0.8], [0.6, 0, 0.4]])
    assert_allclose(match([[0.3, 0, 0.7]], reference).values, [[0.3, 0.7]])
    with pytest.warns(FitWarning, match="contain '1'"):
        assert_allclose(match([[0.1, 0.5, 0.4]], reference).values, [[0.2, 0.8]])


def test_integer_column_names_are_names():
    frame = pd.DataFrame([[1, 2, 7]])
    assert_array_equal(match(frame, validate(frame[[2, 0, 1]])).values, [[7, 1, 2]])


def test_counts():
    reference = validate({"a": [1, 2], "b": [3, 0]})
    assert sparse.issparse(match(sparse.coo_array([[40, 60], [0, 0]]), reference).values)
    with pytest.raises(DataError, match="whole numbers"):
        match([0.4, 0.6], reference)


def test_new_file_in_either_orientation():
    twins = validate(datasets.load("twins"))
    assert_array_equal(read_new_rows(datasets.path("twins"), twins).values, twins.values)
    upright = twins.frame().iloc[:3, ::-1].to_csv()
    assert_array_equal(read_new_rows(io.StringIO(upright), twins).values, twins.values[:3])


@pytest.mark.parametrize("form", ["frame", "sparse", "file", "transposed file"])
def test_part_that_new_counts_lack_is_zero_and_named(form):
    reference = validate({"a": [1, 2], "b": [3, 0], "c": [4, 4]})
    new = pd.DataFrame({"c": [5, 6], "z": [9, 9], "a": [7, 8]}, index=["u", "v"])
    with pytest.warns(FitWarning, match="lack 'b', which were taken as 0. The fit has no 'z'"):  # noqa: PT031
        if "file" in form:
            text = (new if form == "file" else new.T).to_csv()
            table = read_new_rows(io.StringIO(text), reference)
        else:
            table = match(new if form == "frame" else new.astype("Sparse[int]"), reference)
    assert_array_equal(table.dense(), [[7, 0, 5], [8, 0, 6]])


def test_new_counts_that_share_no_part_are_refused():
    reference = validate({"a": [1, 2], "b": [3, 0]})
    with pytest.raises(DataError, match="no column named 'a', 'b'"):
        match({"x": [1], "y": [2]}, reference)
    with pytest.raises(DataError, match="no column named 'a', 'b'"):
        read_new_rows(io.StringIO("x,y\n1,2\n"), reference)


def test_new_rows_keep_their_numeric_names():
    content = "id,a,b\n71,.5,.5\n15,.2,.8\n"
    reference = validate(read_table(io.StringIO(content)))
    assert read_new_rows(io.StringIO(content), reference).row_names.tolist() == [71, 15]
