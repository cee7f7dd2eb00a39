"""The sampler's mode masses against enumeration, with more separate groups than components."""

import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import gammaln, logsumexp, softmax

import bayesdir as bd

TABLES, FIRST_SEED, ROWS, TOTAL, LIMIT = 20, 1000, 10, 50, 0.05
PLAUSIBLE = 30.0  # nats behind the best sharing


def grouped_counts(groups, seed, alike=False):
    """Return ten multinomial rows from each group, and their groups.

    `alike` groups each favour a part of their own and have one set of rows between them, but
    for a count or two, so that many sharings have nearly the same mass.
    """
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(groups), ROWS)
    if not alike:
        return rng.multinomial(TOTAL, rng.dirichlet(np.full(20, 0.5), groups)[labels]), labels
    counts = np.full((len(labels), groups), 2) + TOTAL * np.eye(groups, dtype=int)[labels]
    counts[rng.integers(len(labels), size=groups), rng.integers(groups, size=groups)] += 1
    return counts, labels


def _codes(sharings):
    """Name each sharing by the pairs of groups that it joins."""
    first, second = np.triu_indices(sharings.shape[1], 1)
    return (sharings[:, first] == sharings[:, second]) @ 2 ** np.arange(len(first))


def _log_mass(held):
    """`held` is (..., k, 1 + parts): each component's number of rows, and its pooled counts."""
    return (gammaln(1 + held).sum(axis=-1) - gammaln((1 + held[..., 1:]).sum(axis=-1))).sum(axis=-1)


def exact_masses(counts, labels, k):
    """Sum over every sharing of the groups, under flat Dirichlet priors.

    A group that lies between two components may lose rows to the other, so the mass of each
    plausible sharing includes every way in which a minority of one group can stray.
    """
    rows, groups = np.column_stack([np.ones(len(counts)), counts]), range(labels.max() + 1)
    sharings, slots = np.array(list(product(range(k), repeat=len(groups)))), np.eye(k)
    held = slots[sharings].mT @ pd.DataFrame(rows).groupby(labels).sum().to_numpy()
    logs = _log_mass(held)
    minorities = np.array([own for own in product((0, 1), repeat=ROWS) if 0 < sum(own) < ROWS / 2])
    for at, group in product(np.flatnonzero(logs > logs.max() - PLAUSIBLE), groups):
        moves = np.delete(slots - slots[home := sharings[at, group]], home, axis=0)
        strays = minorities @ rows[labels == group]
        moved = held[at] + moves[:, None, :, None] * strays[:, None]
        logs[at] = np.logaddexp(logs[at], logsumexp(_log_mass(moved)))
    return pd.Series(softmax(logs)).groupby(_codes(sharings)).sum()


def sampled_masses(post, counts, labels):
    """Give each group to the component that fits it best, in each draw."""
    drawn = post.idata["posterior"]["probabilities"].values.reshape(-1, post.k, counts.shape[1])
    pooled = pd.DataFrame(counts).groupby(labels).sum().to_numpy()
    return pd.Series(_codes((np.log(drawn) @ pooled.T).argmax(axis=1))).value_counts(normalize=True)


def total_variation(one, other):
    return one.sub(other, fill_value=0).abs().sum() / 2


def _case(at, alike):
    groups, k = 5 + at % (2 if alike else 4), 2 + at // 4 % 2
    counts, labels = grouped_counts(groups, FIRST_SEED + at, alike)
    model = bd.Mixture(k, "multinomial", bd.Dirichlet(np.ones(counts.shape[1])))
    post, exact = model.fit_mcmc(counts, seed=at), exact_masses(counts, labels, k)
    found = total_variation(sampled_masses(post, counts, labels), exact)
    return {"distance": found, "modes": (exact > 0.01).sum(), "converged": post.converged}


def main():
    rows = []
    with warnings.catch_warnings(action="ignore"):
        for name, alike in (("5 to 8, drawn at random", False), ("5 or 6, nearly alike", True)):
            table = pd.DataFrame(_case(at, alike) for at in range(TABLES))
            within, modes = (table["distance"] <= LIMIT).sum(), table["modes"]
            rows.append(
                f"| {name} | {modes.min()} to {modes.max()} | {table['distance'].median():.3f} | "
                f"{table['distance'].max():.3f} | {within} | {table['converged'].sum()} |"
            )
    page = f"""# Modes of a mixture with too few components

Made by `python -m reports modes`.

Each of {TABLES} tables of a kind has separate groups of {ROWS} multinomial rows, and is fitted with
k = 2 or 3 under the default settings of `fit_mcmc`. Each way of sharing the groups among the
components is a mode, whose mass is enumerated, with the ways in which a few rows of a group can
stray. The distance is the total variation between those masses and the shares of the 4,000 draws.

| Groups | Modes above 1% | Median distance | Largest | Within {LIMIT} | Converged |
|---|---|--:|--:|--:|--:|
"""
    (Path(__file__).parent / "modes.md").write_text(page + "\n".join(rows) + "\n", encoding="utf-8")
