"""The priors on alphas as PyMC variables, and the maps between their values and ln alpha."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import log_softmax

from bayesdir.arrays import Floats
from bayesdir.families.alpha_priors import (
    AlphaPrior,
    GammaPrior,
    LogisticNormalPrior,
    MeanPrecisionPrior,
)

type Point = dict[str, Floats]  # PyMC's transformed values, with any leading axes


def to_simplex_values(logs: Floats) -> Floats:
    """PyMC's simplex transform, from logs that need not be normalised."""
    return logs[..., :-1] - np.add.reduce(logs, axis=-1, keepdims=True) / logs.shape[-1]


def from_simplex_values(values: Floats) -> Floats:
    """Return the logs of the point on the simplex."""
    centred = np.concatenate([values, -values.sum(axis=-1, keepdims=True)], axis=-1)
    return log_softmax(centred, axis=-1)


def to_zero_sum_values(logs: Floats) -> Floats:
    """PyMC's zero-sum transform, from logs that need not be centred."""
    root = math.sqrt(logs.shape[-1])
    level = np.add.reduce(logs, axis=-1, keepdims=True) / root
    return logs[..., :-1] - (logs[..., -1:] + level) / (1 + root)


def from_zero_sum_values(values: Floats) -> Floats:
    """Undo PyMC's zero-sum transform."""
    root = math.sqrt(values.shape[-1] + 1)
    last = -values.sum(axis=-1, keepdims=True) / root
    return np.concatenate([values + last / (1 + root), last], axis=-1)


class AlphaGraph(NamedTuple):
    """A tensor of alphas in the current model, and the maps to and from its free variables."""

    alpha: Any
    to_point: Callable[[Floats], Point]
    from_point: Callable[[Point], Floats]


def alpha_graph(
    prior: AlphaPrior, name: str, dims: tuple[str, ...], suffix: str = ""
) -> AlphaGraph:
    """Add the prior's variables to the current model. The last of `dims` holds each vector.

    Their names end in `suffix`.
    """
    name += suffix

    def setting(value: Any) -> Floats:
        return np.asarray(value) if len(dims) == 3 else np.asarray(value)[0]

    if isinstance(prior, GammaPrior):
        key = f"{name}_log__"
        alpha = pm.Gamma(name, setting(prior.shape), prior.rate, dims=dims)
        return AlphaGraph(alpha, lambda log_alpha: {key: log_alpha}, lambda point: point[key])

    if isinstance(prior, MeanPrecisionPrior):
        mean = pm.Dirichlet(f"mean{suffix}", setting(prior.mean), dims=dims)
        key, to_values, from_values = (
            f"mean{suffix}_simplex__",
            to_simplex_values,
            from_simplex_values,
        )
    else:
        assert isinstance(prior, LogisticNormalPrior)
        log_centre = np.log(setting(prior.centre))
        tilt = pm.ZeroSumNormal(f"tilt{suffix}", prior.spread, dims=dims)
        mean = pm.Deterministic(
            f"mean{suffix}", pt.special.softmax(log_centre + tilt, axis=-1), dims=dims
        )
        key = f"tilt{suffix}_zerosum__"

        def to_values(logs: Floats) -> Floats:
            return to_zero_sum_values(logs - log_centre)

        def from_values(values: Floats) -> Floats:
            return log_softmax(log_centre + from_zero_sum_values(values), axis=-1)

    precision = pm.LogNormal(f"precision{suffix}", *prior.log_precision, dims=dims[:-1])
    return AlphaGraph(
        pm.Deterministic(name, precision[..., None] * mean, dims=dims),
        lambda log_alpha: {
            key: to_values(log_alpha),
            f"precision{suffix}_log__": np.log(np.add.reduce(np.exp(log_alpha), axis=-1)),
        },
        lambda point: from_values(point[key]) + point[f"precision{suffix}_log__"][..., None],
    )
