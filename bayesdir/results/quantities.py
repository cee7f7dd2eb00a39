"""The parameters of mixtures, by name."""

from itertools import product

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.families.base import Family, Parameters


def quantities(family: Family, mixtures: Floats) -> Parameters:
    """Return the weights, parameters and derived numbers of mixtures (..., k, 1 + size)."""
    theta = mixtures[..., 1:].reshape(-1, family.size)
    named = family.parameters(theta) | family.derived(theta)
    shaped = {
        name: value.reshape(*mixtures.shape[:-1], *value.shape[1:]) for name, value in named.items()
    }
    return {"weights": np.exp(mixtures[..., 0]), **shaped}


def labels_of(family: Family, name: str, k: int) -> list[str]:
    """Return ArviZ's name for each entry of a quantity, such as "alpha[0, sand]"."""
    coords = family.coords()
    axes = [range(k), *(coords[dim] for dim in family.dims.get(name, ()))]
    return [f"{name}[{', '.join(map(str, entry))}]" for entry in product(*axes)]
