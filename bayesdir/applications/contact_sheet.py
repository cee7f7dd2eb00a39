"""A sheet of thumbnails, a row for each class."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle

from bayesdir.applications.pictures import read_image, shrunk
from bayesdir.tables import wording

_HEIGHT, _WIDTH = 104, 136  # of a cell, in pixels
_MARGIN = 4


def plot_contact_sheet(
    members: Mapping[int, list[Any]], sources: Mapping[Any, Any], per_class: int, ax: Any = None
) -> Any:
    """Draw images spread evenly through each class's `members`, and frame the first."""
    columns = min(per_class, max(map(len, members.values())))
    sheet = np.full((len(members) * _HEIGHT, columns * _WIDTH, 3), 255, np.uint8)
    for row, names in enumerate(members.values()):
        shown = np.linspace(0, len(names) - 1, min(columns, len(names))).round().astype(int)
        for column, position in enumerate(shown):
            picture = read_image(sources[names[position]]).on_white()
            small = shrunk(picture, _HEIGHT - 2 * _MARGIN, _WIDTH - 2 * _MARGIN)
            top = row * _HEIGHT + (_HEIGHT - small.shape[0]) // 2
            left = column * _WIDTH + (_WIDTH - small.shape[1]) // 2
            sheet[top : top + small.shape[0], left : left + small.shape[1]] = small

    if ax is None:
        size = (1.2 + max(columns, 4) * _WIDTH / 120, 0.5 + len(members) * _HEIGHT / 120)
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.imshow(sheet, extent=(0, columns, len(members), 0), aspect=_HEIGHT / _WIDTH)
    ax.add_patch(Rectangle((0, 0), 1, len(members), fill=False, linewidth=1.5, clip_on=False))
    rows = [f"class {j}\n{wording.counted(len(names), 'image')}" for j, names in members.items()]
    ax.set_yticks(np.arange(len(members)) + 0.5, rows)
    ax.set_xticks([])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_title("Representative (framed), then ever less typical", loc="left", fontsize="medium")
    return ax
