"""Dirichlet and Gaussian mixtures on tiles cut from five photographs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import skimage.data
from sklearn.mixture import GaussianMixture

from bayesdir.applications import agreement, hsi_counts, summarise_images
from bayesdir.applications.figures import save_plot
from bayesdir.em.search import STARTS
from reports.application_studies.tables import markdown_table

PHOTOGRAPHS = ("astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry")
HEIGHT, WIDTH, EACH = 96, 128, 120
LABELS = np.repeat(PHOTOGRAPHS, EACH)
K = len(PHOTOGRAPHS)
TUNING_SEEDS, TEST_SEEDS = range(3), range(100, 120)
PSEUDOCOUNTS = (0.01, 0.1, 0.5, 1, 10)
COVARIANCES, RIDGES = ("full", "diag", "tied"), (1e-8, 1e-6, 1e-4)

type Tiles = list[np.ndarray]
type Method = Callable[[Tiles], float]


def tiles(part: str, seed: int) -> Tiles:
    """Cut tiles at random from the "left" half, "right" half or "whole" of each photograph."""
    rng, cut = np.random.default_rng(seed), []
    for name in PHOTOGRAPHS:
        photograph = getattr(skimage.data, name)()
        left, right = np.array_split(photograph, 2, axis=1)
        source = {"left": left, "right": right, "whole": photograph}[part]
        corners = rng.integers(
            np.subtract(source.shape[:2], (HEIGHT - 1, WIDTH - 1)), size=(EACH, 2)
        )
        cut += [source[y : y + HEIGHT, x : x + WIDTH] for y, x in corners]
    return cut


def dirichlet(cut: Tiles, pseudocount: float) -> float:
    return summarise_images(cut, K, labels=LABELS, pseudocount=pseudocount).accuracy


def gaussian(cut: Tiles, covariance: str, ridge: float) -> float:
    shares = np.array([hsi_counts(tile) for tile in cut]) / (HEIGHT * WIDTH)
    peer = GaussianMixture(
        K, covariance_type=covariance, reg_covar=ridge, n_init=STARTS, random_state=0
    )
    return agreement.accuracy(agreement.confusion(LABELS, peer.fit_predict(shares)))


def compare() -> pd.DataFrame:
    """Return (method, set) accuracies, a list for each, with settings chosen on the left halves."""
    groups: list[dict[str, Method]] = [
        {"Dirichlet, empty bins as zeros (the default)": partial(dirichlet, pseudocount=0)},
        {
            f"Dirichlet, pseudocount {c:g} (tuned)": partial(dirichlet, pseudocount=c)
            for c in PSEUDOCOUNTS
        },
        {"Dirichlet, pseudocount 1": partial(dirichlet, pseudocount=1)},
        {
            "Gaussian, scikit-learn's default covariance": partial(
                gaussian, covariance="full", ridge=1e-6
            )
        },
        {
            f"Gaussian, {kind} covariance, ridge {r:g} (tuned)": partial(
                gaussian, covariance=kind, ridge=r
            )
            for kind in COVARIANCES
            for r in RIDGES
        },
    ]
    tuning = [tiles("left", seed) for seed in TUNING_SEEDS]
    tests = {part: [tiles(part, seed) for seed in TEST_SEEDS] for part in ("right", "whole")}
    rows = {}
    for group in groups:
        tried = {name: [method(cut) for cut in tuning] for name, method in group.items()}
        best = list(tried)[np.argmax([np.mean(scores) for scores in tried.values()])]
        tested = {part: [group[best](cut) for cut in sets] for part, sets in tests.items()}
        rows[best] = {"left": tried[best], **tested}
    return pd.DataFrame.from_dict(rows, orient="index")


def lead(ours: list[float], theirs: list[float]) -> str:
    gaps = pd.Series(ours).sub(theirs) * 100
    return f"{gaps.mean():+.1f} points (standard error {gaps.sem():.1f})"


def section(figures: Path) -> str:
    """Run the comparison, draw the contact sheet, and return the Markdown."""
    scores = compare()
    means = scores.map(np.mean)
    shown = scores.map(lambda s: f"{np.mean(s):.1%} ({min(s):.1%} to {max(s):.1%})")
    shown.columns = ["Left halves (tuning)", "Right halves (held out)", "Whole photographs"]
    ours, theirs = (means[means.index.str.startswith(name)] for name in ("Dirichlet", "Gaussian"))
    leads = {part: lead(scores[part].iloc[0], scores[part].iloc[-1]) for part in ("right", "whole")}
    cut = tiles("right", TEST_SEEDS[0])
    fixed, free = (summarise_images(cut, k, labels=LABELS) for k in (K, None))
    empty = (fixed.histograms == 0).to_numpy().mean()
    save_plot(fixed.plot(per_class=6), figures / "contact_sheet.jpg", dpi=90)
    return f"""\
## Image summaries

On held-out tiles the default Dirichlet mixture puts {ours["right"].iloc[0]:.1%} in the right class,
and the one with a tuned pseudocount {ours["right"].iloc[1]:.1%}. scikit-learn's Gaussian mixture
puts {theirs["right"].iloc[0]:.1%} right with its default covariance, and
{theirs["right"].iloc[1]:.1%} when tuned. Set by set, the default Dirichlet less the tuned Gaussian
is {leads["right"]} on those tiles, and {leads["whole"]} on tiles from the whole photographs.
Bouguila, Ziou and Vaillancourt published 93.3% for a Dirichlet mixture, on other images that people
had grouped. No mean here is above {means.max(axis=None):.1%}.

A set is {len(LABELS)} tiles of {WIDTH} x {HEIGHT}, cut at random from scikit-image's public-domain
and CC0 photographs {", ".join(PHOTOGRAPHS)}. A tile's label is its photograph. Each mixture has k =
{K} and {STARTS} starts, sees no labels, and has its classes paired one to one with them. Modelling
empty bins as zeros needs no tuning. Other settings were chosen on {len(TUNING_SEEDS)} sets from
the left halves: the pseudocount from {PSEUDOCOUNTS}, and the Gaussian's covariance from
{", ".join(COVARIANCES)}, with a ridge from {RIDGES}. The {len(TEST_SEEDS)} sets from the right
halves share no pixel with those; the {len(TEST_SEEDS)} from whole photographs do. Cells give the
mean and range over sets. Tiles overlap within a set, so the range says little about other
photographs.

{markdown_table(shown.rename_axis("Mixture"))}

The default on the first held-out set, where {empty:.0%} of the bins are empty and
{fixed.accuracy:.1%} of the tiles are right. Columns are classes.

{markdown_table(fixed.confusion.rename_axis("Photograph"))}

![Tiles of each class](figures/contact_sheet.jpg)

The errors show the limit of eight bins: the cat's fur and the stained tissue are one brown, and the
astronaut's photograph holds several kinds of tile. Left to choose, BIC takes k = {free.fit.k} on
that set, and {free.purity:.1%} of the tiles then come from their class's commonest photograph.
"""
