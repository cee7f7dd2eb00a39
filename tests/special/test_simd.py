import numpy as np
from numpy.testing import assert_allclose

from bayesdir.special import simd


def test_exp_is_accurate_over_its_range_and_zero_below_it():
    x = np.concatenate([np.linspace(-700, 709, 4001), np.linspace(-1, 1, 1001)])
    assert_allclose([simd.exp(value) for value in x], np.exp(x), rtol=1e-15)
    assert simd.exp(-700.1) == simd.exp(-np.inf) == 0
    assert np.isnan(simd.exp(np.nan))


def test_log_is_accurate_for_every_size_and_near_one():
    x = np.concatenate([np.logspace(-307, 308, 4001), 1 + np.linspace(-1e-9, 1e-9, 11)])
    assert_allclose([simd.log(value) for value in x], np.log(x), rtol=1e-15)
    assert np.isnan([simd.log(np.inf), simd.log(np.nan)]).all()


def test_log1p_keeps_tiny_arguments():
    x = np.concatenate([np.logspace(-300, 300, 1201), -np.logspace(-300, -1e-9, 1201)])
    assert_allclose([simd.log1p(value) for value in x], np.log1p(x), rtol=1e-15)
