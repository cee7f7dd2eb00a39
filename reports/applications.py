"""Measure the three applications, and write applications.md and skin.md beside this file.

Run `python -m reports applications --skin-pixels PATH`. Without the path, skin.md is left alone.
"""

from pathlib import Path

from reports.application_studies import images, skin, words

FOLDER = Path(__file__).parent

_INTRODUCTION = """\
# Applications

Written by `python -m reports applications`. Skin detection needs data that cannot be bundled, and
has [its own page](skin.md). [The manual](../docs/applications.md) says how to use all three.
"""


def main(skin_pixels: Path | None = None) -> None:
    """Rebuild the pages and their figures."""
    figures = FOLDER / "figures"
    figures.mkdir(exist_ok=True)
    if skin_pixels is not None:
        (FOLDER / "skin.md").write_text(skin.page(skin_pixels, figures), encoding="utf-8")
    sections = [_INTRODUCTION, images.section(figures), words.section(figures)]
    (FOLDER / "applications.md").write_text("\n".join(sections), encoding="utf-8")
