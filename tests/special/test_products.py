"""The products of a pass against NumPy's, on both sides of each size at which the loops change."""

import numpy as np
import pytest

from bayesdir.special.products import add_weighted, combine


@pytest.mark.parametrize("components", [1, 3, 6, 13])
@pytest.mark.parametrize("features", [0, 2, 6, 7, 11])
@pytest.mark.parametrize("count", [5, 64, 95])
def test_they_are_matrix_products(components, features, count):
    rng, rows = np.random.default_rng(0), (np.uint64(3), np.uint64(count))
    dense, terms = rng.normal(size=(features, 100)), rng.normal(size=(components, 1 + features))
    design = np.vstack([np.ones(count), dense[:, 3 : 3 + count]])
    block, sums = np.full((components + 1, 100), np.nan), terms.copy()
    combine(block, terms, dense, *rows)
    assert block[:-1, :count] == pytest.approx(terms @ design)
    assert np.isnan(block[:, count:]).all()
    assert np.isnan(block[-1]).all()
    add_weighted(sums, block, dense, *rows)
    assert sums == pytest.approx(terms + terms @ design @ design.T)
