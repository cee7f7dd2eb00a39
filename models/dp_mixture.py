"""A Dirichlet process mixture of Dirichlets: how many kinds of lava are there on Skye?

weights_j = V_j prod_{i<j} (1 - V_i) with V_j ~ Beta(1, c), and the last stick takes what is left.
"""

from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

import bayesdir as bd
from bayesdir.workflow.mcse import MomentCheck, mean_z_scores

LAVAS = bd.datasets.load("skye_lavas") / 100
PRIOR = bd.MeanPrecisionPrior(mean=2.0, log_precision=(3.5, 0.7))  # the base measure
STICKS = 20


def observe(x: pd.DataFrame, prior: bd.MeanPrecisionPrior, log_left: Any) -> None:
    """Add the mixture to the current model, given ln(1 - V_j) for all but the last stick."""
    log_taken = pt.concatenate([pt.log1mexp(log_left), [0.0]])
    log_length = pt.concatenate([[0.0], pt.cumsum(log_left)])
    weights = pm.Deterministic("weights", pt.exp(log_taken + log_length), dims="component")
    mean = pm.Dirichlet("mean", np.full(x.shape[1], prior.mean), dims=("component", "part"))
    precision = pm.LogNormal("precision", *prior.log_precision, dims="component")
    components = pm.Dirichlet.dist(precision[:, None] * mean)
    pm.Mixture("x", weights, components, observed=x.to_numpy(), dims=("row", "part"))


def build(x: pd.DataFrame = LAVAS, prior: bd.MeanPrecisionPrior = PRIOR) -> pm.Model:
    """Spell out `bd.DPMixture(STICKS, prior=prior).to_pymc(x)`."""
    with pm.Model(coords={"row": x.index, "part": x.columns, "component": range(STICKS)}) as model:
        concentration = pm.Gamma("concentration", 1.0, 1.0)
        # If V ~ Beta(1, c) then -ln(1 - V) ~ Exponential(c), which a small c cannot round away.
        breaks = pm.Exponential("breaks", concentration, shape=STICKS - 1)
        observe(x, prior, log_left=-breaks)
    return model


def extend(x: pd.DataFrame = LAVAS, prior: bd.MeanPrecisionPrior = PRIOR) -> pm.Model:
    """Make it a Pitman-Yor process, V_j ~ Beta(1 - d, c + j d), which has more small clusters."""
    with pm.Model(coords={"row": x.index, "part": x.columns, "component": range(STICKS)}) as model:
        concentration = pm.Gamma("concentration", 2.0, 2.0)  # keeps the shares away from 1
        discount = pm.Beta("discount", 1.0, 6.0)  # 0 would be a Dirichlet process
        shares = pm.Beta("shares", 1 - discount, concentration + discount * np.arange(1, STICKS))
        observe(x, prior, log_left=pt.log1p(-shares))
    return model


def check_prior(model: pm.Model, concentration: float = 1.5) -> MomentCheck:
    """At a fixed c, the sticks must seat the rows as the Chinese restaurant does."""
    fixed = pm.do(model, {"concentration": concentration})
    weights = pm.draw(fixed["weights"], draws=4000, random_seed=0)
    tables = np.sum(1 - (1 - weights) ** len(LAVAS), axis=1)
    sampled = np.column_stack([tables, np.sum(weights**2, axis=1)])
    exact = [
        bd.ChineseRestaurant(concentration).expected_tables(len(LAVAS)),
        1 / (1 + concentration),
    ]
    table = mean_z_scores(sampled[None], np.array(exact))
    return MomentCheck(table.set_axis(["occupied clusters", "two rows share one"]))


def main() -> None:
    """Hold the prior to closed forms and NUTS to bayesdir's moves, then sample the extension."""
    model, process = build(), bd.DPMixture(STICKS, "dirichlet", PRIOR)
    prior = check_prior(model)
    print(f"The prior against the Chinese restaurant\n{prior}\n")

    # Sticks have no fixed identity, so compare something that does not depend on their order.
    options = {"chains": 4, "target_accept": 0.95, "random_seed": 0, "quiet": True}
    runs = {
        "NUTS": pm.sample(model=model, **options),
        "moves": process.fit_mcmc(LAVAS, draws=2000).idata,
    }
    table = pd.concat(
        {name: az.summary(run, ["concentration"], round_to="none") for name, run in runs.items()}
    )
    z = table["mean"].diff().iloc[-1] / np.hypot(*table["mcse_mean"])
    print(table[["mean", "sd", "mcse_mean", "ess_bulk", "r_hat"]].round(3))
    print(f"The two means differ by {abs(z):.1f} MCSE.\n")
    if not (prior.passed and abs(z) < 4):
        raise SystemExit("The model does not pass its checks.")

    discount = pm.sample(model=extend(), **options)["posterior"]["discount"]
    print(f"Extension: the discount has mean {discount.mean():.3f}; its prior's is {1 / 7:.3f}.")


if __name__ == "__main__":
    main()
