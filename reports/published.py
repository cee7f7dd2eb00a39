"""Our estimates beside two published analyses."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bayesdir as bd
from bayesdir.plots.style import COLOURS
from benchmarks.tables import markdown
from benchmarks.workloads import HISTOGRAMS, histogram_bins, histogram_sample

FOLDER = Path(__file__).parent
REFERENCE = FOLDER.parent / "tests" / "data" / "reference_fits.json"
# Tables I to III of Bouguila, Ziou and Vaillancourt (2004): each component's weight and alphas.
PRINTED = {
    "I": [(0.333, 8.116, 2.024), (0.335, 79.567, 79.567), (0.332, 2.024, 8.116)],
    "II": [(0.545, 1.942, 7.141), (0.455, 5.466, 5.108)],
    "III": [(0.746, 2.043, 8.307), (0.156, 19.185, 19.086), (0.098, 8.220, 2.035)],
}


def component(weight, a, b):
    return f"{weight:.3f}; {a:.3f}, {b:.3f}"


def histogram(name, ax):
    """Return a histogram's rows of the table, and our errors and the printed ones."""
    _, weights, alpha = HISTOGRAMS[name]
    truth, (midpoints, shares) = np.column_stack([weights, alpha]), histogram_bins(name)
    fit = bd.Mixture(len(weights)).fit_em(midpoints, sample_weight=shares)
    nearest = np.abs(np.log(fit.alpha[:, None] / alpha)).sum(axis=2).argmin(axis=0)
    ours, printed = np.column_stack([fit.weights, fit.alpha])[nearest], np.array(PRINTED[name])
    ax.bar(midpoints, shares * len(shares), 1 / len(shares), color="0.8")
    ax.plot(midpoints, np.exp(fit.score_samples(midpoints)), color=COLOURS[0])
    ax.set(title=f"Histogram {name}", xlabel="x", yticks=[])

    def errors(estimate):
        weight, ratio = np.abs(estimate - truth)[:, 0], np.abs(estimate / truth - 1)[:, 1:]
        return f"{weight.max():.4f}, {ratio.max():.1%}"

    pruned = bd.bouguila(histogram_sample(name, 10_000), max_k=5).k
    rows = [
        [name, *(component(*each) for each in row)]
        for row in zip(truth, printed, ours, strict=True)
    ]
    return rows, [name, errors(printed), errors(ours), len(weights), pruned]


def histograms():
    figure, axes = plt.subplots(1, 3, figsize=(10, 2.6), layout="constrained")
    estimates, errors = zip(*map(histogram, HISTOGRAMS, axes), strict=True)
    figure.savefig(FOLDER / "figures" / "histograms.png", dpi=90)
    errors_header = ["Table", "Published", "bayesdir", "True k", "k by `bd.bouguila`"]
    return f"""\
## Three artificial histograms

Bouguila, Ziou and Vaillancourt (2004) fit Beta mixtures to histograms of 100, 255 and 255 bins.
We fit the bins' midpoints, weighted by the true density. Each cell is a weight and two alphas.

![The histograms with our fitted densities](figures/histograms.png)

{markdown(["Table", "True", "Published", "bayesdir"], [row for rows in estimates for row in rows])}

The largest error in a weight and in an alpha follow. The last column prunes from five components
on a random sample of 10,000.

{markdown(errors_header, errors)}
"""


def twins():
    theirs, counts = json.loads(REFERENCE.read_text())["twins"], bd.datasets.load("twins")
    fits = [
        bd.Mixture(k, prior=bd.GammaPrior()).fit_em(counts, estimate="map") for k in theirs["k"]
    ]
    rows = [
        [k, *(f"{value:.1f}" for value in values)]
        for k, *values in zip(
            theirs["k"], theirs["minus_log_posterior"], [-fit.trace[-1] for fit in fits],
            theirs["laplace"], [fit.laplace for fit in fits], strict=True,
        )
    ]  # fmt: skip
    order, four = np.argsort(theirs["k4_weights"])[::-1], fits[3]
    components = [
        [f"{theirs['k4_weights'][j]:.3f}", f"{weight:.3f}",
         f"{theirs['k4_precisions'][j]:.1f}", f"{precision:.1f}"]
        for j, weight, precision in zip(order, four.weights, four.alpha.sum(axis=1), strict=True)
    ]  # fmt: skip
    header = ["k", "Minus log posterior, R", "bayesdir", "Laplace, R", "bayesdir"]
    return f"""\
## Twins

Holmes, Harris and Quince (2012) fit Dirichlet-multinomial mixtures to gut microbes, with each alpha
Gamma(0.1, 0.1). The reference values are the fits stored in their R package, DirichletMultinomial.
Lower is better. Laplace's method picks k = {1 + np.argmin(theirs["laplace"])} there and \
k = {min(fits, key=lambda fit: fit.laplace).k} here.

{markdown(header, rows)}

Where our minus log posterior is lower, we found a better optimum, and its components differ.
These are the two sets at k = 4, each by weight:

{markdown(["Weight, R", "bayesdir", "Precision, R", "bayesdir"], components)}

[Other priors choose other k](twins.md).
"""


def main():
    title = "# Beside the published results\n\nRebuild with `python -m reports published`.\n"
    page = "\n".join([title, histograms(), twins()])
    (FOLDER / "published.md").write_text(page, encoding="utf-8")
