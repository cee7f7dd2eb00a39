"""The errors and the warning that bayesdir raises."""

import warnings
from pathlib import Path


class DataError(ValueError):
    """The input cannot be used as it is; the message names the cause and the remedy."""


class NoFiniteEstimate(DataError):
    """The likelihood has no finite maximum, though a posterior exists."""


class UndefinedClass(DataError):
    """A saved fit names a class of the user's own, which this program does not have."""

    def __str__(self) -> str:
        return (
            f"This fit was made with your own {self.args[0]}. A file brings no code: define or "
            "import that class, and load it again."
        )


class FitWarning(UserWarning):
    """A result was produced but deserves doubt; the message says why and what to try."""


def warn(message: str) -> None:
    """Issue a `FitWarning` that points at the caller's line, not at ours."""
    warnings.warn(
        message, FitWarning, stacklevel=2, skip_file_prefixes=(str(Path(__file__).parent),)
    )
