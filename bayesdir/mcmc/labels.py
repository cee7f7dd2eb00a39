"""Gibbs moves between the labels and the weights."""

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.mcmc.state import Allocation, State, Target
from bayesdir.special.jit import vector_kernel


def draw_labels(target: Target, state: State, rng: np.random.Generator) -> State:
    """Draw every row's label given the weights and components."""
    density, memberships = target.likelihood.posterior(state.mixture)
    return with_labels(target, state, memberships, float(density.sum()), rng)


def labelled(target: Target, state: State, rng: np.random.Generator) -> State:
    """Return the state if it has labels, and otherwise draw them."""
    return state if state.allocation else draw_labels(target, state, rng)


def with_labels(
    target: Target, state: State, memberships: Floats, likelihood: float, rng: np.random.Generator
) -> State:
    """Draw the labels from the state's memberships, which came with this log-likelihood."""
    labels = pick(memberships, rng.random(len(target.rows)))
    completed = target.likelihood.completed(state.theta, labels, rng)
    allocation = Allocation.of(completed, labels, target.weights.k)
    return state._replace(allocation=allocation, log_likelihood=likelihood)


def draw_weights(target: Target, state: State, rng: np.random.Generator) -> State:
    """Draw the weights given the labels."""
    drawn = target.weights.draw(state.allocation.sizes, state.concentration, rng)
    return state.changed(log_weights=drawn)


@vector_kernel
def pick(memberships: Floats, uniforms: Floats) -> Ints:
    """Return a label for each column of (k, rows) memberships, using up the uniforms."""
    labels = np.zeros(len(uniforms), np.int64)
    for j in range(len(memberships) - 1):
        for row in range(len(uniforms)):
            uniforms[row] -= memberships[j, row]
            labels[row] += uniforms[row] >= 0
    return labels
