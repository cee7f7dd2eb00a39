"""Synthetic tables for benchmarks and studies."""

import numpy as np
from scipy import sparse, stats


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


# The three Beta mixtures of Bouguila, Ziou and Vaillancourt (2004): bins, weights and alphas.
HISTOGRAMS = {
    "I": (100, [0.33, 0.34, 0.33], [[8, 2], [80, 80], [2, 8]]),
    "II": (255, [0.5, 0.5], [[2, 8], [5, 5]]),
    "III": (255, [0.75, 0.15, 0.10], [[2, 8], [20, 20], [8, 2]]),
}


def histogram_bins(name):
    """Return the midpoints of a histogram's bins, and the share of its mass at each."""
    bins, weights, alpha = HISTOGRAMS[name]
    midpoints = (np.arange(bins) + 0.5) / bins
    density = stats.beta.pdf(midpoints[:, None], *np.transpose(alpha)) @ weights
    return midpoints, density / density.sum()


def histogram_sample(name, n, seed=0):
    """Return n draws from one of the Beta mixtures."""
    _, weights, alpha = HISTOGRAMS[name]
    rng = np.random.default_rng(seed)
    return rng.beta(*np.array(alpha)[rng.choice(len(weights), n, p=weights)].T)


def sparse_counts(n, d, k, seed=0, depth=1000, spread=0.8, precision=40):
    """Return n rows of taxon-like counts from k Dirichlet-multinomials, and the true labels.

    Abundances are log-normal over several orders of magnitude, so most cells are zero. Each
    component scales every abundance by its own log-normal factor.
    """
    rng = np.random.default_rng(seed)
    means = np.exp(2.5 * rng.standard_normal(d) + spread * rng.standard_normal((k, d)))
    alpha = means / means.sum(axis=1, keepdims=True) * precision * rng.uniform(0.5, 1.5, (k, 1))
    weights = np.arange(k + 1.0, 1, -1)
    labels = rng.choice(k, n, p=weights / weights.sum())
    totals = np.ceil(depth * rng.lognormal(0, 0.5, n)).astype(int)
    rows = [
        sparse.csr_array(rng.multinomial(total, rng.dirichlet(alpha[label]))[None])
        for total, label in zip(totals, labels, strict=True)
    ]
    return sparse.vstack(rows, format="csr"), labels


def of_family(family, n, seed=7):
    """Return n rows of 6 columns from four components that suit a family.

    "zeros" is proportions of 12 parts, in hundreds of patterns of absent parts.
    """
    rng = np.random.default_rng(seed)
    x = mix(n, 12 if family == "zeros" else 6, 4, seed)[0]
    if family == "zeros":
        x[:, 2:] *= rng.random((n, 10)) > 0.3
        return x / x.sum(axis=1, keepdims=True)
    if family.endswith("multinomial"):
        return rng.multinomial(rng.integers(5, 20 if family == "multinomial" else 400, n), x)
    return np.log(x) + rng.normal(0, 0.2, x.shape) if family == "normal" else x
