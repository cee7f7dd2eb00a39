"""Set PyMC's draws beside the closed-form moments, and write moments.md beside this file."""

import copy
import logging
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm

import bayesdir as bd
from bayesdir.workflow.conjugate import check_conjugate
from bayesdir.workflow.mcse import FALSE_ALARM, MomentCheck
from benchmarks.tables import markdown

FOLDER = Path(__file__).parent
DRAWS, CHAINS = 500, 2  # for each mixture
INFLATION = 1.1


class Case(NamedTuple):
    """The same draws, judged by the right formulas and by wrong ones."""

    name: str
    data: str
    right: MomentCheck
    wrong: MomentCheck


def conjugate_cases() -> Iterator[Case]:
    counts = bd.datasets.load("alleles").loc[["FBIT"]]
    z = counts.to_numpy()[0]
    a, b = np.ones(len(z) - 1), np.full(len(z) - 1, 3.0)
    slips = {
        "Dirichlet": (bd.Dirichlet(np.ones(len(z))), bd.Dirichlet(z + 0.5)),
        "generalized": (
            bd.GeneralizedDirichlet(a, b),
            bd.GeneralizedDirichlet(a + z[:-1], b + z[::-1].cumsum()[::-1][:-1]),
        ),
    }
    for name, (prior, slip) in slips.items():
        post = bd.Conjugate(prior).fit_mcmc(counts, seed=0)
        checks: tuple[Any, Any] = bd.check(post), check_conjugate(post, against=slip)
        for law in ("posterior", "predictive"):
            right, wrong = (replace(check, table=check.table.loc[law]) for check in checks)
            yield Case(f"{name} prior, {law}", "alleles, one population", right, wrong)


def mixture_cases() -> Iterator[Case]:
    twins = bd.datasets.load("twins")
    genera = twins[twins.sum().nlargest(5).index].iloc[:100]
    tables = {
        name: bd.datasets.load(name) for name in ("arctic_lake", "glacial_tills", "old_faithful")
    } | {"twins, 100 rows of 5 genera": genera}
    for name, family, data in [
        ("Dirichlet", "dirichlet", "arctic_lake"),
        ("zero-adjusted Dirichlet", "dirichlet", "glacial_tills"),
        ("generalized Dirichlet", "generalized_dirichlet", "arctic_lake"),
        ("Dirichlet-multinomial", "dirichlet_multinomial", "twins, 100 rows of 5 genera"),
        ("multinomial", "multinomial", "twins, 100 rows of 5 genera"),
        ("normal", "normal", "old_faithful"),
    ]:
        model = bd.Mixture(2, family)
        post = model.fit_mcmc(tables[data], seed=0, draws=DRAWS, chains=CHAINS, cores=1)
        predictive = pm.sample_posterior_predictive(
            post.idata,
            model=model.to_pymc(tables[data]),
            random_seed=0,
            progressbar=False,
            compile_kwargs={"mode": "FAST_COMPILE"},  # compiling would take longer than drawing
        )
        right, wrong = (
            bd.check(fit, predictive=predictive).moments for fit in (post, with_wrong_formula(post))
        )
        yield Case(f"{name} mixture", data, right, wrong)


def with_wrong_formula(post: bd.Posterior) -> bd.Posterior:
    """Return the same draws, under a family that overstates each component's covariance."""

    def moments(*arguments: Any) -> tuple[Any, Any]:
        means, covariances = post.family.moments(*arguments)
        return means, INFLATION * covariances

    family: Any = copy.copy(post.family)
    family.moments = moments
    return replace(post, family=family)


def outcome(check: MomentCheck) -> str:
    return f"{check.table['z'].abs().max():.2f}, {'passes' if check.passed else 'fails'}"


def results(cases: list[Case]) -> str:
    """Return a table of the cases, and what it shows."""
    rows = [
        {
            "Model": case.name,
            "Data": case.data,
            "Moments": case.right.comparisons,
            "Limit": f"{case.right.threshold:.2f}",
            "Largest error, right formulas": outcome(case.right),
            "Largest error, wrong formulas": outcome(case.wrong),
        }
        for case in cases
    ]
    sentences = [
        f"The right formulas pass in {sum(case.right.passed for case in cases)} of {len(cases)} "
        f"cases. The wrong ones go beyond the limit in "
        f"{sum(len(case.wrong.failures) > 0 for case in cases)}.",
        *(f"{c.name}: {c.right.verdict}" for c in cases if not c.right.passed),
        *(f"These draws cannot expose the slip: {c.name}." for c in cases if c.wrong.passed),
    ]
    return f"{markdown(list(rows[0]), [row.values() for row in rows])}\n\n{' '.join(sentences)}"


def furthest(cases: list[Case]) -> str:
    """Return the worst moment of each case, with its numbers."""
    worst = pd.concat({case.name: case.right.worst(1) for case in cases})
    names = {"exact": "Closed form", "sampled": "PyMC", "mcse": "MCSE", "z": "Error in MCSE"}
    table = worst[list(names)].rename(columns=names).map("{:.4g}".format)
    table.insert(0, "Moment", [f"{statistic} of `{part}`" for _, statistic, part in worst.index])
    table.insert(0, "Model", worst.index.get_level_values(0))
    return markdown(table.columns, table.to_numpy())


def draw(cases: list[Case], path: Path) -> None:
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.6), sharey=True, layout="constrained")
    for ax, side in zip(axes, ("right", "wrong"), strict=True):
        for row, case in enumerate(cases):
            check = getattr(case, side)
            z = check.table["z"].dropna().to_numpy()
            y, beyond = row + np.linspace(-0.25, 0.25, len(z)), np.abs(z) > check.threshold
            ax.barh(row, 2 * check.threshold, left=-check.threshold, color="0.9")
            ax.plot(z[~beyond], y[~beyond], ".", color="#0072B2", markersize=4)
            ax.plot(z[beyond], y[beyond], "x", color="#D55E00", markersize=4)
        ax.set(title=f"{side.capitalize()} formulas", xlabel="PyMC minus formula, in units of MCSE")
        ax.spines[["top", "right"]].set_visible(False)
    axes[1].set_xscale("symlog", linthresh=10, linscale=1.5)
    axes[1].xaxis.set_major_formatter("{x:.0f}")
    axes[0].set_yticks(range(len(cases)), [case.name for case in cases])
    axes[0].invert_yaxis()
    figure.savefig(path, dpi=90)
    plt.close(figure)


def main(folder: Path = FOLDER) -> None:
    """Rebuild the page and its figure."""
    logging.getLogger("pymc").setLevel(logging.WARNING)
    conjugate = list(conjugate_cases())
    # Each replicate is paired with its own draw, so short chains do no harm.
    with warnings.catch_warnings(action="ignore", category=bd.FitWarning):
        mixtures = list(mixture_cases())
    cases = conjugate + mixtures
    (folder / "figures").mkdir(exist_ok=True)
    draw(cases, folder / "figures" / "moments.png")
    z = pd.concat([case.right.table["z"].dropna() for case in cases]).to_numpy()
    page = f"""\
# Sampled moments against closed forms

PyMC's draws and bayesdir's formulas are written independently, so each tests the other. Every mean,
variance and covariance is compared in units of its Monte Carlo standard error (MCSE). Each case has
a Bonferroni limit, which right formulas exceed in at most {FALSE_ALARM:.0%} of runs. The same draws
are then judged by a deliberately wrong formula. Rebuild with `python -m reports moments`.

![The error of every moment, under right and wrong formulas](figures/moments.png)

The grey bars are the limits; the right panel is logarithmic beyond 10. Under the right formulas the
{len(z)} errors have a root mean square of {np.sqrt(np.mean(z**2)):.2f} MCSE, and
{np.mean(np.abs(z) < 2):.1%} are within 2. Pure noise would give about 1 and 95%.

## Conjugate models

NUTS samples the probabilities of `bd.Conjugate` (posterior), and PyMC draws a new row of counts
from each (predictive). The wrong Dirichlet posterior is half a count short in every part. The wrong
generalized one adds each part's own count to `b`, where only later counts belong.

{results(conjugate)}

## Mixtures

Each mixture has two components. For each of {DRAWS * CHAINS:,} posterior draws,
`pm.sample_posterior_predictive` makes a table, and `bd.check(post, predictive=...)` sets its
moments beside that draw's closed forms. The wrong formula makes each component's covariance
{INFLATION - 1:.0%} too large. This tests the formulas and the PyMC graph. It does not test
whether the chains have converged, or whether the model suits the data.

{results(mixtures)}

## The furthest moment of each case

{furthest(cases)}
"""
    (folder / "moments.md").write_text(page, encoding="utf-8")
