"""The Dirichlet process mixture."""

import copy
import time
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Seed
from bayesdir.em.estimate import Estimate
from bayesdir.em.forward_search import forward_search
from bayesdir.em.objective import Objective, join
from bayesdir.em.shape import refine_family
from bayesdir.errors import DataError
from bayesdir.families import Family, FamilyChoice, Likelihood
from bayesdir.families.alpha_priors import positive
from bayesdir.families.redundancy import without_copies
from bayesdir.mcmc.draws import Draws, Sampling
from bayesdir.models.base import MixtureModel
from bayesdir.processes.restaurant import concentration_for_tables
from bayesdir.processes.stick_breaking import sticks_needed
from bayesdir.progress import Progress
from bayesdir.results.point import PointFit
from bayesdir.results.process import DPPosterior
from bayesdir.seeds import generator
from bayesdir.tables import Table, limits
from bayesdir.weights.stick_factors import StickFactors, fit_sticks
from bayesdir.weights.sticks import StickWeights

TRUNCATION_ERROR = 0.01  # the prior chance that any row reaches the last stick
_ROWS_TO_GUESS = 1000


class DPMixture(MixtureModel):
    """A Dirichlet process mixture, truncated: weights_j = V_j prod_{i<j} (1 - V_i), V ~ Beta(1, c).

    Parameters
    ----------
    truncation : int, optional
        The number of sticks T. By default it is the least with n (c / (1 + c))^(T - 1) <= 0.01,
        which bounds the chance that any of the n rows reaches the last stick. A learned c is
        taken for this as twice the value that EM's cluster count suggests, and T is never below
        that count. If the last stick then holds rows in over 1% of the draws, sampling starts
        again with twice as many.
    family, prior, zeros, detection_limit, tree
        As for `Mixture`; the prior is the base measure.
    concentration : float, optional
        A number fixes c. By default it is learned under Gamma(1, 1).
    expected_clusters : float, optional
        Fixes c so that the prior expects this many clusters among the rows.

    Examples
    --------
    >>> import bayesdir as bd
    >>> bd.DPMixture().fit_em(bd.datasets.load("old_faithful")).weights.round(2)
    array([0.65, 0.35])
    """

    size = "DP"

    def __init__(
        self,
        truncation: int | None = None,
        family: str | type[Family] = "auto",
        prior: Any = None,
        concentration: float | None = None,
        zeros: str = "auto",
        *,
        expected_clusters: float | None = None,
        detection_limit: ArrayLike | None = None,
        tree: Any = None,
    ) -> None:
        if truncation is not None:
            if not isinstance(truncation, int | np.integer) or truncation < 2:
                raise DataError(
                    f"truncation must be a whole number of at least 2, not {truncation!r}."
                )
            limits.check_k(truncation)
        if concentration is not None and expected_clusters is not None:
            raise DataError("Give a concentration or expected_clusters, not both.")
        super().__init__(FamilyChoice(family, prior, zeros, detection_limit, tree))
        self.truncation = truncation and int(truncation)
        self.concentration = _if_given(concentration, "concentration")
        self.expected_clusters = _if_given(expected_clusters, "expected_clusters")

    def settings(self) -> dict[str, Any]:
        process = {"concentration": self.concentration, "expected_clusters": self.expected_clusters}
        return {"truncation": self.truncation, **super().settings(), **process}

    def bind(self, table: Table) -> Family:
        family = super().bind(table)
        if self.choice.prior is None and hasattr(family.prior, "as_base_measure"):
            return replace(self.choice, prior=family.prior.as_base_measure()).bind(table)
        return family

    def validate(self, data: Any, sample_weight: ArrayLike | None = None) -> Table:
        table = super().validate(data, sample_weight)
        return without_copies(table) if self.choice.is_continuous(table) else table

    def title(self, family: Family) -> str:
        return f"Dirichlet process mixture of {family.title} components"

    def weight_prior(self, family: Family, table: Table, found: int = 0) -> StickWeights:
        """Return the sticks. `found` is EM's number of clusters, if that is known already."""
        rows, fixed = max(round(table.total_weight), 2), self.concentration
        if self.expected_clusters is not None:
            fixed = concentration_for_tables(self.expected_clusters, rows)
        sticks = self.truncation
        if sticks is None:
            found = found or _likely_clusters(family, table)
            clusters = found * 4 // 3 + 4  # a posterior adds small ones
            if family.learns_spread:  # and narrows the prior, so that wide tables get many more
                clusters = max(clusters, min(family.size // 18, 12))
            largest = fixed or 2 * concentration_for_tables(clusters, max(rows, 3 * clusters))
            sticks = max(sticks_needed(largest, TRUNCATION_ERROR / rows), clusters)
            if fixed is None:
                sticks = min(sticks, max(20, 3 * rows), limits.MAX_K)
            if sticks > limits.MAX_K:
                raise DataError(
                    f"A concentration of {largest:.3g} needs {sticks:,} sticks, and the limit is "
                    f"{limits.MAX_K:,}. Choose a smaller one."
                )
        limits.check_k(sticks, family.size)
        return StickWeights(sticks, fixed or 1.0, learned=fixed is None)

    def refined(self, family: Family, table: Table) -> Family:
        return self._shaped(family, table).as_base_measure()

    def _shaped(self, family: Family, table: Table) -> Family:
        return (
            refine_family(family, table, _likely_clusters(family, table))
            if family.refinable
            else family
        )

    def fit_em(self, data: Any, seed: Seed = 0, sample_weight: ArrayLike | None = None) -> PointFit:
        """Fit by variational EM: Beta factors for the sticks, and MAP estimates of the components.

        The result holds the occupied components. Its `trace` is the bound, which never falls.
        """
        table = self.validate(data, sample_weight)
        return self.estimate_on(self.bind(table), table, seed).announced()

    def estimate_on(
        self, family: Family, table: Table, seed: Seed, method: str | None = None, starts: int = 1
    ) -> PointFit:
        began, family = time.perf_counter(), self._shaped(family, table)
        likelihood = Likelihood.of(family, table)
        # Point estimates of the components pay nothing for their freedom, so the bound alone would
        # fill spare sticks with chance clusters. Laplace's method, which does charge them, decides.
        objective, most = Objective(likelihood), min(self.truncation or limits.MAX_K, table.n_rows)
        best = forward_search(objective, table.values, most, generator(seed))[0]
        prior = self.weight_prior(family, table, len(best.state))
        factors = StickFactors(
            sticks=prior.k, concentration=None if prior.learned else prior.concentration
        )
        run, rows = fit_sticks(likelihood, best, factors), likelihood.rows

        sizes, weights = run.statistics[:, 0] / rows.unit, factors.mean_weights(run.state[:, 0])
        occupied = np.flatnonzero(sizes >= min(0.5, sizes.max()))
        occupied = occupied[np.argsort(-weights[occupied])]
        state = join(np.log(weights[occupied] / weights[occupied].sum()), run.state[occupied, 1:])
        log_likelihood = objective.expect(state[None])[0] - objective.log_priors(state[None])
        details = {
            "bound": run.value,
            "concentration": factors.factors(run.state[None, :, 0])[2].item(),
            "last_stick_rows": float(weights[-1] * rows.total_weight / rows.unit),
        }
        found = Estimate(
            "variational", state, state, np.zeros((len(state), table.n_parts), dtype=bool),
            log_likelihood.item(), np.array(run.trace), run.converged and not run.collapsed,
            run.collapsed, details=details,
        )  # fmt: skip
        fields = self.fields(family, prior, table, seed)
        return PointFit(estimate=found, seconds=time.perf_counter() - began, **fields)

    def posterior(self, draws: Draws, **fields: Any) -> DPPosterior:
        return DPPosterior(
            draws=draws.mixtures, statistics=draws.statistics, free=draws.free, **fields
        )

    def from_idata(self, idata: Any, data: Any) -> Any:
        fixed, table = copy.copy(self), self.validate(data)
        fixed.truncation = self.weight_prior(self.refined(self.bind(table), table), table).k
        return MixtureModel.from_idata(fixed, idata, table)

    def sample_on(
        self, family: Family, table: Table, run: Sampling, progress: Progress = lambda _: None
    ) -> Any:
        fixed, family = copy.copy(self), self.refined(family, table)
        fixed.truncation = self.weight_prior(family, table).k
        while True:
            own = _thinned(run, fixed.truncation * (1 + family.size))
            posterior: Any = MixtureModel.sample_on(fixed, family, table, own, progress)
            may_grow = self.truncation is None and fixed.truncation < limits.MAX_K
            if posterior.interrupted or not (posterior.truncation_binds and may_grow):
                return posterior
            fixed.truncation = min(2 * fixed.truncation, limits.MAX_K)


def _thinned(run: Sampling, values: int) -> Sampling:
    """Keep fewer of the draws where each has many `values`, nearly all of them on empty sticks."""
    if not run.must_thin(values):
        return run
    return replace(run, draws=run.draws // 4, thin=5)  # so few must be nearly independent


def _if_given(value: float | None, name: str) -> float | None:
    return None if value is None else float(positive(value, name))


def _likely_clusters(family: Family, table: Table) -> int:
    """Return as many as EM finds in some of the rows."""
    rng, counted = np.random.default_rng(0), table.counted()
    some = counted.take(rng.permutation(counted.n_rows)[:_ROWS_TO_GUESS])
    objective = Objective(Likelihood.of(family, some))
    best = forward_search(objective, some.values, min(some.n_rows, 60), rng, rough=True)[0]
    return len(best.state)
