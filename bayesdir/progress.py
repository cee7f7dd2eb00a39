"""A progress bar on standard error, shown in terminals and notebooks only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_active = ContextVar("active", default=False)  # only the outermost task shows a bar


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share of the work done. The bar is erased at the end."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    if _active.get() or not (sys.stderr.isatty() or in_notebook):
        yield lambda share: None
        return
    shown = ""

    def update(share: float) -> None:
        nonlocal shown
        line = f"{label} [{'#' * int(25 * share):<25}] {4 * int(25 * share):3d}%"
        if line != shown:
            print("\r" + (shown := line), end="", file=sys.stderr, flush=True)

    update(0.0)
    token = _active.set(True)
    try:
        yield update
    finally:
        _active.reset(token)
        print("\r" + " " * len(shown) + "\r", end="", file=sys.stderr, flush=True)
