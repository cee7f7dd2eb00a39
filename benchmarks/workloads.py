"""Synthetic tables for benchmarks and studies."""

import numpy as np


def mix(n, d, k, seed=0):
    """Return n rows from a random mixture of k Dirichlets on d parts, its weights and alphas.

    Weights fall as k + 1, ..., 2. Each mean is 0.8 Dirichlet(2, ..., 2) + 0.2 / d, and each
    precision is uniform on (5 d, 15 d).
    """
    rng = np.random.default_rng(seed)
    weights = np.arange(k + 1.0, 1, -1)
    weights /= weights.sum()
    means = 0.8 * rng.dirichlet(np.full(d, 2.0), k) + 0.2 / d
    alpha = means * rng.uniform(5 * d, 15 * d, (k, 1))
    gammas = rng.standard_gamma(alpha[rng.choice(k, n, p=weights)])
    gammas /= gammas.sum(axis=1, keepdims=True)
    return gammas, weights, alpha
