"""A generalized Dirichlet prior: how many of Hamlet's words are used once, twice, and so on?

Of the words used at least j times, the share V_j ~ Beta(a_j, b_j) is used exactly j times, so
p_j = V_j prod_{i<j} (1 - V_i). Zipf's law says V_j = 1 / (j + 1). The prior is centred there, and
is equally sure of every V_j, which no Dirichlet can be.
"""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

import bayesdir as bd
from bayesdir.workflow.mcse import MomentCheck, moment_z_scores

TIMES = np.arange(1, 10)
USES = pd.Series(bd.applications.tokenise(bd.datasets.load("hamlet"))).value_counts()
COUNTS = pd.DataFrame(
    [np.bincount(USES.clip(upper=10))[1:]], columns=[*(f"used {j}" for j in TIMES), "used more"]
)
PRIOR = bd.GeneralizedDirichlet(a=20 / (TIMES + 1), b=20 * TIMES / (TIMES + 1))


def observe(counts: pd.DataFrame, a: Any, b: Any) -> None:
    """Add the stick-breaking and the counts to the current model."""
    # bd.graphs.GeneralizedDirichlet("p", a, b) does the next three lines in one.
    shares = pm.Beta("shares", a, b, shape=counts.shape[1] - 1)
    left = pt.concatenate([[1.0], pt.cumprod(1 - shares)])
    p = pm.Deterministic("p", pt.concatenate([shares, [1.0]]) * left, dims="part")
    observed = counts.to_numpy(int)
    pm.Multinomial("counts", observed.sum(axis=1), p, observed=observed, dims=("row", "part"))


def build(counts: pd.DataFrame = COUNTS, prior: bd.GeneralizedDirichlet = PRIOR) -> pm.Model:
    """Spell out `bd.Conjugate(prior).to_pymc(counts)`."""
    with pm.Model(coords={"row": counts.index, "part": counts.columns}) as model:
        observe(counts, np.array(prior.a), np.array(prior.b))
    return model


def extend(counts: pd.DataFrame = COUNTS) -> pm.Model:
    """Learn the prior: the Yule-Simon law has V_j = rho / (j + rho), and Zipf's is rho = 1."""
    with pm.Model(coords={"row": counts.index, "part": counts.columns}) as model:
        rho = pm.LogNormal("rho", 0, 1)
        strength = pm.LogNormal("strength", np.log(20), 1.5)
        centre = rho / (TIMES + rho)
        observe(counts, strength * centre, strength * (1 - centre))
    return model


def main() -> None:
    """Hold NUTS to the closed form, then sample the extension."""
    exact = PRIOR.update(COUNTS.sum().to_numpy())  # a_j gains count j, and b_j all later counts
    draws = pm.sample(model=build(), chains=4, random_seed=0, quiet=True)
    p = draws["posterior"]["p"].to_numpy()
    check = MomentCheck(moment_z_scores(p, exact.mean(), exact.cov(), list(COUNTS.columns)))
    print(f"NUTS against {exact}\n{check}\n")
    if not check.passed:
        raise SystemExit("The draws do not match the closed form.")

    draws = pm.sample(model=extend(), chains=4, target_accept=0.9, random_seed=0, quiet=True)
    for name in ("rho", "strength"):
        low, median, high = np.quantile(draws["posterior"][name], [0.05, 0.5, 0.95])
        print(f"Extension: {name} {median:.3g}, with 90% from {low:.3g} to {high:.3g}.")


if __name__ == "__main__":
    main()
