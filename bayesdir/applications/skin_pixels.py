"""Training pixels from a table, or from images with masks."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.applications.colours import Pixels, as_pixels, channel_columns, label_columns
from bayesdir.applications.pictures import files_in, read_image
from bayesdir.arrays import Bools
from bayesdir.errors import DataError, warn
from bayesdir.tables import wording
from bayesdir.tables.reading.files import Source, read_written
from bayesdir.tables.reading.margins import without_margins
from bayesdir.tables.reading.options import Options


def read_pixels(path: Source, skin_label: str = "1") -> tuple[Pixels, Bools]:
    r"""Read a table with columns R, G and B in any order; return pixels (n, 3) and which are skin.

    If there is a column `label` or `skin`, the rows where it is `skin_label` are skin. A table of
    just the three channels is all skin.

    >>> from io import StringIO
    >>> pixels, skin = read_pixels(StringIO("B,G,R,label\n74,85,123,1\n200,20,10,2"))
    >>> pixels[skin]
    array([[123,  85,  74]], dtype=uint8)
    """
    options = Options(header=1, decimal=".")
    sheet = without_margins(read_written(path, options), options)
    frame = sheet.cells
    channels = channel_columns(frame)
    pixels = as_pixels(sheet.numbers[:, [sheet.names.index(name) for name in channels]])
    others = [name for name in sheet.names if name not in channels and "Unnamed: " not in name]
    if not others:
        return pixels, np.ones(len(pixels), bool)
    named = label_columns(frame)
    if len(named) != 1:
        raise DataError(
            f"Cannot tell which of {wording.listed(others)} marks the skin. Name that one column "
            "'label', or keep only R, G and B if every row is skin."
        )
    rows, values = pd.factorize(frame[named[0]], use_na_sentinel=False)
    labels = [_plain(value) for value in values]
    if _plain(skin_label) not in labels:
        raise DataError(
            f"No row has the label {skin_label!r}; the labels are {wording.listed(labels)}. "
            "Choose with --skin-label (skin_label= in read_pixels)."
        )
    return pixels, (np.array(labels) == _plain(skin_label))[rows]


def _plain(label: object) -> str:
    return str(label).strip().lower().removesuffix(".0")


def masked_pixels(images: Any, masks: Any) -> Iterator[Pixels]:
    """Yield the skin pixels of each image: those where its mask is bright.

    Give two folders, whose files are paired by name without the suffix; one image and its mask;
    or two sequences of files or arrays. A mask of only 0 and 1 marks skin with 1.

    >>> next(masked_pixels([np.full((1, 2, 3), 200)], [[[True, False]]]))
    array([[200, 200, 200]], dtype=uint8)
    """
    for name, image, mask in _pairs(images, masks):
        picture, marks = read_image(image), read_image(mask)
        if picture.rgb.shape != marks.rgb.shape:
            raise DataError(
                f"Image {name} has (height, width) {picture.rgb.shape[:2]}, but its mask has "
                f"{marks.rgb.shape[:2]}. Make them the same size."
            )
        level = marks.rgb.max(axis=2)
        skin = level >= (1 if level.max() == 1 else 128)
        for visible in (picture.visible, marks.visible):
            skin &= True if visible is None else visible
        if skin.any():
            yield picture.rgb[skin]
        else:
            warn(f"The mask of image {name} marks no skin. Skin should be white on black.")


def _pairs(images: Any, masks: Any) -> Iterable[tuple[Any, Any, Any]]:
    if _is_path(images) and _is_path(masks) and Path(images).expanduser().is_dir():
        return _paired_files(images, masks)
    if _is_path(masks) or getattr(masks, "ndim", None) == 2:
        return [(images if _is_path(images) else 0, images, masks)]
    if _is_path(images) or len(images := list(images)) != len(masks := list(masks)):
        raise DataError("Give one mask for each image: two folders, files or equal sequences.")
    return zip(range(len(images)), images, masks, strict=True)


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _paired_files(images: Any, masks: Any) -> list[tuple[str, Path, Path]]:
    by_stem = {_stem(name): path for name, path in files_in(masks).items()}
    mask_files = {path.resolve() for path in by_stem.values()}
    files = {n: path for n, path in files_in(images).items() if path.resolve() not in mask_files}
    pairs = [(n, path, by_stem[_stem(n)]) for n, path in files.items() if _stem(n) in by_stem]
    if not pairs:
        raise DataError(
            f"No image in {images} has a mask of the same name in {masks}. Rename them."
        )
    if alone := [name for name in files if _stem(name) not in by_stem]:
        warn(f"Skipped {wording.listed(alone)}, for want of a mask of the same name in {masks}.")
    return pairs


def _stem(name: str) -> PurePosixPath:
    return PurePosixPath(name).with_suffix("")
