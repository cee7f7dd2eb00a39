"""An immutable tree over named parts."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayesdir.arrays import Floats, Ints
from bayesdir.errors import DataError
from bayesdir.tables import wording
from bayesdir.tables.table import numbered
from bayesdir.trees import newick, walks
from bayesdir.trees.outline import Outline, from_taxonomy, from_tuples

type TreeLike = Tree | str | tuple | list | pd.DataFrame


class Tree:
    """Parts, grouped by splits that each divide an amount among two or more branches.

    `source` is Newick text, nested tuples of names, a taxonomy (a DataFrame with a row for each
    part and a column for each rank, broadest first) or another tree. `parts` gives the order of
    the columns; leaves that are not among them are pruned, except that tuples may name no others
    than those in `dropped`.

    Splits are numbered as their brackets open, and branches split by split. Split s owns
    `children[starts[s]:starts[s + 1]]`, where a part is its column and split t is `n_parts + t`.

    >>> tree = Tree((("sand", "silt"), "clay"))
    >>> tree.newick()
    '((sand,silt),clay);'
    >>> tree.branches
    ('sand+silt', 'clay', 'sand', 'silt')
    >>> tree.amounts(np.array([1.0, 2.0, 4.0]))
    array([3., 4., 1., 2.])
    """

    children: Ints
    starts: Ints
    search_cost: float  # minus the log prior probability of a learned tree; 0 for a given one
    _names: tuple[str, ...] | None
    _split_names: tuple[str, ...] | None

    def __init__(
        self, source: TreeLike, parts: Sequence[Any] | None = None, dropped: Collection[str] = ()
    ) -> None:
        if isinstance(source, Tree):
            outline, parts = source._outline(), source.parts if parts is None else parts
        elif isinstance(source, str):
            outline = newick.read(source)
        elif isinstance(source, pd.DataFrame):
            outline = from_taxonomy(source)
        elif isinstance(source, tuple | list):
            outline = from_tuples(source)
        else:
            raise DataError(
                "A tree is Newick text, nested tuples of part names or a taxonomy DataFrame, "
                f"not a {type(source).__name__}."
            )
        names = _own_parts(outline) if parts is None else tuple(map(str, parts))
        allowed = {*names, *dropped} if isinstance(source, tuple | list) else None
        arrays = _arranged(outline, _columns(outline, names, allowed))
        self._define(*arrays, names, getattr(source, "search_cost", 0.0))

    def _define(
        self, children: Any, starts: Any, split_names: Any, names: Any, cost: float = 0.0
    ) -> Self:
        children, starts = np.asarray(children, np.int64), np.asarray(starts, np.int64)
        children.flags.writeable = starts.flags.writeable = False
        vars(self).update(children=children, starts=starts, search_cost=cost)
        vars(self).update(_names=names and tuple(names), _split_names=split_names)
        return self

    @classmethod
    def flat(cls, n_parts: int, parts: Sequence[str] | None = None) -> Self:
        """Return the Dirichlet's tree: one split into all the parts."""
        return cls.__new__(cls)._define(np.arange(n_parts), [0, n_parts], None, parts)

    @classmethod
    def comb(cls, n_parts: int, parts: Sequence[str] | None = None) -> Self:
        """Return the generalized Dirichlet's tree: each part against all those after it."""
        children = np.empty(2 * n_parts - 2, np.int64)
        children[::2], children[1::2] = np.arange(n_parts - 1), np.arange(n_parts + 1, 2 * n_parts)
        children[-1] = n_parts - 1
        return cls.__new__(cls)._define(children, np.arange(0, 2 * n_parts, 2), None, parts)

    def replace(self, parts: Sequence[str] | None = None, search_cost: float | None = None) -> Self:
        """Return the same shape with new names for its columns, or another cost."""
        cost = self.search_cost if search_cost is None else search_cost
        shape = self.children, self.starts, self._split_names
        return object.__new__(type(self))._define(*shape, parts or self._names, cost)

    def binary(self) -> "Tree":
        """Return the tree in which every wider split is a comb."""
        source, outline = self._outline(), Outline()
        pending = [(0, 0)]
        while pending:
            old, new = pending.pop()
            outline.labels[new] = source.labels[old]
            for place, child in enumerate(below := source.children[old]):
                new = outline.add(new) if 0 < place < len(below) - 1 else new
                pending.append((child, outline.add(new)))
        arrays = _arranged(outline, _columns(outline, self.parts, None))
        return Tree.__new__(Tree)._define(*arrays, self._names)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A Tree cannot be changed; make a new one.")

    def same_shape(self, other: "Tree") -> bool:
        """Say whether each branch holds the same columns in both trees."""
        return np.array_equal(self.starts, other.starts) and np.array_equal(
            self.children, other.children
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self.same_shape(other) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash((self.children.tobytes(), self.parts))

    def __repr__(self) -> str:
        return f"Tree({wording.quoted(self.newick(), 200)})"

    # Names

    @property
    def n_branches(self) -> int:
        return len(self.children)

    @property
    def n_splits(self) -> int:
        return len(self.starts) - 1

    @property
    def n_parts(self) -> int:
        return self.n_branches + 1 - self.n_splits

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """The parts' names, in the order of the columns."""
        return self._names or numbered(self.n_parts)

    @cached_property
    def splits(self) -> tuple[str, ...]:
        """A different name for each split: its own, or one made of its first and last parts."""
        written = [self.parts[part] for part in self.order]
        taken, names = set(self.parts), []
        for split, name in enumerate(self._split_names or [""] * self.n_splits):
            first, size = self.places[self.n_parts + split], self.sizes[self.n_parts + split]
            span = written[first] + ("+" if size == 2 else "..") + written[first + size - 1]
            name = name or (span if split else "all")
            while name in taken:
                name += f" ({span})"
            taken.add(name)
            names.append(name)
        return tuple(names)

    @cached_property
    def branches(self) -> tuple[str, ...]:
        """The name of the part or split that each branch leads to."""
        nodes = self.parts + self.splits
        return tuple(nodes[child] for child in self.children)

    def newick(self) -> str:
        """Return Newick text, from which `Tree(text, parts)` makes the same tree."""
        return newick.write(self._outline())

    def _outline(self) -> Outline:
        # An outline's root comes first, so the parts follow the splits.
        renumbered = ((self.children - self.n_parts) % (self.n_branches + 1)).tolist()
        starts = self.starts.tolist()
        below = [renumbered[starts[s] : starts[s + 1]] for s in range(self.n_splits)]
        labels = [*(self._split_names or [""] * self.n_splits), *self.parts]
        return Outline(below + [[] for _ in self.parts], labels)

    # Shape

    @cached_property
    def owners(self) -> Ints:
        """The split that each branch leaves."""
        return np.repeat(np.arange(self.n_splits), np.diff(self.starts))

    @cached_property
    def parents(self) -> Ints:
        """The node above each node: the parts, then the splits. The root has -1."""
        above = np.full(self.n_branches + 1, -1)
        above[self.children] = self.n_parts + self.owners
        return above

    @cached_property
    def sizes(self) -> Ints:
        """How many parts each node holds: the parts, then the splits."""
        return self.totals(np.ones(self.n_parts)).astype(np.int64)

    @cached_property
    def places(self) -> Ints:
        """How many parts are written before each node."""
        return walks.first_places(self.children, self.starts, self.sizes)

    @cached_property
    def order(self) -> Ints:
        """The columns, as they are written from left to right."""
        return np.argsort(self.places[: self.n_parts])

    @cached_property
    def by_width(self) -> list[tuple[Ints, Ints]]:
        """For each number of branches, the splits (n,) that have it and their branches (n, it)."""
        widths = np.diff(self.starts)
        groups = [(np.flatnonzero(widths == w), w) for w in np.flatnonzero(np.bincount(widths))]
        return [(splits, self.starts[splits, None] + np.arange(w)) for splits, w in groups]

    def partings(self, parts: Ints) -> Ints:
        """Return the split at which each two of these different parts separate, as a matrix."""
        between, later = np.zeros(self.n_parts, np.int64), self.places[self.children] - 1
        inner = np.ones(self.n_branches, dtype=bool)
        inner[self.starts[:-1]] = False
        between[later[inner]] = self.owners[inner]
        order = np.argsort(self.places[parts])
        return walks.partings(order, np.minimum.reduceat(between, self.places[parts][order]))

    # Values on the tree. Leading axes are kept.

    def totals(self, values: Floats, *, logs: bool = False) -> Floats:
        """Return the sum of the parts under each node, the parts first; with `logs`, in logs."""
        rows = values.reshape(-1, self.n_parts)
        nodes = np.empty((self.n_branches + 1, len(rows)))
        nodes[: self.n_parts] = rows.T
        walks.gather(self.children, self.starts, nodes, logs)
        return nodes.T.reshape(*values.shape[:-1], len(nodes))

    def amounts(self, values: Floats) -> Floats:
        """Return the sum of the parts under each branch."""
        return self.totals(values)[..., self.children]

    def sparse_totals(self, values: sparse.csr_array) -> sparse.csr_array:
        """Return `totals` of a sparse table, in time and memory of the order of the result."""
        columns, starts = values.indices.astype(np.int64), values.indptr.astype(np.int64)
        arrays = walks.gather_sparse(self.parents, values.data.astype(float), columns, starts)
        return sparse.csr_array(arrays, shape=(values.shape[0], len(self.parents)))

    def along_paths(self, values: Floats, *, multiply: bool = False) -> Floats:
        """Return the sum or product of the branches' values from the root to each node."""
        rows = np.require(values.reshape(-1, self.n_branches), np.float64, ["C", "W"])
        nodes = walks.descend(self.children, self.starts, rows, multiply)
        return nodes.reshape(*values.shape[:-1], nodes.shape[1])

    def grouped(self, values: Floats) -> list[Floats]:
        """Return values by branch as (..., splits, width) for each group of `by_width`."""
        if self._width:
            return [values.reshape(*values.shape[:-1], self.n_splits, self._width)]
        return [values.take(branches, axis=-1) for _, branches in self.by_width]

    def ungrouped(self, groups: Sequence[Floats]) -> Floats:
        """Invert `grouped`."""
        if self._width:
            return groups[0].reshape(*groups[0].shape[:-2], self.n_branches)
        out = np.empty((*groups[0].shape[:-2], self.n_branches))
        for group, (_, branches) in zip(groups, self.by_width, strict=True):
            out[..., branches] = group
        return out

    def per_branch(self, function: Callable[..., Floats], *values: Floats) -> Floats:
        """Apply a function from and to (..., branches of a split) to every split."""
        return self.ungrouped(list(map(function, *map(self.grouped, values))))

    def per_split(self, function: Callable[..., Floats], *values: Floats) -> Floats:
        """As `per_branch`, for a function that gives one value for the split."""
        results = list(map(function, *map(self.grouped, values)))
        if self._width:
            return results[0]
        order = np.concatenate([splits for splits, _ in self.by_width])
        return np.concatenate(results, axis=-1)[..., np.argsort(order)]

    @cached_property
    def _width(self) -> int:
        """The number of branches that every split has, or 0 if they differ."""
        if self.n_branches == 2 * self.n_splits:
            return 2
        return self.by_width[0][1].shape[1] if len(self.by_width) == 1 else 0


def _own_parts(outline: Outline) -> tuple[str, ...]:
    """Return the leaves' names as they come; or, if they are positions, in order."""
    names = tuple(outline.labels[leaf] for leaf in outline.leaves())
    if "" in names:
        raise DataError("A leaf of the tree has no name; look for a stray comma.")
    positions = numbered(len(names))
    return positions if set(names) == set(positions) else names


def _columns(outline: Outline, parts: tuple[str, ...], allowed: set[str] | None) -> dict[int, int]:
    """Return the column of each leaf that is a part."""
    column = {name: index for index, name in enumerate(parts)}
    leaves = {leaf: outline.labels[leaf] for leaf in outline.leaves()}
    # In Newick an underscore may stand for a space.
    unmatched = column.keys() - leaves.values()
    spaced = {name.replace(" ", "_"): name for name in parts if name in unmatched}
    leaves = {leaf: n if n in column else spaced.get(n, n) for leaf, n in leaves.items()}
    times = Counter(leaves.values())
    if repeated := [name for name in column if times[name] > 1]:
        raise DataError(f"The tree has {wording.listed(repeated)} more than once.")
    if len(column) < max(len(parts), 2):
        raise DataError(f"A tree needs two or more different parts, not {wording.listed(parts)}.")
    others = [name for name in times if name not in (allowed or column)]
    if missing := [name for name in parts if name not in times]:
        hint = f" Its leaves that are not parts are {wording.listed(others, 5)}." if others else ""
        raise DataError(f"The tree has no leaf for {wording.listed(missing)}.{hint}")
    if allowed and others:
        raise DataError(f"The tree names {wording.listed(others)}, but there is no such part.")
    return {leaf: column[name] for leaf, name in leaves.items() if name in column}


def _arranged(outline: Outline, columns: dict[int, int]) -> tuple[list, list, tuple[str, ...]]:
    """Prune the other leaves, skip nodes with one child, and number the rest as a `Tree` does."""
    stands_for, kept = {leaf: leaf for leaf in columns}, {}
    for node in reversed(range(len(outline.labels))):
        below = [stands_for[child] for child in outline.children[node] if child in stands_for]
        if len(below) > 1:
            stands_for[node], kept[node] = node, below
        elif below:
            stands_for[node] = below[0]
    splits, pending = [], [stands_for[0]]
    while pending:
        splits.append(pending.pop())
        pending += [child for child in reversed(kept[splits[-1]]) if child in kept]
    number = columns | {node: len(columns) + split for split, node in enumerate(splits)}
    children = [number[child] for node in splits for child in kept[node]]
    starts = np.cumsum([0] + [len(kept[node]) for node in splits]).tolist()
    # A number on an inner node of a phylogeny is its support, not its name.
    names = tuple(re.sub(r"^[\d./]+$", "", outline.labels[node]) for node in splits)
    return children, starts, names
