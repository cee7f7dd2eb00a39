"""Priors on the alphas of a tree's branches, under which the splits are independent."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, log_softmax

from bayesdir.arrays import Floats, Ints
from bayesdir.families.alpha_priors import AlphaPrior, brief, broadcast, positive
from bayesdir.special.jit import vector_kernel
from bayesdir.special.newton import Derivatives
from bayesdir.trees.tree import Tree

_ADD_THEN_SUBTRACT = np.array([1.0, -1.0])


@dataclass(frozen=True, eq=False)
class TreePrior:
    """Each split of a component lies around the same split of the Dirichlet tree `alpha`.

    Its log shares differ by Student noise of scale `spread` with `dof` degrees of freedom, and its
    log precision likewise. Splits of which the rows say little then stay near `alpha`, and heavy
    tails let the others go where the rows are. For proportions, keep the precision's tail light:
    a few rows with the same ratio of two parts would otherwise draw it to infinity.
    The default prior is this, around the fit of one tree to the whole table.

    >>> TreePrior(alpha=[2, 2, 30, 10], spread=0.5).describe()[0]
    'log shares ~ StudentT(dof 5, around those of alpha [2, 2, 30, 10], scale 0.5)'
    """

    alpha: ArrayLike = 1.0
    spread: float = 1.0
    precision_spread: float = 1.5
    dof: float = 5.0
    precision_dof: float = 1000.0

    def __post_init__(self) -> None:
        positive(self.alpha, "alpha")
        for name in ("spread", "precision_spread", "dof", "precision_dof"):
            object.__setattr__(self, name, float(positive(getattr(self, name), name)))

    def shaped(self, shape: tuple[int, int]) -> Self:
        """Return the prior with an alpha for each branch."""
        return replace(self, alpha=broadcast(self.alpha, shape, "alpha"))

    def describe(self, spread: str = "") -> list[str]:
        """Return the prior, one statement a line. A name may stand for the spread."""
        spread = spread or f"{self.spread:.3g}"
        shares = f"dof {self.dof:g}, around those of alpha {brief(self.alpha)}"
        precision = f"dof {self.precision_dof:g}, around alpha's"
        return [
            f"log shares ~ StudentT({shares}, scale {spread})",
            f"log precision ~ StudentT({precision}, scale {self.precision_spread:.3g})",
        ]


class StudentSplits:
    """A `TreePrior` as a density of ln alpha, (batch, branches)."""

    def __init__(self, prior: TreePrior, tree: Tree) -> None:
        alpha, widths = np.ravel(prior.alpha), np.diff(tree.starts)
        self.prior, self.tree = prior, tree
        self.centre, self.level = np.log(alpha), np.log(np.add.reduceat(alpha, tree.starts[:-1]))
        scales, dofs = (prior.spread, prior.precision_spread), (prior.dof, prior.precision_dof)
        self._settings = self.centre, self.level, tree.starts, *scales, *dofs
        self._constant = -np.log(widths).sum() / 2 + sum(
            np.sum(gammaln((dof + n) / 2) - gammaln(dof / 2) - n / 2 * np.log(np.pi * dof * s * s))
            for n, s, dof in zip((widths - 1, np.ones(len(widths))), scales, dofs, strict=True)
        )

    def derivatives(self, log_alpha: Floats) -> Derivatives:
        """Return the log density with its gradient and curvature."""
        value, slope, diagonal, vectors = _student(log_alpha, *self._settings)
        return Derivatives(value + self._constant, slope, diagonal, vectors, _ADD_THEN_SUBTRACT)

    def log_density(self, log_alpha: Floats) -> tuple[Floats, Floats]:
        """Return the log density and its gradient."""
        return self.derivatives(log_alpha)[:2]

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Return (count, branches) draws of ln alpha."""
        prior, tree = self.prior, self.tree
        scale = prior.spread * np.sqrt(prior.dof / rng.chisquare(prior.dof, (count, tree.n_splits)))
        logs = self.centre + scale[:, tree.owners] * rng.standard_normal((count, tree.n_branches))
        level = self.level + prior.precision_spread * rng.standard_t(
            prior.precision_dof, scale.shape
        )
        return tree.per_branch(lambda own: log_softmax(own, axis=-1), logs) + level[:, tree.owners]


@vector_kernel
def _student(
    log_alpha: Floats, centre: Floats, level: Floats, edges: Ints,
    spread: float, sigma: float, dof: float, nu: float,
) -> tuple[Floats, Floats, Floats, Floats]:  # fmt: skip
    """The curvature is that of the normal density which touches the Student's at this point."""
    batch, branches = log_alpha.shape
    value, slope = np.zeros(batch), np.empty((batch, branches))
    diagonal, vectors = np.empty((batch, branches)), np.empty((batch, 2, branches))
    for b in range(batch):
        for split in range(len(level)):
            first, last = edges[split], edges[split + 1]
            precision, shift, square, width = 0.0, 0.0, 0.0, last - first
            for branch in range(first, last):
                vectors[b, 0, branch] = math.exp(log_alpha[b, branch])
                precision += vectors[b, 0, branch]
                shift += (log_alpha[b, branch] - centre[branch]) / width
            for branch in range(first, last):
                slope[b, branch] = log_alpha[b, branch] - centre[branch] - shift
                square += slope[b, branch] ** 2
            gap = math.log(precision) - level[split]
            value[b] -= (dof + width - 1) / 2 * math.log(1 + square / (dof * spread**2))
            value[b] -= (nu + 1) / 2 * math.log1p(gap**2 / (nu * sigma**2))
            on_shares = (dof + width - 1) / (dof * spread**2 + square)
            on_level = (nu + 1) / (nu * sigma**2 + gap**2)
            for branch in range(first, last):
                share = vectors[b, 0, branch] / precision
                slope[b, branch] = -on_shares * slope[b, branch] - on_level * gap * share
                diagonal[b, branch] = on_shares
                vectors[b, 0, branch] = math.sqrt(on_level) * share
                vectors[b, 1, branch] = math.sqrt(on_shares / width)
    return value, slope, diagonal, vectors


class RepeatedSplits:
    """An `AlphaPrior` with its settings by branch, as a density of ln alpha at every split.

    `by_width` has a prior for each group of `tree.by_width`.
    """

    def __init__(self, prior: Any, tree: Tree) -> None:
        settings = {field.name: getattr(prior, field.name) for field in fields(prior)}
        arrays = {name: v.ravel() for name, v in settings.items() if isinstance(v, np.ndarray)}
        self.tree = tree
        self.by_width: list[AlphaPrior] = [
            replace(prior, **{name: values[branches] for name, values in arrays.items()})
            for _, branches in tree.by_width
        ]

    def _groups(self, log_alpha: Floats) -> list[tuple[AlphaPrior, Floats]]:
        pairs = zip(self.by_width, self.tree.grouped(log_alpha), strict=True)
        return [(prior, group.reshape(-1, group.shape[-1])) for prior, group in pairs]

    def _joined(self, values: list[Floats], batch: int) -> Floats:
        """From (batch * splits, ..., width) for each group, to (batch, ..., branches)."""
        groups = [v.reshape(batch, len(v) // batch, *v.shape[1:]) for v in values]
        return self.tree.ungrouped([group.swapaxes(1, -2) for group in groups])

    def log_density(self, log_alpha: Floats) -> tuple[Floats, Floats]:
        """Return the log density of (batch, branches), and its gradient."""
        own = [prior.log_density(group) for prior, group in self._groups(log_alpha)]
        value = _total([value for value, _ in own], len(log_alpha))
        return value, self._joined([slope for _, slope in own], len(log_alpha))

    def derivatives(self, log_alpha: Floats) -> Derivatives:
        """Return the log density with its gradient and curvature."""
        own = [prior.derivatives(group) for prior, group in self._groups(log_alpha)]
        values, *by_branch = (list(each) for each in zip(*(d[:4] for d in own), strict=True))
        slope, diagonal, vectors = (self._joined(each, len(log_alpha)) for each in by_branch)
        return Derivatives(_total(values, len(log_alpha)), slope, diagonal, vectors, own[0].signs)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Return (count, branches) draws of ln alpha."""
        return self.tree.ungrouped([prior.draw(rng, count) for prior in self.by_width])


def _total(values: list[Floats], batch: int) -> Floats:
    totals = [np.add.reduce(value.reshape(batch, -1), axis=1) for value in values]
    return sum(totals[1:], totals[0])


def on_tree(prior: AlphaPrior | TreePrior, tree: Tree) -> StudentSplits | RepeatedSplits:
    """Return a shaped prior as a density of a tree's ln alpha."""
    return (
        StudentSplits(prior, tree) if isinstance(prior, TreePrior) else RepeatedSplits(prior, tree)
    )
