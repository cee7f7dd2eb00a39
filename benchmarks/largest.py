"""EM on eleven million rows."""

import bayesdir as bd
from benchmarks.timing import duration, in_child, measure
from benchmarks.workloads import mix


def main():
    bd.Mixture(4).fit_em(mix(100_000, 3, 4)[0])  # compiles
    x = mix(11_000_000, 3, 4, 100)[0]
    cost = in_child(lambda: measure(lambda: bd.Mixture(4).fit_em(x).converged))
    print(
        f"On both cores, mix(11,000,000, 3, 4) {'converges' if cost.result else 'FAILS'} in "
        f"{duration(cost.wall)}. The table and the fit together peak at "
        f"{1 + cost.megabytes * 1e6 / x.nbytes:.1f} times the table's memory."
    )
