"""Image files and arrays as 8-bit RGB, with the pixels that can be seen."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bayesdir.applications.colours import Pixels, as_array, eight_bit
from bayesdir.applications.extra import optional
from bayesdir.arrays import Bools
from bayesdir.errors import DataError
from bayesdir.storage.atomic import atomic_write

MAX_PIXELS = 120_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF")
_FORMAT_NAMES = "JPEG, PNG, WebP, BMP or GIF"
_WRITTEN_SUFFIXES = (".png", ".jpg", ".jpeg")


@dataclass(frozen=True, eq=False)
class Picture:
    """`rgb` is (height, width, 3). `visible` marks the pixels at least half opaque; None is all."""

    rgb: Pixels
    visible: Bools | None = None

    def pixels(self) -> Pixels:
        """Return the visible pixels, (n, 3)."""
        return self.rgb.reshape(-1, 3) if self.visible is None else self.rgb[self.visible]

    def on_white(self) -> Pixels:
        """Return the picture with white where it is transparent."""
        if self.visible is None:
            return self.rgb
        return np.where(self.visible[..., None], self.rgb, np.uint8(255))


def read_image(source: Any) -> Picture:
    """Read a file, a Pillow image or an array as upright 8-bit RGB.

    An array is (height, width), or has a last axis of grey, grey and alpha, RGB, or RGBA.

    >>> read_image(np.full((2, 4), 0.5)).rgb[0, 0]
    array([128, 128, 128], dtype=uint8)
    """
    if isinstance(source, Picture):
        return source
    if isinstance(source, str | os.PathLike):
        source = _decoded(Path(source).expanduser())
    elif hasattr(source, "getbands"):  # a Pillow image, whose raw values may be palette indices
        source = _channels(source)
    array = as_array(source)
    if array.ndim not in (2, 3) or array.size == 0 or np.atleast_3d(array).shape[2] > 4:
        raise DataError(
            f"An image must be (height, width) or (height, width, 1 to 4), not {array.shape}."
        )
    _check_size(*array.shape[:2])
    array = np.atleast_3d(eight_bit(array))
    channels = array.shape[2]
    rgb = array[..., :3] if channels >= 3 else array[..., :1].repeat(3, axis=2)
    return Picture(np.ascontiguousarray(rgb), array[..., -1] >= 128 if channels in (2, 4) else None)


def _check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise DataError(
            f"{width:,} x {height:,} pixels are more than the limit of {MAX_PIXELS:,}. "
            "Scale the image down."
        )


def _decoded(path: Path) -> Any:
    pillow = optional("PIL.Image")
    try:
        # Pillow warns of odd metadata and of large images, for which we have our own limit.
        with warnings.catch_warnings(action="ignore"), pillow.open(path, formats=FORMATS) as image:
            _check_size(image.height, image.width)
            optional("PIL.ImageOps").exif_transpose(image, in_place=True)
            return _channels(image)
    except pillow.UnidentifiedImageError:
        reason = f"it is not a {_FORMAT_NAMES} image"
    except (OSError, ValueError, SyntaxError, pillow.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    raise DataError(f"Cannot read {path}: {reason.rstrip('.')}.")


def _channels(image: Any) -> Any:
    if not image.mode.startswith(("I", "F")):
        return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    # Pillow's own conversion would clip 16-bit greys at 255.
    grey = np.asarray(image)
    if "transparency" not in image.info:
        return grey
    opacity = np.where(grey == image.info["transparency"], 0, 65535).astype(np.uint16)
    return np.dstack([grey, opacity])


def shrunk(rgb: Pixels, height: int, width: int) -> Pixels:
    """Return the picture scaled down, if need be, to fit in height x width."""
    image = optional("PIL.Image").fromarray(rgb)
    image.thumbnail((width, height))
    return np.asarray(image)


def files_in(folder: str | os.PathLike[str]) -> dict[str, Path]:
    """Return the files in a folder and below it, but for hidden ones, by relative name.

    A byte of a name that is not UTF-8 is spelled out, as in "caf\\xe9.png".
    """
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise DataError(f"{folder} is not a folder. Give the folder that holds the images.")
    names = sorted(path.relative_to(root) for path in root.rglob("*") if path.is_file())
    return {
        os.fsencode(name.as_posix()).decode(errors="backslashreplace"): root / name
        for name in names
        if not any(part.startswith(".") for part in name.parts)
    }


def check_image_name(path: str | os.PathLike[str] | None) -> None:
    """Refuse the name of an output that says no format."""
    if path is not None and Path(path).suffix.lower() not in _WRITTEN_SUFFIXES:
        raise DataError(f"Cannot write {path}: end the name of an image with .png or .jpg.")


def write_image(path: str | os.PathLike[str], image: Any) -> None:
    """Write an RGB array, or a boolean mask as white on black, to a PNG or JPEG file."""
    check_image_name(path)
    pillow = optional("PIL.Image")
    kind = pillow.registered_extensions()[Path(path).suffix.lower()]
    with atomic_write(path) as file:
        pillow.fromarray(eight_bit(image)).save(file, kind)
