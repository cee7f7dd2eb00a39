"""R-hat and effective sample sizes from ArviZ, and the verdict on them."""

import numpy as np
import pandas as pd

from bayesdir.arrays import Floats

R_HAT_LIMIT, ESS_LIMIT = 1.01, 400


def diagnose(draws: Floats, names: list[str]) -> pd.DataFrame:
    """Return R-hat, bulk ESS and a status for each column of draws (chain, draw, quantity).

    The status is "ok", "poor" or "constant". A constant has no R-hat and is no evidence either way.
    """
    from arviz_stats.base import array_stats

    r_hat, ess = np.full((2, len(names)), np.nan)
    constant = np.ptp(draws, axis=(0, 1)) == 0
    if draws.shape[1] >= 4 and not constant.all():
        varying = np.moveaxis(draws[..., ~constant], -1, 0)
        with np.errstate(all="ignore"):
            ess[~constant] = array_stats.ess(varying, method="bulk")
            if len(draws) > 1:
                r_hat[~constant] = array_stats.rhat(varying, method="rank")
    r_hat[r_hat > 1e9] = np.inf  # each chain is constant, and the rest is rounding
    good = (r_hat <= R_HAT_LIMIT) & (ess >= ESS_LIMIT)
    status = np.where(constant, "constant", np.where(good, "ok", "poor"))
    return pd.DataFrame({"r_hat": r_hat, "ess_bulk": ess, "status": status}, index=names)


def describe(draws: Floats, names: list[str], probability: float) -> pd.DataFrame:
    """Return the mean, sd, equal-tailed interval and the mean's MCSE of each column."""
    from arviz_stats.base import array_stats

    lower, upper = np.quantile(draws, [(1 - probability) / 2, (1 + probability) / 2], axis=(0, 1))
    mcse, varying = np.zeros(len(names)), np.ptp(draws, axis=(0, 1)) > 0
    if varying.any():
        columns = np.moveaxis(draws[..., varying], -1, 0)
        mcse[varying] = array_stats.mcse(columns, method="mean") if draws.shape[1] >= 4 else np.nan
    moments = {"mean": draws.mean(axis=(0, 1)), "sd": draws.std(axis=(0, 1))}
    return pd.DataFrame(moments | {"lower": lower, "upper": upper, "mcse": mcse}, index=names)


def convergence_doubts(table: pd.DataFrame, chains: int) -> list[str]:
    """Explain a table from `diagnose`, with a boolean `label_free` column, if it is not clean."""
    poor = table[table["status"] == "poor"]
    if table.loc["log_likelihood", "status"] == "constant":
        return ["The chains never moved, so the draws say nothing. Try sampler='nuts'."]
    if poor.empty:
        return []
    if poor["r_hat"].isna().any():
        remedy = "four or more chains" if chains == 1 else "more draws"
        return [f"R-hat cannot be computed, so convergence is unknown. Run {remedy}."]
    worst, free = poor["r_hat"].idxmax(), poor[poor["label_free"]]
    simpler = "a finite mixture" if "n_clusters" in table.index else "another k"
    if len(free) and free["r_hat"].max() > 1.1:
        return [
            f"The chains disagree on {free['r_hat'].idxmax()} (R-hat {free['r_hat'].max():.2f}), "
            "which no relabelling changes: they are far too short or in different modes, and "
            f"pooled summaries mislead. Try {simpler}, or many more draws."
        ]
    misses = []
    if (r_hat := poor["r_hat"].max()) > R_HAT_LIMIT:
        misses.append(f"R-hat is {r_hat:.4f} for {worst}, above {R_HAT_LIMIT}")
    if (ess := poor["ess_bulk"].min()) < ESS_LIMIT:
        misses.append(f"ESS is {int(ess)} for {poor['ess_bulk'].idxmin()}, below {ESS_LIMIT}")
    facts = f"{len(poor)} of {len(table)} quantities have not settled: {'; '.join(misses)}."
    if free.empty and r_hat > 1.05:
        return [
            f"{facts} Label-free quantities agree, so some components are not distinct. Try a "
            "smaller k."
        ]
    return [f"{facts} Ask for more draws."]
