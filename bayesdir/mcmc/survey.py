"""What the chains share: the posterior's modes, their charts, and an atlas if one is needed."""

from dataclasses import dataclass

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.ladder import ladder
from bayesdir.em.polish import polish
from bayesdir.em.search import search
from bayesdir.families.base import Values
from bayesdir.mcmc.chart import MOST_COORDINATES, Chart, mode_objective
from bayesdir.mcmc.exploration import Explorer
from bayesdir.mcmc.independence import Modes, weighed_draws
from bayesdir.mcmc.starts import first_state, near
from bayesdir.mcmc.state import Target

TUNE = 400
NEGLIGIBLE = 25.0  # a mode whose log mass is this far below the best has none that matters
_MOST_MODES, _FEW_ROWS = 3, 40
_MOST_ATLAS_COMPONENTS, _MOST_ATLAS_COORDINATES, _SLOWEST_PASS = 4, 16, 1e-4
_TRIAL_DRAWS, _NEARLY_NORMAL = 300, 0.6  # the charts' effective share of their draws


@dataclass(frozen=True)
class Survey:
    """The posterior's modes as EM finds them, best first, with charts where they can be had."""

    modes: list[Floats]
    charts: list[Chart]
    explorer: Explorer | None = None

    @classmethod
    def of(
        cls, target: Target, values: Values, rng: np.random.Generator, tune: int = TUNE
    ) -> "Survey":
        """Search for modes: the best with k components, or for sticks, with neighbouring k."""
        objective, rows = mode_objective(target), target.rows
        most = min(target.weights.k, len(rows))
        if target.finite:
            optima = search(objective, rows, values, most, rng).optima
            optima = [run for run in optima if run.value > optima[0].value - 2 * NEGLIGIBLE]
        else:
            optima = ladder(objective, rows, values, most, rng)
        modes: list[Floats] = []
        charts: list[Chart] = []
        for run in optima[: 3 * _MOST_MODES]:
            if len(modes) == _MOST_MODES or any(chart.covers(run.state) for chart in charts):
                continue
            worth_charting = target.finite or not charts
            chart = chart_near(target, run.state, charts, rng) if worth_charting else None
            if chart is not None and chart not in charts:
                charts.append(chart)
                modes.append(chart.centre)
            elif chart is None and not run.collapsed:
                modes.append(run.state)
        heaviest = max((chart.log_mass for chart in charts), default=0.0)
        if not _needs_atlas(target, [c for c in charts if c.log_mass > heaviest - 5], rng):
            return cls(modes, charts)
        fewer = [search(objective, rows, values, k, rng, 3).optima[0] for k in range(1, most)[-2:]]
        starts = [*modes, *(run.state for run in fewer if not run.collapsed)]
        pilots = [first_state(target, [], [], 3, rng)]
        pilots += [near(target, start, None, 0.0, rng) for start in starts]
        return cls(modes, charts, Explorer.after_pilots(target, pilots, tune, rng))


def _needs_atlas(target: Target, charts: list[Chart], rng: np.random.Generator) -> bool:
    """Say whether the posterior is small enough to map, and not plainly normal."""
    coordinates = target.weights.k * (1 + target.family.size)
    affordable = coordinates <= _MOST_ATLAS_COORDINATES and target.pass_seconds < _SLOWEST_PASS
    if not (target.finite and affordable and 1 < target.weights.k <= _MOST_ATLAS_COMPONENTS):
        return False
    lightest = min((chart.centre[:, 0].min() for chart in charts), default=-np.inf)
    if np.exp(lightest) * len(target.rows) < _FEW_ROWS:  # it may leave for places far off its chart
        return True
    log_weights = weighed_draws(target, Modes(charts), _TRIAL_DRAWS, rng)[2]
    weights = np.exp(log_weights - log_weights.max(initial=-np.inf))
    return bool(weights.sum() ** 2 <= _NEARLY_NORMAL * _TRIAL_DRAWS * (weights @ weights))


def chart_near(
    target: Target, components: Floats, known: list[Chart], rng: np.random.Generator
) -> Chart | None:
    """Climb to a mode and return its chart: a known one that covers it, or None if unsound."""
    if components.size > MOST_COORDINATES:
        return None
    run = polish(mode_objective(target), components, tolerance=1e-3)
    if run.collapsed:
        return None
    for chart in known:
        if chart.covers(run.state):
            return chart
    return Chart.at(target, run.state, run.value, rng)
