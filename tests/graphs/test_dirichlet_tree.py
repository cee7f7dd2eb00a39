import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions.distribution import support_point
from scipy import special, stats

import bayesdir as bd
from bayesdir.graphs.dirichlet_tree import SplitTransform
from bayesdir.special.differences import jacobian
from tests.cases import CASES

TREE = bd.Tree((((3, (1, 4, 0)), 5), 2))
ALPHA = np.array([6, 3, 5, 1, 9, 14, 2, 0.7, 4])
EXACT = bd.DirichletTree(TREE, ALPHA)
QUICK = {"mode": "FAST_COMPILE"}


def dist(alpha=ALPHA, **options):
    return bd.graphs.DirichletTree.dist(TREE, alpha, **options)


def test_density_mean_and_draws_equal_numpys():
    x = np.vstack([EXACT.sample(5, seed=0), np.full(6, 0.5)])
    assert pm.logp(dist(), x).eval(**QUICK) == pytest.approx(EXACT.logpdf(x))
    assert support_point(dist(shape=(2, 6))).eval(**QUICK)[1] == pytest.approx(EXACT.mean())
    draws = pm.draw(dist(size=20_000), random_seed=0, **QUICK)
    assert stats.ks_2samp(draws, EXACT.sample(20_000, seed=0)).pvalue.min() > 1e-3
    with pytest.raises(bd.DataError, match="9 branches"):
        dist(ALPHA[:6])


def test_as_a_mixture_component():
    x, both = EXACT.sample(6, seed=1), bd.DirichletTree(TREE, [ALPHA, ALPHA[::-1]])
    mixture = pm.Mixture.dist([0.3, 0.7], dist(both.alpha.copy()), size=6)
    expected = special.logsumexp(both.logpdf(x[:, None]), b=[0.3, 0.7], axis=1)
    assert pm.logp(mixture, x).eval(**QUICK) == pytest.approx(expected)
    assert pm.draw(mixture, random_seed=0, **QUICK).shape == (6, 6)


def test_the_transform_inverts_and_has_the_jacobian_of_its_differences():
    transform, x = SplitTransform(TREE), EXACT.sample(seed=0)
    odds = transform.forward(x).eval(**QUICK)

    def backward(values):
        return transform.backward(pt.as_tensor(values)).eval(**QUICK)

    assert backward(odds) == pytest.approx(x)
    volume = np.linalg.slogdet(jacobian(backward, odds)[:, :-1])[1]
    assert transform.log_jac_det(pt.as_tensor(odds)).eval(**QUICK) == pytest.approx(volume)


def test_a_generalized_dirichlet_takes_its_length_from_the_models_coordinates():
    with pm.Model(coords={"stick": range(3), "part": range(4)}):
        a = pm.Gamma("a", 2, 1, dims="stick")
        p = bd.graphs.GeneralizedDirichlet("p", a, a, dims="part")
    assert pm.draw(p, random_seed=0, **QUICK).sum() == pytest.approx(1)


def test_a_mixtures_prior_draws_are_those_of_its_family():
    case = CASES["tree_counts"]
    model = bd.Mixture(1, **case.settings).to_pymc(case.table)
    theirs = pm.draw(model["alpha"], 1500, random_seed=0, **QUICK)[:, 0]
    ours = np.exp(case.family.draw_prior(np.random.default_rng(0), 20_000))
    assert stats.ks_2samp(theirs, ours).pvalue.min() > 1e-3
    assert stats.ks_2samp(theirs, 1.3 * ours).pvalue.min() < 1e-6
