"""A finite or stick-breaking mixture as an ordinary PyMC model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesdir.arrays import Floats
from bayesdir.families import Family
from bayesdir.graphs.alphas import Point, from_simplex_values, to_simplex_values
from bayesdir.graphs.components import ComponentGraph, component_graph
from bayesdir.mcmc.weights import DirichletWeights, StickWeights, WeightPrior
from bayesdir.tables import Table


@dataclass(frozen=True)
class MixtureGraph:
    """What a model was built from, and the maps between its values and the moves' coordinates."""

    family: Family
    weights: WeightPrior
    table: Table
    components: ComponentGraph
    variables: tuple[Any, ...]

    @staticmethod
    def of(model: Any) -> "MixtureGraph | None":
        """Return the record of a model from `mixture_model`, unless it has since been changed."""
        graph = vars(model).get("_mixture_graph")
        if graph is None or list(map(id, graph.variables)) != list(map(id, _fingerprint(model))):
            return None
        return graph

    def to_point(self, log_weights: Floats, theta: Floats, concentration: float) -> Point:
        """Return PyMC's transformed values for one state."""
        point = self.components.to_point(theta)
        if isinstance(self.weights, StickWeights):
            later = np.logaddexp.accumulate(log_weights[:0:-1])[::-1]
            point["breaks_log__"] = np.log(
                np.logaddexp(0, np.maximum(log_weights[:-1] - later, -700))
            )
            if self.weights.learned:
                point["concentration_log__"] = np.array(np.log(concentration))
        elif self.weights.k > 1:
            point["weights_simplex__"] = to_simplex_values(log_weights)
        return point

    def from_point(self, point: Point) -> tuple[Floats, Floats, Floats]:
        """Return ln weights, theta and the concentration. The values may have leading axes."""
        theta = self.components.from_point(point)
        concentration = np.full(theta.shape[:-2], self.weights.concentration)
        log_weights = np.zeros(theta.shape[:-1])
        if isinstance(self.weights, StickWeights):
            breaks = np.exp(point["breaks_log__"])
            log_weights[..., :-1] = np.log(-np.expm1(-breaks))
            log_weights[..., 1:] -= np.cumsum(breaks, axis=-1)
            if self.weights.learned:
                concentration = np.exp(point["concentration_log__"])
        elif self.weights.k > 1:
            log_weights = from_simplex_values(point["weights_simplex__"])
        return log_weights, theta, concentration


def mixture_model(family: Family, weights: WeightPrior, table: Table) -> Any:
    """Return the `pm.Model`. Its observed variable, "x", has the labels summed out."""
    values = family.observed(table.dense())
    totals = values.sum(axis=1).astype(np.int64) if table.kind == "counts" else None
    coords = {"row": table.row_names, "component": range(weights.k), **family.coords()}
    with pm.Model(coords=coords) as model:
        log_weights = (
            _dirichlet(weights) if isinstance(weights, DirichletWeights) else _sticks(weights)
        )
        components = component_graph(family)

        def logp(rows: Any, log_weights: Any, *parameters: Any) -> Any:
            by_component = components.logp(rows.astype(float), *parameters)
            return pt.logsumexp(by_component + log_weights, axis=-1)

        def draw(log_weights: Any, *parameters_and_size: Any) -> Any:
            labels = pm.Categorical.dist(logit_p=log_weights, shape=table.n_rows)
            return components.draw(totals, *(each[labels] for each in parameters_and_size[:-1]))

        axes = [
            "(" + ",".join(["k", *(f"p{index}_{axis}" for axis in range(1, each.ndim))]) + ")"
            for index, each in enumerate(components.parameters)
        ]
        pm.CustomDist(
            "x",
            log_weights,
            *components.parameters,
            logp=logp,
            dist=draw,
            signature=f"(k),{','.join(axes)}->(d)",
            observed=values if totals is None else values.astype(np.int64),
            dims=("row", "part"),
        )
    model._mixture_graph = MixtureGraph(family, weights, table, components, _fingerprint(model))
    return model


def _dirichlet(prior: DirichletWeights) -> Any:
    if prior.k == 1:
        return pt.log(pm.Deterministic("weights", pt.ones(1), dims="component"))
    return pt.log(pm.Dirichlet("weights", np.full(prior.k, prior.concentration), dims="component"))


def _sticks(prior: StickWeights) -> Any:
    """A share V ~ Beta(1, c) leaves exp(-E) with E ~ Exponential(c). E cannot underflow."""
    pm.modelcontext(None).add_coord("break", range(prior.k - 1))
    concentration = pm.Gamma("concentration", 1.0, 1.0) if prior.learned else prior.concentration
    breaks = pm.Exponential("breaks", concentration, dims="break")
    taken = pt.concatenate([pt.log1mexp(-breaks), [0.0]])
    log_weights = taken - pt.concatenate([[0.0], pt.cumsum(breaks)])
    pm.Deterministic("weights", pt.exp(log_weights), dims="component")
    return log_weights


def _fingerprint(model: Any) -> tuple[Any, ...]:
    """Everything in a model that its log density depends on."""
    terms = [(rv, model.rvs_to_values[rv], model.rvs_to_transforms[rv]) for rv in model.basic_RVs]
    return (*(item for term in terms for item in term), *model.potentials)
