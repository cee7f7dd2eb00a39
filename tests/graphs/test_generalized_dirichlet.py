import numpy as np
import pymc as pm
import pytest
from pymc.distributions.distribution import support_point
from pymc.logprob.utils import ParameterValueError
from scipy import special, stats

import bayesdir as bd

A, B = np.array([2, 0.7, 3]), np.array([4, 6, 1.2])
EXACT = bd.GeneralizedDirichlet(A, B)
QUICK = {"mode": "FAST_COMPILE"}


def dist(a=A, b=B, **options):
    return bd.graphs.GeneralizedDirichlet.dist(a, b, **options)


def test_log_density_equals_numpys():
    x = np.vstack([EXACT.sample(5, seed=0), [0.5, 0.6, 0.7, 0.1]])
    assert pm.logp(dist(), x).eval(**QUICK) == pytest.approx(EXACT.logpdf(x))
    two_parts = pm.logp(dist([2.5], [4]), [0.25, 0.75]).eval(**QUICK)
    assert two_parts == pytest.approx(stats.beta.logpdf(0.25, 2.5, 4))


def test_bad_parameters_are_refused():
    with pytest.raises(ParameterValueError):
        pm.logp(dist(-A), EXACT.mean()).eval(**QUICK)
    with pytest.raises(bd.DataError, match="one value each"):
        dist(A, B[:2])


def test_compiled_draws_have_the_law_even_for_tiny_parameters():
    x, tiny = pm.draw([dist(size=20_000), dist(A * 1e-4, B * 1e-4, size=2000)], random_seed=0)
    assert stats.ks_2samp(x, EXACT.sample(20_000, seed=0)).pvalue.min() > 1e-3
    np.testing.assert_allclose(tiny.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("a", "options", "shape"),
    [
        (A, {}, (4,)),
        (A, {"shape": (5, 4)}, (5, 4)),
        ([A, A], {}, (2, 4)),
        ([A, A], {"size": (3, 2)}, (3, 2, 4)),
    ],
)
def test_shapes_and_support_point(a, options, shape):
    variable = dist(np.array(a), **options)
    assert pm.draw(variable, random_seed=0, **QUICK).shape == shape
    assert support_point(variable).eval(**QUICK) == pytest.approx(
        np.broadcast_to(EXACT.mean(), shape)
    )


def test_as_a_likelihood_with_random_parameters():
    x = EXACT.sample(6, seed=1)
    with pm.Model() as model:
        a = pm.HalfFlat("a", shape=3, default_transform=None)
        bd.graphs.GeneralizedDirichlet("x", a, B, observed=x)
    assert model.compile_logp(**QUICK)({"a": A}) == pytest.approx(EXACT.logpdf(x).sum())
    slope = (EXACT.sticks.mean_log()[:, 0] * -6) + np.log(x / x[:, ::-1].cumsum(1)[:, ::-1]).sum(0)[
        :3
    ]
    assert model.compile_dlogp(**QUICK)({"a": A}) == pytest.approx(slope)


def test_as_a_mixture_component():
    x, both = EXACT.sample(6, seed=1), bd.GeneralizedDirichlet([A, B], [B, A])
    mixture = pm.Mixture.dist([0.3, 0.7], dist(both.a.copy(), both.b.copy()))
    expected = special.logsumexp(both.logpdf(x[:, None]), b=[0.3, 0.7], axis=1)
    assert pm.logp(mixture, x).eval(**QUICK) == pytest.approx(expected)
