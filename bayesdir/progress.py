"""A progress bar on standard error, shown in terminals and notebooks only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec

type Progress = Callable[[float], None]  # told the share of the work that is done

_active = ContextVar("active", default=False)  # only the outermost task shows a bar


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Yield a function that takes the share of the work done. The bar is erased at the end."""
    widgets = "ipykernel" in sys.modules and find_spec("ipywidgets")  # rich warns without them
    if _active.get() or not (sys.stderr.isatty() or widgets):
        yield lambda share: None
        return
    from rich import console, progress

    # A thread that refreshes the bar could hold a lock while the chains fork. A transient bar
    # would close its widget while the notebook still sends to it, so there it is only hidden.
    screen = console.Console(stderr=True)
    bar = progress.Progress(console=screen, transient=not screen.is_jupyter, auto_refresh=False)
    task, token = bar.add_task(label, total=100), _active.set(True)

    def update(share: float) -> None:
        if (percent := int(100 * share)) != bar.tasks[0].completed:
            bar.update(task, completed=percent, refresh=True)

    try:
        with bar:
            yield update
            bar.update(task, visible=False, refresh=True)
    finally:
        _active.reset(token)
