"""A `Tree`'s sums in PyTensor. They only add, so small amounts keep their digits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayesdir.arrays import Ints
from bayesdir.trees.tree import Tree


def _is_comb(tree: Tree) -> bool:
    return tree.same_shape(Tree.comb(tree.n_parts))


def _jumps(tree: Tree) -> Iterator[tuple[Ints, Ints]]:
    """Yield the nodes that have an ancestor 1, 2, 4, ... levels up, with those ancestors."""
    above = tree.parents
    while len(nodes := np.flatnonzero(above >= 0)):
        yield nodes, above[nodes]
        above = np.where(above >= 0, above[above], -1)


def totals(tree: Tree, values: Any) -> Any:
    """Return the sum of the parts under each node, the parts first."""
    if _is_comb(tree):
        rests = pt.cumsum(values[..., ::-1], axis=-1)[..., :0:-1]
        return pt.concatenate([values, rests], axis=-1)
    nodes = pt.concatenate([values, pt.zeros_like(values[..., : tree.n_splits])], axis=-1)
    for below, above in _jumps(tree):
        nodes = nodes[..., above].inc(nodes[..., below])
    return nodes


def along_paths(tree: Tree, values: Any) -> Any:
    """Return the sum of the branches' values from the root to each part."""
    edge = pt.zeros_like(values[..., :1])
    if _is_comb(tree):
        lengths = pt.concatenate([edge, pt.cumsum(values[..., 1::2], axis=-1)], axis=-1)
        return pt.concatenate([values[..., ::2], edge], axis=-1) + lengths
    nodes = pt.concatenate([values, edge], axis=-1)[..., np.argsort([*tree.children, tree.n_parts])]
    for below, above in _jumps(tree):
        nodes = nodes[..., below].inc(nodes[..., above])
    return nodes[..., : tree.n_parts]


def split_sums(tree: Tree, values: Any) -> Any:
    """Return the sum of each split's branches' values."""
    if tree.n_branches == 2 * tree.n_splits:
        return values[..., ::2] + values[..., 1::2]
    return pt.zeros_like(values[..., : tree.n_splits])[..., tree.owners].inc(values)


def log_shares(tree: Tree, logs: Any) -> Any:
    """Return the log of each branch's share of its split, from the logs of their amounts."""
    shares = logs
    for _, branches in tree.by_width:
        shares = shares[..., branches].set(pt.special.log_softmax(logs[..., branches], axis=-1))
    return shares
