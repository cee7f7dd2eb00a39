"""Dirichlet tree components, for proportions, whose parts may be absent."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, log_expit, softmax

from bayesdir.arrays import Floats, Ints
from bayesdir.distributions.likelihoods import tree as likelihood
from bayesdir.distributions.likelihoods.tree import Terms
from bayesdir.families.base import Family, Values
from bayesdir.families.dirichlet import DirichletFamily, rough_log_alpha
from bayesdir.families.rows import Rows
from bayesdir.families.tree_priors import TreePrior
from bayesdir.families.trees import TreeFamily, wide_prior
from bayesdir.families.zero_adjusted import (
    ZeroAdjustedFamily,
    presence_integrands,
    rough_where_present,
)
from bayesdir.special.blocks import map_blocks
from bayesdir.special.newton import Derivatives
from bayesdir.special.variates import log_gamma_draws
from bayesdir.tables import Table
from bayesdir.trees.evidence import PROPORTIONS_PRIOR
from bayesdir.trees.tree import Tree

_CACHED_CELLS = 1 << 16


class Patterns(NamedTuple):
    """The patterns of present parts in some rows, with what each means on the tree."""

    parts: Floats  # (patterns, parts), ones and zeros
    terms: Terms
    uses: Floats  # (patterns, terms)
    shared: Floats  # (patterns, branches): present, and not alone in the split

    @classmethod
    def of(cls, tree: Tree, parts: Floats) -> "Patterns":
        present = tree.amounts(parts) > 0
        company = np.add.reduceat(present, tree.starts[:-1], axis=1, dtype=int)[:, tree.owners]
        return cls(parts, *Terms.of(tree, present), (present & (company > 1)).astype(float))


class DirichletTreeFamily(TreeFamily, DirichletFamily):
    """x ~ DirichletTree(tree, alpha). The features are the log of each branch's share of its split.

    Rows with absent parts get one sparse feature, for their pattern, and the layout is `Patterns`.
    """

    name = "dirichlet_tree"
    pooled_prior = wide_prior(PROPORTIONS_PRIOR)
    component_prior = TreePrior(1.65, 0.5, 1.25)  # a cluster is tighter than its whole table

    @classmethod
    def bind(cls, table: Table, prior: Any = None, **options: Any) -> Family:
        if cls is DirichletTreeFamily and table.values.min() == 0:
            return ZeroAdjustedTreeFamily.bind(table, prior, **options)
        return super().bind(table, prior, **options)

    def _take(self, tree: Tree) -> None:
        super()._take(tree)
        self._complete = Terms(
            tree.starts.copy(), np.arange(tree.n_branches), np.arange(tree.n_splits)
        )

    def prepare(self, values: Values, weights: Floats, keys: Any = None) -> Rows:
        tree = self.tree
        shares, base = np.empty((tree.n_branches, len(values))), np.empty(len(values))
        wholes, volumes = tree.n_parts + tree.owners, 1.0 - np.diff(tree.starts)

        def take_logs(rows: slice) -> bool:
            logs = tree.totals(values[rows]).T
            if complete := logs.min(initial=1) > 0:
                np.log(logs, out=logs)
                np.subtract(logs[tree.children], logs[wholes], out=shares[:, rows])
                base[rows] = volumes @ logs[tree.n_parts :]
                return complete
            present = logs > 0
            np.log(logs, out=logs, where=present)
            above = logs[wholes] * present[tree.children]
            shares[:, rows] = logs[tree.children] - above
            base[rows] = logs[tree.n_parts :].sum(axis=0) - above.sum(axis=0)
            return complete

        block = max(64, _CACHED_CELLS // tree.n_branches)
        if all(map_blocks(take_logs, len(values), block)) and self.always_present.all():
            return Rows(shares, weights, base=base)
        marks, parts = self.mark_patterns(values, keys)
        return Rows(shares, weights, marks, base, Patterns.of(tree, parts))

    def by_branch(self, rows: Rows) -> Floats:
        """Return each branch's log share of its split, (rows, branches)."""
        return rows.dense.T

    def patterns(self, layout: Any) -> Floats:
        return layout.parts

    def coefficients(self, theta: Floats, layout: Any) -> Floats:
        end, terms = 1 + self.tree.n_branches, self._complete if layout is None else layout.terms
        own = likelihood.coefficients(theta, terms.starts, terms.members)
        if layout is None:
            return own[:, :end].copy()
        own[:, 0] = 0
        return np.concatenate([own[:, :end], own[:, end:] @ layout.uses.T], axis=1)

    def _evaluate(self, theta: Floats, statistics: Floats, layout: Any) -> tuple:
        end = 1 + self.tree.n_branches
        if layout is None:
            terms, sizes = self._complete, statistics[:, :1].repeat(self.tree.n_splits, axis=1)
        else:
            terms, sizes = layout.terms, statistics[:, end:] @ layout.uses
        return likelihood.evaluate(theta, *terms, sizes, statistics[:, 1:end].copy())

    def gradient(self, theta: Floats, statistics: Floats, layout: Any) -> Floats:
        return self._evaluate(theta, statistics, layout)[1]

    def derivatives(self, theta: Floats, statistics: Floats, layout: Any) -> Derivatives:
        value, slope, diagonal, vectors = self._evaluate(theta, statistics, layout)
        own = Derivatives(value, slope, diagonal, vectors, edges=self.tree.starts)
        return self.with_prior(own, theta)

    def rough(self, statistics: Floats, layout: Any) -> Floats:
        def guess(seen: Floats, log_sums: Floats) -> Floats:
            flat = (values.reshape(-1, seen.shape[-1]) for values in (seen, log_sums))
            return (rough_log_alpha if layout is None else rough_where_present)(*flat).reshape(
                seen.shape
            )

        end = 1 + self.tree.n_branches
        seen = statistics[:, :1].repeat(end - 1, axis=1)
        seen = seen if layout is None else statistics[:, end:] @ layout.shared
        return self.tree.per_branch(guess, seen, statistics[:, 1:end])

    def moments(
        self, theta: Floats, total: float, parts: Ints | None = None
    ) -> tuple[Floats, Floats]:
        return self.share_moments(theta, parts)

    def sample(self, theta: Floats, totals: Floats, rng: np.random.Generator) -> Floats:
        return self.components(theta).sample(seed=rng)


class ZeroAdjustedTreeFamily(ZeroAdjustedFamily, DirichletTreeFamily):
    """Parts are present as for the Dirichlet, and each split divides among its present branches."""

    dims: ClassVar[dict[str, tuple[str, ...]]] = {"alpha": ("branch",), "presence": ("part",)}

    @classmethod
    def bind(cls, table: Table, prior: Any = None, **options: Any) -> Family:
        return cls(table).settled(table, prior, **options)

    def rough_alphas(self, statistics: Floats, layout: Any) -> Floats:
        return DirichletTreeFamily.rough(self, statistics, layout)

    def _split_integrands(self, theta: Floats) -> tuple[Floats, list[tuple[Floats, ...]]]:
        """Return the chance that each branch is present, and the integrands for each width."""
        tree, log_absent = self.tree, self.tree.amounts(log_expit(-self._all_logits(theta)))
        chance = np.maximum(-np.expm1(log_absent), 1e-300)
        groups = map(tree.grouped, (self.components(theta).alpha, np.log(chance) - log_absent))
        return chance, [
            presence_integrands(*(values.reshape(-1, values.shape[-1]) for values in group))
            for group in zip(*groups, strict=True)
        ]

    def _by_branch(self, groups: list[Floats], batch: int) -> Floats:
        return self.tree.ungrouped([group.reshape(batch, -1, group.shape[-1]) for group in groups])

    def _down_to_parts(self, theta: Floats, by_branch: Floats) -> tuple[Floats, Floats]:
        """Multiply moments given presence along the paths; return the parts', then the splits'."""
        nodes = self.tree.along_paths(by_branch, multiply=True)
        presence = expit(self._all_logits(theta)) / self._any_present(self.split(theta)[1])
        return nodes[:, : len(self.parts)] * presence, nodes[:, len(self.parts) :]

    def mean_rows(self, theta: Floats) -> Floats:
        chance, integrands = self._split_integrands(theta)
        shares = [np.vecmat(weight, rate) for *_, weight, rate in integrands]
        return self._down_to_parts(theta, self._by_branch(shares, len(theta)) / chance)[0]

    def moments(
        self, theta: Floats, total: float, parts: Ints | None = None
    ) -> tuple[Floats, Floats]:
        # Given that two parts are present, the splits on their paths are independent. So their
        # product's mean is that of their means, corrected above and at the split that parts them.
        tree, batch = self.tree, len(theta)
        chance, integrands = self._split_integrands(theta)
        shares, squares, crosses = [], [], dict[int, Floats]()
        for (splits, _), (alpha, y, weight, rate) in zip(tree.by_width, integrands, strict=True):
            shares.append(share := np.vecmat(weight, rate))
            weight = weight * -np.expm1(-y)
            squares.append(np.vecmat(weight, rate) * (alpha + 1))
            cross = (rate * weight[:, :, None]).mT @ rate / (share[:, :, None] * share[:, None])
            by_split = cross.reshape(batch, -1, *cross.shape[1:]).swapaxes(0, 1)
            crosses |= dict(zip(splits, by_split, strict=True))
        (mean, above), (square, square_above) = (
            self._down_to_parts(theta, self._by_branch(each, batch) / chance)
            for each in (shares, squares)
        )
        inflation = square_above / above**2 * self._any_present(self.split(theta)[1])
        parts = np.arange(tree.n_parts) if parts is None else parts
        order = np.argsort(tree.places[parts])
        places, ratio = tree.places[parts][order], np.ones((batch, len(parts), len(parts)))
        for split in np.unique(tree.partings(parts)):  # those below overwrite a split's block
            branches = tree.children[tree.starts[split] : tree.starts[split + 1]]
            ends = np.append(
                tree.places[branches], tree.places[branches[-1]] + tree.sizes[branches[-1]]
            )
            edges = np.searchsorted(places, ends)
            under, side = (
                order[edges[0] : edges[-1]],
                np.arange(len(branches)).repeat(np.diff(edges)),
            )
            own = crosses[split] * inflation[:, split, None, None]
            ratio[:, under[:, None], under] = own[:, side[:, None], side]
        mean, diagonal = mean[:, parts], np.arange(len(parts))
        cov = (ratio - 1) * mean[:, :, None] * mean[:, None]
        cov[:, diagonal, diagonal] = square[:, parts] - mean**2
        return mean, cov

    def sample(self, theta: Floats, totals: Floats, rng: np.random.Generator) -> Floats:
        tree, present = self.tree, self.draw_present(theta, rng)
        logs = log_gamma_draws(self.components(theta).alpha, rng)
        # A split with no branch present gets shares too, which no present part takes.
        logs = np.where(tree.amounts(present) > 0, logs, np.finfo(float).min)
        shares = tree.per_branch(lambda own: softmax(own, axis=-1), logs)
        return tree.along_paths(shares, multiply=True)[:, : len(self.parts)]

    def notes(self) -> list[str]:
        return [*super().notes(), self.tree_note]
