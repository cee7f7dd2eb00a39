"""Pixels as proportions: HSI bins, chromaticity, and the distinct colours among many pixels."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bayesdir.arrays import Floats, Ints
from bayesdir.errors import DataError
from bayesdir.special.jit import kernel

type Pixels = NDArray[np.uint8]

N_COLOURS = 1 << 24
CHANNEL_PSEUDOCOUNT = 0.5
HSI_BINS = tuple(
    f"{hue} {saturation} {intensity}"
    for hue in ("warm", "cool")
    for saturation in ("dull", "vivid")
    for intensity in ("dark", "light")
)
_CHANNEL_NAMES = (("r", "g", "b"), ("red", "green", "blue"))


def channel_columns(frame: pd.DataFrame) -> list[Any]:
    """Return the names of the red, green and blue columns, whatever order the table has them in."""
    by_name = {str(name).strip().lower(): name for name in frame.columns}
    for names in _CHANNEL_NAMES:
        if all(name in by_name for name in names):
            return [by_name[name] for name in names]
    raise DataError("Name the pixels' columns R, G and B, so that their order is not guessed.")


def label_columns(frame: pd.DataFrame) -> list[Any]:
    """Return the names of the columns that say which pixels are skin."""
    return [name for name in frame.columns if str(name).strip().lower() in ("label", "skin")]


def as_array(values: Any) -> NDArray[Any]:
    """Return pixels as an array of whatever type they have."""
    try:
        return np.asarray(values)
    except ValueError:
        raise DataError("Pixels must form one array, but these differ in shape.") from None


def eight_bit(values: Any) -> Pixels:
    """Return channel values from 0 to 255.

    uint16 runs to 65535, booleans and floats up to 1 run to 1, and all else must be 0 to 255.
    """
    array = as_array(values)
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "biuf" or array.size == 0:
        raise DataError("Pixels must be an array of numbers that is not empty.")
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        return (array >> 8).astype(np.uint8)
    low, high = array.min(), array.max()
    if array.dtype.kind in "bf" and low >= 0 and high <= 1:
        return np.rint(array * np.float32(255)).astype(np.uint8)
    if low >= 0 and high <= 255 and ((whole := array.astype(np.uint8)) == array).all():
        return whole
    raise DataError(
        f"Pixel values must be whole numbers from 0 to 255, floats from 0 to 1, or uint16; "
        f"these run from {low:g} to {high:g}. Rescale them, and drop any that are missing."
    )


def as_pixels(pixels: Any) -> Pixels:
    """Return (..., 3) bytes in R, G, B order. A DataFrame's channels are found by name."""
    if isinstance(pixels, pd.DataFrame):
        pixels = pixels[channel_columns(pixels)].to_numpy()
    array = eight_bit(pixels)
    if array.shape[-1:] != (3,) or array.size == 0:
        raise DataError(f"Pixels need R, G and B on their last axis; the shape is {array.shape}.")
    return np.ascontiguousarray(array)


def hsi_counts(pixels: ArrayLike) -> Ints:
    """Count pixels (..., 3) in the 8 bins that halve hue, saturation and intensity.

    With I = (R + G + B) / 3 and S = 1 - min(R, G, B) / I, a pixel is light if I is over half,
    vivid if S is over half, and cool if its hue is past 180 degrees, which is when B > G. Greys
    are warm and dull. The order is that of `HSI_BINS`.

    >>> hsi_counts([[0, 0, 0], [255, 255, 255], [255, 0, 0], [0, 0, 255]])
    array([1, 1, 1, 0, 0, 0, 1, 0])
    """
    return _count_hsi(as_pixels(pixels).reshape(-1, 3))


@kernel
def _count_hsi(pixels: Pixels) -> Ints:
    counts = np.zeros(8, np.int64)
    for i in range(len(pixels)):
        red, green, blue = np.int64(pixels[i, 0]), np.int64(pixels[i, 1]), np.int64(pixels[i, 2])
        total = red + green + blue
        counts[
            4 * (blue > green) + 2 * (6 * min(red, green, blue) < total) + (2 * total > 765)
        ] += 1
    return counts


def chromaticity(pixels: ArrayLike) -> Floats:
    """Return (R, G, B) / (R + G + B), after adding a half to each so that none is zero: (..., 3).

    >>> chromaticity([[200, 150, 120], [255, 0, 0]]).round(3)
    array([[0.425, 0.319, 0.256],
           [0.996, 0.002, 0.002]])
    """
    channels = np.add(as_pixels(pixels), CHANNEL_PSEUDOCOUNT, dtype=np.float64)
    channels /= (channels @ np.ones(3))[..., None]
    return channels


def colour_codes(pixels: Pixels) -> NDArray[np.int32]:
    """Return 65536 R + 256 G + B for each pixel, flat. Black is 0."""
    flat = pixels.reshape(-1, 3)
    codes = flat[:, 0].astype(np.int32)
    for channel in (1, 2):
        codes <<= 8
        codes |= flat[:, channel]
    return codes


def colours_of(codes: NDArray[np.integer]) -> Pixels:
    """Undo `colour_codes`."""
    return np.stack([(codes >> shift).astype(np.uint8) for shift in (16, 8, 0)], axis=-1)
