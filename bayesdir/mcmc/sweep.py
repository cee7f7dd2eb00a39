"""One turn of all the moves that need labels."""

import math

import numpy as np

from bayesdir.mcmc import sticks
from bayesdir.mcmc.components import draw_components
from bayesdir.mcmc.labels import draw_labels, draw_weights
from bayesdir.mcmc.outliers import Outliers
from bayesdir.mcmc.split_merge import split_merge
from bayesdir.mcmc.state import State, Target


def relabel(
    target: Target,
    state: State,
    splits: int,
    rng: np.random.Generator,
    outliers: Outliers | None = None,
) -> None:
    """Run the moves that need labels: on the partition, its order, the weights, the components."""
    if not state.labelled:
        draw_labels(target, state, rng)
    if outliers:
        outliers.move(state, rng)
    for _ in range(splits if target.weights.k > 1 else 0):
        split_merge(target, state, rng)
    if not target.finite:
        sticks.reorder(target, state, rng)
        if rng.random() < 0.25:
            sticks.swap(target, state, rng)
            if target.weights.learned:
                sticks.walk_concentration(target, state, rng)
    draw_weights(target, state, rng)
    draw_components(target, state, rng)
    state.log_likelihood = math.nan
