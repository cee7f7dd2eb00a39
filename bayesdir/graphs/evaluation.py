"""A model's named variables and log priors at many draws at once, without compiling."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph

from bayesdir.arrays import Floats
from bayesdir.graphs.alphas import Point
from bayesdir.graphs.components import HIDDEN

type Named = dict[str, Floats]


def evaluate(model: Any, values: Point) -> tuple[Named, Named]:
    """Return the unobserved variables and their log priors, at values (chain, draw, ...)."""
    free = [each for each in model.free_RVs if each.name != HIDDEN]
    variables = [*free, *model.deterministics]
    outputs = model.replace_rvs_by_values(variables)
    outputs += model.logp(free, jacobian=False, sum=False)
    inputs = [model.rvs_to_values[each] for each in free]
    batched = {each: pt.constant(np.concatenate(values[each.name])) for each in inputs}
    with np.errstate(all="ignore"):
        found = pytensor.function([], vectorize_graph(outputs, batched), mode="FAST_COMPILE")()
    shape = next(iter(values.values())).shape[:2]
    # A variable that no draw touches, such as the weight of a lone component, has no batch axis.
    found = [
        each.reshape(*shape, *each.shape[1:])
        if each.ndim > output.ndim
        else each + np.zeros(shape + each.shape)
        for each, output in zip(found, outputs, strict=True)
    ]
    names = [variable.name for variable in variables]
    return dict(zip(names, found, strict=False)), dict(
        zip(names, found[len(names) :], strict=False)
    )


def record_likelihood(model: Any, name: str) -> None:
    """Add the log-likelihood of the whole table as a variable, which no relabelling changes."""
    x = model["x"]
    total = pm.logp(x, model.rvs_to_values[x], warn_rvs=False).sum()
    if HIDDEN in model:
        total += pm.logp(model[HIDDEN], model[HIDDEN], warn_rvs=False).sum()
    pm.Deterministic(name, total, model=model)
