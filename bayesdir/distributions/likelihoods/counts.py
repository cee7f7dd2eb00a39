"""The Dirichlet-multinomial log-likelihood, on the distinct (part, count) pairs of a table.

A row's log mass is its multinomial coefficient, plus ln (alpha_l)_count for each non-zero cell,
minus ln (alpha_0)_total. The total is treated as one more part. `occurrences` (batch, 1 + pairs)
holds the weight of all rows, then the weight of the rows that have each pair.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln

from bayesdir.arrays import Floats, Ints
from bayesdir.distributions.likelihoods import LOG_ALPHA_BOUNDS
from bayesdir.special.increments import (
    digamma_increment,
    log_gamma_increment,
    scaled_trigamma_decrement,
)
from bayesdir.special.jit import vector_kernel
from bayesdir.special.newton import Derivatives, ascend

_COUNT_BITS = 42  # a key is the part, then the count: totals to 4e12, two million parts


class Pairs(NamedTuple):
    """The distinct pairs, sorted by part: part l owns `counts[starts[l]:starts[l + 1]]`."""

    starts: Ints
    counts: Floats

    @classmethod
    def from_keys(cls, keys: Ints, parts: int) -> "Pairs":
        """Unpack sorted, distinct keys."""
        starts = np.searchsorted(keys >> _COUNT_BITS, np.arange(parts + 2))
        return cls(starts, (keys & (2**_COUNT_BITS - 1)).astype(np.float64))


def cell_keys(counts: Floats | sparse.csr_array) -> sparse.csr_array:
    """Return the key of each non-zero cell and row total, in the table's own sparse shape."""
    table = sparse.csr_array(counts)
    totals = sparse.csr_array(table.sum(axis=1)[:, None])
    cells = sparse.hstack([table, totals], format="csr")
    cells.eliminate_zeros()
    keys = (cells.indices.astype(np.int64) << _COUNT_BITS) + cells.data.astype(np.int64)
    return sparse.csr_array((keys, cells.indices, cells.indptr), shape=cells.shape)


def distinct_keys(cells: sparse.csr_array) -> Ints:
    """Return the sorted, distinct keys of `cell_keys`."""
    return np.sort(pd.unique(cells.data))


def indicators(cells: sparse.csr_array, keys: Ints) -> sparse.csr_array:
    """Return the (rows, pairs) matrix that marks the pairs of each row."""
    columns = pd.Index(keys).get_indexer(cells.data)
    shape = (cells.shape[0], len(keys))
    return sparse.csr_array((np.ones(len(columns)), columns, cells.indptr), shape=shape)


def log_multinomial_coefficients(counts: Floats | sparse.csr_array) -> Floats:
    """Return ln(N! / prod z_l!) for each row."""
    table = sparse.csr_array(counts)
    factorials = sparse.csr_array(
        (gammaln(table.data + 1), table.indices, table.indptr), table.shape
    )
    return gammaln(table.sum(axis=1) + 1) - factorials.sum(axis=1)


@vector_kernel
def _spread(log_alpha: Floats, starts: Ints, alpha: Floats) -> None:
    """Give each pair the alpha of its part, and each total the precision."""
    precision = 0.0
    for part in range(len(log_alpha) + 1):
        value = math.exp(log_alpha[part]) if part < len(log_alpha) else precision
        precision += value
        for pair in range(np.uint64(starts[part]), np.uint64(starts[part + 1])):
            alpha[pair] = value


@vector_kernel
def _collect(terms: Floats, starts: Ints, sums: Floats) -> None:
    """Add up the terms of each part, and of the totals."""
    for part in range(len(sums)):
        total = 0.0
        for pair in range(np.uint64(starts[part]), np.uint64(starts[part + 1])):
            total += terms[pair]
        sums[part] = total


@vector_kernel
def coefficients(log_alpha: Floats, starts: Ints, counts: Floats) -> Floats:
    """Return zero, then what each pair adds to the log mass of a row that has it."""
    out = np.zeros((len(log_alpha), 1 + len(counts)))
    alpha = np.empty(len(counts))
    first_total = starts[-2]
    for b in range(len(log_alpha)):
        _spread(log_alpha[b], starts, alpha)
        for pair in range(len(counts)):
            term = log_gamma_increment(alpha[pair], counts[pair])
            out[b, 1 + pair] = term if pair < first_total else -term
    return out


@vector_kernel
def evaluate(
    log_alpha: Floats, starts: Ints, counts: Floats, occurrences: Floats, curved: bool
) -> tuple[Floats, Floats, Floats]:
    """Return the log-likelihood, its gradient in ln alpha and, if `curved`, the trigamma sums.

    The multinomial coefficients are left out. A cluster has few of a table's pairs, so those
    that occur are gathered first.
    """
    batch, parts = log_alpha.shape
    value, slope, bends = np.empty(batch), np.empty((batch, parts)), np.zeros((batch, parts + 1))
    alpha, count, weight = np.empty(len(counts)), np.empty(len(counts)), np.empty(len(counts))
    terms, sums, bounds = np.empty(len(counts)), np.empty(parts + 1), np.zeros(parts + 2, np.int64)
    for b in range(batch):
        kept = np.uint64(0)
        for part in range(parts + 1):
            for pair in range(np.uint64(starts[part]), np.uint64(starts[part + 1])):
                count[kept], weight[kept] = counts[pair], occurrences[b, np.uint64(1) + pair]
                kept += np.uint64(weight[kept] != 0)
            bounds[part + 1] = kept
        _spread(log_alpha[b], bounds, alpha)
        total, first_total = 0.0, np.uint64(bounds[parts])
        for pair in range(kept):
            term = weight[pair] * log_gamma_increment(alpha[pair], count[pair])
            total += term if pair < first_total else -term
            terms[pair] = weight[pair] * digamma_increment(alpha[pair], count[pair])
        value[b] = total
        _collect(terms, bounds, sums)
        for part in range(parts):
            slope[b, part] = math.exp(log_alpha[b, part]) * (sums[part] - sums[parts])
        if curved:
            for pair in range(kept):
                terms[pair] = weight[pair] * scaled_trigamma_decrement(alpha[pair], count[pair])
            _collect(terms, bounds, bends[b])
    return value, slope, bends


def derivatives(log_alpha: Floats, pairs: Pairs, occurrences: Floats) -> Derivatives:
    """Return the log-likelihood, less the multinomial coefficients, with its exact derivatives."""
    value, slope, sums = evaluate(log_alpha, pairs.starts, pairs.counts, occurrences, True)
    alpha = np.exp(log_alpha)
    vector = alpha * np.sqrt(np.abs(sums[:, -1:])) / alpha.sum(axis=1, keepdims=True)
    return Derivatives(value, slope, sums[:, :-1] - slope, vector[:, None])


def damped(exact: Derivatives) -> Derivatives:
    """Make the diagonal positive and rare parts' steps short. It stays exact at a maximum."""
    return exact._replace(diagonal=np.abs(exact.diagonal + np.maximum(exact.gradient, 0)))


def part_sums(pairs: Pairs, terms: Floats) -> Floats:
    """Add up terms, (batch, pairs), by part; the last column is for the totals."""
    sums = np.empty((len(terms), len(pairs.starts) - 1))
    for row, out in zip(np.ascontiguousarray(terms), sums, strict=True):
        _collect(row, pairs.starts, out)
    return sums


def rough_log_alpha(pairs: Pairs, occurrences: Floats) -> Floats:
    """Guess ln alpha from the first two factorial moments of the counts."""
    first = part_sums(pairs, occurrences[:, 1:] * pairs.counts)
    second = part_sums(pairs, occurrences[:, 1:] * pairs.counts * (pairs.counts - 1))
    smoothed = first[:, :-1] + 0.01 * first[:, -1:] / first.shape[1] + 1e-12
    mean = smoothed / smoothed.sum(axis=1, keepdims=True)
    match = second[:, :-1].sum(axis=1) / (second[:, -1] + 1e-12)
    chance = np.vecdot(mean, mean)
    overdispersion = np.clip((match - chance) / (1 - chance + 1e-12), 1e-3, 0.9)
    return np.log(mean * (1 / overdispersion - 1)[:, None])


def maximum_likelihood(
    counts: Floats | sparse.csr_array, weights: Floats
) -> tuple[Floats, Derivatives]:
    """Return the best ln alpha, (1, parts), for weighted rows, and the derivatives there.

    Underdispersed counts end with a precision far above their totals.
    """
    cells = cell_keys(counts)
    keys = distinct_keys(cells)
    pairs = Pairs.from_keys(keys, counts.shape[1])
    occurrences = np.append(weights.sum(), weights @ indicators(cells, keys))[None]
    log_alpha = ascend(
        lambda point: damped(derivatives(point, pairs, occurrences)),
        rough_log_alpha(pairs, occurrences),
        1e-16 * weights.sum(),
        LOG_ALPHA_BOUNDS,
    )
    return log_alpha, derivatives(log_alpha, pairs, occurrences)
