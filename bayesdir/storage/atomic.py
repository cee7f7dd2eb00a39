"""Writing a file so that it appears whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

from bayesdir.errors import DataError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BytesIO]:
    """Yield a file in memory, whose content replaces `path` if the block succeeds.

    So no writer meets a full disk, which HDF5 does not survive, and a process that is killed in
    the block leaves nothing. A symbolic link is followed, and a file that is replaced keeps its
    permissions.
    """
    yield (content := BytesIO())
    with _staging(path) as (temporary, target):
        with temporary.open("xb") as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            file.write(content.getbuffer())
        temporary.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the `DataError` that `atomic_write` would, without touching `path`."""
    with _staging(path) as (temporary, _):
        temporary.touch()


@contextmanager
def _staging(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """Yield an unused path beside the target, with ordinary permissions, and the target."""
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
        temporary = target.with_name(f".bayesdir-{secrets.token_hex(8)}")
        try:
            yield temporary, target
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        reason = error.strerror or error
        raise DataError(f"Cannot write {path}: {reason}. Choose another place.") from error
