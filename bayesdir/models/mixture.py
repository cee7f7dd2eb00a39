"""The finite mixture."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Seed
from bayesdir.em.distributed import Pieces, fit_pieces, is_dask
from bayesdir.em.estimate import Estimate, Estimator
from bayesdir.em.search import STARTS, search
from bayesdir.em.shape import refine_family
from bayesdir.errors import DataError
from bayesdir.families import Family, FamilyChoice, Likelihood
from bayesdir.families.alpha_priors import positive
from bayesdir.mcmc.draws import Draws, Sampling
from bayesdir.mcmc.tuning import SHORT_TUNE, TUNE
from bayesdir.models.base import MixtureModel
from bayesdir.progress import Progress
from bayesdir.results.point import PointFit
from bayesdir.results.posterior import Posterior
from bayesdir.results.relabel import permute, relabelling
from bayesdir.seeds import generator
from bayesdir.tables import Table, limits
from bayesdir.weights.finite import DirichletWeights


class Mixture(MixtureModel):
    """A mixture of k components: p(x) = sum_j weights_j p(x | component j).

    Parameters
    ----------
    k : int
    family : str or a subclass of Family
        "dirichlet", "dirichlet_tree", "logistic_normal" or "generalized_dirichlet" for proportions;
        "dirichlet_multinomial", "dirichlet_tree_multinomial", "logistic_normal_multinomial" or
        "multinomial" for counts; or "normal".
        "auto" takes whole numbers for counts and anything else for proportions.
    prior : optional
        The components' prior. The default is weakly informative and centred on the table.
    zeros : "auto", "absent" or "rounded"
        Whether a zero proportion is a part that is not there, or is censored below a limit.
        "auto" decides for each part, from its smallest values.
    weight_concentration : float
        The weights are Dirichlet with this parameter for each component.
    detection_limit : float or (parts,) array, optional
        For rounded zeros, as a share of the row. The default is half a step of the
        part's grid, or else its smallest share.
    tree : Newick text, nested tuples of part names, or a taxonomy DataFrame, optional
        For the tree families. By default it is learned.

    Examples
    --------
    >>> import bayesdir as bd
    >>> em = bd.Mixture(2).fit_em(bd.datasets.load("arctic_lake"))
    >>> em.weights.round(2), em.alpha.shape
    (array([0.67, 0.33]), (2, 3))
    """

    def __init__(
        self,
        k: int,
        family: str | type[Family] = "auto",
        prior: Any = None,
        zeros: str = "auto",
        *,
        weight_concentration: float = 1.0,
        detection_limit: ArrayLike | None = None,
        tree: Any = None,
    ) -> None:
        limits.check_k(k)
        super().__init__(FamilyChoice(family, prior, zeros, detection_limit, tree))
        self.k, self.size = int(k), f"k={k}"
        self.weight_concentration = float(positive(weight_concentration, "weight_concentration"))

    def settings(self) -> dict[str, Any]:
        return {
            "k": self.k,
            **super().settings(),
            "weight_concentration": self.weight_concentration,
        }

    @property
    def pseudo_rows(self) -> float:
        return max(self.weight_concentration - 1, 0.0)

    def title(self, family: Family) -> str:
        return f"{family.title} mixture, k = {self.k}"

    def weight_prior(self, family: Family, table: Table) -> DirichletWeights:
        limits.check_k(self.k, family.size)
        if self.k > table.n_rows:
            raise DataError(
                f"k = {self.k} is more than the {table.n_rows} rows. Choose a smaller k."
            )
        return DirichletWeights(self.k, self.weight_concentration)

    def refined(self, family: Family, table: Table) -> Family:
        return refine_family(family, table, min(self.k, table.n_rows))

    def fit_em(
        self,
        data: Any,
        seed: Seed = 0,
        sample_weight: ArrayLike | None = None,
        *,
        estimate: str | None = None,
        starts: int = STARTS,
    ) -> PointFit:
        """Fit by EM: race several starts, refine the best by split-and-merge, and polish it.

        `data` is (rows, parts): an array, DataFrame, sparse matrix of counts or Dask array.
        `sample_weight` (rows,) counts each row that many times. `estimate` is "ml" for maximum
        likelihood, or "map" for the mode under the model's prior, taken in unconstrained
        coordinates such as ln alpha. The default is "ml", but "map" for the tree families.
        """
        began = time.perf_counter()
        if is_dask(data):
            pieces = Pieces.of(data, self.choice.kind, sample_weight, rng := generator(seed))
            pieces = replace(pieces, sample=self.validate(pieces.sample))
            family = self.choice.bind(table := pieces.sample)
            estimator = self._estimator(family, table, estimate, starts)
            family = self.refined(family, table)
            found = fit_pieces(
                estimator, family, pieces, self.k, rng, starts, self.weight_concentration
            )
            fit = self.point_fit(family, table, found, seed, began)
        else:
            table = self.validate(data, sample_weight)
            fit = self.estimate_on(self.choice.bind(table), table, seed, estimate, starts)
        return replace(fit, seconds=time.perf_counter() - began).if_finite().announced()

    def estimate_on(
        self,
        family: Family,
        table: Table,
        seed: Seed,
        method: str | None = None,
        starts: int = STARTS,
    ) -> PointFit:
        began, estimator = time.perf_counter(), self._estimator(family, table, method, starts)
        family, counted = self.refined(family, table), table.counted()
        likelihood, rng = Likelihood.of(family, counted), generator(seed)
        found = search(estimator.objective(likelihood), counted.values, self.k, rng, starts)
        return self.point_fit(family, table, estimator.finish(likelihood, found), seed, began)

    def _estimator(
        self, family: Family, table: Table, method: str | None, starts: int
    ) -> Estimator:
        method = family.default_estimate if method is None else method
        if method not in ("ml", "map"):
            raise DataError(f"estimate must be 'ml' or 'map', not {method!r}.")
        if not isinstance(starts, int | np.integer) or not 1 <= starts <= 10_000:
            raise DataError(f"starts must be a whole number from 1 to 10,000, not {starts!r}.")
        self.weight_prior(family, table)
        return Estimator(method, self.pseudo_rows)

    def point_fit(
        self, family: Family, table: Table, found: Estimate, seed: Seed, began: float
    ) -> PointFit:
        """Wrap an estimate of this model."""
        fields = self.fields(family, self.weight_prior(family, table), table, seed)
        fields["priors"] *= found.method == "map"  # maximum likelihood has none
        return PointFit(estimate=found, seconds=time.perf_counter() - began, **fields)

    def sample_on(
        self, family: Family, table: Table, run: Sampling, progress: Progress = lambda _: None
    ) -> Posterior:
        if run.must_thin(self.k * family.size):
            tune = run.tune or (SHORT_TUNE if self.k == 1 else TUNE)  # one has no modes to find
            run = replace(run, draws=run.draws // 2, thin=2, tune=tune)
        return super().sample_on(family, table, run, progress)

    def posterior(self, draws: Draws, **fields: Any) -> Posterior:
        kept = {"table_log_likelihood", "diverging"} & set(draws.statistics)
        statistics = {name: draws.statistics[name] for name in sorted(kept)}
        order = relabelling(draws.mixtures, statistics["table_log_likelihood"])
        free = {
            name: (axes, permute(value, order) if "component" in axes else value)
            for name, (axes, value) in draws.free.items()
        }
        fields["switched"] = bool((order != order[0, 0]).any())
        return Posterior(
            draws=permute(draws.mixtures, order), statistics=statistics, free=free, **fields
        )
