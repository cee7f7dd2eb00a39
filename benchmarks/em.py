"""EM with all of its default starts, against a peer's single start."""

import shutil
import subprocess
from functools import partial

from nongaussian_mixtures import DirichletMixture

import bayesdir as bd
from benchmarks.tables import markdown
from benchmarks.timing import duration, measure, one_thread
from benchmarks.workloads import mix

SEEDS = range(100, 105)
SHAPES = (1000, 3, 3), (100_000, 8, 5), (1_000_000, 3, 4), (5000, 100, 5)
TWINS_KS = range(1, 8)
_DMN = """
suppressMessages(library(DirichletMultinomial))
counts <- as.matrix(read.csv(file("stdin")))
set.seed(1)
cat(system.time(for (k in 1:7) dmn(counts, k))[["user.self"]])
"""


def race(shape, seed):
    """Return both times, and how much higher our log-likelihood is."""
    x, k = mix(*shape, seed)[0], shape[2]
    peer = DirichletMixture(k, tol=1e-8, max_iter=10_000, random_state=seed)
    theirs = measure(partial(peer.fit, x))
    ours = measure(partial(bd.Mixture(k).fit_em, x, seed))
    return theirs.cpu, ours.cpu, ours.result.log_likelihood - peer.score_samples(x).sum()


def proportions(shape):
    theirs, ours, gains = zip(*(race(shape, seed) for seed in SEEDS), strict=True)
    times = [duration(sum(theirs)), duration(sum(ours)), f"{sum(theirs) / sum(ours):.1f}"]
    return ["mix({:,}, {}, {})".format(*shape), *times, f"{min(gains):.2g} to {max(gains):.2g}"]


def twins():
    counts = bd.datasets.load("twins")
    bd.Mixture(2).fit_em(counts)
    ours = measure(lambda: [bd.Mixture(k).fit_em(counts) for k in TWINS_KS]).cpu
    name = "Twins, k = 1 to 7, one seed, against R's `dmn`"
    if not shutil.which("Rscript"):
        return [name, "R is not installed", duration(ours), "", ""]
    table = counts.to_csv(index=False)
    theirs = float(subprocess.check_output(["Rscript", "-e", _DMN], input=table, text=True))
    return [name, duration(theirs), duration(ours), f"{theirs / ours:.1f}", "see the tests"]


def main():
    with one_thread():
        race((5000, 3, 2), 0)
        rows = [*map(proportions, SHAPES), twins()]
    header = ["Workload", "Peer", "bayesdir", "Times faster", "Log-likelihood gained"]
    print(markdown(header, rows))
