"""A mixture fitted by MCMC."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logsumexp

from bayesdir.arrays import Floats
from bayesdir.errors import DataError
from bayesdir.families.base import Parameters
from bayesdir.mcmc.draws import FreeVariables
from bayesdir.results import diagnostics
from bayesdir.results.fit import MixtureFit, labels_of, quantities
from bayesdir.results.loo import Score, psis_loo
from bayesdir.tables import limits

PREDICTIVE_DRAWS = 400
_PROBE_ROWS = 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Posterior(MixtureFit):
    """Draws from a finite mixture's posterior, relabelled, heaviest component first.

    `draws` is (chain, draw, k, 1 + size), ln weights and then coordinates; `idata` has the same
    by name. `weights`, `params` and `alpha` are posterior means. Predictions average over 400
    evenly spaced draws.
    """

    draws: Floats
    statistics: dict[str, Any]  # (chain, draw): table_log_likelihood, and the sampler's own
    free: FreeVariables  # so that PyMC's predictive functions can take `idata`
    sampler: str
    draws_asked: int  # over all chains; more than there are if sampling was interrupted

    def thinned(self, count: int) -> Floats:
        """Return up to `count` evenly spaced draws, (draws, components, 1 + size)."""
        flat = self.draws.reshape(-1, *self.draws.shape[2:])
        return flat[np.linspace(0, len(flat) - 1, min(count, len(flat))).round().astype(int)]

    @cached_property
    def mixtures(self) -> Floats:
        return self.thinned(PREDICTIVE_DRAWS)

    @property
    def component_draws(self) -> Floats:
        """Draws of the components that are reported, (chain, draw, k, 1 + size)."""
        return self.draws

    @cached_property
    def _quantities(self) -> Parameters:
        return quantities(self.family, self.component_draws)

    @property
    def weights(self) -> Floats:
        return self._quantities["weights"].mean(axis=(0, 1))

    @property
    def params(self) -> Parameters:
        return {name: self._quantities[name].mean(axis=(0, 1)) for name in self.family.dims}

    def profile_draws(self, count: int = 200) -> Floats:
        """Return draws of each component's mean row, (draws, k, parts)."""
        flat = self.component_draws.reshape(-1, *self.component_draws.shape[2:])
        chosen = flat[:: max(1, len(flat) // count)]
        theta = chosen[..., 1:].reshape(-1, self.family.size)
        return self.family.profile(theta).reshape(*chosen.shape[:2], -1)

    def profiles(self) -> pd.DataFrame:
        return self._profile_frame(self.profile_draws().mean(axis=0))

    def components(self) -> pd.DataFrame:
        table = super().components()
        if "precision" in self._quantities:  # a spare component's mean would be its prior's tail
            table.iloc[:, 1] = np.median(self._quantities["precision"], axis=(0, 1))
        return table

    def _variables(self) -> Parameters:
        """The posterior group of `idata`."""
        return self._quantities

    @cached_property
    def idata(self) -> Any:
        """An ArviZ DataTree: `posterior`, `sample_stats` and, unless sparse, `observed_data`."""
        from arviz_base import from_dict

        variables = self._variables()
        dims = {
            name: ["component", *self.family.dims.get(name, ())]
            for name, value in variables.items()
            if value.ndim > 2
        }
        coords = {"row": self.table.row_names.to_numpy(), **self.family.coords()}
        for name, (axes, value) in self.free.items():
            if name not in variables:
                variables, dims[name], coords = variables | {name: value}, list(axes), axes | coords
        groups = {"posterior": variables, "sample_stats": self.statistics}
        if not sparse.issparse(self.table.values):
            groups["observed_data"] = {"x": self.family.observed(self.table.values)}
        return from_dict(
            groups, coords=coords, dims=dims | {"x": ["row", "part"]}, check_conventions=False
        )

    def pointwise_log_likelihood(self) -> Floats:
        """Return ln p(row | draw), (chain, draw, rows)."""
        limits.check_cells(self.draws[..., 0, 0].size * self.table.n_rows)
        passes = self.evaluate(
            self.prepare(self.table), self.draws.reshape(-1, *self.draws.shape[2:])
        )
        return np.array([density for density, _ in passes]).reshape(*self.draws.shape[:2], -1)

    def idata_with_log_likelihood(self) -> Any:
        """Return a copy of `idata` with the group that `az.loo` and `az.compare` need."""
        from arviz_base import dict_to_dataset

        tree = self.idata.copy()
        rows = {"row": self.table.row_names.to_numpy()}
        values = {"x": self.pointwise_log_likelihood()}
        tree["log_likelihood"] = dict_to_dataset(values, coords=rows, dims={"x": ["row"]})
        return tree

    @cached_property
    def loo(self) -> Score:
        """Each row's leave-one-out log density by PSIS, with its Pareto k."""
        return psis_loo(self)

    def predictive_density(self, new: Any, probability: float = 0.9) -> pd.DataFrame:
        """Return the predictive density at new rows, with a pointwise credible band."""
        check_probability(probability)

        def band(rows: Any) -> Floats:
            limits.check_cells(len(rows) * len(self.mixtures))
            densities = np.exp([density for density, _ in self.evaluate(rows)])
            ends = np.quantile(densities, [(1 - probability) / 2, (1 + probability) / 2], axis=0)
            return np.column_stack([densities.mean(axis=0), *ends])

        names = ["density", "lower", "upper"]
        return pd.DataFrame(self._by_row(new, band, names), columns=names)

    def _label_free(self) -> Parameters:
        """Quantities, (chain, draw), that no permutation of the components changes."""
        ranked = np.sort(self._quantities["weights"], axis=-1)
        heaviest = {
            f"weight ranked {rank}": ranked[..., -rank] for rank in range(1, min(self.k, 4))
        }
        return {
            "log_likelihood": self.statistics["table_log_likelihood"],
            **heaviest,
            **self._probes(),
        }

    def _probes(self) -> Parameters:
        """The log predictive density at a few rows spread through the table."""
        index = np.unique(np.linspace(0, self.table.n_rows - 1, _PROBE_ROWS).astype(int))
        rows, by_chain = self.prepare(self.table.take(index)), []
        features = rows.accumulate(np.eye(len(index)))
        for chain in self.draws:
            theta = chain[..., 1:].reshape(-1, self.family.size)
            pieces = np.array_split(theta, -(-len(theta) * rows.width // 2**22))
            logs = np.concatenate(
                [self.family.coefficients(piece, rows.layout) @ features.T for piece in pieces]
            )
            by_chain.append(logsumexp(logs.reshape(*chain.shape[:2], -1) + chain[..., :1], axis=1))
        densities = np.array(by_chain) + (0 if rows.base is None else rows.base)
        # A row without counts has density one, up to rounding that R-hat would take for signal.
        return {
            f"log_density[row {row}]": densities[..., at].round(10) for at, row in enumerate(index)
        }

    def _columns(self, named: Parameters) -> tuple[Floats, list[str]]:
        values = [value.reshape(*value.shape[:2], -1) for value in named.values()]
        names = [
            label
            for name, value in named.items()
            for label in (
                labels_of(self.family, name, value.shape[2]) if value.ndim > 2 else [name]
            )
        ]
        return np.concatenate(values, axis=-1), names

    def _diagnosed(self) -> Parameters:
        """The labelled quantities whose convergence is judged."""
        return self._quantities

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat, bulk ESS and a status for each parameter and for label-free quantities."""
        free = self._label_free()
        table = diagnostics.diagnose(*self._columns(free | self._diagnosed()))
        return table.assign(label_free=np.arange(len(table)) < len(free))

    @property
    def converged(self) -> bool:
        """Whether everything that varies has R-hat at most 1.01 and bulk ESS at least 400."""
        return not diagnostics.convergence_doubts(self.diagnostics, len(self.draws))

    def summary(self, probability: float = 0.9) -> pd.DataFrame:
        """Return each parameter's mean, sd, equal-tailed interval, MCSE, R-hat and bulk ESS."""
        check_probability(probability)
        table = diagnostics.describe(*self._columns(self._quantities), probability)
        return table.join(self.diagnostics[["r_hat", "ess_bulk"]])

    def _title(self) -> str:
        return f"{self.family.name} mixture, k = {self.k}"

    def headline(self) -> list[str]:
        chains, draws = self.draws.shape[:2]
        table = self.diagnostics
        state = "converged" if self.converged else "NOT converged"
        return [
            f"{self._title()}, by MCMC: {self._extent}",
            f"{chains} chains of {draws} draws ({self.sampler}) in {self.seconds:.2g} s; {state}: "
            f"largest R-hat {table['r_hat'].max():.3f}, smallest ESS "
            f"{table['ess_bulk'].min():.0f}.",
        ]

    def doubts(self) -> list[str]:
        doubts = diagnostics.convergence_doubts(self.diagnostics, len(self.draws))
        if (kept := self.draws[..., 0, 0].size) < self.draws_asked:
            doubts.insert(
                0, f"Sampling was interrupted; {kept} of {self.draws_asked} draws were kept."
            )
        if diverged := int(np.sum(self.statistics.get("diverging", 0))):
            doubts.append(
                f"{diverged} NUTS trajectories diverged. Try the default sampler, or a smaller k."
            )
        return doubts


def check_probability(probability: float) -> None:
    """Refuse the probability of an interval unless it is between 0 and 1."""
    if not 0 < probability < 1:
        raise DataError(f"probability must be between 0 and 1, not {probability}.")
