import mpmath as mp
import numpy as np
import pytest

from bayesdir.special import increments


@pytest.mark.parametrize("a", [1e-260, 1e-30, 1e-3, 0.7, 9.5, 300.0, 1e8, 4e12])
def test_increments_match_mpmath(a):
    for count in (1.0, 2.0, 37.0, 1e4, 1e9):
        with mp.workdps(60):
            low, high = mp.mpf(a), mp.mpf(a) + count
            expected = [
                mp.loggamma(high) - mp.loggamma(low),
                mp.psi(0, high) - mp.psi(0, low),
                low**2 * (mp.psi(1, low) - mp.psi(1, high)),
            ]
        found = [
            increments.log_gamma_increment(a, count),
            increments.digamma_increment(a, count),
            increments.scaled_trigamma_decrement(a, count),
        ]
        np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-12, err_msg=str(count))
