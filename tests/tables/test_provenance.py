"""What `read_table` knows about the rows reaches a fit of any selection of them."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesdir import DataError, FitWarning, read_table
from bayesdir.tables import match, validate

ASSAYS = """subject,a,b,c
ann,60.5,39.3,<0.1
bob,50.5,45.5,4.5
ann,20.2,<0.5,79.1
cy,10.1,30.3,59.9
"""
RECORDED = np.array([[60.5, 39.3, 0], [50.5, 45.5, 4.5], [20.2, 0, 79.1], [10.1, 30.3, 59.9]])
LIMITS = np.array([[0, 0, 0.1], [0, 0, 0], [0, 0.5, 0], [0, 0, 0]])
SUBJECTS = np.array(["ann", "bob", "ann", "cy"])


def assays(**overrides):
    return read_table(io.StringIO(ASSAYS), groups="subject", **overrides)


def assert_rows(table, rows):
    assert_allclose(table.values * table.sums[:, None], RECORDED[rows])
    assert_allclose(table.detection_limits * table.sums[:, None], LIMITS[rows])
    assert table.metadata["subject"].tolist() == SUBJECTS[rows].tolist()
    assert table.metadata.index.equals(table.row_names)
    assert_array_equal(table.groups, np.array([0, 1, 0, 2])[rows])


@pytest.mark.parametrize("close", [False, True])
@pytest.mark.parametrize(
    ("select", "rows"),
    [
        (lambda frame: frame, [0, 1, 2, 3]),
        (lambda frame: pickle.loads(pickle.dumps(frame)), [0, 1, 2, 3]),
        (lambda frame: frame.iloc[[2, 2, 1]], [2, 2, 1]),
        (lambda frame: frame[frame.c > 0].reset_index(drop=True), [1, 2, 3]),
        (lambda frame: frame.sort_values("a", ignore_index=True), [3, 2, 1, 0]),
        (lambda frame: validate(frame).take([3, 0]), [3, 0]),
    ],
)
def test_selected_rows(close, select, rows):
    frame = assays(close=close)
    assert_rows(validate(select(frame)), rows)
    assert_rows(match(select(frame), validate(frame)), rows)


def test_limits_follow_their_parts_and_their_scale():
    whole = validate(assays())
    assert_allclose(validate(assays() / 100).detection_limits, whole.detection_limits)
    assert_rows(match(validate(assays()[["c", "a", "b"]]), whole), [0, 1, 2, 3])
    pair = validate(assays()[["a", "c"]], close=True)
    assert pair.detection_limits[0, 1] == pytest.approx(0.1 / 60.5)


def test_an_edit_leaves_the_record_alone():
    frame = assays()
    kept = frame.copy()
    frame.loc[0, "c"] = 0.2
    assert_array_equal(validate(frame).detection_limits[0], 0)
    assert_rows(validate(kept), [0, 1, 2, 3])


def test_rows_that_cannot_be_traced_lose_their_limits_aloud():
    with pytest.warns(FitWarning, match="lost its detection limits"):
        table = validate(assays().iloc[1:].reset_index(drop=True) / 100)
    assert table.metadata is None


def test_frame_can_still_be_saved_and_joined():
    frame = assays()
    assert_array_equal(pd.read_parquet(io.BytesIO(frame.to_parquet())), RECORDED)
    assert_rows(validate(pd.concat([frame[2:], frame[:1]])), [2, 3, 0])


def test_other_kinds():
    assert validate([[1, 2], [3, 4]]).sums is None
    assert_allclose(validate(assays(), "real").values, RECORDED + 0.65 * LIMITS)
    with pytest.raises(DataError, match="column 'b' gives a limit"):
        read_table(io.StringIO("a,b\n3,<5\n4,9\n"), kind="counts")
