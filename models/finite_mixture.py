"""A finite mixture of Dirichlets: sand, silt and clay in the sediments of an Arctic lake.

p(x) = sum_j weights_j Dirichlet(x | alpha_j), with alpha_j = precision_j mean_j.
"""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import bayesdir as bd

SEDIMENTS = bd.datasets.load("arctic_lake")
SEDIMENTS = SEDIMENTS.div(SEDIMENTS.sum(axis=1), axis=0)  # PyMC does not check the sums
DEPTH = bd.datasets.labels("arctic_lake")["depth"].to_numpy()
PRIOR = bd.MeanPrecisionPrior(mean=1.0, log_precision=(3.0, 1.0))


def build(x: pd.DataFrame = SEDIMENTS, prior: bd.MeanPrecisionPrior = PRIOR) -> pm.Model:
    """Spell out `bd.Mixture(2, prior=prior).to_pymc(x)`. `pm.Mixture` sums the labels out."""
    with pm.Model(coords={"row": x.index, "part": x.columns, "component": range(2)}) as model:
        weights = pm.Dirichlet("weights", np.ones(2), dims="component")
        mean = pm.Dirichlet("mean", np.full(x.shape[1], prior.mean), dims=("component", "part"))
        precision = pm.LogNormal("precision", *prior.log_precision, dims="component")
        components = pm.Dirichlet.dist(precision[:, None] * mean)
        pm.Mixture("x", weights, components, observed=x.to_numpy(), dims=("row", "part"))
    return model


def extend(x: pd.DataFrame = SEDIMENTS, prior: bd.MeanPrecisionPrior = PRIOR) -> pm.Model:
    """Let the weights change with the depth of the water, by a logistic regression."""
    with pm.Model(coords={"row": x.index, "part": x.columns, "component": range(2)}) as model:
        boundary = pm.LogNormal("boundary", np.log(40), 1)  # the depth of equal weights, in m
        slope = pm.HalfNormal("slope", 5)  # positive, so component 0 is the deep one
        deep = pm.math.sigmoid(slope * pm.math.log(DEPTH / boundary))
        weights = pm.math.stack([deep, 1 - deep], axis=-1)
        mean = pm.Dirichlet("mean", np.full(x.shape[1], prior.mean), dims=("component", "part"))
        precision = pm.LogNormal("precision", *prior.log_precision, dims="component")
        components = pm.Dirichlet.dist(precision[:, None] * mean)
        pm.Mixture("x", weights, components, observed=x.to_numpy(), dims=("row", "part"))
    return model


def sample_from(model: pm.Model, em: bd.PointFit) -> Any:
    """Start every chain at EM's components, so that all number them alike."""
    start = {"mean": em.profiles().to_numpy(), "precision": em.alpha.sum(axis=1)}
    draws = pm.sample(
        model=model, initvals=start, chains=4, target_accept=0.9, random_seed=0, quiet=True
    )
    return draws["posterior"]


def main() -> None:
    """Hold the model's likelihood and posterior to EM, then sample the extension."""
    em, model = bd.Mixture(2, prior=PRIOR).fit_em(SEDIMENTS), build()
    estimate = {
        "weights": em.weights,
        "mean": em.profiles().to_numpy(),
        "precision": em.alpha.sum(axis=1),
    }
    likelihood = pm.logp(model["x"], SEDIMENTS.to_numpy()).sum()
    at_em = likelihood.eval({model[name]: value for name, value in estimate.items()})
    print(f"Log-likelihood at EM's estimate: PyMC {at_em:.6f}, EM {em.log_likelihood:.6f}.\n")

    posterior, tables = sample_from(model, em), {}
    for name, value in estimate.items():
        ends = posterior[name].quantile([0.025, 0.975], ("chain", "draw"))
        columns = {"em": value.ravel(), "lower": ends[0].values.ravel()}
        labels = [str(index) for index in np.ndindex(value.shape)]
        tables[name] = pd.DataFrame(columns | {"upper": ends[1].values.ravel()}, index=labels)
    table = pd.concat(tables)
    print(f"EM beside the 95% intervals of NUTS\n{table.round(3)}\n")
    inside = table["em"].between(table["lower"], table["upper"]).all()
    if not (inside and np.isclose(at_em, em.log_likelihood, rtol=1e-9)):
        raise SystemExit("The model does not agree with EM.")

    low, median, high = np.quantile(sample_from(extend(), em)["boundary"], [0.05, 0.5, 0.95])
    print(
        f"Extension: the kinds are equally likely at {median:.0f} m (90%: {low:.0f} to {high:.0f})."
    )


if __name__ == "__main__":
    main()
