"""Whatever comes in, the outcome is a sound table or a DataError."""

import contextlib
import gzip
import io
import random
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from bayesdir import DataError, FitWarning, datasets
from bayesdir.tables import match, validate
from bayesdir.tables.reading.cells import read_cell

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
KINDS = ["auto", "proportions", "counts", "real"]
SCRAPS = [
    *(bytes([byte]) for byte in b",;\t\n\r\"' -.%<#=0\x00\xff"),
    *b"Total Taxa id NA bdl inf -inf 1e308 1e999 1,234 1.234 <0.01 depth % Mean".split(),
]


@contextlib.contextmanager
def result_or_refusal():
    with warnings.catch_warnings(), contextlib.suppress(DataError):
        warnings.simplefilter("ignore", FitWarning)
        yield


def assert_sound(table):
    assert table.values.shape == (len(table.row_names), len(set(table.parts)))
    assert np.isfinite(table.values).all()
    assert table.kind == "real" or (table.values >= 0).all()
    if table.kind == "proportions":
        np.testing.assert_allclose(table.values.sum(axis=1), 1, rtol=1e-13)
    if table.kind == "counts":
        np.testing.assert_array_equal(table.values, np.rint(table.values))


@seeded
@given(arrays(float, array_shapes(min_side=0, max_dims=2)), st.sampled_from(KINDS), st.booleans())
def test_any_array(values, kind, as_frame):
    with result_or_refusal():
        table = validate(pd.DataFrame(values) if as_frame else values, kind)
        assert_sound(table)
        np.testing.assert_allclose(match(table.frame(), table).values, table.values, atol=1e-15)


@seeded
@given(st.integers(0, 10**12), st.integers(0, 99), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_grouped_numbers_keep_their_value(whole, cents, marks):
    plain = f"{whole:,}.{cents:02}"
    written = plain.translate(str.maketrans(".,", marks))
    assert read_cell(written, None)[0] == float(plain.replace(",", ""))


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        data[start : start + rng.choice([0, 1, 3, 30])] = rng.choice(SCRAPS)
    return bytes(data)


def assembled(rng):
    width, delimiter = rng.randint(1, 4), rng.choice([b",", b";", b"\t"])
    cells = [b"", b"a", b"b", b"1", b"2", b"0.5", b"50"] * 5 + SCRAPS
    return b"\n".join(delimiter.join(rng.choices(cells, k=width)) for _ in range(rng.randint(1, 6)))


@pytest.mark.parametrize("seed", range(4))
def test_fuzzed_files(read, seed):
    rng = random.Random(seed)
    names = ["arctic_lake", "alleles", "blood_samples"]
    samples = [datasets.path(name).read_bytes()[:400] for name in names]
    lake, workbook = pd.read_csv(datasets.path("arctic_lake")), io.BytesIO()
    lake.to_excel(workbook)
    samples += [lake.to_parquet(), gzip.compress(samples[0], mtime=0), workbook.getvalue()]
    overrides = [{}, {}, {"transpose": True}, {"close": True}, {"missing": "drop"}, {"header": 2}]
    n_read = 0
    for _ in range(200):
        data = damaged(rng.choice(samples), rng) if rng.random() < 0.5 else assembled(rng)
        with result_or_refusal():
            assert_sound(read(data, kind=rng.choice(KINDS), **rng.choice(overrides)))
            n_read += 1
    assert n_read > 5
