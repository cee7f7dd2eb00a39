"""Jumps between the modes of a partition, by independent proposals.

Where rows are measured precisely, few of them are in doubt given the rest, but whole other
groupings lie beyond deep valleys. Each mode is a partition, around which every row is redrawn on
its own with the chances of its Gibbs step. One row of each cluster stays, and so names it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from bayesdir.arrays import Floats, Ints
from bayesdir.families.running_evidence import RunningEvidence
from bayesdir.mcmc.clusters import Clusters, assign, log_posterior
from bayesdir.mcmc.partition_moves import draw_index, log_chances
from bayesdir.special.jit import kernel

_COVERED = math.log(0.5)  # a partition that is proposed this often for its mass needs no mode
_MOST_CHANCES = 5_000_000  # 20 MB


class PartitionModes(NamedTuple):
    """A mixture that is nearly the posterior, with weights on the scale of `log_posterior`."""

    log_weights: Floats
    pivots: Ints  # (modes, slots): the row that names each cluster of two or more, or -1
    chances: Any  # (modes, rows, slots + 1) in float32; the last is that of being alone

    @classmethod
    def none(cls, rows: int, slots: int) -> "PartitionModes":
        chances = np.empty((0, rows, slots + 1), np.float32)
        return cls(np.empty(0), np.empty((0, slots), np.int64), chances)

    @property
    def log_mass(self) -> float:
        return float(np.logaddexp.reduce(self.log_weights))

    def covering(
        self, evidence: RunningEvidence, clusters: Clusters, concentration: float
    ) -> "PartitionModes":
        """Return the modes with one more at these clusters, if those are proposed too seldom."""
        height = log_posterior(clusters, concentration)
        if (covered := _log_density(self, clusters.labels) - height) > _COVERED:
            return self
        own = PartitionModes(np.zeros(1), *_around(evidence, clusters, concentration))
        # Rows that would each move, but not together, make a surprise that stands for no mass.
        surprise = min(-_log_density(own, clusters.labels), entr(own.chances).sum() + 1)
        weight = height + math.log1p(-math.exp(covered)) + float(surprise)
        if not math.isfinite(weight):
            return self
        kept = np.argsort(-self.log_weights)[: _MOST_CHANCES // own.chances.size]
        pairs: Any = zip(self, own._replace(log_weights=np.array([weight])), strict=True)
        return PartitionModes(*(np.concatenate([old[kept], new]) for old, new in pairs))


def _around(
    evidence: RunningEvidence, clusters: Clusters, concentration: float
) -> tuple[Ints, Any]:
    labels, sizes = clusters.labels, clusters.sizes
    scores = np.full((len(labels), len(sizes) + 1), -np.inf)
    for row, home in enumerate(labels):
        new = home if sizes[home] == 1 else int(sizes.argmin()) if sizes.min() == 0 else -1
        scores[row, :-1] = log_chances(row, new, evidence, clusters, concentration, 1.0)
        scores[row, -1] = scores[row, new]
    scores[:, :-1][:, sizes < 2] = -np.inf
    with np.errstate(invalid="ignore"):
        chances = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
    own = np.where(labels[:, None] == np.arange(len(sizes)), chances[:, :-1], -1)
    pivots = np.where(sizes > 1, own.argmax(axis=0), -1)
    chances[pivots[sizes > 1]] = np.eye(len(sizes) + 1)[:-1][sizes > 1]
    return pivots[None], np.where(chances > 1e-30, chances, 0).astype(np.float32)[None]


@kernel
def _log_density(modes: PartitionModes, labels: Ints) -> float:
    slots, total = modes.pivots.shape[1], -math.inf
    sizes, names = np.bincount(labels, minlength=slots), np.empty(slots, np.int64)
    for m, weight in enumerate(modes.log_weights):
        chance, least = 1.0, max(math.exp(total - weight - 30), 1e-280)
        names[:] = slots
        for name in range(slots):
            if modes.pivots[m, name] >= 0:
                names[labels[modes.pivots[m, name]]] = name  # of two, one then has no chance
        for row, slot in enumerate(labels):
            chance *= modes.chances[m, row, names[slot]] * (names[slot] < slots or sizes[slot] == 1)
            if chance < least:
                break
        else:
            total = np.logaddexp(total, weight + math.log(chance))
    return total


@kernel
def jump(
    tries: int, modes: PartitionModes, evidence: RunningEvidence, clusters: Clusters,
    concentration: float, rng: np.random.Generator,
) -> int:  # fmt: skip
    """Make Metropolis-Hastings steps in place, and return how many were accepted."""
    weights, accepted = np.exp(modes.log_weights - modes.log_weights.max()), 0
    held = clusters.labels.copy()
    excess = log_posterior(clusters, concentration) - _log_density(modes, held)
    for _ in range(tries if excess < math.inf else 0):
        chances, labels = modes.chances[draw_index(weights, rng)], np.empty_like(held)
        for row in range(len(held)):
            name = draw_index(chances[row], rng)
            labels[row] = name + row * (name == len(clusters.sizes))
        if _seat(labels, held, len(clusters.sizes), rng):
            assign(evidence, clusters, labels)
            new = log_posterior(clusters, concentration) - _log_density(modes, labels)
            if excess - rng.standard_exponential() < new < math.inf:
                held, excess, accepted = labels, new, accepted + 1
    assign(evidence, clusters, held)
    return accepted


@kernel
def _seat(labels: Ints, held: Ints, slots: int, rng: np.random.Generator) -> bool:
    """Turn names into slots, if there are enough. The rule is the same on the way back.

    In a random order of the rows, a cluster keeps its slot if it keeps its first row.
    """
    taken, seats = np.bincount(held, minlength=slots), np.full(slots + len(labels), -1)
    seen, empty = np.zeros(slots, np.bool_), 1.0 * (taken == 0)
    for row in np.argsort(rng.random(len(labels))):
        if seats[labels[row]] < 0:
            slot = draw_index(empty, rng) if seen[held[row]] else held[row]
            if slot < 0:
                return False
            seats[labels[row]], empty[slot] = slot, 0.0
        labels[row], seen[held[row]] = seats[labels[row]], True
    return True
