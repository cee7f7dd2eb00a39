"""EM with all of its default starts, against a peer's single start."""

import shutil
import subprocess
from functools import partial

import numpy as np
from nongaussian_mixtures import DirichletMixture

import bayesdir as bd
from benchmarks.tables import markdown
from benchmarks.timing import SEEDS, duration, measure, measure_within, one_thread, ratios, spread
from benchmarks.workloads import mix

SHAPES = (1000, 3, 3), (100_000, 8, 5), (1_000_000, 3, 4), (5000, 100, 5)
TWINS_KS, _TWINS = range(1, 8), "Twins, k = 1 to 7"
_PATIENCE = 30  # times our own time, after which the peer is cut off
_DMN = """
suppressMessages(library(DirichletMultinomial))
counts <- as.matrix(read.csv(file("stdin")))
set.seed({})
cat(system.time(for (k in 1:7) dmn(counts, k))[["user.self"]])
"""


def quickest(timer):
    """Return the least cost of three, since a first call pays for fresh memory; of one if slow."""
    first = timer()
    return min([first, *(timer() for _ in range(2 * (first.cpu < 1)))], key=lambda cost: cost.cpu)


def race(shape, seed):
    """Return both times, and how much higher our log-likelihood is: NaN if the peer is cut off."""
    x, k = mix(*shape, seed)[0], shape[2]
    peer = DirichletMixture(k, tol=1e-8, max_iter=10_000, random_state=seed)
    ours = quickest(partial(measure, partial(bd.Mixture(k).fit_em, x, seed)))
    theirs = quickest(partial(measure_within, _PATIENCE * ours.cpu, partial(peer.fit, x)))
    reached = np.nan if theirs.result is None else peer.score_samples(x).sum()
    return theirs.cpu, ours.cpu, ours.result.log_likelihood - reached


def proportions(shape):
    theirs, ours, gains = np.transpose([race(shape, seed) for seed in SEEDS])
    cut = np.isnan(gains)
    gained = f"{np.nanmin(gains):.2g} to {np.nanmax(gains):.2g}" if not cut.all() else ""
    name = "mix({:,}, {}, {})".format(*shape)
    return [name, spread(ours, duration), ratios(theirs / ours, cut), cut.sum(), gained]


def main():
    with one_thread():
        for shape in (5000, 3, 2), (50_000, 3, 2), (5000, 100, 2):  # compiles and imports
            bd.Mixture(2).fit_em(x := mix(*shape)[0])
            DirichletMixture(2, max_iter=2).fit(x)
        rows = list(map(proportions, SHAPES))
    header = ["Workload", "bayesdir", "Times faster", "Peer cut off", "Log-likelihood gained"]
    print(markdown(header, rows))


def twins():
    if not shutil.which("Rscript"):
        print("R is not installed.")
        return
    counts, pairs = bd.datasets.load("twins"), []
    with one_thread():
        bd.Mixture(2).fit_em(counts)
        for seed in SEEDS:
            ours = sum(measure(partial(bd.Mixture(k).fit_em, counts, seed)).cpu for k in TWINS_KS)
            command, table = ["Rscript", "-e", _DMN.format(seed)], counts.to_csv(index=False)
            pairs.append([ours, float(subprocess.check_output(command, input=table, text=True))])
    ours, theirs = np.transpose(pairs)
    cells = spread(theirs, duration), spread(ours, duration), ratios(theirs / ours)
    print(markdown(["Workload", "R's `dmn`", "bayesdir", "Times faster"], [[_TWINS, *cells]]))
