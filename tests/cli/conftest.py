from typing import NamedTuple

import pytest

from bayesdir.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return Result(main([str(word) for word in words]), *capsys.readouterr())

    return run
