"""Logistic-normal components in PyTensor."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesdir.arrays import Floats
from bayesdir.families.logistic_normal import LogisticNormalFamily
from bayesdir.families.logistic_normal_multinomial import LogisticNormalMultinomialFamily
from bayesdir.graphs.alphas import Point
from bayesdir.graphs.components import (
    BY_PART,
    ComponentGraph,
    component_graph,
    normal_graph,
    with_presence,
)


def _contrasts(family: LogisticNormalFamily) -> ComponentGraph:
    """Return the normal law of z, and record it for the centred log-ratios too."""
    model, ratios = pm.modelcontext(None), family.ratios
    for axis in ("contrast", "other_contrast"):
        model.add_coord(axis, range(len(family.parts) - 1))
    normal = normal_graph(family.normal, "contrast")
    covariance = ratios.back.T @ model["contrast_covariance"] @ ratios.back
    pm.Deterministic("mean", _logs(family, model["contrast_mean"]), dims=BY_PART)
    pm.Deterministic("covariance", covariance, dims=(*BY_PART, "other_part"))

    def from_point(point: Point) -> Floats:
        inner = normal.from_point(point)
        return family.from_normal(inner, inner[..., :0])

    return normal._replace(
        to_point=lambda theta: normal.to_point(family.to_normal(theta)), from_point=from_point
    )


def _logs(family: LogisticNormalFamily, z: Any) -> Any:
    ratios = family.ratios
    return z @ ratios.back + ratios.centre - ratios.centre.mean()


@component_graph.register
def _proportions(family: LogisticNormalFamily) -> ComponentGraph:
    normal, ratios = _contrasts(family), family.ratios

    def logp(x: Any, *parameters: Any) -> Any:
        jacobian = ratios.log_volume - pt.log(x).sum(axis=-1, keepdims=True)
        return normal.logp((pt.log(x) - ratios.centre) @ ratios.forward, *parameters) + jacobian

    def draw(totals: Any, *parameters: Any) -> Any:
        return pt.special.softmax(_logs(family, normal.draw(totals, *parameters)), axis=-1)

    if not family.zeros:
        return normal._replace(logp=logp, draw=draw)

    def draw_present(mean: Any, factor: Any, present: Any) -> Any:
        logs = _logs(family, normal.draw(None, mean, factor))
        return pt.special.softmax(pt.where(present, logs, -np.inf), axis=-1)

    optional, size = family.presence.optional, family.normal.size
    return with_presence(family, optional, size, normal, _subcomposition(family), draw_present)


def _subcomposition(family: LogisticNormalFamily) -> Any:
    """Give the logs a common term, keep the present ones, and integrate along that term."""

    def logp(x: Any, mean: Any, factor: Any) -> Any:
        d, present = len(family.parts), (x > 0).astype(x.dtype)[:, None]
        root = pt.linalg.solve_triangular(factor, family.ratios.back, lower=True, b_ndim=2)
        kept = present[..., None] * present[..., None, :]
        lower = pt.linalg.cholesky(kept * (root.mT @ root + 1) + (1 - kept) * np.eye(d))
        logs = pt.log(x[:, None] + 1 - present)
        gaps, ones = (
            pt.linalg.solve_triangular(lower, each, lower=True, b_ndim=1)
            for each in (present * (logs - _logs(family, mean)), present)
        )
        along, length = (gaps * ones).sum(axis=-1), (ones**2).sum(axis=-1)
        volume = 2 * pt.log(pt.diagonal(lower, axis1=-2, axis2=-1)).sum(axis=-1) + pt.log(length)
        volume += (present.sum(axis=-1) - 1) * np.log(2 * np.pi)
        return -((gaps**2).sum(axis=-1) - along**2 / length + volume) / 2 - logs.sum(axis=-1)

    return logp


@component_graph.register
def _counts(family: LogisticNormalMultinomialFamily) -> ComponentGraph:
    def observe(totals: Any, z: Any, **settings: Any) -> None:
        pm.Multinomial("x", totals, pt.special.softmax(_logs(family, z), axis=-1), **settings)

    return _contrasts(family)._replace(observe=observe)
