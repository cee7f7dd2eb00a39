"""What the finite and the Dirichlet process mixture share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Seed
from bayesdir.em.distributed import is_dask
from bayesdir.errors import DataError, warn
from bayesdir.families import Family, FamilyChoice
from bayesdir.mcmc.draws import Draws, Run
from bayesdir.mcmc.weights import WeightPrior
from bayesdir.progress import progress_bar
from bayesdir.results.fit import MixtureFit
from bayesdir.results.point import PointFit
from bayesdir.results.posterior import Posterior
from bayesdir.tables import Table, limits, validate

type Progress = Callable[[float], None]


class MixtureModel(ABC):
    """A model description: it holds no data, and each fit returns a new result."""

    def __init__(self, choice: FamilyChoice) -> None:
        self.choice = choice

    def settings(self) -> dict[str, Any]:
        """Return the arguments that would make this model again."""
        choice = self.choice
        return {
            "family": choice.name,
            "prior": choice.prior,
            "zeros": choice.zeros,
            "detection_limit": choice.detection_limit,
        }

    def __repr__(self) -> str:
        given = (
            f"{name}={value!r}" for name, value in self.settings().items() if value is not None
        )
        return f"{type(self).__name__}({', '.join(given)})"

    @property
    def pseudo_rows(self) -> float:
        """What the weights' prior adds to each component's size in a MAP estimate."""
        return 0.0

    @abstractmethod
    def weight_prior(self, family: Family, table: Table) -> WeightPrior:
        """Return the prior on the weights for this table."""

    @abstractmethod
    def estimate_on(
        self, family: Family, table: Table, seed: Seed, method: str = "ml", starts: int = 1
    ) -> PointFit:
        """Run EM for a family that is already bound, and warn of nothing."""

    @abstractmethod
    def sample_on(self, family: Family, table: Table, run: Run, progress: Progress) -> Posterior:
        """Run MCMC for a family that is already bound, and warn of nothing."""

    def validate(self, data: Any, sample_weight: ArrayLike | None = None) -> Table:
        """Check data for this model's family."""
        if is_dask(data):
            raise DataError(
                "Only Mixture.fit_em and scoring take a Dask array. Call .compute() on it."
            )
        return validate(data, self.choice.kind, sample_weight=sample_weight)

    def _unweighted(self, data: Any) -> Table:
        table = self.validate(data)
        if table.weights is not None:
            raise DataError("MCMC takes no sample weights. Repeat the rows, or use fit_em.")
        return table

    def to_pymc(self, data: Any) -> Any:
        """Return the model as an ordinary `pm.Model`, to read, sample or extend.

        Its observed variable "x" has the dims ("row", "part"), with the labels summed out.
        """
        from bayesdir.graphs.mixture import mixture_model

        table = self._unweighted(data)
        family = self.choice.bind(table)
        return mixture_model(family, self.weight_prior(family, table), table)

    def fit_mcmc(
        self,
        data: Any,
        seed: Seed = 0,
        draws: int = 1000,
        chains: int = 4,
        cores: int | None = None,
        sampler: str = "auto",
        *,
        tune: int | None = None,
    ) -> Any:
        """Sample the posterior of `to_pymc(data)`, and return a `Posterior`.

        `sampler` is "auto" for bayesdir's own moves inside `pm.sample`, or "nuts" for nutpie.
        Chains start widely around the EM optima, and every fourth from a random partition. A seed
        gives the same draws on any number of `cores`, and Ctrl-C keeps the draws so far.
        """
        began = time.perf_counter()
        run = Run(seed, draws, chains, cores, sampler, tune)
        limits.check_draws(draws, chains)
        table = self._unweighted(data)
        with progress_bar("Sampling") as progress:
            posterior = self.sample_on(self.choice.bind(table), table, run, progress)
        return announced(replace(posterior, seconds=time.perf_counter() - began))

    def describe_priors(self, family: Family, weights: WeightPrior) -> tuple[str, ...]:
        """Return all priors, one statement each."""
        return (*weights.describe(), *family.describe_prior())

    def draw(
        self, family: Family, weights: WeightPrior, table: Table, run: Run, progress: Progress
    ) -> tuple[Draws, dict[str, Any]]:
        """Sample, and return the draws with the fields that every posterior has."""
        limits.check_draws(
            run.draws + (run.tune or 0), run.chains, 3 * weights.k * (1 + family.size)
        )
        from bayesdir.graphs.sampling import sample_mixture

        began = time.perf_counter()
        draws = sample_mixture(family, weights, table, run, progress)
        statistics: dict[str, Any] = {"table_log_likelihood": draws.log_likelihood}
        if draws.diverging is not None:
            statistics["diverging"] = draws.diverging
        return draws, {
            "model": self,
            "family": family,
            "table": table,
            "priors": self.describe_priors(family, weights),
            "seed": plain_seed(run.seed),
            "seconds": time.perf_counter() - began,
            "statistics": statistics,
            "sampler": "nutpie" if run.sampler == "nuts" else "bayesdir's moves",
            "draws_asked": run.draws * run.chains,
        }


def announced[F: MixtureFit](fit: F) -> F:
    """Warn of each of a fit's doubts, and return it."""
    for doubt in fit.doubts():
        warn(doubt)
    return fit


def plain_seed(seed: Seed) -> int | None:
    """Return the seed if it is a number that can be recorded."""
    return int(seed) if isinstance(seed, int | np.integer) else None
