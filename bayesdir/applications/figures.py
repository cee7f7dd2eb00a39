"""Write a result's plot to a file."""

import os
from pathlib import Path
from typing import Any

from bayesdir.applications.pictures import check_image_name
from bayesdir.storage.atomic import atomic_write


def save_plot(ax: Any, path: str | os.PathLike[str], dpi: int = 120) -> None:
    """Write the figure of `ax` as PNG or JPEG, and close it."""
    import matplotlib.pyplot as plt

    check_image_name(path)
    with atomic_write(path) as file:
        ax.figure.savefig(file, format=Path(path).suffix[1:], dpi=dpi, bbox_inches="tight")
    plt.close(ax.figure)
