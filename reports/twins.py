"""How the number of clusters in Twins moves with the prior."""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt

import bayesdir as bd
from bayesdir.plots.style import look
from benchmarks.tables import markdown

FOLDER = Path(__file__).parent
KS, FOLDS, RUN = range(1, 10), 5, {"draws": 300, "tune": 200}


def priors(counts):
    default = bd.Mixture(1).fit_em(counts).family.prior
    return {
        f"Default: logistic normal, spread {default.spread:.2f}": default,
        "Logistic normal, spread 3": bd.LogisticNormalPrior(default.centre, 3.0),
        "Mean Dirichlet(1)": bd.MeanPrecisionPrior(1.0),
        "Published: alpha Gamma(0.1, 0.1)": bd.GammaPrior(),
    }


def study(counts, prior):
    selection = bd.select_k(counts, KS, prior=prior, estimate="map", folds=FOLDS)
    four = bd.Mixture(4, prior=prior).fit_mcmc(counts, **RUN)
    return selection, four


def figure(results):
    fig, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    titles = {"laplace": "Minus log evidence (Laplace)", "cv": "Minus cross-validated likelihood"}
    for ax, (criterion, title) in zip(axes, titles.items(), strict=True):
        for index, (name, (selection, *_)) in enumerate(results.items()):
            ax.plot(selection.table[criterion], label=name, **look(index))
        ax.set(title=title, xlabel="k")
    fig.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    fig.savefig(FOLDER / "figures" / "twins.png", dpi=90)


def finite_row(name, selection, four):
    table, choices = selection.table, selection.choices
    best = [f"{choices[each]} ({table[each].min():.0f})" for each in ("laplace", "cv")]
    loo = f"{four.loo.elpd:.0f} ({four.loo.unreliable_rows})"
    return [name, *best, ", ".join(f"{weight:.2f}" for weight in four.weights), loo]


def main():
    counts = bd.datasets.load("twins")
    with warnings.catch_warnings(action="ignore", category=bd.FitWarning):
        results = {name: study(counts, prior) for name, prior in priors(counts).items()}
    figure(results)
    finite = markdown(
        ["Prior", "k by Laplace", f"k by {FOLDS}-fold", "Weights at k = 4", "PSIS-LOO at k = 4"],
        [finite_row(name, *result) for name, result in results.items()],
    )
    page = f"""\
# Twins under four priors

Twins has 278 samples of 130 genera, and half the genera average under one read in 10,000. Each
component has 130 parameters, most of which the data barely touch. What one more component costs
is therefore set by the prior. Rebuild with `python -m reports twins`.

![Two criteria against k under each prior](figures/twins.png)

The search covers k = {KS[0]} to {KS[-1]}, and the best score is in brackets (lower is better).
The last two columns come from four chains of {RUN["draws"]} draws. A higher PSIS-LOO is better; in
brackets are the rows with Pareto k above 0.7, for which it is optimistic.

{finite}
"""
    (FOLDER / "twins.md").write_text(page, encoding="utf-8")
