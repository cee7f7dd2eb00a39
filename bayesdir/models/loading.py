"""Reading a saved fit."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.em.estimate import Estimate
from bayesdir.families.rounding import Rounding
from bayesdir.models.mixture import Mixture
from bayesdir.models.process import DPMixture
from bayesdir.results import netcdf
from bayesdir.results.conjugate import ConjugateFit
from bayesdir.results.encoding import decode, decode_row_names, decode_table
from bayesdir.results.fit import MixtureFit
from bayesdir.results.hierarchical import HierarchicalFit
from bayesdir.results.netcdf import Record
from bayesdir.results.point import PointFit
from bayesdir.results.posterior import Posterior
from bayesdir.results.process import DPPosterior
from bayesdir.results.storage import read_mixtures

_MODELS: dict[str, Any] = {"Mixture": Mixture, "DPMixture": DPMixture}
_POSTERIORS: dict[str, Any] = {"Posterior": Posterior, "DPPosterior": DPPosterior}
_CONJUGATE: dict[str, Any] = {"ConjugateFit": ConjugateFit, "HierarchicalFit": HierarchicalFit}


def load(path: str | PathLike[str]) -> Any:
    """Return the fit that `fit.save(path)` wrote, with its table, model and priors.

    Nothing in the file is run. A damaged, foreign or newer file raises `DataError`.

    >>> import tempfile
    >>> import bayesdir as bd
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     bd.Mixture(1).fit_em(bd.datasets.load("skye_lavas")).save(f"{folder}/lavas.nc")
    ...     bd.load(f"{folder}/lavas.nc").alpha.round(2)
    array([[4.76, 9.85, 3.37]])
    """
    with netcdf.reading(path) as (tree, record):
        row_names = decode_row_names(tree["row_names"], record)
        restore = _conjugate if record["fit"] in _CONJUGATE else _mixture
        return restore(tree.drop_nodes("row_names"), decode(record), row_names)


def _conjugate(tree: Any, record: Record, row_names: pd.Index) -> Any:
    parts = np.array(record["parts"], dtype=object)
    tree["fit"] = tree["fit"].to_dataset().assign_coords(part=parts)
    fit = _CONJUGATE[record["fit"]].from_datatree(tree)
    return replace(fit, counts=fit.counts.set_axis(row_names))


def _mixture(tree: Any, record: Record, row_names: pd.Index) -> MixtureFit:
    table = decode_table(tree["table"], record["table"], row_names)
    model = _MODELS[record["model"]](**record["settings"])
    # What the defaults came to when the fit was made, whatever they are today.
    family = replace(model.choice, name=record["family"], prior=record["prior"]).bind(table)
    if record["rounding"]:
        family.rounding = Rounding(**record["rounding"])
    common = {"model": model, "family": family, "table": table, "priors": tuple(record["priors"])}
    common |= {"seed": record["seed"], "seconds": record["seconds"]}

    if record["fit"] == "PointFit":
        estimate = Estimate(
            state=read_mixtures(tree, "estimate", family),
            predictive=read_mixtures(tree, "predictive", family),
            at_zero=tree["estimate/at_zero"].values,
            trace=tree["estimate/trace"].values,
            **record["estimate"],
        )
        return PointFit(estimate=estimate, **common)
    return _POSTERIORS[record["fit"]](
        draws=read_mixtures(tree, "posterior", family),
        statistics={name: tree["sample_stats"][name].values for name in record["statistics"]},
        free={name: (dict(axes), tree["posterior"][name].values) for name, axes in record["free"]},
        sampler=record["sampler"],
        draws_asked=record["draws_asked"],
        **common,
    )
