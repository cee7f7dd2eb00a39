"""Moves on the hidden log-ratios of counts, which no exact likelihood can sum out.

They live in the completed likelihood of the state's allocation. A row's counts are treated as
independent Poissons with rates e^y, after a common term of y is drawn given its total.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.mcmc.labels import pick
from bayesdir.mcmc.state import Allocation, State, Target
from bayesdir.special import simd
from bayesdir.special.jit import vector_kernel
from bayesdir.special.propagation import peak


def move_log_ratios(target: Target, state: State, rng: np.random.Generator) -> State:
    """Move every row's log-ratios and label, then the components together with their rows.

    The components are integrated out of the result, and so are drawn again at the end.
    """
    rows: Any = target.rows
    family, labels = rows.family, state.allocation.labels
    counts = np.ascontiguousarray(rows.dense.T)
    logs = family.ratios.logs(rows.hidden_in(state.allocation.likelihood.rows))
    if target.weights.k > 1:
        logs, labels = _relabel(target, state, counts, logs, rng)
    for label in np.unique(labels):
        own = labels == label
        logs[own] = _within(family, state.theta[label], counts[own], logs[own], rng)
    completed = replace(target.likelihood, rows=rows.given(logs))
    allocation = Allocation.of(completed, labels, target.weights.k)
    theta = completed.conditional(allocation.statistics).draw(rng)
    return state.changed(theta=theta, allocation=allocation)


def _relabel(
    target: Target, state: State, counts: Floats, logs: Floats, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Offer each row another component, and shift the logs that its counts leave free to suit.

    Otherwise the logs of rare parts, which only echo their component, would hold the row there.
    """
    rows: Any = target.rows
    labels, _, before = state.allocation
    chances = np.repeat(np.exp(state.log_weights)[:, None], len(labels), axis=1)
    offered = pick(chances, rng.random(len(labels)))
    means = rows.family.ratios.logs(state.theta[:, : logs.shape[1] - 1])
    gaps = means[offered] - means[labels]
    gaps -= np.average(gaps, axis=1, weights=counts + 1e-9, keepdims=True)
    shifted = logs + gaps / (1 + counts)
    used, at = np.unique([labels, offered], return_inverse=True)
    old, new = (
        each.by_component(state.theta[used])[own, np.arange(len(labels))]
        for each, own in zip((before, replace(before, rows=rows.given(shifted))), at, strict=True)
    )
    accepted = new - old > -rng.standard_exponential(len(labels))
    return np.where(accepted[:, None], shifted, logs), np.where(accepted, offered, labels)


def _within(
    family: Any, theta: Floats, counts: Floats, logs: Floats, rng: np.random.Generator
) -> Floats:
    """Return new logs for the rows of one component."""
    mean, root, precision = family.law_of_logs(theta)
    logs = crank_nicolson(counts, logs, mean, root, rng)
    totals = counts.sum(axis=1)
    scale = np.log(rng.standard_gamma(np.maximum(totals, 1))) - _log_sum(logs)
    # Parts are first and rows last below. A row without counts has no Poisson factor.
    gaps, exposed = np.ascontiguousarray((logs - mean + scale[:, None]).T), np.sign(totals)
    counts, prior = np.ascontiguousarray(counts.T), family.prior
    one_by_one(counts, exposed, gaps, mean, precision, rng)
    offset = mean - prior.mean
    interweave(
        counts,
        exposed,
        gaps,
        mean,
        offset,
        precision,
        prior.scale**2,
        prior.dof,
        prior.strength,
        rng,
    )
    return gaps.T + mean


def _log_sum(logs: Floats) -> Floats:
    top = logs.max(axis=1)
    return top + np.log(np.exp(logs - top[:, None]).sum(axis=1))


def crank_nicolson(
    counts: Floats, logs: Floats, mean: Floats, root: Floats, rng: np.random.Generator
) -> Floats:
    """Blend each row with a draw from its component, which frees parts that move together."""
    totals = counts.sum(axis=1)
    angles = np.minimum(np.exp(rng.normal(0.5, 1, len(logs))) / np.sqrt(1 + totals), np.pi / 2)
    fresh = rng.standard_normal((len(logs), len(root))) @ root
    moved = mean + np.cos(angles)[:, None] * (logs - mean) + np.sin(angles)[:, None] * fresh
    gain = np.vecdot(counts, moved - logs) - totals * (_log_sum(moved) - _log_sum(logs))
    return np.where((gain > -rng.standard_exponential(len(logs)))[:, None], moved, logs)


@vector_kernel
def _step(count: float, rate: float, precision: float, pull: float, rng: Any) -> float:
    """Return a move v from 0 under exp((count + pull) v - precision v^2 / 2 - rate e^v).

    It is proposed from a logistic law at the mode, whose tails are as heavy as the target's.
    """
    mode, top = peak(rate + 1e-300, precision, count + pull)
    width, luck = 0.6 / math.sqrt(precision + top), rng.random()
    v, here = mode + width * math.log(luck / (1 - luck)), abs(mode / width)
    back = -here - 2 * math.log1p(math.exp(-here)) - math.log(luck * (1 - luck))
    gain = (count + pull - precision * v / 2) * v - rate * math.expm1(v)
    return v if gain + back > -rng.standard_exponential() else 0.0


@vector_kernel
def one_by_one(
    counts: Floats, exposed: Floats, gaps: Floats, mean: Floats, precision: Floats, rng: Any
) -> None:
    """Move each log, held as its gap from the mean, given the others of its row."""
    for j in range(len(gaps)):
        pulls = -precision[j] @ gaps
        for i in range(len(pulls)):
            rate = exposed[i] * math.exp(mean[j] + gaps[j, i])
            gaps[j, i] += _step(counts[j, i], rate, precision[j, j], pulls[i], rng)


@vector_kernel
def _expected(exposed: Floats, gaps: Floats, along: Floats, step: float) -> float:
    total = 1e-300
    for i in range(len(gaps)):
        total += exposed[i] * simd.exp(min(gaps[i] + step * along[i], 600.0))
    return total


@vector_kernel
def interweave(
    counts: Floats, exposed: Floats, gaps: Floats, mean: Floats, offset: Floats, precision: Floats,
    scatter: Floats, dof: float, strength: float, rng: Any,
) -> None:  # fmt: skip
    """Shift, stretch and shear each part's logs together with their normal law, in place.

    The rows' density under that law does not change, so only the counts and the prior have a say
    (Liu and Sabatti 2000). `offset` is the mean less the prior's, and `scatter` is the prior's.
    """
    totals = counts.sum(axis=1)
    commonest = np.argsort(-totals)
    for j in range(len(gaps)):
        rate = math.exp(mean[j]) * _expected(exposed, gaps[j], gaps[j], 0.0)
        pull = -strength * (precision[j] @ offset)
        shift = _step(totals[j], rate, strength * precision[j, j], pull, rng)
        mean[j], offset[j] = mean[j] + shift, offset[j] + shift

        # Part j gains h times the log-ratio of part k to a common one: a stretch if k is j.
        base = commonest[1] if commonest[0] == j else commonest[0]
        reach = 1.5 / math.sqrt(dof - len(gaps) + 3 + np.count_nonzero(counts[j]))
        for turn in range(2):
            k = j if turn == 0 else rng.integers(0, len(gaps))
            if k == base or (turn == 1 and k == j):
                continue
            along, jump = gaps[k] - gaps[base], reach * rng.standard_normal()
            log_stretch = jump if k == j else 0.0
            h = (
                math.expm1(jump)
                if k == j
                else jump / math.sqrt(precision[j, j] * (along**2).mean())
            )
            # The mean moves too, by what keeps the part's expected count as it is.
            shift = math.log(
                _expected(exposed, gaps[j], along, 0.0) / _expected(exposed, gaps[j], along, h)
            )
            g = -h * math.exp(-log_stretch)
            drift = shift + g * (offset[k] - offset[base] + shift * (k == j))
            trace = 2 * (scatter[k] * precision[k, j] - scatter[base] * precision[base, j])
            trace += g * precision[j, j] * (scatter[k] + scatter[base])
            distance = drift * (2 * (precision[j] @ offset) + drift * precision[j, j])
            prior = -(dof + 1) * log_stretch - (g * trace + strength * distance) / 2
            if h * (counts[j] @ along) + shift * totals[j] + prior > -rng.standard_exponential():
                gaps[j] += h * along
                mean[j], offset[j] = mean[j] + shift, offset[j] + shift
                for side in (precision[:, :], precision.T[:, :]):
                    change = g * side[j]
                    side[k] += change
                    side[base] -= change
