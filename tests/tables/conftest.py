import io
import warnings

import pytest

from bayesdir.tables import read_table, validate


@pytest.fixture(autouse=True)
def _no_unexpected_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


@pytest.fixture
def read():
    """Read text or bytes as a file, and validate it as a fit would."""

    def read(content, **overrides):
        data = content.encode() if isinstance(content, str) else content
        return validate(read_table(io.BytesIO(data), **overrides))

    return read
