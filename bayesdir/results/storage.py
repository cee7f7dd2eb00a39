"""Mixtures in a saved file: by the names of their parameters, and as coordinates."""

from typing import Any

import numpy as np
import xarray as xr

from bayesdir.arrays import Floats
from bayesdir.families import Family
from bayesdir.results.quantities import quantities


def by_name(family: Family, state: Floats) -> Any:
    """Return a group with one mixture's weights and parameters."""
    arrays = {
        name: (("component", *family.dims.get(name, ())), values)
        for name, values in quantities(family, state).items()
    }
    labels = {axis: np.array(names, dtype=object) for axis, names in family.coords().items()}
    return xr.Dataset(arrays, labels)


def coordinates(mixtures: dict[str, Floats]) -> Any:
    """Return a group with the mixtures of other groups, as the family holds them."""
    axes = ("chain", "draw", "component", "coordinate")
    return xr.Dataset({name: (axes[-array.ndim :], array) for name, array in mixtures.items()})


def read_mixtures(tree: Any, group: str, family: Family) -> Floats:
    """Return a group's mixtures in the family's coordinates, (..., k, 1 + size).

    The named parameters decide. The saved coordinates only spare them a rounding error, and
    are passed over once they no longer mean the same.
    """
    saved = tree["coordinates"][group].values
    named = {name: tree[group][name].values for name in ("weights", *family.dims)}
    if saved.shape == (*named["weights"].shape, 1 + family.size):
        implied = quantities(family, saved)
        if all(np.allclose(implied[name], named[name], 1e-9, 0, True) for name in named):
            return saved
    weights = named.pop("weights")
    flat = {name: array.reshape(-1, *array.shape[weights.ndim :]) for name, array in named.items()}
    log_weights = np.log(np.maximum(weights, np.finfo(float).tiny))[..., None]
    theta = family.coordinates(flat).reshape(*weights.shape, family.size)
    return np.concatenate([log_weights, theta], axis=-1)
