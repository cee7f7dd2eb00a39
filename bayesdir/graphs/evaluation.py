"""A model's named variables and log priors at many draws at once, without compiling."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph

from bayesdir.arrays import Floats
from bayesdir.graphs.alphas import Point

type Named = dict[str, Floats]


def evaluate(model: Any, values: Point) -> tuple[Named, Named]:
    """Return the unobserved variables and their log priors, at values (chain, draw, ...)."""
    variables = [*model.free_RVs, *model.deterministics]
    outputs = model.replace_rvs_by_values(variables)
    outputs += model.logp(model.free_RVs, jacobian=False, sum=False)
    batched = {each: pt.constant(np.concatenate(values[each.name])) for each in model.value_vars}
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
    pm.Deterministic(name, pm.logp(x, model.rvs_to_values[x], warn_rvs=False).sum(), model=model)
