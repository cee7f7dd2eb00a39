"""Which criterion finds the true k?"""

import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

import bayesdir as bd
from bayesdir.selection.result import CRITERIA, DEFAULT_CRITERION, label
from benchmarks.tables import markdown
from benchmarks.workloads import histogram_sample, mix, sparse_counts


def proportions(n, d, k, seed):
    return mix(n, d, k, seed)[0]


def counts(n, d, k, spread, seed):
    return sparse_counts(n, d, k, seed, spread=spread)[0]


MIXES = [(40, 3, 1), (40, 3, 2), (60, 6, 3), (300, 3, 3), (300, 20, 4), (3000, 4, 4)]
FAMILY = {"proportions": "dirichlet", "counts": "dirichlet_multinomial"}
# kind -> scenario -> (a function of the seed that draws the table, the true k)
SCENARIOS = {
    "proportions": {
        **{
            f"mix({n}, {d}, {k})": (partial(proportions, n, d, k), k)
            for n, d, k in MIXES
        },
        **{
            f"histogram {name}, n = {n}": (partial(histogram_sample, name, n), k)
            for name, n, k in [("I", 255, 3), ("II", 2000, 2), ("III", 2000, 3)]
        },
    },
    "counts": {
        f"{n} x {d}, k = {k}, spread {spread}": (partial(counts, n, d, k, spread), k)
        for n, d, k, spread in [
            (80, 40, 1, 0.8), (60, 30, 2, 0.8), (100, 100, 3, 0.8), (280, 130, 4, 0.5),
            (200, 300, 3, 0.6), (1000, 20, 4, 0.8),
        ]
    },
}  # fmt: skip


def errors(kind, scenario, seed):
    """Return each criterion's choice minus the true k, for one table."""
    draw, k = SCENARIOS[kind][scenario]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bd.FitWarning)
        choices = bd.select_k(draw(seed), range(1, k + 3), FAMILY[kind], seed).choices
    return {name: choices[name] - k for name in CRITERIA}


def section(kind, pool, repeats):
    rows, every = [], []
    for scenario in SCENARIOS[kind]:
        found = pd.DataFrame(pool.map(partial(errors, kind, scenario), range(repeats)))
        rows.append([scenario, *(f"{share:.0%}" for share in (found == 0).mean())])
        every.append(found)
    found = pd.concat(every)
    for name, hits in [
        ("**all: right**", found == 0),
        ("too few", found < 0),
        ("too many", found > 0),
    ]:
        rows.append([name, *(f"{share:.0%}" for share in hits.mean())])
    hits = (found == 0).sum().sort_values(ascending=False)
    leaders = ", ".join(f"{label(name)} {count}" for name, count in hits.head(3).items())
    verdict = f"Right of {len(found)}: {leaders}. The default is {label(DEFAULT_CRITERION)}."
    return (
        "## "
        f"{kind.capitalize()}\n\n{markdown(['table', *map(label, CRITERIA)], rows)}\n\n{verdict}\n"
    )


def main(repeats=30):
    with ProcessPoolExecutor() as pool:
        sections = [section(kind, pool, repeats) for kind in SCENARIOS]
    introduction = (
        "# Which criterion finds the true k\n\n"
        f"Each cell is the share of {repeats} simulated tables on which `bd.select_k`, trying 1 to "
        "k + 2 components, picks the true k. The tables are those of `benchmarks/workloads.py`. "
        "Random components sometimes overlap too much for any criterion to tell them apart.\n\n"
        "Rebuild with `python -m reports criteria`.\n"
    )
    Path(__file__).with_suffix(".md").write_text("\n".join([introduction, *sections]))
