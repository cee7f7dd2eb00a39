"""A finite or stick-breaking mixture as an ordinary PyMC model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import sparse

import bayesdir.graphs.logistic_normal
import bayesdir.graphs.tree_components  # noqa: F401  (these register their families)
from bayesdir.arrays import Floats
from bayesdir.em.objective import join
from bayesdir.families import Family
from bayesdir.families.cells import Points
from bayesdir.graphs.alphas import Point
from bayesdir.graphs.components import HIDDEN, ComponentGraph, component_graph
from bayesdir.graphs.sparse import sparse_logp
from bayesdir.graphs.weights import WeightGraph, weight_graph
from bayesdir.mcmc.state import State, Target, Weights
from bayesdir.tables import Table


@dataclass(frozen=True)
class MixtureGraph:
    """What a model was built from, and the maps between its values and the moves' coordinates."""

    family: Family
    weights: Weights
    table: Table
    components: ComponentGraph
    shares: WeightGraph
    variables: tuple[Any, ...]

    @staticmethod
    def of(model: Any) -> "MixtureGraph | None":
        """Return the record of a model from `mixture_model`, unless it has since been changed."""
        graph = vars(model).get("_mixture_graph")
        if graph is None or list(map(id, graph.variables)) != list(map(id, _fingerprint(model))):
            return None
        return graph

    def to_point(
        self, log_weights: Floats, theta: Floats, concentration: float, spread: Any = None
    ) -> Point:
        """Return PyMC's transformed values for one state."""
        point = self.components.to_point(theta) | self.shares.to_point(log_weights, concentration)
        if self.family.learns_spread:
            spread = self.family.spread if spread is None else spread
            point["spread_log__"] = np.array(np.log(spread))
        return point

    @staticmethod
    def hidden(target: Target, state: State) -> Point:
        """Return the rows' own variable, in a model that has one."""
        rows: Any = target.rows
        return {} if rows.tractable else {HIDDEN: rows.hidden_in(state.allocation.likelihood.rows)}

    def from_point(self, point: Point) -> tuple[Floats, Floats]:
        """Return the mixture and the concentration. The values may have leading axes."""
        theta, (log_weights, c) = self.components.from_point(point), self.shares.from_point(point)
        return join(log_weights + np.zeros(theta.shape[:-1]), theta), c + np.zeros(theta.shape[:-2])


def mixture_model(family: Family, weights: Weights, table: Table, keep_sparse: bool = False) -> Any:
    """Return the `pm.Model`. Its observed variable, "x", has the labels summed out.

    Rounded rows are summed over the points of their cells too, and those are constants.
    PyMC observes only dense arrays, so with `keep_sparse` a sparse table's "x" is a potential.
    """
    keep_sparse &= sparse.issparse(table.values)
    if keep_sparse and (model := _sparse_model(family, weights, table)) is not None:
        return model
    values = family.seen(replace(table, values=table.dense()))
    points = family.recording.points(table)
    if points is not None and not family.prepare(values[:1], np.ones(1)).stored:
        points = points.bare()
    totals = values.sum(axis=1).astype(np.int64) if table.kind == "counts" else None
    coords = {"row": table.row_names, "component": range(weights.k), **family.coords()}
    with pm.Model(coords=coords) as model:
        shares = weight_graph(weights)
        components = component_graph(family)

        def logp(rows: Any, log_weights: Any, *parameters: Any) -> Any:
            corners = [rows.astype(float)] if points is None else map(pt.constant, points.corners())
            logs = [components.logp(each, *parameters) for each in corners]
            density = pt.logsumexp(sum(logs) / len(logs) + log_weights, axis=-1)
            return density if points is None else _over_cells(density, points) + 0 * rows[:, 0]

        def draw(log_weights: Any, *parameters_and_size: Any) -> Any:
            labels = pm.Categorical.dist(logit_p=log_weights, shape=table.n_rows)
            return components.draw(totals, *(each[labels] for each in parameters_and_size[:-1]))

        axes = [
            "(" + ",".join(["k", *(f"p{index}_{axis}" for axis in range(1, each.ndim))]) + ")"
            for index, each in enumerate(components.parameters)
        ]
        mixture = partial(
            pm.CustomDist, logp=logp, dist=draw, signature=f"(k),{','.join(axes)}->(d)"
        )
        parameters = shares.log_weights, *components.parameters
        observed = values if totals is None else values.astype(np.int64)
        if components.observe is None:
            mixture("x", *parameters, observed=observed, dims=("row", "part"))
        else:
            hidden = mixture(HIDDEN, *parameters, dims=("row", "contrast"), support_point=_origin)
            components.observe(totals, hidden, observed=observed, dims=("row", "part"))
    built = family, weights, table, components, shares
    model._mixture_graph = MixtureGraph(*built, _fingerprint(model))
    return model


def _origin(variable: Any, *_: Any) -> Any:
    return pt.zeros(variable.shape)


def _over_cells(density: Any, points: Points) -> Any:
    """Return each row's log density from those of the points."""
    sizes, pieces = np.diff(points.starts), []
    for size in np.unique(sizes):
        own = points.starts[:-1][sizes == size, None] + np.arange(size)
        pieces.append(pt.logsumexp(density[own] + points.log_weights[own], axis=-1))
    places = np.argsort(np.argsort(sizes, kind="stable"))
    return pt.concatenate(pieces)[places[points.cells]]


def _sparse_model(family: Family, weights: Weights, table: Table) -> Any:
    with pm.Model(coords={"component": range(weights.k), **family.coords()}) as model:
        shares, components = weight_graph(weights), component_graph(family)
        if components.observe is not None:  # the hidden rows are dense in any case
            return None
        by_component = sparse_logp(components, table.values)
        pm.Potential("x", pt.logsumexp(by_component + shares.log_weights, axis=-1))
    built = family, weights, table, components, shares
    model._mixture_graph = MixtureGraph(*built, _fingerprint(model))
    return model


def _fingerprint(model: Any) -> tuple[Any, ...]:
    """Everything in a model that its log density depends on."""
    terms = [(rv, model.rvs_to_values[rv], model.rvs_to_transforms[rv]) for rv in model.basic_RVs]
    return (*(item for term in terms for item in term), *model.potentials)
