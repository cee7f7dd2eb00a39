"""The finite mixture."""

import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Seed
from bayesdir.em.distributed import Pieces, fit_pieces, is_dask
from bayesdir.em.estimate import Estimate, Estimator
from bayesdir.em.search import STARTS
from bayesdir.errors import DataError
from bayesdir.families import Family, FamilyChoice
from bayesdir.families.alpha_priors import positive
from bayesdir.families.choice import prepare
from bayesdir.mcmc.draws import Run
from bayesdir.mcmc.weights import DirichletWeights
from bayesdir.models.base import MixtureModel, Progress, announced, plain_seed
from bayesdir.results.point import PointFit
from bayesdir.results.posterior import Posterior
from bayesdir.results.relabel import permute, relabelling
from bayesdir.seeds import generator
from bayesdir.tables import Table, limits


class Mixture(MixtureModel):
    """A mixture of k components: p(x) = sum_j weights_j p(x | component j).

    Parameters
    ----------
    k : int
    family : str
        "dirichlet", "generalized_dirichlet", "dirichlet_multinomial", "multinomial" or "normal".
        "auto" takes whole numbers for counts and anything else for proportions.
    prior : optional
        The components' prior. The default is weakly informative and centred on the table.
    zeros : "absent" or "rounded"
        Whether a zero proportion is a part that is not there, or a small value rounded down.
    weight_concentration : float
        The weights are Dirichlet with this parameter for each component.
    detection_limit : float or (parts,) array, optional
        For rounded zeros, as a share of the row. The default is each part's smallest share.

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
        family: str = "auto",
        prior: Any = None,
        zeros: str = "absent",
        *,
        weight_concentration: float = 1.0,
        detection_limit: ArrayLike | None = None,
    ) -> None:
        limits.check_k(k)
        super().__init__(FamilyChoice(family, prior, zeros, detection_limit))
        self.k = int(k)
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

    def weight_prior(self, family: Family, table: Table) -> DirichletWeights:
        limits.check_k(self.k, family.size)
        if self.k > table.n_rows:
            raise DataError(
                f"k = {self.k} is more than the {table.n_rows} rows. Choose a smaller k."
            )
        return DirichletWeights(self.k, self.weight_concentration)

    def fit_em(
        self,
        data: Any,
        seed: Seed = 0,
        sample_weight: ArrayLike | None = None,
        *,
        estimate: str = "ml",
        starts: int = STARTS,
    ) -> PointFit:
        """Fit by EM: race several starts, refine the best by split-and-merge, and polish it.

        `data` is (rows, parts): an array, DataFrame, sparse matrix of counts or Dask array.
        `sample_weight` (rows,) counts each row that many times. `estimate` is "ml" for maximum
        likelihood, or "map" for the mode under the model's prior, taken in unconstrained
        coordinates such as ln alpha.
        """
        began = time.perf_counter()
        if is_dask(data):
            rng = generator(seed)
            pieces = Pieces.of(data, self.choice.kind, sample_weight, rng)
            table = pieces.sample
            estimator = self._estimator(self.choice.bind(table), table, estimate, starts)
            found = fit_pieces(estimator, pieces, self.k, rng, starts)
            fit = self.point_fit(estimator.family, table, found, seed, began)
        else:
            table = self.validate(data, sample_weight)
            fit = self.estimate_on(
                self.choice.bind(table), table, seed, estimate, starts, began=began
            )
        fit.refuse_if_infinite()
        return announced(fit)

    def estimate_on(
        self,
        family: Family,
        table: Table,
        seed: Seed,
        method: str = "ml",
        starts: int = STARTS,
        began: float | None = None,
    ) -> PointFit:
        began = began or time.perf_counter()
        estimator = self._estimator(family, table, method, starts)
        counted = (
            table
            if table.weights is None or table.weights.all()
            else table.take(np.flatnonzero(table.weights))
        )
        rng = generator(seed)
        found = estimator.fit(prepare(family, counted), counted.values, self.k, rng, starts)
        return self.point_fit(family, table, found, seed, began)

    def _estimator(self, family: Family, table: Table, method: str, starts: int) -> Estimator:
        if method not in ("ml", "map"):
            raise DataError(f"estimate must be 'ml' or 'map', not {method!r}.")
        if not isinstance(starts, int | np.integer) or not 1 <= starts <= 10_000:
            raise DataError(f"starts must be a whole number from 1 to 10,000, not {starts!r}.")
        self.weight_prior(family, table)
        return Estimator(family, method, self.pseudo_rows)

    def point_fit(
        self, family: Family, table: Table, found: Estimate, seed: Seed, began: float
    ) -> PointFit:
        """Wrap an estimate of this model."""
        priors = self.describe_priors(family, self.weight_prior(family, table))
        return PointFit(
            model=self, family=family, table=table, estimate=found, seed=plain_seed(seed),
            priors=priors if found.method == "map" else (), seconds=time.perf_counter() - began,
        )  # fmt: skip

    def sample_on(self, family: Family, table: Table, run: Run, progress: Progress) -> Posterior:
        draws, common = self.draw(family, self.weight_prior(family, table), table, run, progress)
        mixtures = np.concatenate([draws.log_weights[..., None], draws.theta], axis=-1)
        order = relabelling(mixtures, draws.log_likelihood)
        free = {name: (axes, permute(value, order)) for name, (axes, value) in draws.free.items()}
        return Posterior(draws=permute(mixtures, order), free=free, **common)
