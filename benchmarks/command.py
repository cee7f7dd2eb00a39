"""The command, from the start of its process to the end."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.tables import markdown
from benchmarks.timing import duration
from benchmarks.workloads import of_family

ROWS = (200, 2000, 20_000)
ON_TABLES = [
    "fit shares.csv --k 4 --method em --save em.nc",
    "fit shares.csv --method em",
    "fit shares.csv --k 4 --save post.nc",
    "fit counts.csv --k 4",
    "fit shares.csv --k dp",
    "predict em.nc shares.csv --out groups.csv",
    "report em.nc post.nc --out report.html",
    "update counts.csv",
]
AS_THEY_ARE = [
    "--help",
    "fit --example arctic_lake --method em",
    "fit --example arctic_lake",
    "fit --example arctic_lake --out report.html",
    "fit --example olive_oils --k 3 --out report.html",
    "fit --example twins --k 4 --out report.html",
]


def cost(arguments, folder):
    """Return the time of a Python process, and the peak memory of it or its largest child."""
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed.")
    seconds = duration(time.perf_counter() - began)
    # A child's peak starts from its parent's, which hides any smaller one.
    hidden = usage.ru_maxrss <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds if hidden else f"{seconds}, {usage.ru_maxrss / 1000:.0f} MB"


def command(line, folder):
    return cost(["-m", "bayesdir", *line.split()], folder)


def on_tables(rows, folder, lines=ON_TABLES):
    for name, family in [("shares", "dirichlet"), ("counts", "dirichlet_multinomial")]:
        frame = pd.DataFrame(of_family(family, rows)).add_prefix("part")
        frame.to_csv(Path(folder) / f"{name}.csv", index=False)
    return [command(line, folder) for line in lines]


def main():
    with tempfile.TemporaryDirectory() as folder:
        on_tables(ROWS[0], folder, [f"{line} --draws 25" for line in ON_TABLES[2:5]])  # compiles
        columns = [on_tables(rows, folder) for rows in ROWS]
        fixed = [["`import bayesdir`", cost(["-c", "import bayesdir"], folder)]]
        fixed += [[f"`{line}`", command(line, folder)] for line in AS_THEY_ARE]
    grown = zip((f"`{line}`" for line in ON_TABLES), *columns, strict=True)
    print(markdown(["`bayesdir`", "Cost"], fixed), end="\n\n")
    print(markdown(["`bayesdir`", *(f"{rows:,} rows" for rows in ROWS)], grown))
