"""Gibbs moves between the labels and the weights."""

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.mcmc.state import State, Target
from bayesdir.special.jit import vector_kernel


def memberships_of(target: Target, state: State) -> tuple[Floats, Floats]:
    """Return the rows' log densities (rows,) and memberships (k, rows)."""
    coefficients = target.family.coefficients(state.theta, target.rows.layout)
    coefficients[:, 0] += state.log_weights
    return target.rows.posterior(coefficients)


def draw_labels(target: Target, state: State, rng: np.random.Generator) -> None:
    """Draw every row's label given the weights and components."""
    density, memberships = memberships_of(target, state)
    set_labels(target, state, pick(memberships, rng.random(len(density))))
    state.log_likelihood = float(density.sum())


def set_labels(target: Target, state: State, labels: Ints) -> None:
    """Give the state these labels, with their statistics."""
    state.labels, state.labelled = labels, True
    state.statistics = target.rows.tally(labels, target.weights.k)


def draw_weights(target: Target, state: State, rng: np.random.Generator) -> None:
    """Draw the weights given the labels."""
    state.log_weights = target.weights.draw(state.sizes, state.concentration, rng)


@vector_kernel
def pick(memberships: Floats, uniforms: Floats) -> Ints:
    """Return a label for each column of (k, rows) memberships, using up the uniforms."""
    labels = np.zeros(len(uniforms), np.int64)
    for j in range(len(memberships) - 1):
        for row in range(len(uniforms)):
            uniforms[row] -= memberships[j, row]
            labels[row] += uniforms[row] >= 0
    return labels
