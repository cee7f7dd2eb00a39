"""Dirichlet-multinomial conjugacy: allele frequencies at one locus in six populations.

p ~ Dirichlet(alpha), and each row of counts ~ Multinomial(its total, p).
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayesdir as bd
from bayesdir.workflow.mcse import MomentCheck, moment_z_scores

COUNTS = bd.datasets.load("alleles")
PRIOR = bd.Dirichlet(np.ones(COUNTS.shape[1]))


def build(counts: pd.DataFrame = COUNTS, prior: bd.Dirichlet = PRIOR) -> pm.Model:
    """Spell out `bd.Conjugate(prior).to_pymc(counts)`."""
    observed = counts.to_numpy(int)
    with pm.Model(coords={"row": counts.index, "part": counts.columns}) as model:
        p = pm.Dirichlet("p", a=np.array(prior.alpha), dims="part")
        pm.Multinomial("counts", observed.sum(axis=1), p, observed=observed, dims=("row", "part"))
    return model


def extend(counts: pd.DataFrame = COUNTS) -> pm.Model:
    """Give each population its own p, and learn their Dirichlet. Conjugacy integrates p out."""
    observed = counts.to_numpy(int)
    with pm.Model(coords={"row": counts.index, "part": counts.columns}) as model:
        mean = pm.Dirichlet("mean", a=np.ones(counts.shape[1]), dims="part")
        coancestry = pm.Beta("coancestry", 1, 20)  # 0 would be the model above
        alpha = mean * (1 - coancestry) / coancestry
        pm.DirichletMultinomial(
            "counts", observed.sum(axis=1), alpha, observed=observed, dims=("row", "part")
        )
    return model


def main() -> None:
    """Hold NUTS to the closed form, then sample the extension."""
    exact = PRIOR.update(COUNTS.sum().to_numpy())  # Dirichlet(alpha + counts)
    draws = pm.sample(model=build(), chains=4, target_accept=0.9, random_seed=0, quiet=True)
    p = draws["posterior"]["p"].to_numpy()
    check = MomentCheck(moment_z_scores(p, exact.mean(), exact.cov(), list(COUNTS.columns)))
    print(f"NUTS against {exact}\n{check}\n")
    if not check.passed:
        raise SystemExit("The draws do not match the closed form.")

    draws = pm.sample(model=extend(), chains=4, target_accept=0.9, random_seed=0, quiet=True)
    low, median, high = np.quantile(draws["posterior"]["coancestry"], [0.05, 0.5, 0.95])
    print(f"Extension: coancestry {median:.4f}, with 90% from {low:.4f} to {high:.4f}.")
    print(f"Its maximum-likelihood estimate is {bd.Hierarchical().fit_em(COUNTS).theta:.4f}.")


if __name__ == "__main__":
    main()
