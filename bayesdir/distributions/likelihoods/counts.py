"""The Dirichlet-multinomial log-likelihood, on the distinct (part, count) pairs of a table.

A row's log mass is its multinomial coefficient, plus ln (alpha_l)_count for each non-zero cell,
minus ln (alpha_0)_total. The total is treated as one more part. On a tree the same holds at each
split, so a split's count serves twice: for the branch into it, and as a total. `occurrences`
(batch, 1 + pairs) holds the weight of all rows, then the weight of the rows that have each pair.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln

from bayesdir.arrays import Floats, Ints
from bayesdir.distributions.likelihoods import LOG_ALPHA_BOUNDS
from bayesdir.errors import DataError
from bayesdir.special.blocks import row_blocks
from bayesdir.special.increments import (
    digamma_increment,
    log_gamma_increment,
    scaled_trigamma_decrement,
)
from bayesdir.special.jit import kernel, vector_kernel
from bayesdir.special.newton import Derivatives, ascend
from bayesdir.tables import wording
from bayesdir.tables.checks import stored
from bayesdir.trees.tree import Tree

_COUNT_BITS = 42  # a key is the part, then the count: totals to 4e12, two million parts
# From here on ln (alpha)_count is so large that its rounding would stop a climb. Such a pair's
# term is divided by count!, which the multinomial coefficient then leaves out.
HUGE = 2.0**24
_MOST_BLOCKS = 64  # each lists its own pairs, so a wide table must not be cut too fine


class Pairs(NamedTuple):
    """The distinct pairs, sorted by node: node l owns `counts[starts[l]:starts[l + 1]]`.

    `nodes` is the node of each alpha and then of each precision. Split s has the alphas
    `edges[s]:edges[s + 1]`.
    """

    starts: Ints
    counts: Floats
    nodes: Ints
    edges: Ints

    @classmethod
    def from_keys(cls, keys: Ints, tree: Tree) -> "Pairs":
        """Unpack sorted, distinct keys."""
        starts = np.searchsorted(keys >> _COUNT_BITS, np.arange(tree.n_branches + 2))
        nodes = np.append(tree.children, tree.n_parts + np.arange(tree.n_splits))
        return cls(starts, (keys & (2**_COUNT_BITS - 1)).astype(np.float64), nodes, tree.starts)


def _cell_keys(counts: Floats | sparse.csr_array, tree: Tree) -> tuple[Ints, Ints]:
    """Return the key of each node's non-zero count, row by row, and how many each row has."""
    if sparse.issparse(counts):
        cells = tree.sparse_totals(counts)
        cells.eliminate_zeros()
        amounts, nodes, lengths = cells.data, cells.indices, np.diff(cells.indptr)
    else:
        present = (totals := np.ascontiguousarray(tree.totals(counts))) > 0
        amounts, lengths = totals[present], np.einsum("ij->i", present, dtype=np.int64)
        nodes = np.tile(np.arange(totals.shape[1]), (len(totals), 1))[present]
    check_totals(amounts)
    return (nodes.astype(np.int64, copy=False) << _COUNT_BITS) + amounts.astype(np.int64), lengths


def check_totals(totals: Floats) -> None:
    """Refuse totals that fit no key."""
    if (largest := totals.max(initial=0)) >= 2**_COUNT_BITS:
        raise DataError(
            f"A row's counts sum to {largest:.3g}, and the limit is {2**_COUNT_BITS:.3g}. So many "
            f"counts fix their shares exactly: fit them as proportions, with {wording.CLOSE}."
        )


def indicators(
    counts: Floats | sparse.csr_array, tree: Tree, keys: Ints | None = None
) -> tuple[sparse.csr_array, Ints]:
    """Return the (rows, pairs) matrix that marks each row's pairs, and the pairs' sorted keys.

    It takes five bytes a mark. `keys` may be given, if they include all that occur.
    """
    blocks, starts = [], np.zeros(counts.shape[0] + 1, np.int64)
    for rows in row_blocks(counts, most=_MOST_BLOCKS):
        cells, starts[1:][rows] = _cell_keys(counts[rows], tree)
        codes, own = pd.factorize(cells, size_hint=1024)
        blocks.append((codes.astype(np.min_scalar_type(len(own))), own))
    if keys is None:
        keys = np.unique(np.concatenate([own for _, own in blocks]))
    kind, index = sparse.get_index_dtype(maxval=starts.sum()), pd.Index(keys)
    starts, columns = starts.cumsum(dtype=kind), np.empty(starts.sum(), kind)
    pieces = np.split(columns, np.cumsum([len(codes) for codes, _ in blocks]))
    for (codes, own), piece in zip(blocks, pieces, strict=False):
        piece[:] = index.get_indexer(own)[codes]
    shape = (counts.shape[0], len(keys))
    return sparse.csr_array((np.ones(len(columns), np.uint8), columns, starts), shape), keys


def log_multinomial_coefficients(
    counts: Floats | sparse.csr_array, below: float = np.inf
) -> Floats:
    """Return ln(N! / prod z_l!) for each row, from the factorials of counts `below` a bound."""

    def log_factorials(amounts: Floats) -> Floats:
        return gammaln(amounts * (amounts < below) + 1, out=amounts)

    out, ones = np.empty(counts.shape[0]), np.ones(counts.shape[1])
    for rows in row_blocks(counts):
        block = counts[rows].astype(float)
        out[rows] = log_factorials(block @ ones)
        log_factorials(stored(block))
        out[rows] -= block @ ones
    return out


@vector_kernel
def _with_precisions(log_alpha: Floats, edges: Ints) -> Floats:
    """Return the alphas, followed by each split's precision."""
    shapes = np.zeros(len(log_alpha) + len(edges) - 1)
    for split in range(len(edges) - 1):
        for branch in range(edges[split], edges[split + 1]):
            shapes[branch] = math.exp(log_alpha[branch])
            shapes[len(log_alpha) + split] += shapes[branch]
    return shapes


@vector_kernel
def _spread(shapes: Floats, starts: Ints, nodes: Ints, out: Floats) -> None:
    """Give each node's shape to the node's pairs."""
    for at in range(len(nodes)):
        for pair in range(np.uint64(starts[nodes[at]]), np.uint64(starts[nodes[at] + 1])):
            out[pair] = shapes[at]


@vector_kernel
def _collect(terms: Floats, starts: Ints, sums: Floats) -> None:
    """Add up the terms between each two starts."""
    for part in range(len(sums)):
        total = 0.0
        for pair in range(np.uint64(starts[part]), np.uint64(starts[part + 1])):
            total += terms[pair]
        sums[part] = total


@kernel
def _term(alpha: float, count: float) -> float:
    if count < HUGE:
        return log_gamma_increment(alpha, count)
    return log_gamma_increment(count + 1, alpha - 1) - math.lgamma(alpha)


@vector_kernel
def _add_terms(alpha: Floats, counts: Floats, sign: float, out: Floats) -> None:
    huge = 0
    for pair in range(len(counts)):
        huge += counts[pair] >= HUGE
    if huge:
        for pair in range(len(counts)):
            out[pair] += sign * _term(alpha[pair], counts[pair])
    else:  # a loop with no branch uses SIMD
        for pair in range(len(counts)):
            out[pair] += sign * log_gamma_increment(alpha[pair], counts[pair])


@vector_kernel
def coefficients(
    log_alpha: Floats, starts: Ints, counts: Floats, nodes: Ints, edges: Ints
) -> Floats:
    """Return zero, then what each pair adds to the log mass of a row that has it."""
    out, branches = np.zeros((len(log_alpha), 1 + len(counts))), log_alpha.shape[1]
    alpha = np.ones(len(counts))
    root, below = starts[nodes[branches]], starts[nodes[branches] + 1]
    for b in range(len(log_alpha)):
        shapes, terms = _with_precisions(log_alpha[b], edges), out[b, 1:]
        _spread(shapes, starts, nodes[:branches], alpha)
        _add_terms(alpha[:root], counts[:root], 1.0, terms[:root])
        _add_terms(alpha[below:], counts[below:], 1.0, terms[below:])
        _spread(shapes[branches:], starts, nodes[branches:], alpha)
        _add_terms(alpha[root:], counts[root:], -1.0, terms[root:])
    return out


@vector_kernel
def evaluate(
    log_alpha: Floats, starts: Ints, counts: Floats, nodes: Ints, edges: Ints,
    occurrences: Floats, curved: bool,
) -> tuple[Floats, Floats, Floats, Floats]:  # fmt: skip
    """Return the log-likelihood, its gradient in ln alpha and, if `curved`, its curvature.

    The multinomial coefficients are left out. A cluster has few of a table's pairs, so those
    that occur are gathered first.
    """
    batch, branches = log_alpha.shape
    value, slope = np.empty(batch), np.empty((batch, branches))
    diagonal, vectors = np.empty((batch, branches)), np.empty((batch, 1, branches))
    room, columns = 2 * len(counts) + 1, np.arange(len(nodes))
    alpha, count, weight, terms = np.empty(room), np.empty(room), np.empty(room), np.empty(room)
    sums, bends = np.empty(len(nodes)), np.zeros(len(nodes))
    bounds, huge = np.zeros(len(nodes) + 1, np.int64), 0
    for pair in range(len(counts)):
        huge += counts[pair] >= HUGE
    for b in range(batch):
        kept, shapes = np.uint64(0), _with_precisions(log_alpha[b], edges)
        for at, node in enumerate(nodes):
            for pair in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                count[kept], weight[kept] = counts[pair], occurrences[b, np.uint64(1) + pair]
                kept += np.uint64(weight[kept] != 0)
            bounds[at + 1] = kept
        _spread(shapes, bounds, columns, alpha)
        total, first_total = 0.0, np.uint64(bounds[branches])
        for pair in range(kept):
            term = weight[pair] * log_gamma_increment(alpha[pair], count[pair])
            total += term if pair < first_total else -term
            terms[pair] = weight[pair] * digamma_increment(alpha[pair], count[pair])
        if huge:
            total = 0.0
            for pair in range(kept):
                term = weight[pair] * _term(alpha[pair], count[pair])
                total += term if pair < first_total else -term
        value[b] = total
        _collect(terms, bounds, sums)
        if curved:
            for pair in range(kept):
                terms[pair] = weight[pair] * scaled_trigamma_decrement(alpha[pair], count[pair])
            _collect(terms, bounds, bends)
        for split in range(len(edges) - 1):
            whole = branches + split
            scale = math.sqrt(abs(bends[whole])) / shapes[whole]
            for branch in range(edges[split], edges[split + 1]):
                slope[b, branch] = shapes[branch] * (sums[branch] - sums[whole])
                diagonal[b, branch] = bends[branch] - slope[b, branch]
                vectors[b, 0, branch] = shapes[branch] * scale
    return value, slope, diagonal, vectors


def derivatives(log_alpha: Floats, pairs: Pairs, occurrences: Floats) -> Derivatives:
    """Return the log-likelihood, less the multinomial coefficients, with its exact derivatives."""
    return Derivatives(*evaluate(log_alpha, *pairs, occurrences, True), edges=pairs.edges)


def damped(exact: Derivatives) -> Derivatives:
    """Make the diagonal positive and rare parts' steps short. It stays exact at a maximum."""
    return exact._replace(diagonal=np.abs(exact.diagonal + np.maximum(exact.gradient, 0)))


def part_sums(pairs: Pairs, terms: Floats) -> Floats:
    """Add up terms, (batch, pairs), by node: the parts, then the splits."""
    sums = np.empty((len(terms), len(pairs.starts) - 1))
    for row, out in zip(np.ascontiguousarray(terms), sums, strict=True):
        _collect(row, pairs.starts, out)
    return sums


def rough_log_alpha(pairs: Pairs, occurrences: Floats) -> Floats:
    """Guess ln alpha from the first two factorial moments of the counts."""
    branches, widths = pairs.edges[-1], np.diff(pairs.edges)
    terms = occurrences[:, 1:] * pairs.counts
    first, second = (
        part_sums(pairs, t)[:, pairs.nodes] for t in (terms, terms * (pairs.counts - 1))
    )

    def by_split(values: Floats) -> Floats:
        return np.add.reduceat(values, pairs.edges[:-1], axis=1)

    smoothed = first[:, :branches] + np.repeat(0.01 * first[:, branches:] / (widths + 1), widths, 1)
    mean = (smoothed + 1e-12) / np.repeat(by_split(smoothed + 1e-12), widths, 1)
    match = by_split(second[:, :branches]) / (second[:, branches:] + 1e-12)
    chance = by_split(mean * mean)
    overdispersion = np.clip((match - chance) / (1 - chance + 1e-12), 1e-3, 0.9)
    return np.log(mean * np.repeat(1 / overdispersion - 1, widths, 1))


def maximum_likelihood(
    counts: Floats | sparse.csr_array, weights: Floats
) -> tuple[Floats, Derivatives]:
    """Return the best ln alpha, (1, parts), for weighted rows, and the derivatives there.

    Underdispersed counts end with a precision far above their totals.
    """
    marks, keys = indicators(counts, tree := Tree.flat(counts.shape[1]))
    pairs = Pairs.from_keys(keys, tree)
    by_block = (weights[rows] @ marks[rows] for rows in row_blocks(marks, most=_MOST_BLOCKS))
    occurrences = np.append(weights.sum(), sum(by_block))[None]
    log_alpha = ascend(
        lambda point: damped(derivatives(point, pairs, occurrences)),
        rough_log_alpha(pairs, occurrences),
        1e-16 * weights.sum(),
        LOG_ALPHA_BOUNDS,
    )
    best = derivatives(log_alpha, pairs, occurrences)
    factorials = gammaln(pairs.counts * (pairs.counts >= HUGE) + 1)
    divisors = part_sums(pairs, occurrences[:, 1:] * factorials)
    return log_alpha, best._replace(value=best.value + divisors[:, :-1].sum() - divisors[:, -1])
