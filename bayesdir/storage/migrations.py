"""From each format version to the next, on a file's DataTree and its still encoded record."""

import re
from typing import Any

import numpy as np
import xarray as xr


def from_version_1(tree: Any, record: dict[str, Any]) -> None:
    """Version 1 kept a family's rounding by name, and conjugate fits in a group of their own."""
    if "fit" not in tree.children:
        record["carried"] = {}
        if rounding := record.pop("rounding"):  # a zero was one point, at 0.65 of its limit
            point = {"powers": -1 / np.log(0.65), "size": 1, "censored": rounding["replaced"]}
            recording = {"type": "Recording", "limits": rounding["limits"], **point}
            record["carried"] = {"recording": recording}
        return
    group, parts = tree["fit"], record["parts"]
    arrays = {name: array.values for name, array in group.data_vars.items()}
    table = xr.Dataset({"values": (("row", "part"), arrays.pop("counts").astype(float))})
    if ((weights := arrays.pop("sample_weight")) != 1).any():
        table["weights"] = "row", weights
    tree["table"], notes = table, list[str]()
    record["table"] = {"kind": "counts", "parts": parts, "columns": parts, "notes": notes}
    record |= {"method": group.attrs["method"], "seed": None, "seconds": np.nan, "settings": {}}
    record |= {"model": record["fit"].removesuffix("Fit"), "priors": []}
    if "alphas" not in arrays:
        kind = "Dirichlet" if "alpha" in arrays else "GeneralizedDirichlet"
        names = None if parts == list(map(str, range(len(parts)))) else parts
        settings = {name: array.tolist() for name, array in arrays.items()}
        record["settings"] = {"prior": {"type": kind, "parts": names, **settings}}
        record["priors"] = [f"probabilities ~ {kind}({settings})"]
    elif "posterior" in tree.children:  # only the prior's description was kept
        record["priors"] = [text := tree["posterior"].attrs["prior"]]
        *mean, mu, sigma = map(float, re.findall(r"-?[\d.]+(?:e[-+]\d+)?", text))
        mean = [1.0] if "values from" in text else mean
        prior = {"type": "MeanPrecisionPrior", "mean": mean, "log_precision": [mu, sigma]}
        record["settings"] = {"prior": prior}
        notes.append("The prior was saved in words only, so refits use an approximation to it.")


MIGRATIONS = {1: from_version_1}
