"""From a search's best optimum to an estimate that can be reported and predicted from."""

from dataclasses import dataclass, field

import numpy as np

from bayesdir.arrays import Bools, Floats
from bayesdir.em.loop import Run
from bayesdir.em.objective import Objective, PointWeights, Source, join, log_shares
from bayesdir.em.polish import polish
from bayesdir.em.search import STARTS, Search, search
from bayesdir.em.starts import soften
from bayesdir.families import Family, Rows
from bayesdir.families.base import Values


@dataclass(frozen=True)
class Estimate:
    """One fitted mixture, heaviest component first.

    `state` is (k, 1 + size): ln weights, then coordinates. `predictive` is the same, except that
    parts estimated at zero (`at_zero`, (k, parts)) have their MAP values.
    """

    method: str  # "ml", "map" or "variational"
    state: Floats
    predictive: Floats
    at_zero: Bools
    log_likelihood: float
    trace: Floats
    converged: bool
    collapsed: bool
    unbounded: bool = False  # maximum likelihood was asked for, but a precision is infinite there
    starts: int = 1
    reached: int = 1
    details: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Estimator:
    """How to estimate: by "ml" or "map", under a family's prior and pseudo-rows for the weights."""

    family: Family
    method: str = "ml"
    pseudo: float = 0.0

    def objective(self, rows: Source, method: str | None = None) -> Objective:
        """Return what this estimator climbs on some rows."""
        if (method or self.method) == "ml":
            return Objective(self.family.without_prior(), rows)
        return Objective(self.family, rows, PointWeights(self.pseudo))

    def fit(
        self, rows: Rows, values: Values, k: int, rng: np.random.Generator, starts: int = STARTS
    ) -> Estimate:
        """Search for the best k-component mixture."""
        return self.finish(rows, search(self.objective(rows), rows, values, k, rng, starts))

    def mode_near(self, rows: Source, statistics: Floats) -> Run:
        """Return the posterior mode reached from a fit with these statistics."""
        objective = self.objective(rows, "map")
        return polish(objective, objective.maximize(soften(statistics)[None])[0], tolerance=1e-6)

    def finish(self, rows: Source, found: Search) -> Estimate:
        """Describe the best optimum found."""
        run, method, objective = found.optima[0], self.method, self.objective(rows)
        unbounded = method == "ml" and bool(objective.runaway(run.state[None]).any())
        if unbounded and not run.collapsed:
            run, method = self.mode_near(rows, run.statistics), "map"
            objective = self.objective(rows, "map")
        order = np.argsort(-run.state[:, 0], kind="stable")
        statistics = run.statistics[order]
        state = join(log_shares(run.state[None, order, 0].copy())[0], run.state[order, 1:])

        predictive = state
        at_zero = self.family.at_zero(statistics, rows.layout) if method == "ml" else None
        if at_zero is None:
            at_zero = np.zeros((len(state), len(self.family.parts)), dtype=bool)
        if (affected := at_zero.any(axis=1)).any():
            predictive = state.copy()
            theta, own = None, statistics[affected]
            for _ in range(3):
                theta = self.family.maximize(own, rows.layout, theta)
            predictive[affected, 1:] = theta
        log_likelihood = run.value - float(objective.log_priors(run.state[None])[0])
        return Estimate(
            method, state, predictive, at_zero, log_likelihood, np.array(run.trace),
            run.converged and not run.collapsed, run.collapsed, unbounded,
            found.starts, found.reached,
        )  # fmt: skip
