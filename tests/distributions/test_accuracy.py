"""Nine digits on random hard cases: alpha from 1e-8 to 1e12, counts to 1e9."""

import mpmath as mp
import numpy as np
import pytest

import bayesdir as bd

CASES = 60


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(90):
        yield


def exact(values):
    return [mp.mpf(float(value)) for value in values]


def log_beta(alpha):
    return mp.fsum(map(mp.loggamma, alpha)) - mp.loggamma(mp.fsum(alpha))


def mean_log(alpha):
    whole = mp.digamma(mp.fsum(alpha))
    return [mp.digamma(a) - whole for a in alpha]


def entropy(alpha):
    return log_beta(alpha) - mp.fdot([a - 1 for a in alpha], mean_log(alpha))


def log_density(alpha, x):
    total = mp.fsum(x)
    return mp.fdot([a - 1 for a in alpha], [mp.log(v / total) for v in x]) - log_beta(alpha)


def log_moment(alpha, powers):
    return log_beta([a + n for a, n in zip(alpha, powers, strict=True)]) - log_beta(alpha)


def log_mass(alpha, counts):
    orderings = mp.loggamma(mp.fsum(counts) + 1) - mp.fsum(mp.loggamma(z + 1) for z in counts)
    return orderings + log_moment(alpha, counts)


def alphas(seed, fewest=2):
    """Half have parts of like size, and half have parts of any size."""
    rng = np.random.default_rng(seed)
    for case in range(CASES):
        parts = rng.integers(fewest, 7)
        powers = rng.uniform(-8, 12, parts) if case % 2 else rng.uniform(-7, 11) + rng.random(parts)
        yield 10**powers, rng


def agrees(value, reference):
    assert value == pytest.approx(np.array(reference, dtype=float), rel=1e-9, abs=0)


def test_log_density_at_typical_and_arbitrary_points():
    for alpha, rng in alphas(1):
        d = bd.Dirichlet(alpha)
        for x in (np.maximum(d.sample(seed=rng), 1e-200), rng.dirichlet(np.ones(len(alpha)))):
            agrees(d.logpdf(x), log_density(exact(alpha), exact(x)))


def test_log_mass_and_sequence_evidence():
    for alpha, rng in alphas(2):
        d, total = bd.DirichletMultinomial(alpha), int(10 ** rng.uniform(0, 9))
        arbitrary = rng.multinomial(total, rng.dirichlet(np.ones(len(alpha))))
        for counts in (d.sample(total, seed=rng), arbitrary):
            agrees(d.logpmf(counts), log_mass(exact(alpha), exact(counts)))
            sequence = d.prior.log_evidence(counts, ordered=True)
            agrees(sequence, log_moment(exact(alpha), exact(counts)))


def test_entropy_and_mean_log():
    for alpha, _ in alphas(3):
        agrees(bd.Dirichlet(alpha).entropy(), entropy(exact(alpha)))
        agrees(bd.Dirichlet(alpha).mean_log(), mean_log(exact(alpha)))


def test_divergence_to_near_scaled_and_far_neighbours():
    for alpha, rng in alphas(4):
        near = alpha * (1 + 10 ** rng.uniform(-9, -1) * rng.normal(size=len(alpha)))
        largest_moved = np.where(alpha == alpha.max(), 2 * alpha, alpha)
        for beta in (near, 3 * alpha, largest_moved, 10 ** rng.uniform(-8, 12, len(alpha))):
            a, b = exact(alpha), exact(beta)
            change = [u - v for u, v in zip(a, b, strict=True)]
            reference = log_beta(b) - log_beta(a) + mp.fdot(change, mean_log(a))
            agrees(bd.Dirichlet(alpha).kl(bd.Dirichlet(beta)), reference)


def test_mutual_information():
    for alpha, _ in alphas(5, fewest=3):
        a, b, *others = exact(alpha)
        c = mp.fsum(others)
        reference = entropy([a, b + c]) + entropy([b, a + c]) - entropy([a, b, c])
        agrees(bd.Dirichlet(alpha).mutual_information(0, 1), reference)


def test_moments_with_real_powers():
    for alpha, rng in alphas(6):
        powers = np.maximum(rng.uniform(-2, 3, len(alpha)), -alpha / 2)
        reference = mp.exp(log_moment(exact(alpha), exact(powers)))
        agrees(bd.Dirichlet(alpha).moment(powers), reference)


def test_two_part_mgf_is_kummers_function():
    for alpha, rng in alphas(7):
        (a, b), t = exact(alpha[:2]), rng.uniform(-60, 60)
        agrees(bd.Dirichlet(alpha[:2]).mgf([t, 0]), mp.hyp1f1(a, a + b, t))


def test_generalized_dirichlet():
    for a, rng in alphas(8):
        b = a * 10 ** rng.uniform(-3, 3, len(a))
        d, pairs = bd.GeneralizedDirichlet(a, b), list(zip(exact(a), exact(b), strict=True))

        def by_stick(function, values, pairs=pairs):
            v = exact(values)
            return mp.fsum(function(p, [v[j], mp.fsum(v[j + 1 :])]) for j, p in enumerate(pairs))

        x = np.maximum(d.sample(seed=rng), 1e-100)
        lengths = [mp.fsum(exact(x)[j:]) / mp.fsum(exact(x)) for j in range(len(a))]
        agrees(d.logpdf(x), by_stick(log_density, x) - mp.log(mp.fprod(lengths)))
        counts = d.predictive().sample(int(10 ** rng.uniform(0, 9)), seed=rng)
        agrees(d.predictive().logpmf(counts), by_stick(log_mass, counts))
        first, last = np.eye(len(x))[[1, -1]]
        moments = [mp.exp(by_stick(log_moment, n)) for n in (first + last, first, last, 2 * last)]
        agrees(d.cov()[1, -1], moments[0] - moments[1] * moments[2])
        agrees(d.var()[-1], moments[3] - moments[2] ** 2)


@pytest.mark.parametrize("scale", [1e-8, 1.0, 1e11])
def test_ten_thousand_parts(scale):
    rng = np.random.default_rng(9)
    alpha = scale * rng.integers(1, 10, 10_000)
    d = bd.Dirichlet(alpha)
    x, counts = np.maximum(d.sample(seed=rng), 1e-200), d.predictive().sample(10**9, seed=rng)
    with mp.workdps(40):
        agrees(d.logpdf(x), log_density(exact(alpha), exact(x)))
        agrees(d.predictive().logpmf(counts), log_mass(exact(alpha), exact(counts)))
