import mpmath as mp
import numpy as np
import pytest

from bayesdir.special import gamma


@pytest.mark.parametrize("x", [1e-150, 1e-8, 0.3, 1.0, 1.4616, 9.999, 10.0, 57.0, 1e6, 1e15])
def test_log_gamma_and_its_derivatives_match_mpmath(x):
    assert gamma.log_gamma(x) == pytest.approx(float(mp.loggamma(x)), rel=1e-14, abs=1e-14)
    assert gamma.digamma(x) == pytest.approx(float(mp.psi(0, x)), rel=1e-14, abs=2e-15)
    assert gamma.scaled_trigamma(x) == pytest.approx(float(x * mp.psi(1, x) * x), rel=1e-14, abs=0)


@pytest.mark.parametrize("x", [gamma.ASYMPTOTIC, 25.0, 1e4, 1e12])
def test_the_series_give_the_remainders_without_cancellation(x):
    with mp.workdps(60):
        z = mp.mpf(x)
        stirling = mp.loggamma(z) - (z - 0.5) * mp.log(z) + z - mp.log(2 * mp.pi) / 2
        expected = [float(stirling), float(mp.log(z) - mp.psi(0, z)), float(mp.psi(1, z) - 1 / z)]
    found = [gamma.stirling_series(x), gamma.digamma_series(x), gamma.trigamma_series(x)]
    np.testing.assert_allclose(found, expected, rtol=1e-13)
