"""Scale one weight at a time, with the labels summed out.

Given the labels, a cluster of m rows changes by about the root of m in a sweep, and takes m sweeps
to vanish. This move can halve or double it at once, for the cost of one logarithm a row.
"""

import math

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.mcmc.labels import with_labels
from bayesdir.mcmc.state import State, Target
from bayesdir.special import simd
from bayesdir.special.jit import vector_kernel

_TRIES, _STEP = 4, 1.5  # the step is about the spread of a tiny cluster's ln weight
_FEWEST_ROWS = 0.02  # sticks are left alone from where all the rest expect fewer rows than this


def scale_weights(target: Target, state: State, rng: np.random.Generator) -> State:
    """Walk each ln weight in turn, and then draw the labels."""
    density, shares = target.likelihood.posterior(state.mixture)
    own, rest = target.weights.exponents(state.concentration)
    rest[0] += len(density)
    steps = _STEP * rng.standard_normal((len(own), _TRIES))
    allowances, least = rng.standard_exponential(steps.shape), _FEWEST_ROWS / len(density)
    log_weights, order = state.log_weights.copy(), target.weights.visiting_order(rng)
    gain = _walk(shares, log_weights, order, own, rest, steps, allowances, least)
    moved = state.changed(log_weights=log_weights)
    return with_labels(target, moved, shares, float(density.sum() + gain), rng)


@vector_kernel
def _walk(
    shares: Floats, log_weights: Floats, order: Ints, own: Floats, rest: Floats, steps: Floats,
    allowances: Floats, least: float,
) -> float:  # fmt: skip
    """Update the memberships and ln weights in place, and return the log-likelihood gained."""
    k, rows = shares.shape
    later, totals, gain = np.zeros(k + 1), np.ones(rows), 0.0
    for j in range(k - 1, -1, -1):
        later[j] = later[j + 1] + math.exp(log_weights[order[j]])
    for j, slot in enumerate(order):
        for turn in range(steps.shape[1]):
            step = steps[j, turn]
            growth = math.expm1(step)
            added = math.exp(log_weights[slot]) * growth
            if min(later[j] / later[0], (later[j] + added) / (later[0] + added)) < least:
                continue
            change, prior = 0.0, own[j] * step
            for row in range(rows):
                change += simd.log(1 + growth * shares[slot, row] / totals[row])
            for earlier in range(j + 1):
                prior -= rest[earlier] * simd.log(1 + added / later[earlier])
            if change + prior + allowances[j, turn] > 0:
                log_weights[slot], gain = log_weights[slot] + step, gain + change
                for row in range(rows):
                    totals[row] += growth * shares[slot, row]
                    shares[slot, row] *= 1 + growth
                for earlier in range(j + 1):
                    later[earlier] += added
    for j in range(k):
        log_weights[j] -= math.log(later[0])
        for row in range(rows):
            shares[j, row] /= totals[row]
    return gain - rows * math.log(later[0])
