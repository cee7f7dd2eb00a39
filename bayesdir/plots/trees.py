"""A picture of a tree, with each split's shares and spread."""

from typing import Any

import numpy as np
from scipy.special import betaincinv, logit

from bayesdir.arrays import Floats
from bayesdir.plots.distributions import MOST_PARTS
from bayesdir.plots.style import GREY, axes, legend, look, short
from bayesdir.trees.tree import Tree

_MOST_SERIES = 12
_TICKS = np.array([1e-4, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999])


def plot_tree(tree: Tree, alpha: Floats, weights: Floats | None = None, ax: Any = None) -> Any:
    """Draw the tree beside the share that each branch takes of its split.

    `alpha` is (branches,), or (components, branches) with the components' `weights`. A dot is the
    mean share, and its bar holds 90% of rows. Of a two-way split only the second branch is drawn,
    since the first takes the rest. A large tree shows only its 40 heaviest branches.
    """
    alpha = np.atleast_2d(alpha)
    precision = np.add.reduceat(alpha, tree.starts[:-1], axis=1)[:, tree.owners]
    shares = alpha / precision
    mass = np.average(tree.along_paths(shares, multiply=True), axis=0, weights=weights)
    lines = _lines(tree, mass)
    ax = axes(ax, 1.2 + len(lines) * (0.13 + 0.02 * min(len(alpha), 4)))
    _draw_outline(ax, tree, lines)

    two_way = np.diff(tree.starts)[tree.owners] == 2
    shown = [(y, b) for y, (b, _) in enumerate(lines) if b not in tree.starts or not two_way[b]]
    y, branches = np.array(shown).T
    # Shares are placed by their log odds, between 0 and 1 on the axis, beside the outline.
    low, high = np.clip(
        [shares[:, branches].min() / 4, 1 - (1 - shares[:, branches].max()) / 4], 1e-5, 1 - 1e-5
    )
    low, high = min(low, 0.09), max(high, 0.91)

    def place(share: Floats) -> Floats:
        return (logit(np.clip(share, low, high)) - logit(low)) / (logit(high) - logit(low))

    marks, count = [], min(len(alpha), _MOST_SERIES)
    for j in range(count):
        a, b = alpha[j, branches], np.maximum(precision - alpha, 1e-12 * precision)[j, branches]
        at = y + 0.7 * ((j + 0.5) / count - 0.5)
        ax.hlines(at, *place(betaincinv(a, b, [[0.05], [0.95]])), color=look(j)["color"], lw=1)
        style = {"ls": "", "markersize": 3.5, "label": f"component {j}", **look(j)}
        marks += ax.plot(place(shares[j, branches]), at, **style)
    for line in y:
        ax.axhspan(line - 0.45, line + 0.45, 0.5, 1, color="0.96", linewidth=0, zorder=0)
    ax.set(xlim=(-1.02, 1.02), ylim=(len(lines) - 0.4, -0.9), yticks=[])
    ticks = _TICKS[(low <= _TICKS) & (high >= _TICKS)]
    ax.set_xticks(place(ticks), [f"{100 * tick:g}" for tick in ticks], fontsize=8)
    ax.set_xlabel("percent of its split: the mean, and 90% of rows", x=0.75)
    ax.spines["left"].set_visible(False)
    ax.spines["bottom"].set_bounds(0, 1)
    if len(lines) < tree.n_branches:
        ax.set_title(f"The heaviest {len(lines)} of {tree.n_branches:,} branches")
    if count > 1:
        legend(ax, marks)
    return ax


def _lines(tree: Tree, mass: Floats) -> list[tuple[int, int]]:
    """Return the heaviest branches in the order in which they are written, with their depths."""
    order = np.argsort(-mass[tree.children], kind="stable")
    kept = np.zeros(tree.n_branches, dtype=bool)
    kept[order[:MOST_PARTS]] = True
    # A two-way split is shown whole or not at all.
    pairs = tree.starts[:-1][np.diff(tree.starts) == 2]
    kept[pairs] = kept[pairs + 1] = kept[pairs] | kept[pairs + 1]
    depth = tree.along_paths(np.ones(tree.n_branches))[tree.children].astype(int)
    written = np.lexsort((depth, tree.places[tree.children]))
    return [(branch, depth[branch]) for branch in written if kept[branch]]


def _draw_outline(ax: Any, tree: Tree, lines: list[tuple[int, int]]) -> None:
    """Draw the branches as an indented list, from x = -1 to 0."""
    step = min(0.06, 0.45 / max(depth for _, depth in lines))
    last = {0: -0.9}  # the line of the latest branch at each depth
    for y, (branch, depth) in enumerate(lines):
        x, last[depth] = -1 + step * (depth - 1), y
        ax.plot([x, x, x + 0.8 * step], [last[depth - 1] + 0.35, y, y], color=GREY, linewidth=0.8)
        colour = "black" if tree.children[branch] < tree.n_parts else GREY
        name = short(tree.branches[branch], int(-46 * (x + step)))
        ax.text(x + 0.85 * step, y, name, va="center", fontsize=8, color=colour)
