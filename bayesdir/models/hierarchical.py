"""Several groups of counts under one learned Dirichlet prior."""

import time
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Seed
from bayesdir.distributions import arguments
from bayesdir.distributions.dirichlet import Dirichlet, DirichletMultinomial
from bayesdir.errors import DataError
from bayesdir.families.alpha_priors import MeanPrecisionPrior
from bayesdir.mcmc.draws import REFIT, Sampling
from bayesdir.models.conjugate import check_nuts
from bayesdir.models.mixture import Mixture
from bayesdir.results.hierarchical import HierarchicalFit
from bayesdir.seeds import generator, plain_seed
from bayesdir.tables import Table, validate

_MOST_GROUP_DRAWS = 20_000_000


@dataclass(frozen=True)
class Hierarchical:
    """alpha ~ `prior`; each row is a group with its own p ~ Dirichlet(alpha), and counts from p.

    >>> import bayesdir as bd
    >>> fit = Hierarchical().fit_em(bd.datasets.load("alleles"))
    >>> print(f"{fit.theta:.4f} {fit.match_probability('15', '16'):.3f}")
    0.0056 0.190
    """

    prior: MeanPrecisionPrior = MeanPrecisionPrior()  # noqa: RUF009  (it is immutable)

    def __post_init__(self) -> None:
        if not isinstance(self.prior, MeanPrecisionPrior):
            raise DataError(
                "prior must be a bd.MeanPrecisionPrior. For a known Dirichlet use bd.Conjugate."
            )

    def settings(self) -> dict[str, Any]:
        """Return the arguments that would make this model again."""
        return {"prior": self.prior}

    def fit_em(
        self, data: Any, seed: Seed = 0, sample_weight: ArrayLike | None = None
    ) -> HierarchicalFit:
        """Return the maximum-likelihood alpha (empirical Bayes), ignoring `prior` and `seed`."""
        began, table = time.perf_counter(), validate(data, "counts", sample_weight=sample_weight)
        alphas = DirichletMultinomial.fit(table).alpha[None]
        return HierarchicalFit(
            method="em", model=self, table=table, alphas=alphas, priors=(), seed=None,
            seconds=time.perf_counter() - began,
        )  # fmt: skip

    def as_mixture(self, table: Table, seed: Seed) -> Any:
        """Return a short run of the same posterior, as a mixture of one component."""
        model = Mixture(1, "dirichlet_multinomial", self.prior)
        return model.sample_on(model.choice.bind(table), table, replace(REFIT, seed=seed))

    def to_pymc(self, data: Any, *, collapsed: bool = True) -> Any:
        """Return the `pm.Model`. Unless `collapsed`, each group's "p" is a variable in it."""
        return self._graph(validate(data, "counts"), collapsed=collapsed)

    def _graph(self, table: Table, **options: bool) -> Any:
        from bayesdir.graphs.conjugate import hierarchical_model

        prior = self.prior.shaped((1, table.n_parts))
        return hierarchical_model(np.ravel(prior.mean), prior.log_precision, table, **options)

    def fit_mcmc(
        self,
        data: Any,
        seed: Seed = 0,
        draws: int = 1000,
        chains: int = 4,
        cores: int | None = None,
        sampler: Literal["auto", "nuts"] = "auto",
        tune: int = 1000,
    ) -> HierarchicalFit:
        """Sample alpha with NUTS, the groups integrated out; then each group's p exactly.

        The draws of "p" are left out of `idata` if there would be over 20 million numbers.
        """
        began, table, rng = time.perf_counter(), validate(data, "counts"), generator(seed)
        run = Sampling(rng, draws, chains, cores, sampler, tune)
        check_nuts(run, table.n_parts, "fit_em")
        from bayesdir.graphs.conjugate import run_nuts

        idata = run_nuts(self._graph(table, keep_sparse=True), run)
        alphas = np.maximum(idata["posterior"]["alpha"].to_numpy(), arguments.SMALLEST)
        posterior = idata["posterior"].to_dataset()
        if table.n_rows * table.n_parts * draws * chains <= _MOST_GROUP_DRAWS:
            p = Dirichlet(alphas[:, :, None]).update(table.dense()).sample(seed=rng)
            posterior = posterior.assign(p=(["chain", "draw", "group", "part"], p))
            posterior = posterior.assign_coords(group=table.row_names.to_flat_index().to_numpy())
        idata["posterior"] = posterior
        return HierarchicalFit(
            method="mcmc", model=self, table=table, alphas=np.concatenate(alphas), idata=idata,
            priors=tuple(self.prior.describe()), seed=plain_seed(seed),
            seconds=time.perf_counter() - began,
        ).announced()  # fmt: skip
