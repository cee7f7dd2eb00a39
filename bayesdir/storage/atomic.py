"""Writing a file so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bayesdir.errors import DataError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces it if the block succeeds.

    The temporary path has the same name, so writers that go by the suffix work on it. A
    symbolic link is followed, and a file that is replaced keeps its permissions.
    """
    with _staging(path) as (temporary, target):
        yield temporary
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the `DataError` that `atomic_write` would, without touching `path`."""
    with _staging(path) as (temporary, _):
        temporary.touch()


@contextmanager
def _staging(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """Yield a path in a private folder beside the target, and the target itself."""
    try:
        target = Path(os.path.realpath(Path(path).expanduser()))
        if target.is_dir():
            raise DataError(f"Cannot write {path}: it is a folder. Give the name of a file.")
        if target.exists() and not target.is_file():
            raise DataError(f"Cannot write {path}: it is not an ordinary file. Name another.")
        if target.exists() and not os.access(target, os.W_OK):
            raise DataError(f"Cannot write {path}: it is read-only. Name another file.")
        if not target.parent.is_dir():
            raise DataError(f"Cannot write {path}: its folder does not exist. Create it first.")
        with TemporaryDirectory(prefix=".bayesdir-", dir=target.parent) as folder:
            yield Path(folder) / Path(path).name, target
    except OSError as error:
        reason = error.strerror or error
        raise DataError(f"Cannot write {path}: {reason}. Choose another place.") from error
