"""From skin pixels to skin regions."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesdir.applications.colours import Pixels
from bayesdir.applications.extra import optional
from bayesdir.applications.pictures import Picture, shrunk
from bayesdir.arrays import Bools
from bayesdir.workflow.display import Displayed

REGION_SHARE = 0.75
_SEGMENTED_PIXELS = 300_000  # the segmenter's time and its idea of a region both depend on size
_SMALLEST_REGION = 20  # pixels; a speck must not be a region of its own
_TINT = np.array([0, 230, 118], np.uint8)


@dataclass(frozen=True, eq=False, repr=False)
class SkinDetection(Displayed):
    """Skin in one image. Each array is (height, width).

    `pixel_mask` holds the pixels whose colour passes, `regions` the segmentation, and `mask` the
    regions in which enough pixels pass. Without segmentation the two masks are the same.
    """

    picture: Picture
    pixel_mask: Bools
    regions: NDArray[np.int32] | None
    mask: Bools

    def overlay(self) -> Pixels:
        """Return the image with its skin tinted green, (height, width, 3)."""
        rgb = self.picture.on_white()
        return np.where(self.mask[..., None], rgb // 2 + _TINT // 2, rgb)

    def lines(self) -> list[str]:
        height, width = self.mask.shape
        lines = [f"{self.mask.mean():.1%} of {width:,} x {height:,} pixels are marked as skin."]
        if self.regions is not None:
            lines.append(
                f"{self.pixel_mask.mean():.1%} passed by colour, before the vote in "
                f"{self.regions.max() + 1:,} regions."
            )
        return lines

    def frames(self) -> list[pd.DataFrame]:
        return []


def segment(rgb: Pixels) -> NDArray[np.int32]:
    """Number the homogeneous regions, by Felzenszwalb and Huttenlocher's method on a small copy."""
    height, width = rgb.shape[:2]
    factor = math.sqrt(_SEGMENTED_PIXELS / (height * width))
    small = shrunk(rgb, math.ceil(height * factor), math.ceil(width * factor))
    smallest = max(_SMALLEST_REGION, small[..., 0].size // 5000)
    regions = optional("skimage.segmentation").felzenszwalb(small, scale=100, min_size=smallest)
    rows, columns = (
        (2 * np.arange(full) + 1) * few // (2 * full)
        for full, few in zip((height, width), regions.shape, strict=True)
    )
    return regions.astype(np.int32)[:, columns][rows]


def vote(passed: Bools, regions: NDArray[np.int32], share: float, visible: Bools | None) -> Bools:
    """Mark the visible pixels of each region in which more than `share` of them passed."""
    count = int(regions.max()) + 1
    sizes = np.bincount(regions.ravel() if visible is None else regions[visible], minlength=count)
    mask = (np.bincount(regions[passed], minlength=count) > share * sizes)[regions]
    return mask if visible is None else mask & visible
