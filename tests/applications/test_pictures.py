import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import bayesdir as bd
from bayesdir.applications import chromaticity, hsi_counts, pictures, read_image, write_image

RGB = np.random.default_rng(0).integers(256, size=(6, 10, 3), dtype=np.uint8)
GREY = RGB[..., :1]
OPAQUE = np.arange(60).reshape(6, 10) % 3 > 0
ALPHA = (255 * OPAQUE).astype(np.uint8)[..., None]
FORMS = {
    "grey": (0, GREY),
    "rgb": (2, RGB),
    "grey and alpha": (4, np.dstack([GREY, ALPHA])),
    "rgba": (6, np.dstack([RGB, ALPHA])),
}


def write_png(path, colour_type, values, depth):
    """Encode by hand, since Pillow cannot write 16-bit colour."""
    samples = values if depth == 8 else (values.astype(int) * 256 + 100).astype(">u2")
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", 10, 6, depth, colour_type, 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.tobytes() for row in samples)),
        b"IEND": b"",
    }
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for name, body in chunks.items():
            checksum = zlib.crc32(name + body)
            file.write(struct.pack(">I", len(body)) + name + body + struct.pack(">I", checksum))
    return path


def assert_shows(picture, form):
    expected = np.broadcast_to(GREY if "grey" in form else RGB, RGB.shape)
    shown = OPAQUE if form in ("grey and alpha", "rgba") else np.ones_like(OPAQUE)
    np.testing.assert_array_equal(picture.rgb, expected)
    np.testing.assert_array_equal(picture.pixels(), expected[shown])


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_png_is_read_exactly(tmp_path, form, depth):
    assert_shows(read_image(write_png(tmp_path / "a.png", *FORMS[form], depth)), form)


@pytest.mark.parametrize("scale", [np.uint8(1), np.int64(1), np.uint16(257), 1 / 255])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_array_is_read_exactly(form, scale):
    assert_shows(read_image(FORMS[form][1] * scale), form)


def test_a_palette_gives_its_colours_and_its_transparency(tmp_path):
    image = Image.fromarray(np.arange(60, dtype=np.uint8).reshape(6, 10))
    image.putpalette(RGB.tobytes())
    image.save(tmp_path / "a.png", transparency=0)
    assert_shows(read_image(image), "rgb")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").pixels(), RGB.reshape(-1, 3)[1:])


def test_a_transparent_level_of_16_bit_grey_is_left_out(tmp_path):
    Image.fromarray(np.uint16([[300, 40000]])).save(tmp_path / "a.png", transparency=300)
    assert read_image(tmp_path / "a.png").pixels().tolist() == [[156, 156, 156]]


@pytest.mark.parametrize(
    ("mode", "expected"), [("RGB", (200, 100, 50)), ("CMYK", (200, 100, 50)), ("L", (124,) * 3)]
)
def test_a_jpeg_is_read_in_its_colours_and_upright(tmp_path, mode, expected):
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was on its side
    Image.new("RGB", (32, 16), (200, 100, 50)).convert(mode).save(tmp_path / "a.jpg", exif=exif)
    rgb = read_image(tmp_path / "a.jpg").rgb
    np.testing.assert_allclose(rgb, np.full((32, 16, 3), expected), atol=3)


def test_an_image_over_the_limit_is_refused(tmp_path, monkeypatch):
    write_image(tmp_path / "a.png", RGB)
    monkeypatch.setattr(pictures, "MAX_PIXELS", 59)
    with pytest.raises(bd.DataError, match="Scale the image down"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize(
    "source",
    [[1, 2], np.ones((2, 2, 5)), np.ones((0, 2)), [[np.nan]], [[-1]], [[300]], [[1], [1, 2]], None],
)
def test_what_is_not_an_image_is_refused(source):
    with pytest.raises(bd.DataError):
        read_image(source)


def test_hsi_bins_follow_the_textbook_formulas():
    pixels = np.random.default_rng(0).integers(256, size=(20_000, 3))
    pixels = pixels[(pixels[:, 1] != pixels[:, 2]) & (6 * pixels.min(1) != pixels.sum(1))]  # ties
    r, g, b = pixels.T / 255
    intensity = (r + g + b) / 3
    saturation = 1 - pixels.min(axis=1) / 255 / intensity
    angle = np.arccos((r - (g + b) / 2) / np.sqrt((r - g) ** 2 + (r - b) * (g - b)))
    hue = np.where(b > g, 2 * np.pi - angle, angle) / (2 * np.pi)
    expected = np.histogramdd((hue, saturation, intensity), bins=2, range=[(0, 1)] * 3)[0]
    np.testing.assert_array_equal(hsi_counts(pixels), expected.ravel())


def test_chromaticity_neither_overflows_nor_touches_zero():
    shares = chromaticity(np.uint8([[0, 0, 0], [255, 0, 0], [200, 150, 120]]))
    expected = [[1 / 3] * 3, [1, 0, 0], np.divide([200, 150, 120], 470)]
    np.testing.assert_allclose(shares, expected, atol=0.004)
    assert shares.min() > 0


def test_a_frame_is_read_by_its_column_names():
    frame = pd.DataFrame({"Blue": [120], "green": [150], "RED": [200]})
    np.testing.assert_array_equal(chromaticity(frame), chromaticity([[200, 150, 120]]))
    with pytest.raises(bd.DataError, match="R, G and B"):
        chromaticity(pd.DataFrame([[200, 150, 120]]))
