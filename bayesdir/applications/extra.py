"""The packages of the `images` extra, imported on use."""

from importlib import import_module
from typing import Any

from bayesdir.errors import DataError


class MissingExtra(DataError, ImportError):
    """An optional package is not installed."""


def optional(module: str) -> Any:
    """Import a module of Pillow or scikit-image."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra(
            "Images need Pillow and scikit-image. In a clone of bayesdir, run: "
            'pip install ".[images]"'
        ) from error
