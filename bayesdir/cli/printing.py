"""Results on standard output, and messages on standard error."""

import json
import math
import os
import re
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from bayesdir.errors import DataError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "", end: str = "\n") -> None:
    """Print a result."""
    with standard_output() as stream:
        stream.write(_printable(text, stream) + end)


def tell(text: str) -> None:
    """Print a message on standard error, over any progress bar. The work goes on if that fails."""
    erase = "\r\x1b[K" if sys.stderr.isatty() else ""
    with suppress(OSError), _flushed(sys.stderr) as stream:
        print(erase + _printable(text, stream), file=stream)


@contextmanager
def standard_output() -> Iterator[TextIO]:
    """Yield standard output, and name the cause if it cannot be written."""
    try:
        with _flushed(sys.stdout) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"Cannot write to standard output: {error.strerror}.") from None


@contextmanager
def _flushed(stream: TextIO) -> Iterator[TextIO]:
    try:
        yield stream
        stream.flush()
    except OSError:
        # Python flushes the stream again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def _printable(text: str, stream: Any) -> str:
    """Spell out the characters of a name that a terminal would obey, or cannot show."""
    text = _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def print_json(result: Mapping[str, Any]) -> None:
    """Print one strict JSON object. Arrays become lists, and NaN and infinity become null."""
    say(json.dumps(_plain(result), allow_nan=False, default=str))


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def plain_warnings() -> Iterator[list[str]]:
    """Print each distinct warning once, as a plain line, and yield the list that collects them."""
    seen: list[str] = []

    def show(message: Warning | str, *details: Any, **more: Any) -> None:
        if str(message) not in seen:
            seen.append(str(message))
            tell(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield seen


def paragraphs(lines: Iterable[str], indent: int = 2) -> str:
    """Return sentences, each on a new line, wrapped to the terminal if there is one."""
    if not sys.stdout.isatty():
        return "\n".join(lines)
    width = min(shutil.get_terminal_size().columns, 100)
    wrapper = textwrap.TextWrapper(width, subsequent_indent=" " * indent, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, lines))
