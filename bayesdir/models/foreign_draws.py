"""Draws that PyMC made from an extended `to_pymc` model, in the moves' coordinates."""

from typing import Any

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.objective import join
from bayesdir.errors import DataError
from bayesdir.families import Family
from bayesdir.mcmc.draws import Draws, FreeVariables, drawn_statistics
from bayesdir.mcmc.state import Target
from bayesdir.results.quantities import quantities

TOTAL = "table_log_likelihood"  # the variable by which `to_pymc` signs its draws
_REMEDY = "from_idata takes models that change only the prior. Use ArviZ on these draws."


def draws_of(idata: Any, target: Target, observed: Floats) -> Draws:
    """Return the draws, or refuse them unless their likelihood is the target's."""
    posterior = _group(idata, "posterior")
    if not posterior:
        raise DataError("from_idata takes the result of pm.sample, which has a posterior group.")
    if not target.rows.tractable:
        raise DataError(
            f"The likelihood of {target.family.name} draws cannot be verified, since it has hidden "
            "variables. Use ArviZ on these draws."
        )
    _check_observed(_group(idata, "observed_data"), observed)
    mixtures = _mixtures(posterior, target.family, target.weights.k)
    statistics = drawn_statistics(target, mixtures, np.random.default_rng(0))
    _check_likelihood(idata, statistics[TOTAL])
    concentration = posterior.get("concentration", target.weights.concentration)
    statistics["concentration"] = np.asarray(concentration) + np.zeros(mixtures.shape[:2])
    if "diverging" in (sampled := _group(idata, "sample_stats")):
        statistics["diverging"] = sampled["diverging"].values
    named = {TOTAL, "n_clusters", *quantities(target.family, mixtures[:1, :1])}
    free: FreeVariables = {}
    for name, array in posterior.items():
        if name not in named and not name.endswith("__"):
            # Relabelling expects the components first.
            array = array.transpose("chain", "draw", "component", ..., missing_dims="ignore")
            free[name] = {dim: _labels(array[dim]) for dim in array.dims[2:]}, array.values
    return Draws(mixtures, statistics, free)


def _group(idata: Any, name: str) -> dict[str, Any]:
    if name not in getattr(idata, "children", ()):
        return {}
    group = idata[name].to_dataset()
    return dict(
        group.rename(cluster="component")
        if "weights" in group and "cluster" in group["weights"].dims
        else group
    )


def _labels(coordinate: Any) -> list:
    return coordinate.values.astype(None if coordinate.dtype.kind in "iuf" else str).tolist()


def _check_observed(seen: dict[str, Any], observed: Floats) -> None:
    if others := [name for name in seen if name != "x"]:
        raise DataError(
            f"These draws also observe {others[0]!r}, so their likelihood is no longer the "
            f"model's. {_REMEDY}"
        )
    if "x" in seen and not (seen["x"].shape == observed.shape and np.allclose(seen["x"], observed)):
        raise DataError(
            "These draws were made from other data, so their likelihood is not that of this table. "
            "Pass the table that to_pymc was given."
        )


def _mixtures(posterior: dict[str, Any], family: Family, k: int) -> Floats:
    sizes, named = {dim: len(labels) for dim, labels in family.coords().items()}, {}
    for name, dims in {"weights": (), **family.dims}.items():
        shape = (k, *(sizes[dim] for dim in dims))
        if name not in posterior or posterior[name].shape[2:] != shape:
            raise DataError(
                f"The model's likelihood needs {name!r} with the shape {shape}, and these draws "
                f"have {posterior[name].shape[2:] if name in posterior else 'none'}. {_REMEDY}"
            )
        named[name] = posterior[name].values.reshape(-1, *shape[1:])
    log_weights = np.log(np.maximum(posterior["weights"].values, np.finfo(float).tiny))
    with np.errstate(divide="ignore"):
        return join(log_weights, np.clip(family.coordinates(named), *family.support))


def _check_likelihood(idata: Any, ours: Floats) -> None:
    stated = [_group(idata, group).get(TOTAL) for group in ("posterior", "sample_stats")]
    stated += [each.sum(each.dims[2:]) for each in _group(idata, "log_likelihood").values()]
    if not (stated := [each.values for each in stated if each is not None]):
        raise DataError(
            f"These draws have no {TOTAL!r}, as those of a to_pymc model do, so their likelihood "
            "cannot be verified. Call pm.stats.compute_log_likelihood(draws, model=your_model)."
        )
    # PyMC's count densities lose digits at a large precision, so a few draws may differ.
    gap = max(np.quantile(np.abs(each - ours), 0.9) for each in stated)
    if not gap < 1e-3 + 1e-8 * np.abs(ours).max():
        raise DataError(
            f"The likelihood of these draws is no longer the model's: they differ by {gap:.3g} in "
            f"log-likelihood. {_REMEDY}"
        )
