"""Each prior on the weights as PyMC variables."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesdir.arrays import Floats
from bayesdir.graphs.alphas import Point, from_simplex_values, to_simplex_values
from bayesdir.weights.sticks import StickWeights


class WeightGraph(NamedTuple):
    """A tensor of ln weights, and the maps of (ln weights, concentration) to PyMC's values."""

    log_weights: Any
    to_point: Callable[[Floats, float], Point]
    from_point: Callable[[Point], tuple[Any, Any]]


@singledispatch
def weight_graph(prior: Any) -> WeightGraph:
    """Add Dirichlet weights to the current model. Another prior registers its own function."""
    key, c = "weights_simplex__", prior.concentration
    if prior.k == 1:
        weights = pm.Deterministic("weights", pt.ones(1), dims="component")
        return WeightGraph(pt.log(weights), lambda *_: {}, lambda _: (0.0, c))
    return WeightGraph(
        pt.log(pm.Dirichlet("weights", np.full(prior.k, c), dims="component")),
        lambda log_weights, _: {key: to_simplex_values(log_weights)},
        lambda point: (from_simplex_values(point[key]), c),
    )


@weight_graph.register
def _sticks(prior: StickWeights) -> WeightGraph:
    """A share V ~ Beta(1, c) leaves exp(-E) with E ~ Exponential(c). E cannot underflow."""
    pm.modelcontext(None).add_coord("break", range(prior.k - 1))
    concentration = pm.Gamma("concentration", 1.0, 1.0) if prior.learned else prior.concentration
    breaks = pm.Exponential("breaks", concentration, dims="break")
    taken = pt.concatenate([pt.log1mexp(-breaks), [0.0]])
    log_weights = taken - pt.concatenate([[0.0], pt.cumsum(breaks)])
    pm.Deterministic("weights", pt.exp(log_weights), dims="component")
    key = "concentration_log__"

    def to_point(log_weights: Floats, concentration: float) -> Point:
        later = np.logaddexp.accumulate(log_weights[..., :0:-1], axis=-1)[..., ::-1]
        odds = np.maximum(log_weights[..., :-1] - later, -700)
        learned = {key: np.array(np.log(concentration))} if prior.learned else {}
        return {"breaks_log__": np.log(np.logaddexp(0, odds)), **learned}

    def from_point(point: Point) -> tuple[Floats, Any]:
        breaks = np.exp(point["breaks_log__"])
        log_weights = np.zeros((*breaks.shape[:-1], prior.k))
        log_weights[..., :-1] = np.log(-np.expm1(-breaks))
        log_weights[..., 1:] -= np.cumsum(breaks, axis=-1)
        return log_weights, np.exp(point[key]) if prior.learned else prior.concentration

    return WeightGraph(log_weights, to_point, from_point)
