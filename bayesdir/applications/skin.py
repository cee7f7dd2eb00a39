"""Skin detection: a Dirichlet mixture for the chromaticity of skin, and a threshold on it."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesdir.applications.colours import (
    N_COLOURS,
    Pixels,
    as_pixels,
    chromaticity,
    colour_codes,
    colours_of,
    label_columns,
)
from bayesdir.applications.pictures import read_image
from bayesdir.applications.regions import REGION_SHARE, SkinDetection, segment, vote
from bayesdir.arrays import Bools, Floats, Seed
from bayesdir.distributions import arguments
from bayesdir.distributions.likelihoods import dirichlet as likelihood
from bayesdir.errors import DataError
from bayesdir.families import Rows
from bayesdir.models.mixture import Mixture
from bayesdir.special.blocks import map_blocks
from bayesdir.storage.atomic import atomic_write
from bayesdir.workflow.display import Displayed

FORMAT, FORMAT_VERSION = "bayesdir skin model", 1
LOWEST_SCORE = -1e9  # that of black, which has no chromaticity
_MAX_FILE_BYTES = 1_000_000
_BLOCK = 1 << 14  # colours scored at a time
_FEW_PIXELS = 1 << 16  # below this, a table of all colours costs more than it saves
_GRID = 512  # cells along each chromaticity axis: about the step of one level in a bright pixel
_HEAVY_SHARE = 0.002  # of the pixels, in one cell
# Relative changes to the three channels, of about the size of their rounding.
_BLUR = 1 + 0.002 * np.array(list(product((-1, 1), repeat=3)))


@dataclass(frozen=True, eq=False, repr=False)
class SkinModel(Displayed):
    """A colour is skin if the mixture's log density at its chromaticity reaches `threshold`.

    `weights` is (k,) and `alpha` is (k, 3). The threshold passes at least the share `recall` of
    the pixels on which it was calibrated. `converged` is that of the EM fit.
    """

    weights: Floats
    alpha: Floats
    threshold: float
    recall: float
    converged: bool

    def score_samples(self, pixels: ArrayLike) -> Floats:
        """Return the log density of pixels (..., 3), as (...). Black gets `LOWEST_SCORE`."""
        return self._by_colour(as_pixels(pixels), lambda scores: scores)

    def predict(self, pixels: ArrayLike) -> Bools:
        """Return whether each of pixels (..., 3) has the colour of skin, as (...)."""
        return self._by_colour(as_pixels(pixels), lambda scores: scores >= self.threshold)

    def detect(self, image: Any, region_share: float | None = REGION_SHARE) -> SkinDetection:
        """Segment a file or array, and mark each region in which over `region_share` is skin.

        With None, pixels are judged one by one. Transparent pixels are never skin.
        """
        if region_share is not None:
            region_share = arguments.probability(region_share, "region_share")
        picture = read_image(image)
        passed = self.predict(picture.rgb)
        if picture.visible is not None:
            passed &= picture.visible
        if region_share is None:
            return SkinDetection(picture, passed, None, passed)
        regions = segment(picture.on_white())
        mask = vote(passed, regions, region_share, picture.visible)
        return SkinDetection(picture, passed, regions, mask)

    def calibrated(self, pixels: Any, recall: float) -> Self:
        """Return the model with the highest threshold that passes `recall` of these skin pixels."""
        return self._calibrated(*tally(pixels), arguments.probability(recall, "recall"))

    def _calibrated(self, colours: Pixels, counts: Floats, recall: float) -> Self:
        scores = self._scores(colours)
        order = np.argsort(-scores)
        passed = np.cumsum(counts[order])
        last = scores[order[np.searchsorted(passed, recall * passed[-1])]]
        # The margin keeps that colour in, however the last bit of its score is rounded.
        return replace(self, threshold=max(float(last) - 1e-9, LOWEST_SCORE + 1), recall=recall)

    def _by_colour(self, pixels: Pixels, outcome: Any) -> Any:
        """Score each distinct colour once, and look the pixels up."""
        if pixels.size < 3 * _FEW_PIXELS:
            return outcome(self._scores(pixels.reshape(-1, 3))).reshape(pixels.shape[:-1])
        codes = colour_codes(pixels)
        seen = np.zeros(N_COLOURS, bool)
        seen[codes] = True
        distinct = np.flatnonzero(seen).astype(np.int32)
        found = outcome(self._scores(colours_of(distinct)))
        table = np.empty(N_COLOURS, found.dtype)
        table[distinct] = found
        return table[codes].reshape(pixels.shape[:-1])

    def _scores(self, colours: Pixels) -> Floats:
        coefficients = likelihood.coefficients(np.log(self.alpha), np.ones((1, 3)))

        def score(block: slice) -> Floats:
            logs = np.log(chromaticity(colours[block]).T, order="C")
            rows = Rows(logs, np.ones(logs.shape[1]))
            return rows.posterior(coefficients.copy(), np.log(self.weights))[0]

        scores = np.concatenate(map_blocks(score, len(colours), _BLOCK))
        scores[colour_codes(colours) == 0] = LOWEST_SCORE
        return np.maximum(scores, LOWEST_SCORE, out=scores)

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes."""
        values = {name: np.asarray(value).tolist() for name, value in vars(self).items()}
        return {"format": FORMAT, "version": FORMAT_VERSION, **values}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. The file holds none of the training pixels."""
        with atomic_write(path) as file:
            file.write(json.dumps(self.to_dict(), indent=1).encode() + b"\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model that `save` wrote."""
        saved = _read_saved(path)
        try:
            weights = arguments.parameter(saved["weights"], "weights", at_least=1)
            alpha = arguments.parameter(saved["alpha"], "alpha")
            threshold = float(saved["threshold"])
            if alpha.shape != (*weights.shape, 3) or weights.ndim != 1:
                raise DataError("alpha must have three values for each weight")
            if not (math.isclose(weights.sum(), 1) and LOWEST_SCORE < threshold < math.inf):
                raise DataError("the weights must sum to 1, and the threshold be finite")
            recall = arguments.probability(saved["recall"], "recall")
            return cls(weights, alpha, threshold, recall, saved["converged"] is True)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise DataError(
                f"The skin model {path} is damaged ({error}). Train it again."
            ) from None

    def lines(self) -> list[str]:
        state = "converged" if self.converged else "NOT converged"
        return [
            f"Skin model: a Dirichlet mixture of chromaticity, k = {len(self.weights)}, {state}.",
            f"Skin has a log density of {self.threshold:.3f} or more, for a recall of "
            f"{100 * self.recall:g}%.",
        ]

    def frames(self) -> list[pd.DataFrame]:
        precision = self.alpha.sum(axis=1)
        means = dict(zip("RGB", self.alpha.T / precision, strict=True))
        table = pd.DataFrame({"weight": self.weights, "precision": precision, **means})
        return [table.rename_axis("component")]


def _read_saved(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            saved = json.loads(file.read(_MAX_FILE_BYTES))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        saved = None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise DataError(f"{path} is not a skin model. Make one with `bayesdir skin train`.")
    if saved.get("version") != FORMAT_VERSION:
        raise DataError(
            f"{path} has format version {saved.get('version')!r}, and this bayesdir reads "
            f"{FORMAT_VERSION}. Upgrade bayesdir, or train the model again."
        )
    return saved


def train_skin(pixels: Any, k: int = 8, *, recall: float = 0.95, seed: Seed = 0) -> SkinModel:
    """Fit a Dirichlet mixture to the chromaticity of skin, with a threshold for a chosen recall.

    `pixels` are all skin: an array (..., 3) in R, G, B order, a DataFrame with those columns, or
    an iterator of such batches, as from `masked_pixels`. Black pixels are left out.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> model = train_skin(rng.normal([200, 150, 120], 8, (5000, 3)).round(), k=2)
    >>> model.predict([[200, 150, 120], [255, 0, 0], [0, 0, 0]])
    array([ True, False, False])
    """
    recall = arguments.probability(recall, "recall")
    mixture = Mixture(k, "dirichlet")
    colours, counts = tally(pixels)
    points, weights = _pooled(colours, counts)
    if len(points) < 4 * k:
        raise DataError(
            f"The skin pixels have {len(points)} distinct chromaticities, and k = {k} needs "
            f"{4 * k}. Add more varied pixels in colour, or choose a smaller k."
        )
    points, weights = _spread(points, weights)
    fit = mixture.fit_em(points, seed, weights)
    model = SkinModel(fit.weights, fit.alpha, math.inf, recall, fit.converged)
    return model._calibrated(colours, counts, recall)


def tally(pixels: Any) -> tuple[Pixels, Floats]:
    """Return the distinct colours other than black, (n, 3), and how often each occurs."""
    counts = np.zeros(N_COLOURS)
    for batch in pixels if isinstance(pixels, Iterator) else [pixels]:
        if isinstance(batch, pd.DataFrame) and (batch[label_columns(batch)].nunique() > 1).any():
            raise DataError("The table has several labels. Pass only the rows that are skin.")
        np.add.at(counts, colour_codes(as_pixels(batch)), 1.0)
    counts[0] = 0
    codes = np.flatnonzero(counts > 0)
    if not len(codes):
        raise DataError("There are no skin pixels other than black. Check the labels or masks.")
    return colours_of(codes), counts[codes]


def _pooled(colours: Pixels, counts: Floats) -> tuple[Floats, Floats]:
    """Return the mean chromaticity and the pixels of each cell of a grid, to bound EM's work."""
    points = chromaticity(colours)
    cells = (points[:, 0] * _GRID).astype(int) * _GRID + (points[:, 1] * _GRID).astype(int)
    sums = np.stack([np.bincount(cells, counts * part) for part in points.T], axis=1)
    weights = np.bincount(cells, counts)
    used = weights > 0
    return sums[used] / weights[used, None], weights[used]


def _spread(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Give heavy cells a width, or a component would collapse onto one, such as clipped white."""
    heavy = weights > _HEAVY_SHARE * weights.sum()
    around = (points[heavy, None] * _BLUR).reshape(-1, 3)
    around /= around.sum(axis=1, keepdims=True)
    shares = np.repeat(weights[heavy] / len(_BLUR), len(_BLUR))
    return np.vstack([points[~heavy], around]), np.append(weights[~heavy], shares)
