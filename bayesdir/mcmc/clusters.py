"""The clusters of a partition by slot, with their evidences kept up as rows change sides."""

import math
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from bayesdir.arrays import Floats, Ints
from bayesdir.families.running_evidence import RunningEvidence as Evidence
from bayesdir.special.jit import kernel

PRIOR, SPARE = -1, -3  # the slots after the clusters': two to work in, and one that stays empty


class Clusters(NamedTuple):
    """The clusters by slot."""

    labels: Ints
    sizes: Ints
    sums: Floats
    posteriors: Floats
    evidences: Floats  # in logs; on a lattice that of no rows is only nearly zero
    carried: Floats  # (rows, slots): the log-likelihood of whatever is not integrated out


class Groups(NamedTuple):
    """Each (start, stop) of `spans` holds rows that are alike, in this `order`."""

    order: Ints
    spans: Ints

    @classmethod
    def of(cls, evidence: Evidence, clusters: Clusters) -> "Groups":
        """Nest the rows by average linkage on each pair's Bayes factor for sharing a cluster."""
        affinity = _affinities(evidence, clusters)
        merges = linkage(affinity.max() - affinity, "average")
        order = leaves_list(merges).astype(np.int64)
        starts = list(np.argsort(order))
        for one, other in merges[:, :2].astype(int):
            starts.append(min(starts[one], starts[other]))
        first = np.array(starts[len(order) :])
        return cls(order, np.column_stack([first, first + merges[:, 3].astype(int)]))


def clusters_of(evidence: Evidence, labels: Ints, carried: Floats) -> Clusters:
    """Return the clusters of rows with these labels."""
    rows, slots = carried.shape
    sums, posteriors = evidence.room(slots - SPARE), evidence.room(slots - SPARE)
    sums[PRIOR], evidences = evidence.prior, np.zeros(len(sums))
    evidences[PRIOR] = evidence.summarize(sums[PRIOR], posteriors[PRIOR])
    nobody = np.full(rows, -1), np.zeros(slots, np.int64)
    assign(evidence, clusters := Clusters(*nobody, sums, posteriors, evidences, carried), labels)
    return clusters


@kernel
def assign(evidence: Evidence, clusters: Clusters, labels: Ints) -> None:
    """Give the rows these labels."""
    changed = np.zeros(len(clusters.sizes) + 1, np.bool_)  # the last stands for no slot
    for row in range(len(labels)):
        if clusters.labels[row] != labels[row]:
            changed[clusters.labels[row]] = changed[labels[row]] = True
            shift(evidence, clusters, row, labels[row])
    for slot in range(len(clusters.sizes)):
        if changed[slot]:
            settle(evidence, clusters, slot)


@kernel
def log_posterior(clusters: Clusters, concentration: float) -> float:
    """Return the log posterior of the partition, up to a constant."""
    value = 0.0
    for slot, size in enumerate(clusters.sizes):
        if size:
            value += math.log(concentration) + math.lgamma(size) + clusters.evidences[slot]
    for row in range(len(clusters.labels)):
        value += clusters.carried[row, clusters.labels[row]]
    return value


@kernel
def shift(evidence: Evidence, clusters: Clusters, row: int, slot: int) -> None:
    """Move a row. The two slots must then be settled."""
    home = clusters.labels[row]
    if home >= 0:
        evidence.add(row, -1.0, clusters.sums[home])
        clusters.sizes[home] -= 1
    if not clusters.sizes[slot]:
        copy(clusters.sums[PRIOR], clusters.sums[slot])
    evidence.add(row, 1.0, clusters.sums[slot])
    clusters.labels[row] = slot
    clusters.sizes[slot] += 1


@kernel
def settle(evidence: Evidence, clusters: Clusters, *slots: int) -> None:
    """Bring these slots' posteriors and evidences up to date."""
    for slot in slots:
        clusters.evidences[slot] = (
            summarize_slot(evidence, clusters, slot) if clusters.sizes[slot] else 0.0
        )


@kernel
def gain_of(evidence: Evidence, clusters: Clusters, home: int, away: int, rows: Ints) -> float:
    """Return what the log-likelihood would gain if some rows changed sides."""
    gain = 0.0
    for side, slot in enumerate((home, away)):
        size, sums = clusters.sizes[slot], clusters.sums[SPARE + side]
        copy(clusters.sums[slot if size else PRIOR], sums)
        for row in rows:
            sign = -1 if clusters.labels[row] == slot else 1
            evidence.add(row, float(sign), sums)
            size, gain = size + sign, gain + sign * clusters.carried[row, slot]
        after = summarize_slot(evidence, clusters, SPARE + side) if size else 0.0
        gain += after - clusters.evidences[slot]
    return gain


@kernel
def summarize_slot(evidence: Evidence, clusters: Clusters, slot: int) -> float:
    """Fill in a slot's posterior, and return its log evidence."""
    return evidence.summarize(clusters.sums[slot], clusters.posteriors[slot])


@kernel
def _affinities(evidence: Evidence, clusters: Clusters) -> Floats:
    """Return each pair's log Bayes factor for sharing a cluster, in the order of `pdist`."""
    count, prior = len(clusters.labels), clusters.posteriors[PRIOR]
    alone = [evidence.log_predictive(row, prior, False) for row in range(count)]
    out, posterior, at = np.empty(count * (count - 1) // 2), clusters.posteriors[SPARE], 0
    for row in range(count):
        copy(prior, posterior)
        evidence.absorb(row, posterior)
        for other in range(row + 1, count):
            out[at], at = evidence.log_predictive(other, posterior, False) - alone[other], at + 1
    return out


@kernel
def copy(source: Floats, out: Floats) -> None:
    """numba's own assignment of arrays is slow to compile and to run."""
    for at in range(len(source)):
        out[at] = source[at]
