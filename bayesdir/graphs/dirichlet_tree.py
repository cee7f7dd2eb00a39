"""The Dirichlet tree and the generalized Dirichlet as PyMC distributions."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters, logpow
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point
from pymc.distributions.multivariate import SimplexContinuous
from pymc.distributions.shape_utils import implicit_size_from_params, rv_size_is_none
from pymc.logprob.abstract import _logprob
from pymc.logprob.transforms import Transform
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.basic import gamma, uniform
from pytensor.tensor.random.utils import normalize_size_param

from bayesdir.errors import DataError
from bayesdir.graphs import tree_walks as walks
from bayesdir.trees.tree import Tree, TreeLike

_SUM_TOLERANCE = 1e-6  # float32 rows pass


def _interleaved(first: Any, second: Any) -> Any:
    return pt.join_dims(pt.stack(pt.broadcast_arrays(first, second), axis=-1), -2)


class SplitTransform(Transform):
    """From the simplex to the log odds of each branch against those after it in its split.

    A Dirichlet tree is independent in these coordinates, so NUTS copes with parts of very
    different size. In PyMC's default ones, counts of (1e9, 2e9, 5) make a thin ridge.
    """

    name = "sticks"
    ndim_supp = 1

    def __init__(self, tree: Tree) -> None:
        self.tree = tree.binary()

    def forward(self, value: Any, *inputs: Any) -> Any:
        logs = pt.log(walks.totals(self.tree, pt.as_tensor(value))[..., self.tree.children])
        return logs[..., ::2] - logs[..., 1::2]

    def _log_parts(self, odds: Any) -> Any:
        return walks.along_paths(self.tree, _interleaved(-pt.softplus(-odds), -pt.softplus(odds)))

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(self._log_parts(value))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self._log_parts(value).sum(axis=-1)


class DirichletTreeRV(SymbolicRandomVariable):
    name = "dirichlet_tree"
    extended_signature = "[rng],[size],(b)->[rng],(p)"
    _print_name = ("DirichletTree", "\\operatorname{DirichletTree}")

    def __init__(self, *args: Any, tree: Tree, **kwargs: Any) -> None:
        self.tree = tree
        super().__init__(*args, **kwargs)

    @classmethod
    def rv_op(cls, alpha: Any, *, tree: Tree, size: Any = None, rng: Any = None) -> Any:
        alpha, rng, size = pt.as_tensor(alpha), normalize_rng_param(rng), normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(alpha, ndims_params=cls.ndims_params)
        shape = (*size, tree.n_branches)
        # Gamma(s) is Gamma(s + 1) times uniform ** (1 / s); in logs, a tiny s cannot give 0 / 0.
        next_rng, raised = gamma(alpha + 1, scale=1, size=shape, rng=rng, return_next_rng=True)
        next_rng, u = uniform(size=shape, rng=next_rng, return_next_rng=True)
        draws = _parts(tree, pt.log(raised) + pt.log1p(-u) / alpha)
        op = cls(inputs=[rng, size, alpha], outputs=[next_rng, draws], tree=tree)
        return op(rng, size, alpha)

    def rebuild_rv(self, *args: Any, **kwargs: Any) -> Any:
        return self.rv_op(*args, tree=self.tree, **kwargs)


def _parts(tree: Tree, logs: Any) -> Any:
    """Return the composition whose splits divide in proportion to exp(logs)."""
    parts = pt.exp(walks.along_paths(tree, walks.log_shares(tree, logs)))
    return pt.specify_shape(parts, (*[None] * (parts.ndim - 1), tree.n_parts))


@_support_point.register(DirichletTreeRV)
def _mean(op: DirichletTreeRV, rv: Any, rng: Any, size: Any, alpha: Any) -> Any:
    mean = _parts(op.tree, pt.log(alpha))
    return mean if rv_size_is_none(size) else pt.full((*size, op.tree.n_parts), mean)


@_logprob.register(DirichletTreeRV)
def _log_density(op: DirichletTreeRV, values: Any, *inputs: Any, **kwargs: Any) -> Any:
    (value,), alpha, tree = values, inputs[-1], op.tree
    value = pt.specify_shape(value, (*[None] * (value.ndim - 1), tree.n_parts))
    # Each branch's amount has the power alpha, less that of the split below it; a part's, less 1.
    precision = walks.split_sums(tree, alpha)
    below = pt.concatenate([pt.ones_like(alpha[..., : tree.n_parts]), precision], axis=-1)
    amounts = walks.totals(tree, value)[..., tree.children]
    terms = logpow(amounts, alpha - below[..., tree.children]) - pt.gammaln(alpha)
    inside = pt.all(value >= 0, axis=-1) & (pt.abs(value.sum(axis=-1) - 1) < _SUM_TOLERANCE)
    density = pt.switch(inside, terms.sum(axis=-1) + pt.gammaln(precision).sum(axis=-1), -np.inf)
    return check_parameters(density, alpha > 0, msg="alpha > 0")


class DirichletTree(SimplexContinuous):
    """Proportions in which each split of `tree` divides its amount by a Dirichlet of its own.

    `alpha` has shape (..., branches), as for `bd.DirichletTree`, and may be a random variable.
    It serves as a prior, where it gets the simplex transform, as a likelihood, and as a component
    of `pm.Mixture`.

    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     p = DirichletTree("p", tree=(("sand", "silt"), "clay"), alpha=[2, 2, 30, 10])
    ...     counts = pm.Multinomial("counts", n=10, p=p, observed=[1, 4, 5])
    >>> model.value_vars
    [p_simplex__]
    """

    rv_type = DirichletTreeRV
    rv_op = DirichletTreeRV.rv_op

    @classmethod
    def dist(cls, tree: TreeLike, alpha: Any, **kwargs: Any) -> Any:
        tree = tree if isinstance(tree, Tree) else Tree(tree)
        alpha = pt.as_tensor_variable(alpha).astype("floatX")
        if alpha.ndim == 0 or alpha.type.shape[-1] not in (None, tree.n_branches):
            raise DataError(f"alpha needs one value for each of the {tree.n_branches} branches.")
        alpha = pt.specify_shape(alpha, (*[None] * (alpha.ndim - 1), tree.n_branches))
        return super().dist([alpha], tree=tree, **kwargs)


class GeneralizedDirichlet(SimplexContinuous):
    """Proportions x_j = V_j prod_{i<j} (1 - V_i), with independent V_j ~ Beta(a_j, b_j).

    `a` and `b` have shape (..., parts - 1). It is a `DirichletTree` on a comb.

    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     p = GeneralizedDirichlet("p", a=[2, 3], b=[8, 5])
    >>> model.value_vars
    [p_simplex__]
    """

    rv_type = DirichletTreeRV
    rv_op = DirichletTreeRV.rv_op

    @classmethod
    def dist(cls, a: Any, b: Any, **kwargs: Any) -> Any:
        a, b = pt.as_tensor_variable(a), pt.as_tensor_variable(b)
        lengths = {shape[-1] for shape in (a.type.shape, b.type.shape) if shape} - {None}
        if min(a.ndim, b.ndim) == 0 or len(lengths) > 1:
            raise DataError("a and b need one value each for every part but the last.")
        sticks = lengths.pop() if lengths else int(a.shape[-1].eval(mode="FAST_COMPILE"))
        return DirichletTree.dist(Tree.comb(sticks + 1), _interleaved(a, b), **kwargs)
