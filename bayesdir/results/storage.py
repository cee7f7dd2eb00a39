"""Saving a fit. `models.loading` reads it back, and docs/saved-fits.md describes the file."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from bayesdir.arrays import Floats
from bayesdir.families import Family
from bayesdir.results import netcdf
from bayesdir.results.encoding import encode, encode_row_names, encode_table
from bayesdir.results.fit import MixtureFit, quantities
from bayesdir.results.netcdf import Record
from bayesdir.results.point import PointFit
from bayesdir.results.posterior import Posterior


def save(fit: Any, path: str | PathLike[str]) -> None:
    """Write any fit to a netCDF file, whole or not at all."""
    if isinstance(fit, MixtureFit):
        (tree, record), row_names = _mixture(fit), fit.table.row_names
    else:
        tree, record, row_names = fit.to_datatree(), {"parts": fit.parts}, fit.counts.index
    tree["row_names"], headings = encode_row_names(row_names)
    netcdf.write(path, tree, {"fit": _own_name(fit)} | record | headings)


def _own_name(instance: object) -> str:
    """Return the name of the instance's class, or of the bayesdir class that it extends."""
    kinds = type(instance).__mro__
    return next(kind.__name__ for kind in kinds if kind.__module__.startswith("bayesdir."))


def _mixture(fit: Any) -> tuple[Any, Record]:
    tree, own = _point(fit) if isinstance(fit, PointFit) else _posterior(fit)
    tree["table"], table = encode_table(fit.table)
    rounding = getattr(fit.family, "rounding", None)
    record = {
        "model": _own_name(fit.model),
        "settings": fit.model.settings(),
        "family": fit.family.name,
        "prior": fit.family.prior,
        "rounding": rounding and vars(rounding),
        "priors": fit.priors,
        "seed": fit.seed,
        "seconds": fit.seconds,
        "table": table,
    }
    return tree, encode(record | own)


def _point(fit: PointFit) -> tuple[Any, Record]:
    estimate = dict(vars(fit.estimate))
    states = {"estimate": estimate.pop("state"), "predictive": estimate.pop("predictive")}
    groups = {name: _by_name(fit.family, state) for name, state in states.items()}
    groups["estimate"]["at_zero"] = ("component", "part"), estimate.pop("at_zero")
    groups["estimate"]["trace"] = "iteration", estimate.pop("trace")
    groups["coordinates"] = _coordinates(states)
    return xr.DataTree.from_dict(groups), {"estimate": estimate}


def _posterior(fit: Posterior) -> tuple[Any, Record]:
    tree = replace(fit).idata  # a fresh one, since the user may have changed theirs
    tree["coordinates"] = _coordinates({"posterior": fit.draws})
    return tree, {
        "sampler": fit.sampler,
        "draws_asked": fit.draws_asked,
        "statistics": list(fit.statistics),
        "free": [(name, list(axes.items())) for name, (axes, _) in fit.free.items()],
    }


def _by_name(family: Family, state: Floats) -> Any:
    arrays = {
        name: (("component", *family.dims.get(name, ())), values)
        for name, values in quantities(family, state).items()
    }
    labels = {axis: np.array(names, dtype=object) for axis, names in family.coords().items()}
    return xr.Dataset(arrays, labels)


def _coordinates(mixtures: dict[str, Floats]) -> Any:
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
