"""The steps of a command: one that fails or is interrupted does not cost the others' results."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from bayesdir.errors import DataError

_ENDINGS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@dataclass
class Steps:
    """What has gone wrong so far: the `errors` of steps, and the `signals` that asked for an end.

    Signals are recorded because numba and PyMC may turn a KeyboardInterrupt into another error, or
    swallow it.
    """

    errors: list[Exception] = field(default_factory=list)
    signals: list[int] = field(default_factory=list)
    owner: int = field(default_factory=os.getpid)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Treat a request to end as Ctrl-C, so that workers are stopped and files tidied."""
        with ExitStack() as handlers:
            for each in _ENDINGS if threading.current_thread() is threading.main_thread() else []:
                if signal.getsignal(each) is not signal.SIG_IGN:  # as under nohup
                    handlers.callback(signal.signal, each, signal.signal(each, self._interrupt))
            yield

    def _interrupt(self, number: int, frame: Any) -> None:
        if os.getpid() == self.owner:
            self.signals.append(number)
            raise KeyboardInterrupt
        # A worker that was just forked has this handler, and must not unwind its parent's state.
        if number != signal.SIGINT:  # the owner hears Ctrl-C too, and stops it
            os._exit(128 + number)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Take a step. Its error is kept for the end of the command, but a signal stops it now."""
        heard = len(self.signals)
        try:
            yield
        except KeyboardInterrupt:
            self.signals.append(signal.SIGINT)
            raise
        except Exception as error:
            self.errors.append(error)
        if len(self.signals) > heard:
            raise KeyboardInterrupt

    def messages(self) -> list[str]:
        """Say why the command is incomplete. The list is empty if it is not."""
        if self.signals:
            return ["Interrupted."]
        return list(dict.fromkeys(map(_message, self.errors)))

    def status(self) -> int:
        """Return the exit status. An error that is a fault of the program is raised."""
        if self.signals:
            return 128 + self.signals[0]
        for error in self.errors:
            if not isinstance(error, DataError | MemoryError | OSError):
                raise error
        if any(not isinstance(error, BrokenPipeError) for error in self.errors):
            return 2
        return 141 if self.errors else 0


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Error: There is not enough memory. Use fewer rows, parts, components or draws."
    return f"Error: {error}"
