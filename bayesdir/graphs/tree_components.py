"""The tree families' components in PyTensor. These densities are independent of the NumPy ones."""

from functools import partial, singledispatch
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from scipy.special import gammaln, log_softmax

from bayesdir.arrays import Floats
from bayesdir.families.dirichlet_tree import DirichletTreeFamily, ZeroAdjustedTreeFamily
from bayesdir.families.dirichlet_tree_multinomial import DirichletTreeMultinomialFamily
from bayesdir.families.generalized_dirichlet import GeneralizedDirichletFamily
from bayesdir.families.tree_priors import StudentSplits
from bayesdir.families.trees import SPREAD_SIGMA
from bayesdir.graphs import tree_walks as walks
from bayesdir.graphs.alphas import (
    AlphaGraph,
    Point,
    alpha_graph,
    from_zero_sum_values,
    to_zero_sum_values,
)
from bayesdir.graphs.components import (
    ComponentGraph,
    alphas_with_presence,
    component_graph,
    log_gamma_draws,
    log_multinomial_coefficient,
)
from bayesdir.trees.tree import Tree


def _suffix(tree: Tree, width: int) -> str:
    """Splits of each width have variables of their own, named by it if there are several."""
    return f"_{width}" if len(tree.by_width) > 1 else ""


def _split_axis(tree: Tree, splits: Any, width: int) -> str:
    name = f"split{_suffix(tree, width)}"
    pm.modelcontext(None).add_coord(name, [tree.splits[split] for split in splits])
    return name


def _by_branch(tree: Tree, groups: list[Any]) -> Any:
    """Join (component, splits, width) tensors into the variable alpha, (component, branch)."""
    flat = pt.concatenate([group.reshape((group.shape[0], -1)) for group in groups], axis=1)
    order = np.argsort(np.concatenate([branches.ravel() for _, branches in tree.by_width]))
    return pm.Deterministic("alpha", flat[:, order], dims=("component", "branch"))


@singledispatch
def _alphas(prior: Any, spread: Any) -> AlphaGraph:
    """Add the variables of an `AlphaPrior` that is repeated at every split."""
    tree, graphs = prior.tree, []
    for own, (splits, branches) in zip(prior.by_width, tree.by_width, strict=True):
        suffix = _suffix(tree, width := branches.shape[1])
        pm.modelcontext(None).add_coord(f"side{suffix}", range(width))
        dims = ("component", _split_axis(tree, splits, width), f"side{suffix}")
        graphs.append(alpha_graph(own, "shapes", dims, suffix))

    def to_point(log_alpha: Floats) -> Point:
        pairs = zip(graphs, tree.grouped(log_alpha), strict=True)
        return {key: v for graph, group in pairs for key, v in graph.to_point(group).items()}

    return AlphaGraph(
        _by_branch(tree, [graph.alpha for graph in graphs]),
        to_point,
        lambda point: tree.ungrouped([graph.from_point(point) for graph in graphs]),
    )


def _spherical_student(name: str, dof: float, scales: Any, dims: tuple[str, ...]) -> Any:
    """PyMC's multivariate Student needs a matrix, which for a wide split would not fit."""
    count = len(pm.modelcontext(None).coords[dims[-1]])
    constant = gammaln((dof + count) / 2) - gammaln(dof / 2) - count * np.log(np.pi * dof) / 2

    def logp(value: Any, scales: Any) -> Any:
        tails = (dof + count) / 2 * pt.log1p(((value / scales) ** 2).sum(axis=-1) / dof)
        return constant - pt.log(scales).sum(axis=-1) - tails

    def random(scales: Floats, rng: Any = None, size: Any = None) -> Floats:
        widening = np.sqrt(dof / rng.chisquare(dof, (*size, 1)))
        return scales * widening * rng.standard_normal((*size, count))

    return pm.CustomDist(name, scales, logp=logp, random=random, signature="(c)->(c)", dims=dims)


@_alphas.register
def _student_alphas(splits: StudentSplits, spread: Any) -> AlphaGraph:
    """Each split's "tilt" is the move of its log shares, in an orthonormal basis of contrasts."""
    tree, prior, model = splits.tree, splits.prior, pm.modelcontext(None)
    model.add_coord("any_split", tree.splits)
    options = {"nu": prior.precision_dof, "mu": splits.level, "sigma": prior.precision_spread}
    level = pm.StudentT("log_precision", **options, dims=("component", "any_split"))
    centres, groups = tree.grouped(splits.centre), []
    names = [f"tilt{_suffix(tree, centre.shape[1])}" for centre in centres]
    for name, centre, (own, _) in zip(names, centres, tree.by_width, strict=True):
        width = centre.shape[1]
        model.add_coord(contrast := f"contrast{_suffix(tree, width)}", range(width - 1))
        dims = ("component", _split_axis(tree, own, width), contrast)
        tilt = _spherical_student(name, prior.dof, spread * pt.ones(width - 1), dims)
        shares = pt.special.log_softmax(centre + ZeroSumTransform([-1]).backward(tilt), axis=-1)
        groups.append(pt.exp(shares + level[:, own, None]))

    def to_point(log_alpha: Floats) -> Point:
        tilts = map(to_zero_sum_values, tree.grouped(log_alpha - splits.centre))
        precision = np.add.reduceat(np.exp(log_alpha), tree.starts[:-1], axis=-1)
        return dict(zip(names, tilts, strict=True), log_precision=np.log(precision))

    def from_point(point: Point) -> Floats:
        moves = zip(centres, (from_zero_sum_values(point[name]) for name in names), strict=True)
        shares = [log_softmax(centre + move, axis=-1) for centre, move in moves]
        return tree.ungrouped(shares) + point["log_precision"][..., tree.owners]

    return AlphaGraph(_by_branch(tree, groups), to_point, from_point)


def _branches(family: Any) -> AlphaGraph:
    """Add the variables of a tree family's prior."""
    spread = family.spread
    if family.learns_spread:
        spread = pm.LogNormal("spread", np.log(spread), SPREAD_SIGMA)
    return _alphas(family.split_priors, spread)


def _log_normalizer(tree: Tree, alpha: Any) -> Any:
    """Return the sum over the splits of ln B(their alphas)."""
    return pt.gammaln(alpha).sum(axis=-1) - pt.gammaln(walks.split_sums(tree, alpha)).sum(axis=-1)


def _draws(tree: Tree, alpha: Any, present: Any = None) -> Any:
    logs = log_gamma_draws(alpha)
    if present is not None:
        under = walks.totals(tree, present.astype("floatX"))[:, tree.children]
        logs = pt.where(under > 0, logs, -1e300)
    return pt.exp(walks.along_paths(tree, walks.log_shares(tree, logs)))


def _proportions(tree: Tree, alphas: AlphaGraph) -> ComponentGraph:
    def logp(x: Any, alpha: Any) -> Any:
        logs = pt.log(walks.totals(tree, x))
        shares = logs[:, tree.children] - logs[:, tree.n_parts + tree.owners]
        volume = logs[:, tree.n_parts :] @ (np.diff(tree.starts) - 1.0)
        return shares @ (alpha - 1).T - _log_normalizer(tree, alpha) - volume[:, None]

    return ComponentGraph([alphas.alpha], logp, lambda _, alpha: _draws(tree, alpha), *alphas[1:])


@component_graph.register
def _dirichlet_tree(family: DirichletTreeFamily) -> ComponentGraph:
    return _proportions(family.tree, _branches(family))


@component_graph.register
def _generalized_dirichlet(family: GeneralizedDirichletFamily) -> ComponentGraph:
    pm.modelcontext(None).add_coord("side", ["taken", "left"])
    pairs, tree = alpha_graph(family.prior, "shapes", ("component", "stick", "side")), family.tree
    for side, name in enumerate("ab"):
        pm.Deterministic(name, pairs.alpha[..., side], dims=("component", "stick"))
    alphas = AlphaGraph(
        pairs.alpha.reshape((-1, tree.n_branches)),
        lambda theta: pairs.to_point(*tree.grouped(theta)),
        lambda point: tree.ungrouped([pairs.from_point(point)]),
    )
    return _proportions(tree, alphas)


@component_graph.register
def _zero_adjusted_tree(family: ZeroAdjustedTreeFamily) -> ComponentGraph:
    tree = family.tree

    def logp(x: Any, alpha: Any) -> Any:
        amounts = walks.totals(tree, x)
        logs, present = pt.log(amounts + pt.eq(amounts, 0)), amounts[:, tree.children] > 0
        present, above = present.astype(x.dtype), logs[:, tree.n_parts + tree.owners]
        shares = (present * (logs[:, tree.children] - above)) @ (alpha - 1).T
        volume = (present * above).sum(axis=-1) - logs[:, tree.n_parts :].sum(axis=-1)
        # An empty split gets a precision of 1, whose log-gamma is 0.
        empty = pt.eq(amounts[:, None, tree.n_parts :], 0)
        precision = walks.split_sums(tree, present[:, None] * alpha) + empty
        normalizer = present @ pt.gammaln(alpha).T - pt.gammaln(precision).sum(axis=-1)
        return shares - normalizer - volume[:, None]

    return alphas_with_presence(family, _branches(family), logp, partial(_draws, tree))


@component_graph.register
def _dirichlet_tree_multinomial(family: DirichletTreeMultinomialFamily) -> ComponentGraph:
    tree, (alpha, to_point, from_point) = family.tree, _branches(family)

    def logp(counts: Any, alpha: Any) -> Any:
        updated = walks.totals(tree, counts)[:, None, tree.children] + alpha
        evidence = _log_normalizer(tree, updated) - _log_normalizer(tree, alpha)
        return log_multinomial_coefficient(counts) + evidence

    def draw(totals: Any, alpha: Any) -> Any:
        return pm.Multinomial.dist(totals, _draws(tree, alpha))

    return ComponentGraph([alpha], logp, draw, to_point, from_point)
