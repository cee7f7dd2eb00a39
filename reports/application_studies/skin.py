"""Dirichlet and Gaussian mixtures on the UCI skin pixels."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import skimage.data
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

from bayesdir.applications import chromaticity, read_pixels, train_skin
from bayesdir.applications.colours import colour_codes
from bayesdir.applications.figures import save_plot
from reports.application_studies.tables import markdown_table

KS, K, RECALL, SPLITS, STARTS = (2, 4, 8), 8, 0.95, 5, 3
HIGH_RECALL = 0.999
BRIGHTNESS = (0, 80, 120, 160, 200, 256)

type Scorer = Callable[[np.ndarray], np.ndarray]


def gaussian(features: Scorer) -> Callable[[np.ndarray, int], Scorer]:
    def fit(skin: np.ndarray, k: int) -> Scorer:
        peer = GaussianMixture(k, n_init=STARTS, random_state=0).fit(features(skin))
        return lambda pixels: peer.score_samples(features(pixels))

    return fit


METHODS = {
    "Dirichlet, chromaticity": lambda skin, k: train_skin(skin, k).score_samples,
    "Gaussian, chromaticity": gaussian(lambda pixels: chromaticity(pixels)[:, :2]),
    "Gaussian, RGB": gaussian(lambda pixels: pixels / 255),
}


def training_half(pixels: np.ndarray, seed: int) -> np.ndarray:
    """Mark the rows of a random half of the colours, so that no colour is on both sides."""
    colours, which = np.unique(colour_codes(pixels), return_inverse=True)
    return np.random.default_rng(seed).permutation(len(colours))[which] % 4 < 2


def areas(pixels: np.ndarray, is_skin: np.ndarray) -> pd.DataFrame:
    """Return the held-out area under ROC, with a row for each split and k."""
    rows = {}
    for seed in range(SPLITS):
        train = training_half(pixels, seed)
        for k in KS:
            scorers = {name: fit(pixels[train & is_skin], k) for name, fit in METHODS.items()}
            rows[seed, k] = {
                name: roc_auc_score(is_skin[~train], score(pixels[~train]))
                for name, score in scorers.items()
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["split", "k"])


def rates(pixels: np.ndarray, is_skin: np.ndarray) -> pd.DataFrame:
    """Return, by brightness, the count of held-out pixels and the share that each method passes."""
    train = training_half(pixels, 0)
    skin, test = pixels[train & is_skin], pixels[~train]
    passed = {}
    for name, fit in METHODS.items():
        score = fit(skin, K)
        passed[name] = score(test) >= np.quantile(score(skin), 1 - RECALL)
    names = [f"{low} to {high - 1}" for low, high in pairwise(BRIGHTNESS)]
    bands = pd.cut(test.mean(axis=1), BRIGHTNESS, right=False, labels=names)
    tables = {}
    for kind, rows in {"skin": is_skin[~train], "other": ~is_skin[~train]}.items():
        frame = pd.DataFrame(passed)[rows]
        grouped = frame.groupby(bands[rows], observed=True)
        table = grouped.mean().rename(index=str)
        table.loc["all"] = frame.mean()
        table = table.map("{:.1%}".format)
        table.insert(0, "Pixels", [f"{n:,}" for n in [*grouped.size(), len(frame)]])
        tables[kind] = table.rename_axis("Brightness")
    return pd.concat(tables)


def draw_example(skin: np.ndarray, path: Path) -> None:
    photograph = skimage.data.astronaut()
    panels = {}
    for recall in (RECALL, HIGH_RECALL):
        model = train_skin(skin, K, recall=recall)
        panels[f"Recall {100 * recall:g}%: pixels"] = model.detect(photograph, None).overlay()
        panels[f"Recall {100 * recall:g}%: regions"] = model.detect(photograph).overlay()
    axes = plt.subplots(1, 4, figsize=(11, 3.1), layout="constrained")[1]
    for ax, (title, image) in zip(axes, panels.items(), strict=True):
        ax.imshow(image)
        ax.set_title(title)
        ax.set_axis_off()
    save_plot(axes[0], path, dpi=100)


def page(path: Path, figures: Path) -> str:
    """Run the comparison, draw an example, and return the Markdown."""
    every, every_is_skin = read_pixels(path)
    distinct = np.unique(np.column_stack([every, every_is_skin]), axis=0)
    pixels, is_skin = distinct[:, :3], distinct[:, 3] == 1
    scores, by_brightness = areas(pixels, is_skin), rates(pixels, is_skin)
    draw_example(every[every_is_skin], figures / "skin.jpg")
    shown = scores.groupby("k").agg(lambda s: f"{s.mean():.4f} ({s.min():.4f} to {s.max():.4f})")
    ours, theirs, rgb = (scores.xs(K, level="k")[name] for name in METHODS)
    return f"""\
# Skin detection

Written by `python -m reports applications --skin-pixels PATH`, from Bhatt and Dhall's Skin
Segmentation data (UCI), saved as CSV with the columns B, G, R and label. The data is not bundled.

With the default k = {K}, the Dirichlet mixture's held-out area under the ROC curve is
{ours.mean():.4f}.
scikit-learn's Gaussian mixture has {theirs.mean():.4f} on the same chromaticities, and is ahead on
{(theirs > ours).sum()} of the {SPLITS}. Given R, G and B, brightness included, it has
{rgb.mean():.4f}.

## Area under the ROC curve

Of the {len(every):,} rows, {len(pixels):,} differ, and {is_skin.sum():,} of those are skin. Each
distinct row counts once. A split puts a random half of the colours aside, and the mixtures are
fitted to the skin in the other half. Cells give the mean and range over {SPLITS} splits. The table
does not say which photograph a pixel came from, so both halves hold the same faces and lighting:
expect less on new photographs.

{markdown_table(shown)}

## Recall by brightness

The share of held-out skin that passes, on the first split, with k = {K} and each threshold set to
pass {RECALL:.0%} of the training skin. Brightness is (R + G + B) / 3.

{markdown_table(by_brightness.loc["skin"])}

Every model misses much of the darkest skin, of which the table has little. Brightness mixes skin
tone with lighting, so this is no audit by skin tone: check recall on the people in your own images.

The share of the other pixels that pass as skin:

{markdown_table(by_brightness.loc["other"])}

## A photograph from elsewhere

The model of all {every_is_skin.sum():,} skin rows, on NASA's portrait of Eileen Collins. Green is
skin. There is no true mask to score it against, but the threshold plainly does not carry over: at
the default recall most of the face is missed, and at a recall that finds the face, hair passes too.
Train or calibrate on pixels from the camera and light that you will use.

![Skin found in a photograph](figures/skin.jpg)
"""
