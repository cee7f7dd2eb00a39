"""Importing this gives PyTensor a temporary folder, if it could not write to its usual one."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory


def _has_a_folder() -> bool:
    home = Path(os.path.expanduser("~"))
    chosen = "PYTENSORRC" in os.environ or os.path.exists(home / ".pytensorrc")
    usual = home / ".pytensor" if os.path.exists(home / ".pytensor") else home
    return chosen or (os.path.isdir(usual) and os.access(usual, os.W_OK))


if not _has_a_folder():
    _FOLDER = TemporaryDirectory(prefix="bayesdir-")  # removed at exit
    # Of two flags the later wins, so the user's own still does.
    os.environ["PYTENSOR_FLAGS"] = f"base_compiledir='{_FOLDER.name}'," + os.getenv(
        "PYTENSOR_FLAGS", ""
    )
