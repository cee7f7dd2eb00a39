"""The Dirichlet tree's log-likelihood, for rows in which any subset of the parts is present.

A term is a split with a set of its branches present; a table without zeros has one for each
split. `sizes` (batch, terms) is the weight of the rows that have each, and `log_sums`
(batch, branches) is the weighted sum of the log of each branch's share where it is present.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints
from bayesdir.special import simd
from bayesdir.special.gamma import digamma, log_gamma, scaled_trigamma
from bayesdir.special.jit import vector_kernel
from bayesdir.trees.tree import Tree


class Terms(NamedTuple):
    """Term t has the branches `members[starts[t]:starts[t + 1]]`, which leave `splits[t]`."""

    starts: Ints
    members: Ints
    splits: Ints

    @classmethod
    def of(cls, tree: Tree, present: Bools) -> tuple["Terms", Floats]:
        """Return the terms of (patterns, branches), and which each has: (patterns, terms)."""
        members, splits, uses = [], [], []
        for split in range(tree.n_splits):
            own = present[:, tree.starts[split] : tree.starts[split + 1]]
            if own.shape[1] == 2 or own.all():
                sets, which = np.ones((1, own.shape[1]), bool), np.where(own.all(axis=1), 0, -1)
            else:
                sets, which = np.unique(own, axis=0, return_inverse=True)
            for index in np.flatnonzero(sets.sum(axis=1) > 1):
                members.append(tree.starts[split] + np.flatnonzero(sets[index]))
                splits.append(split)
                uses.append(which == index)
        starts = np.cumsum([0, *map(len, members)])
        terms = cls(starts, np.concatenate([starts[:0], *members]), np.array(splits, np.int64))
        return terms, np.array(uses, float).reshape(-1, len(present)).T


@vector_kernel
def _with_precisions(log_alpha: Floats, starts: Ints, members: Ints) -> Floats:
    """Return the alphas, then each term's precision."""
    batch, branches = log_alpha.shape
    out = np.zeros((batch, branches + len(starts) - 1))
    for b in range(batch):
        for branch in range(branches):
            out[b, branch] = simd.exp(min(log_alpha[b, branch], 700.0))
        for term in range(len(starts) - 1):
            for at in range(starts[term], starts[term + 1]):
                out[b, branches + term] += out[b, members[at]]
    return out


@vector_kernel
def coefficients(log_alpha: Floats, starts: Ints, members: Ints) -> Floats:
    """Return the sum of the terms' -ln B, then alpha - 1, then each term's own -ln B."""
    batch, branches = log_alpha.shape
    shapes = _with_precisions(log_alpha, starts, members)
    out, logs = np.zeros((batch, 1 + shapes.shape[1])), np.empty(shapes.shape)
    for cell in range(shapes.size):
        logs.flat[cell] = log_gamma(shapes.flat[cell])
    for b in range(batch):
        for branch in range(branches):
            out[b, 1 + branch] = shapes[b, branch] - 1
        for term in range(len(starts) - 1):
            value = logs[b, branches + term]
            for at in range(starts[term], starts[term + 1]):
                value -= logs[b, members[at]]
            out[b, 1 + branches + term] = value
            out[b, 0] += value
    return out


@vector_kernel
def evaluate(
    log_alpha: Floats, starts: Ints, members: Ints, splits: Ints, sizes: Floats, log_sums: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the log-likelihood, its gradient, and the information diag - v v' of each split.

    Where a split has several terms, that is the Dirichlet's upper bound on the information.
    """
    batch, branches = log_alpha.shape
    shapes = _with_precisions(log_alpha, starts, members)
    logs, psi, bend = np.empty(shapes.shape), np.empty(shapes.shape), np.empty(shapes.shape)
    for cell in range(shapes.size):
        shape = shapes.flat[cell]
        logs.flat[cell], psi.flat[cell] = log_gamma(shape), digamma(shape)
        bend.flat[cell] = scaled_trigamma(shape)
    value, slope = np.zeros(batch), np.empty((batch, branches))
    diagonal, vectors = np.zeros((batch, branches)), np.zeros((batch, 1, branches))
    along_precision = np.empty(branches)
    for b in range(batch):
        for branch in range(branches):
            value[b] += (shapes[b, branch] - 1) * log_sums[b, branch]
            slope[b, branch] = shapes[b, branch] * log_sums[b, branch]
            along_precision[branch] = 1e-300
        for term in range(len(splits)):
            along_precision[splits[term]] += sizes[b, term] * bend[b, branches + term]
        for term in range(len(splits)):
            size, whole = sizes[b, term], branches + term
            pull = size * bend[b, whole] / shapes[b, whole]
            pull /= math.sqrt(along_precision[splits[term]])
            value[b] += size * logs[b, whole]
            for at in range(starts[term], starts[term + 1]):
                branch = members[at]
                value[b] -= size * logs[b, branch]
                slope[b, branch] += size * shapes[b, branch] * (psi[b, whole] - psi[b, branch])
                diagonal[b, branch] += size * bend[b, branch]
                vectors[b, 0, branch] += pull * shapes[b, branch]
    return value, slope, diagonal, vectors
