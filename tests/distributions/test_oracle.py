"""Closed forms against values from mpmath at 120 digits."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayesdir as bd

CASES = json.loads((Path(__file__).parents[1] / "data" / "oracle.json").read_text())
CLASSES = {
    "dirichlet": bd.Dirichlet,
    "dirichlet_multinomial": bd.DirichletMultinomial,
    "generalized_dirichlet": bd.GeneralizedDirichlet,
}


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["function"])
def test_nine_digits(case, batched):
    family, method = case["function"].split(".")
    args = dict(case["args"])
    parameters = [args.pop(name) for name in CLASSES[family].parameter_names]
    distribution = CLASSES[family](*([[p, p] for p in parameters] if batched else parameters))
    if method == "kl":
        args = {"other": bd.Dirichlet(args["beta"])}
    expected = [case["value"]] * 2 if batched else case["value"]
    np.testing.assert_allclose(
        getattr(distribution, method)(**args), expected, rtol=1e-9, atol=0, strict=True
    )
