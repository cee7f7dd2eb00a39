"""Simulation-based calibration of the mixture samplers (Talts et al. 2018).

Parameters are drawn from a fixed prior and a table from them. If the sampler is right, the true
value of any quantity has a uniform rank among its posterior draws.
"""

import copy
import multiprocessing
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom
from threadpoolctl import threadpool_limits

import bayesdir as bd
from bayesdir.arrays import Floats
from bayesdir.families import Family, FamilyChoice, Likelihood
from bayesdir.mcmc.chain import Chain
from bayesdir.mcmc.collapsed import Collapsed
from bayesdir.mcmc.state import Allocation, State, Target, Weights
from bayesdir.progress import progress_bar
from bayesdir.tables import Table
from bayesdir.weights.finite import DirichletWeights
from bayesdir.weights.sticks import StickWeights

TUNE, DRAWS, THINNING = 40, 7, 12
COLLAPSED_THINNING = 4  # each such step is several sweeps
FALSE_ALARM = 0.01

_ALPHAS = bd.LogisticNormalPrior(centre=1.0, spread=0.8, log_precision=(3.0, 0.7))
_SHARES, _COUNTS = [[0.2, 0.3, 0.5]], [[2, 3, 5]]
_TREE, _SPLITS = ((0, 1, 2), 3), bd.TreePrior([8, 4, 10, 15, 20], 0.6, 0.5, dof=8)
_LOGS = bd.NormalPrior([0.5, -1.0, 0.0], [1.0, 2.0, 1.5], strength=0.5, dof=6)
# A family's name, its prior, a row that gives it its columns and its optional parts, and any tree.
FAMILIES = {
    "dirichlet": ("dirichlet", _ALPHAS, _SHARES),
    "zero-adjusted": ("dirichlet", _ALPHAS, [[0.0, 0.0, 1.0]]),
    "generalized_dirichlet": ("generalized_dirichlet", _ALPHAS, _SHARES),
    "dirichlet_multinomial": ("dirichlet_multinomial", _ALPHAS, _COUNTS),
    "multinomial": ("multinomial", bd.Dirichlet([1.0, 2.0, 1.5]), _COUNTS),
    "normal": ("normal", bd.NormalPrior(strength=0.3, dof=5), [[0.0, 0.0]]),
    "dirichlet_tree": ("dirichlet_tree", _SPLITS, [[0.1, 0.2, 0.3, 0.4]], _TREE),
    "zero-adjusted tree": ("dirichlet_tree", _SPLITS, [[0.0, 0.0, 0.0, 1.0]], _TREE),
    "dirichlet_tree_multinomial": ("dirichlet_tree_multinomial", _SPLITS, [[1, 2, 3, 4]], _TREE),
    "logistic_normal": ("logistic_normal", _LOGS, _SHARES),
    "zero-adjusted logistic normal": ("logistic_normal", _LOGS, [[0.0, 0.0, 1.0]]),
    "logistic_normal_multinomial": ("logistic_normal_multinomial", _LOGS, _COUNTS),
}


def fixed_family(name: str, prior: object, rows: list, tree: object = None) -> Family:
    """Return a family whose prior and columns owe nothing to the simulated table."""
    choice, values = FamilyChoice(name, prior, tree=tree), np.array(rows, dtype=float)
    assert choice.kind != "auto"
    parts = tuple(map(str, range(values.shape[1])))
    return choice.bind(Table(values, choice.kind, parts, pd.RangeIndex(len(values))))


def learning_its_spread(family: Family) -> Family:
    """Return a family whose prior's spread, if it has one, is learned as a default one is."""
    family = copy.copy(family)
    family.learns_spread = family.spread is not None
    return family


def counted_twice(target: Target) -> Target:
    """Return the target of a wrong sampler."""
    rows = np.arange(len(target.rows))
    return Target(target.likelihood.take(np.tile(rows, 2)), target.weights)


def draw_joint(
    family: Family, weights: Weights, rows: int, rng: np.random.Generator
) -> tuple[Target, State, Floats]:
    """Draw a state from the prior and a table from it, so the state is an exact posterior draw."""
    concentration = rng.exponential() if weights.learned else weights.concentration
    if isinstance(weights, StickWeights):
        log_left = -rng.standard_exponential(weights.k - 1) / concentration
        log_weights = np.append(np.log(-np.expm1(log_left)), 0) + np.append(0, log_left.cumsum())
    else:
        log_weights = bd.Dirichlet(np.full(weights.k, concentration)).sample_log(seed=rng)
    spreads = family.draw_spreads(rng, 1)
    state = State(log_weights, family.draw_prior_at(spreads, rng, weights.k), concentration)
    state = state if spreads is None else state.changed(spread=spreads.item())
    labels = np.argmax(log_weights + rng.gumbel(size=(rows, weights.k)), axis=1)
    # The families normalise their gamma variates as logs wherever those could underflow.
    values = family.sample(state.theta[labels], rng.integers(5, 40, rows).astype(float), rng)
    likelihood = Likelihood(family, family.prepare(values, np.ones(rows)))
    allocation = Allocation.of(likelihood.completed(state.theta, labels, rng), labels, weights.k)
    return Target(likelihood, weights), state.changed(allocation=allocation), values


def log_densities(target: Target, state: State) -> Floats:
    """Return the log density of each row under the state's mixture."""
    return target.likelihood.densities(state.mixture)


@dataclass(frozen=True)
class Case:
    """A family under one prior on the weights. A wrong sampler counts every row twice."""

    family: str
    process: bool
    wrong: bool = False

    def __str__(self) -> str:
        return f"{self.family}, {'DP' if self.process else 'finite'}" + ", wrong" * self.wrong


CASES = [Case(*pair) for pair in product(FAMILIES, (False, True))]
WRONG = Case("dirichlet", process=False, wrong=True)


def _quantities(target: Target, state: State) -> dict[str, float]:
    densities, weights = log_densities(target, state), np.exp(state.log_weights)
    found = {
        "log-likelihood": densities.sum(),
        "density of one row": densities[0],
        "largest weight": state.log_weights.max(),
        "weighted coordinate": weights @ state.theta[:, 0],
    }
    if target.weights.learned:
        found |= {
            "concentration": state.concentration,
            "clusters": np.count_nonzero(state.allocation.sizes),
        }
    return found | ({"spread": target.spread_of(state)} if target.family.learns_spread else {})


def simulate(case: Case, index: int) -> dict[str, int]:
    """Return the rank of each true quantity among one chain's draws, with ties broken at random."""
    rng = np.random.default_rng([list(FAMILIES).index(case.family), case.process, index])
    # The larger tables are nearly normal, which brings the moves without labels into play.
    weights, rows = (
        (StickWeights(8, learned=True), 15)
        if case.process
        else [(DirichletWeights(3), 15), (DirichletWeights(2, 4.0), 150)][index // 4 % 2]
    )
    family = fixed_family(*FAMILIES[case.family])
    family = learning_its_spread(family) if case.process else family
    target, truth, values = draw_joint(family, weights, rows, rng)
    sampled, values = (
        (counted_twice(target), np.tile(values, (2, 1))) if case.wrong else (target, values)
    )
    chain = Chain(sampled, weights.tuner.search(sampled, values, rng, TUNE), index % 4, TUNE, rng)
    draws, thinning = (
        [],
        COLLAPSED_THINNING if case.process and Collapsed.suits(target) else THINNING,
    )
    for step in range(1, TUNE + DRAWS * thinning + 1):
        state = chain.advance()
        if step > TUNE and (step - TUNE) % thinning == 0:
            draws.append(_quantities(target, state))
    ranks = {}
    for name, true in _quantities(target, truth).items():
        drawn = np.array([draw[name] for draw in draws])
        ranks[name] = int((drawn < true).sum() + rng.integers((drawn == true).sum() + 1))
    return ranks


def rank_table(jobs: list[tuple[Case, int]], results: Iterable[dict[str, int]]) -> pd.DataFrame:
    """Return the case, quantity and rank of every result."""
    records = [
        (str(case), *entry)
        for (case, _), ranks in zip(jobs, results, strict=True)
        for entry in ranks.items()
    ]
    return pd.DataFrame(records, columns=["case", "quantity", "rank"])


_UNIFORM = np.arange(1, DRAWS + 1) / (DRAWS + 1)


def _cumulative(ranks: pd.Series) -> Floats:
    return np.bincount(ranks, minlength=DRAWS + 1).cumsum()[:-1]


def p_values(table: pd.DataFrame) -> pd.Series:
    """Test each point of each rank ECDF by the binomial, and allow for all of them (Bonferroni)."""

    def smallest(ranks: pd.Series) -> float:
        counts, law = _cumulative(ranks), binom(len(ranks), _UNIFORM)
        return 2 * np.minimum(law.cdf(counts), law.sf(counts - 1)).min()

    raw = table.groupby(["case", "quantity"], sort=False)["rank"].apply(smallest)
    return (raw * len(raw) * DRAWS).clip(upper=1)


def _figure(table: pd.DataFrame, comparisons: int, path: Path) -> None:
    from matplotlib.figure import Figure

    lines_of_plots = table["case"].nunique() // 4 + 1  # and a place for the legend
    figure = Figure(figsize=(12, 2.5 * lines_of_plots), layout="constrained")
    axes = list(figure.subplots(lines_of_plots, 4, sharex=True).flat)
    grid = np.linspace(0, 1, DRAWS + 2)
    colours = {name: f"C{at}" for at, name in enumerate(table["quantity"].unique())}
    lines = {}
    for case, own in table.groupby("case", sort=False):
        ax, count = axes.pop(0), own["quantity"].value_counts().max()
        band = np.array(binom.interval(1 - FALSE_ALARM / comparisons, count, _UNIFORM)) / count
        ax.fill_between(grid, *np.pad(band - _UNIFORM, [(0, 0), (1, 1)]), color="0.9")
        for name, ranks in own.groupby("quantity", sort=False)["rank"]:
            excess = np.pad(_cumulative(ranks) / len(ranks) - _UNIFORM, 1)
            (lines[name],) = ax.plot(grid, excess, color=colours[name])
        ax.set_title(str(case), fontsize=10)
    for ax in axes:
        ax.set_axis_off()
    axes[-1].legend(lines.values(), lines, loc="center", frameon=False)
    figure.supxlabel("Rank of the truth, as a share of the draws")
    figure.supylabel("ECDF minus uniform")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)


def write_report(table: pd.DataFrame, simulations: int, folder: Path) -> bool:
    """Write the page and its figure; say whether every sampler passed and the wrong one failed."""
    is_wrong = table["case"] == str(WRONG)
    right = table[~is_wrong]
    right = pd.concat([right, right.assign(case="all right samplers, pooled")])
    ours, control = p_values(right), p_values(table[is_wrong])
    _figure(
        pd.concat([right, table[is_wrong]]), len(ours) * DRAWS, folder / "figures/calibration.png"
    )
    passed, caught = ours.min() > FALSE_ALARM, control.min() <= FALSE_ALARM
    rows = [
        f"| {case} | {own.idxmin()[1] if own.min() < 1 else ''} | {own.min():.2g} | "
        f"{'passes' if own.min() > FALSE_ALARM else 'fails'} |"
        for case, own in pd.concat([ours, control]).groupby("case", sort=False)
    ]
    page = f"""# Calibration of the mixture samplers

Made by `python -m reports calibration`.

**{"Every sampler passes" if passed else "A sampler FAILS"}, and the deliberately wrong one \
{"fails" if caught else "was NOT caught"}.**

Each of the {simulations} simulations of a case draws a mixture from a fixed prior and a table from
that mixture. One chain starts as in `fit_mcmc`, tunes for {TUNE} steps and keeps {DRAWS} draws,
{THINNING} steps apart ({COLLAPSED_THINNING} where the components are integrated out).
A right sampler ranks the truth uniformly among them. Finite mixtures have
3 components on 15 rows or 2 on 150; the Dirichlet process has 8 sticks on 15 rows and learns its
concentration and, on a tree, its base measure's spread. The wrong sampler counts every row twice.

Every point of every rank ECDF is tested by the binomial. The p-values are multiplied by the number
of tests ({len(ours) * DRAWS}, and {len(control) * DRAWS} for the wrong sampler), so right samplers
fail with a chance of at most {FALSE_ALARM:.0%}. The grey bands hold the curves that pass.

![Rank ECDFs minus the uniform](figures/calibration.png)

| Case | Furthest quantity | Adjusted p | Verdict |
|---|---|---|---|
"""
    (folder / "calibration.md").write_text(page + "\n".join(rows) + "\n", encoding="utf-8")
    return bool(passed and caught)


def _one_thread() -> None:
    threadpool_limits(1)


def main(simulations: int = 200) -> None:
    """Run every case on all cores, and exit with an error unless the verdict is favourable."""
    jobs = list(product([*CASES, WRONG], range(simulations)))
    results: list[dict[str, int]] = []
    context = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(mp_context=context, initializer=_one_thread) as pool,
        progress_bar("Simulating") as progress,
    ):
        for ranks in pool.map(simulate, *zip(*jobs, strict=True), chunksize=10):
            results.append(ranks)
            progress(len(results) / len(jobs))
    if not write_report(rank_table(jobs, results), simulations, Path(__file__).parent):
        raise SystemExit("The calibration failed: see reports/calibration.md.")
