"""Pictures of a Dirichlet process's sticks and partitions."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from bayesdir.arrays import Floats, Ints
from bayesdir.plots.style import COLOURS, axes

_VISIBLE_WEIGHT = 0.002


def plot_sticks(weights: Floats, ax: Any = None) -> Any:
    """Draw the mean and 90% interval of draws of weights (draws, sticks), largest first.

    Each draw is sorted, since a stick's place says nothing of which cluster it is.
    """
    ax = axes(ax)
    ranked = np.sort(weights, axis=1)[:, ::-1]
    low, high = np.quantile(ranked, [0.05, 0.95], axis=0)
    shown = min(len(high), (high > _VISIBLE_WEIGHT).sum() + 1)
    ranks = np.arange(1, shown + 1)
    ax.bar(ranks, ranked.mean(axis=0)[:shown], color=COLOURS[0])
    ax.vlines(ranks, low[:shown], high[:shown], color="0.1", linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel=f"rank among {len(high)} sticks", ylabel="weight", xlim=(0.3, shown + 0.7))
    return ax


def plot_coclustering(together: Floats, clusters: Ints, ax: Any = None) -> Any:
    """Draw the chances (rows, rows) of sharing a cluster, ordered by `clusters` (rows,)."""
    ax = axes(ax, 5)
    typicality = (together * (clusters[:, None] == clusters)).sum(axis=1)
    order = np.lexsort((-typicality, clusters))
    image = ax.imshow(
        together[np.ix_(order, order)], cmap="Blues", vmin=0, vmax=1, interpolation="nearest"
    )
    names, sizes = np.unique(clusters, return_counts=True)
    starts, roomy = np.cumsum(sizes) - sizes - 0.5, sizes > 0.03 * len(clusters)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks((starts + sizes / 2)[roomy], names[roomy])
        axis.set_ticks(starts[1:], minor=True)
    ax.tick_params(which="major", length=0)
    ax.grid(which="minor", color="0.6", linewidth=0.4)
    ax.spines[:].set_visible(True)
    ax.set(xlabel=f"{len(clusters):,} rows, by summary cluster")
    bar = ax.inset_axes((1.04, 0, 0.04, 1))
    ax.figure.colorbar(image, cax=bar, label="probability of sharing a cluster")
    return ax
