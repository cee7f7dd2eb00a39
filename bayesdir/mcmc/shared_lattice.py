"""Nearly the evidence of a cluster of a tree, from likelihoods that are tabulated once."""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.mcmc.lattice import LEAST, Splits, add_rows, normalize
from bayesdir.special.jit import inlined, leaf_kernel
from bayesdir.special.lanes import LANES, STRIDE, aligned, larger, load, repeated, store, total

_FLOOR = -30.0  # under a split's likeliest point, so that float32 holds every product
_GRAIN = 2.0**-10  # logs are multiples of this, so that float32 adds and removes them exactly


class Tabulated(NamedTuple):
    """The `RunningEvidence` of one lattice for all clusters, from each row's likelihood there."""

    prior: Floats  # the points' log masses
    logs: Any  # (rows, points), in float32
    values: Floats
    by_point: Any  # the logs as (points, rows), padded to whole lanes
    edges: Ints
    spans: Ints  # the (start, stop) of each split that a row reaches, row after row
    first_spans: Any

    @classmethod
    def at(cls, splits: Splits, points: Floats, prior: Floats) -> "Tabulated":
        logs, starts = aligned(len(splits.amounts), points.shape[1]), splits.starts
        for row, out in enumerate(logs):
            add_rows(splits, np.array([row]), 1.0, points, own := np.zeros(len(out)))
            own -= np.maximum.reduceat(own, starts).repeat(splits.counts)
            out[:] = _grained(np.maximum(own, _FLOOR))
        order = np.argsort(splits.counts)  # the processor then foresees where each loop ends
        rows, reached = np.nonzero(splits.amounts.any(axis=2)[:, order])
        spans = splits.edges[order[reached, None] + [0, 1]]
        values = np.exp(logs, out=aligned(*logs.shape))
        by_point = aligned(len(prior), -(-len(logs) // LANES) * LANES)
        by_point[:, : len(logs)], by_point[:, len(logs) :] = logs.T, 0
        firsts = np.searchsorted(rows, np.arange(len(logs) + 1)).astype(np.uint64)
        return cls(_grained(prior), logs, values, by_point, splits.edges, spans, firsts)

    def under(self, prior: Floats) -> "Tabulated":
        """Return the same with other log masses."""
        return self._replace(prior=_grained(prior))

    @property
    def seconds(self) -> float:
        return 5e-8 + 1e-9 * len(self.edges) + 2.6e-11 * len(self.prior)

    def room(self, count: int) -> Any:
        return aligned(count, len(self.prior))

    @leaf_kernel
    def add(self, row: int, sign: float, sums: Floats) -> None:
        terms = self.logs[row]
        for g in range(np.uint64(0), np.uint64(len(sums)), STRIDE):
            store(sums, g, load(sums, g) + sign * load(terms, g))

    @leaf_kernel
    def summarize(self, sums: Floats, posterior: Floats) -> float:
        return normalize(self.edges, sums, posterior)

    @leaf_kernel
    def log_predictive(self, row: int, posterior: Floats, member: bool) -> float:
        values, logs, product = self.values[row], 0.0, 1.0
        for at in range(self.first_spans[row], self.first_spans[row + 1]):
            product *= _mean(values, posterior, self.spans[at, 0], self.spans[at, 1], member)
            if not 1e-250 < product < 1e250:
                logs, product = logs + math.log(product), 1.0
        logs += math.log(product)
        return -logs if member else logs

    @leaf_kernel
    def absorb(self, row: int, posterior: Floats) -> None:
        values = self.values[row]
        for at in range(self.first_spans[row], self.first_spans[row + 1]):
            start, stop = self.spans[at, 0], self.spans[at, 1]
            scale = np.float32(1) / _mean(values, posterior, start, stop, False)
            for g in range(start, stop, STRIDE):
                chances = load(posterior, g) * load(values, g) * scale
                store(posterior, g, larger(chances, math.exp(LEAST)))


@inlined
def _mean(values: Floats, chances: Floats, start: int, stop: int, inverse: bool) -> float:
    """Return the mean of the values, or of their inverses."""
    sums = repeated(np.float32(0))
    if inverse:
        for g in range(start, stop, STRIDE):
            sums = sums + load(chances, g) / load(values, g)
    else:
        for g in range(start, stop, STRIDE):
            sums = sums + load(chances, g) * load(values, g)
    return total(sums)


def _grained(logs: Floats) -> Any:
    return (np.round(logs / _GRAIN) * _GRAIN).astype(np.float32)
