"""Pictures of distributions and processes. Each takes arrays and returns axes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import mpltern  # noqa: F401  (registers the ternary projection)
import numpy as np
from matplotlib.ticker import MaxNLocator

from bayesdir.arrays import Floats

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's
MARKERS = ("o", "s", "^", "D", "v", "P")
MOST_PARTS = 40
_SIMPLEX_STEPS = 120


def _literal(text: str) -> str:
    """Keep a user's dollar signs from starting mathtext."""
    return text.replace("$", r"\$")


def _axes(ax: Any, height: float = 3.6) -> Any:
    if ax is None:
        ax = plt.subplots(figsize=(6.4, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def _ternary_axes(ax: Any) -> Any:
    """Return ternary axes, in the place of `ax` if that is of another kind."""
    if ax is None:
        return plt.figure(figsize=(6, 4.8), layout="constrained").add_subplot(projection="ternary")
    if ax.name == "ternary":
        return ax
    figure, place = ax.figure, ax.get_subplotspec() or ax.get_position().bounds
    ax.remove()
    add = figure.add_axes if isinstance(place, tuple) else figure.add_subplot
    return add(place, projection="ternary")


def plot_beta_density(
    logpdf: Callable[[Floats], Floats], span: Floats, labels: Sequence[str], ax: Any = None
) -> Any:
    """Draw the density of the first of two parts, over `span` if that is narrow."""
    ax = _axes(ax)
    low, high = span if 0 < span[1] - span[0] < 0.2 else (0.0, 1.0)
    x = low + (high - low) * (np.arange(400) + 0.5) / 400
    density = np.exp(logpdf(np.column_stack([x, 1 - x])))
    ax.plot(x, density, color=COLOURS[0])
    ax.fill_between(x, density, color=COLOURS[0], alpha=0.2, linewidth=0)
    ax.set(xlabel=_literal(f"proportion of part {labels[0]}"), ylabel="density", xlim=(low, high))
    ax.set_ylim(bottom=0)
    return ax


def plot_simplex_density(
    logpdf: Callable[[Floats], Floats],
    labels: Sequence[str],
    points: Floats | None = None,
    ax: Any = None,
    floor: Floats | None = None,
) -> Any:
    """Draw a three-part density on the triangle, with `points` (rows, 3) over it.

    If the mass lies in the small triangle where each part is above its `floor`, only that is shown.
    """
    ax = _ternary_axes(ax)
    corner = floor if floor is not None and 0.75 < floor.sum() < 1 - 1e-9 else np.zeros(3)
    side = 1 - corner.sum()
    low, high = np.triu_indices(_SIMPLEX_STEPS + 1)
    grid = np.column_stack([low, high - low, _SIMPLEX_STEPS - high]) / _SIMPLEX_STEPS
    # The edges are scored from just inside, where the density is finite.
    log_density = logpdf(corner + side * (grid * (1 - 1.5 / _SIMPLEX_STEPS) + 0.5 / _SIMPLEX_STEPS))
    density = np.exp(log_density)
    # Spikes at the edges would otherwise take up the whole colour scale.
    inner = (grid > 0.02).all(axis=1)
    top = max(density[inner].max(), 1e-3 * density.max(), 1e-300) * (1 + 1e-9)
    levels = MaxNLocator(10).tick_values(0, top)
    extend = "max" if density.max() > levels[-1] else "neither"
    ax.set_ternary_lim(*np.column_stack([corner, corner + side]).ravel())
    filled = ax.tricontourf(
        *(corner + side * grid).T, density, levels=levels, cmap="Blues", extend=extend
    )
    ax.figure.colorbar(filled, ax=ax, label="density", shrink=0.7, pad=0.1)
    if points is not None:
        ax.scatter(*points.T, s=14, color=COLOURS[1], edgecolors="white", linewidths=0.4)
    for set_label, label in zip((ax.set_tlabel, ax.set_llabel, ax.set_rlabel), labels, strict=True):
        set_label(_literal(label))
    return ax


def plot_intervals(
    series: Mapping[str, tuple[Floats, Floats | None]],
    labels: Sequence[str],
    quantity: str = "proportion",
    ax: Any = None,
) -> Any:
    """Draw each series' centres (parts,) and 89% intervals (parts, 2), one line a part.

    Of more than 40 parts, those largest in the last series are shown.
    """
    shown = np.sort(np.argsort(-list(series.values())[-1][0], kind="stable")[:MOST_PARTS])
    ax = _axes(ax, 1.4 + len(shown) * (0.14 + 0.06 * min(len(series), 6)))
    for index, (name, (centre, interval)) in enumerate(series.items()):
        y = np.arange(len(shown)) + 0.7 * ((index + 0.5) / len(series) - 0.5)
        colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
        if interval is not None:
            ax.hlines(y, *interval[shown].T, color=colour)
        ax.plot(centre[shown], y, marker, color=colour, markersize=4, label=_literal(name))
    ax.set_yticks(range(len(shown)), [_literal(labels[i]) for i in shown])
    ax.set(xlabel=_literal(f"{quantity}, with 89% interval"), ylim=(len(shown) - 0.5, -0.5))
    if len(shown) < len(labels):
        ax.set_title(f"The {len(shown)} largest of {len(labels):,} parts")
    if len(series) > 1:
        ax.legend(frameon=False)
    return ax


def plot_mass(pmf: Floats, quantity: str, ax: Any = None) -> Any:
    """Draw the probabilities of 0, 1, 2, ..., leaving out negligible tails."""
    ax = _axes(ax)
    visible = np.flatnonzero(pmf > 1e-4 * pmf.max())
    ax.bar(visible, pmf[visible], color=COLOURS[0], width=0.8 if len(visible) < 60 else 1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=_literal(quantity), ylabel="probability")
    return ax


def plot_paths(shares: Floats, quantity: str, ax: Any = None) -> Any:
    """Draw paths (paths, steps) of a proportion."""
    ax = _axes(ax)
    ax.plot(shares.T, color=COLOURS[0], alpha=0.5, linewidth=1)
    ax.set(xlabel="draws", ylabel=_literal(quantity), ylim=(0, 1))
    ax.margins(x=0)
    return ax


def plot_cdf_band(
    x: Floats, mean: Floats, band: Floats, curves: Floats, prob: float, ax: Any = None
) -> Any:
    """Draw a random CDF's mean, its `band` (points, 2) and some `curves` (draws, points)."""
    ax = _axes(ax)
    label = f"{100 * prob:g}% pointwise band"
    ax.fill_between(x, *band.T, step="post", color=COLOURS[0], alpha=0.2, linewidth=0, label=label)
    for index, curve in enumerate(curves):
        ax.step(
            x, curve, where="post", color="0.45", linewidth=0.7, label=None if index else "draws"
        )
    ax.step(x, mean, where="post", color=COLOURS[0], linewidth=2, label="mean")
    ax.set(xlabel="x", ylabel="cumulative probability")
    ax.legend(frameon=False, loc="upper left")
    return ax


def plot_z_scores(groups: Mapping[str, Floats], threshold: float, ax: Any = None) -> Any:
    """Draw each group's errors in units of MCSE, between the limits that they must respect."""
    ax = _axes(ax, 1.4 + 0.4 * len(groups))
    for index, z in enumerate(groups.values()):
        y = index + np.linspace(-0.25, 0.25, len(z) + 2)[1:-1]
        beyond = np.abs(z) > threshold
        ax.plot(z[~beyond], y[~beyond], "o", color=COLOURS[0], markersize=3)
        ax.plot(z[beyond], y[beyond], "x", color=COLOURS[1])
    for limit in (-threshold, threshold):
        ax.axvline(limit, color="0.3", linestyle="--", linewidth=1)
    ax.set_yticks(range(len(groups)), [_literal(name) for name in groups])
    ax.set(xlabel="sampled minus exact, in units of MCSE", ylim=(len(groups) - 0.5, -0.5))
    return ax
