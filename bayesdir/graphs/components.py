"""Each family's components in PyTensor. These densities are independent of the NumPy ones."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesdir.arrays import Floats, Ints
from bayesdir.errors import DataError
from bayesdir.families import Family
from bayesdir.families.dirichlet import DirichletFamily
from bayesdir.families.dirichlet_multinomial import DirichletMultinomialFamily
from bayesdir.families.multinomial import MultinomialFamily
from bayesdir.families.normal import NormalFamily
from bayesdir.families.zero_adjusted import ZeroAdjustedFamily
from bayesdir.graphs.alphas import AlphaGraph, Point, alpha_graph

BY_PART = ("component", "part")
HIDDEN = "contrasts"  # the variable for rows that are not observed


class ComponentGraph(NamedTuple):
    """A family's variables in the current model.

    Each of `parameters` has the components on its first axis. `logp(rows, *parameters)` is
    (rows, components), and `draw(totals, *parameters)` takes one component's parameters for each
    row. `to_point` and `from_point` map theta, (..., components, size), to PyMC's values and back.
    With `observe(totals, rows, observed=, dims=)`, those rows are hidden, and it adds the data.
    For sparse counts, `by_cell(parts, counts, totals, *parameters)` may give `logp` less the
    multinomial coefficient: a term for each non-zero cell, and one for each row.
    """

    parameters: list[Any]
    logp: Callable[..., Any]
    draw: Callable[..., Any]
    to_point: Callable[[Floats], Point]
    from_point: Callable[[Point], Floats]
    observe: Callable[..., None] | None = None
    by_cell: Callable[..., tuple[Any, Any]] | None = None


@singledispatch
def component_graph(family: Family) -> ComponentGraph:
    """Add a family's priors to the current model. Register a function for a new family."""
    raise DataError(f"The {family.name} family has no PyMC graph registered.")


def log_gamma_draws(alpha: Any) -> Any:
    """PyMC's own Dirichlet draws are NaN for tiny alphas, so these stay in log space."""
    boosted = pt.log(pm.Gamma.dist(alpha + 1, 1.0))
    return boosted - pm.Exponential.dist(1.0, shape=alpha.shape) / alpha


def _dirichlet_draws(_totals: Any, alpha: Any) -> Any:
    return pt.special.softmax(log_gamma_draws(alpha), axis=-1)


def _log_beta(alpha: Any) -> Any:
    return pt.gammaln(alpha).sum(axis=-1) - pt.gammaln(alpha.sum(axis=-1))


def log_multinomial_coefficient(counts: Any) -> Any:
    """Return ln(N! / prod z!) as a column."""
    return (pt.gammaln(counts.sum(axis=-1) + 1) - pt.gammaln(counts + 1).sum(axis=-1))[:, None]


@component_graph.register
def _dirichlet(family: DirichletFamily) -> ComponentGraph:
    alpha, to_point, from_point = alpha_graph(family.prior, "alpha", BY_PART)

    def logp(x: Any, alpha: Any) -> Any:
        return pt.log(x) @ (alpha - 1).T - _log_beta(alpha)

    return ComponentGraph([alpha], logp, _dirichlet_draws, to_point, from_point)


@component_graph.register
def _zero_adjusted(family: ZeroAdjustedFamily) -> ComponentGraph:
    def logp(x: Any, alpha: Any) -> Any:
        present = (x > 0).astype(x.dtype)
        shares = pt.log(x + 1 - present) @ (alpha - 1).T
        return shares + pt.gammaln(present @ alpha.T) - present @ pt.gammaln(alpha).T

    def draw(alpha: Any, present: Any) -> Any:
        return pt.special.softmax(pt.where(present, log_gamma_draws(alpha), -np.inf), axis=-1)

    return alphas_with_presence(family, alpha_graph(family.prior, "alpha", BY_PART), logp, draw)


def alphas_with_presence(
    family: ZeroAdjustedFamily, alphas: AlphaGraph, logp: Any, draw: Any
) -> ComponentGraph:
    """Call `with_presence` for a law whose one parameter is alpha."""
    law = ComponentGraph([alphas.alpha], logp, draw, alphas.to_point, alphas.from_point)
    return with_presence(family, family.optional, family.alpha_shape[1], law, logp, draw)


def with_presence(
    family: Family, optional: Ints, n: int, law: ComponentGraph,
    logp_present: Callable[..., Any], draw_present: Callable[..., Any],
) -> ComponentGraph:  # fmt: skip
    """Add the chances of presence to the law, in n coordinates, of the parts that are present."""
    d = len(family.parts)
    pm.modelcontext(None).add_coord("part_with_zeros", [family.parts[part] for part in optional])
    chance = pm.Beta("chance", 1.0, 1.0, dims=("component", "part_with_zeros"))
    presence = pt.ones((chance.shape[0], d))[:, optional].set(chance)
    pm.Deterministic("presence", presence, dims=BY_PART)

    def logp(x: Any, *parameters: Any) -> Any:
        *own, chance = parameters
        seen, log_absent = (x > 0).astype(x.dtype)[:, optional], pt.log1p(-chance)
        pattern = seen @ pt.log(chance).T + (1 - seen) @ log_absent.T
        any_present = pt.log1mexp(log_absent.sum(axis=-1)) if len(optional) == d else 0
        return logp_present(x, *own) + pattern - any_present

    def draw(_totals: Any, *parameters: Any) -> Any:
        *own, chance = parameters
        presence = pt.ones((chance.shape[0], d))[:, optional].set(chance)
        # Drawing the first present part directly conditions on there being one.
        none_before = pt.cumprod(1 - presence, axis=-1)[:, :-1]
        is_first = pt.concatenate([presence[:, :1], presence[:, 1:] * none_before], axis=-1)
        first = pm.Categorical.dist(is_first / is_first.sum(axis=-1, keepdims=True))
        position = np.arange(d) - first[:, None]
        present = pt.eq(position, 0) | ((position > 0) & pm.Bernoulli.dist(presence).astype("bool"))
        return draw_present(*own, present)

    return ComponentGraph(
        [*law.parameters, chance],
        logp,
        draw,
        lambda theta: {**law.to_point(theta[..., :n]), "chance_logodds__": theta[..., n:]},
        lambda point: np.concatenate([law.from_point(point), point["chance_logodds__"]], axis=-1),
    )


def compound_cells(parts: Any, counts: Any, totals: Any, alpha: Any) -> tuple[Any, Any]:
    """The Dirichlet-multinomial's `by_cell`."""
    own, precision = alpha.T[parts], alpha.sum(axis=-1)
    cells = pt.gammaln(own + counts) - pt.gammaln(own)
    return cells, pt.gammaln(precision) - pt.gammaln(precision + totals)


@component_graph.register
def _dirichlet_multinomial(family: DirichletMultinomialFamily) -> ComponentGraph:
    alpha, to_point, from_point = alpha_graph(family.prior, "alpha", BY_PART)

    def logp(counts: Any, alpha: Any) -> Any:
        evidence = _log_beta(counts[:, None] + alpha) - _log_beta(alpha)
        return log_multinomial_coefficient(counts) + evidence

    def draw(totals: Any, alpha: Any) -> Any:
        return pm.Multinomial.dist(totals, _dirichlet_draws(totals, alpha))

    return ComponentGraph([alpha], logp, draw, to_point, from_point, by_cell=compound_cells)


@component_graph.register
def _multinomial(family: MultinomialFamily) -> ComponentGraph:
    pseudo = np.broadcast_to(family.prior.alpha, len(family.parts))
    return ComponentGraph(
        [pm.Dirichlet("probabilities", pseudo, dims=BY_PART)],
        lambda counts, p: log_multinomial_coefficient(counts) + counts @ pt.log(p).T,
        pm.Multinomial.dist,
        lambda theta: {"probabilities_simplex__": theta},
        lambda point: point["probabilities_simplex__"],
        by_cell=lambda parts, counts, _totals, p: (counts * pt.log(p).T[parts], 0),
    )


@component_graph.register
def normal_graph(family: NormalFamily, axis: str = "part") -> ComponentGraph:
    """The inverse-Wishart is written in Bartlett's form, which NUTS can move in."""
    d, centre, scale = len(family.parts), family.centre, family.scale
    dims, prefix = ("component", axis), "" if axis == "part" else f"{axis}_"
    own, below = np.arange(d), np.tril_indices(d, -1)
    squares = pm.ChiSquared("squares", family.dof - own, dims=dims)
    factor = pt.sqrt(squares)[:, :, None] * np.eye(d)
    if d > 1:
        pm.modelcontext(None).add_coord("pair", range(len(below[0])))
        factor = factor[:, *below].set(pm.Normal("below", dims=("component", "pair")))
    factor = factor / scale[:, None]
    root = pt.linalg.solve_triangular(factor, np.eye(d), lower=True, b_ndim=2)
    covariance = pm.Deterministic(
        f"{prefix}covariance", root.mT @ root, dims=(*dims, f"other_{axis}")
    )
    # PyMC's density from `tau`, or from an inverse, is wrong for a batch of matrices.
    mean = pm.MvNormal(f"{prefix}mean", centre, cov=covariance / family.prior.strength, dims=dims)

    def logp(x: Any, mean: Any, factor: Any) -> Any:
        white = (x - mean[:, None]) @ factor
        normalizer = pt.log(factor[:, own, own]).sum(axis=-1) - d * np.log(2 * np.pi) / 2
        return normalizer - (white**2).sum(axis=-1).T / 2

    def draw(_totals: Any, mean: Any, factor: Any) -> Any:
        return mean + pt.linalg.solve(factor.mT, pm.Normal.dist(shape=mean.shape), b_ndim=1)

    def to_point(theta: Floats) -> Point:
        point = {
            "squares_log__": 2 * theta[..., d : 2 * d],
            f"{prefix}mean": centre + scale * theta[..., :d],
        }
        return point | ({"below": theta[..., 2 * d :]} if d > 1 else {})

    def from_point(point: Point) -> Floats:
        pieces = [(point[f"{prefix}mean"] - centre) / scale, point["squares_log__"] / 2]
        return np.concatenate(pieces + ([point["below"]] if d > 1 else []), axis=-1)

    return ComponentGraph([mean, factor], logp, draw, to_point, from_point)
