"""Scale one weight at a time, with the labels summed out.

Given the labels, a cluster of m rows changes by about the root of m in a sweep, and takes m sweeps
to vanish. This move can halve or double it at once, for the cost of one logarithm a row.
"""

import math

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.mcmc.labels import memberships_of, pick, set_labels
from bayesdir.mcmc.state import State, Target
from bayesdir.special import simd
from bayesdir.special.jit import vector_kernel

_TRIES, _STEP = 4, 1.5
_FEWEST_ROWS = 0.02  # sticks are left alone from where all the rest expect fewer rows than this


def resize(target: Target, state: State, rng: np.random.Generator) -> None:
    """Walk each ln weight in turn, and then draw the labels."""
    density, shares = memberships_of(target, state)
    own, rest = target.weights.exponents(state.concentration)
    rest[0] += len(density)
    steps = _STEP * rng.standard_normal((len(own), _TRIES))
    allowances = rng.standard_exponential(steps.shape)
    least = _FEWEST_ROWS / len(density)
    gain = _walk(shares, state.log_weights, own, rest, steps, allowances, least)
    set_labels(target, state, pick(shares, rng.random(len(density))))
    state.log_likelihood = float(density.sum() + gain)


@vector_kernel
def _walk(
    shares: Floats, log_weights: Floats, own: Floats, rest: Floats, steps: Floats,
    allowances: Floats, least: float,
) -> float:  # fmt: skip
    """Update the memberships and ln weights in place, and return the log-likelihood gained."""
    k, rows = shares.shape
    later, totals, gain = np.zeros(k + 1), np.ones(rows), 0.0
    for j in range(k - 1, -1, -1):
        later[j] = later[j + 1] + math.exp(log_weights[j])
    for j in range(k):
        for turn in range(steps.shape[1]):
            step = steps[j, turn]
            growth = math.expm1(step)
            added = math.exp(log_weights[j]) * growth
            if min(later[j] / later[0], (later[j] + added) / (later[0] + added)) < least:
                continue
            change, prior = 0.0, own[j] * step
            for row in range(rows):
                change += simd.log(1 + growth * shares[j, row] / totals[row])
            for earlier in range(j + 1):
                prior -= rest[earlier] * simd.log(1 + added / later[earlier])
            if change + prior + allowances[j, turn] > 0:
                log_weights[j], gain = log_weights[j] + step, gain + change
                for row in range(rows):
                    totals[row] += growth * shares[j, row]
                    shares[j, row] *= 1 + growth
                for earlier in range(j + 1):
                    later[earlier] += added
    for j in range(k):
        log_weights[j] -= math.log(later[0])
        for row in range(rows):
            shares[j, row] /= totals[row]
    return gain - rows * math.log(later[0])
