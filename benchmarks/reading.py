"""Time `read_table` against `pandas.read_csv` on the same files.

Run `python benchmarks/reading.py`; it prints a Markdown table.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayesdir as bd


def tables(n_rows: int, n_parts: int) -> Iterator[tuple[str, pd.DataFrame, dict[str, str]]]:
    """Yield a name, a table, and the dialect to write it in."""
    rng = np.random.default_rng(0)
    names = [f"part{j}" for j in range(n_parts)]
    shares = pd.DataFrame(rng.dirichlet(np.full(n_parts, 2.0), n_rows), columns=names)
    percent = (100 * shares).round(2)
    yield "proportions, 17 digits", shares, {}
    yield "percent, 2 decimals", percent, {}
    yield "counts", pd.DataFrame(rng.poisson(30, shares.shape), columns=names), {}
    yield "percent with sample names", percent.assign(sample="S" + percent.index.astype(str)), {}
    yield "semicolons and decimal commas", percent, {"sep": ";", "decimal": ","}


def seconds(read: Callable[[], pd.DataFrame]) -> float:
    start = time.perf_counter()
    read()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--parts", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3, help="the best time is shown")
    args = parser.parse_args()
    print(f"| CSV, {args.rows:,} x {args.parts} | MB | pandas, s | bayesdir, s | Ratio |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, table, dialect in tables(args.rows, args.parts):
            table.to_csv(path, index=False, **dialect)
            readers = [partial(pd.read_csv, path, **dialect), partial(bd.read_table, path)]
            np.testing.assert_array_equal(bd.read_table(path), table.select_dtypes("number"))
            times = [[seconds(read) for read in readers] for _ in range(args.repeats)]
            theirs, ours = np.min(times, axis=0)
            size = path.stat().st_size / 1e6
            print(f"| {name} | {size:.0f} | {theirs:.2f} | {ours:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
