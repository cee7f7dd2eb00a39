"""Places that programs run in: process pools, and installs that cannot be written to."""

import os
import subprocess
import sys

import numpy as np
import pytest

import bayesdir as bd

POOL = """
import multiprocessing, bayesdir as bd

def draws(cores):
    table = bd.datasets.load("skye_lavas")
    return bd.Mixture(1).fit_mcmc(table, draws=20, tune=20, chains=2, cores=cores).draws

if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        one, two = pool.map(draws, [1, 2])
    assert (one == two).all()
"""

KERNEL = """
from bayesdir.special.jit import kernel

@kernel
def twice(x):
    return 2 * x

print(twice(21), sum(twice.stats.cache_hits.values()))
"""


def run(folder, code, **environment):
    if not (script := folder / "script.py").exists():
        script.write_text(code)
    unset = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "PYTENSOR_FLAGS")
    kept = {name: value for name, value in os.environ.items() if name not in unset}
    done = subprocess.run(
        [sys.executable, script], env=kept | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_sampling_inside_a_process_pool(tmp_path):
    run(tmp_path, POOL)


def test_kernels_are_cached(tmp_path):
    assert [run(tmp_path, KERNEL) for _ in range(2)] == [["42", "0"], ["42", "1"]]


@pytest.mark.skipif(sys.platform == "win32", reason="HOME is not the home there")
def test_without_a_folder_to_write_to(tmp_path):
    (blocked := tmp_path / "__pycache__").touch()  # not even root makes a folder inside a file
    (temporary := tmp_path / "tmp").mkdir()
    code = KERNEL + "import bayesdir.graphs, pytensor\nprint(pytensor.config.compiledir)"
    value, _, folder = run(tmp_path, code, HOME=str(blocked), TMPDIR=str(temporary))
    assert value == "42"
    assert folder.startswith(str(temporary))
    assert not list(temporary.glob("bayesdir*"))


@pytest.mark.skipif(sys.platform == "win32", reason="no resource limits")
def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    limit = "import numba, resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(tmp_path, limit + KERNEL) == ["42", "0"]


def test_a_random_state_is_a_seed():
    table = bd.datasets.load("arctic_lake")
    first, again, other = (
        bd.select_k(table, [1, 2], criterion="cv", folds=3, seed=np.random.RandomState(seed)).table
        for seed in (0, 0, 1)
    )
    assert first["cv"].tolist() == again["cv"].tolist() != other["cv"].tolist()
