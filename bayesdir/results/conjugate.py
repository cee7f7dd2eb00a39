"""What a conjugate model returns."""

import html
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesdir.arrays import Floats, Ints, Seed
from bayesdir.distributions import arguments
from bayesdir.distributions.dirichlet import Dirichlet
from bayesdir.distributions.generalized_dirichlet import GeneralizedDirichlet
from bayesdir.distributions.likelihoods.counts import log_multinomial_coefficients
from bayesdir.distributions.mass import multinomial_log_mass
from bayesdir.distributions.prior import SimplexDistribution
from bayesdir.seeds import generator
from bayesdir.tables import Table, match
from bayesdir.tables.table import numbered

LARGEST_R_HAT = 1.01
METHOD_NAMES = {"exact": "exact posterior", "em": "posterior mode", "mcmc": "NUTS posterior"}


def new_counts(new: Any, counts: pd.DataFrame) -> Table:
    """Return `new` with its parts in the order of the fitted `counts`."""
    parts = tuple(counts.columns)
    return match(new, Table(counts.to_numpy(), "counts", parts, counts.index, columns=parts))


def typical_total(counts: pd.DataFrame) -> int:
    """Return the median row total, but at least 2 so that counts can covary with the prior."""
    return max(2, int(counts.sum(axis=1).median()))


def summarise_draws(draws: Floats, index: Any, probability: float) -> pd.DataFrame:
    """Summarise each column of (chains, draws, columns), with its diagnostics."""
    import arviz as az

    tail = (1 - arguments.probability(probability, "probability")) / 2
    lower, upper = np.quantile(draws, [tail, 1 - tail], axis=(0, 1))
    columns: dict[str, Any] = {"mean": draws.mean(axis=(0, 1)), "sd": draws.std(axis=(0, 1))}
    columns |= {"lower": lower, "upper": upper}
    # ArviZ takes anything that spans under 1e-15 for a constant.
    scaled = draws / np.maximum(np.ptp(draws, axis=(0, 1)), 1e-300)
    with np.errstate(divide="ignore", invalid="ignore"):
        columns["ess_bulk"] = az.ess(scaled, chain_axis=0, draw_axis=1)
        columns["r_hat"] = az.rhat(scaled, chain_axis=0, draw_axis=1) if len(draws) > 1 else np.nan
    return pd.DataFrame(columns, index=index)


def sampling_problems(idata: Any, summary: pd.DataFrame) -> tuple[str, ...]:
    """Return the reasons to doubt a NUTS run, one sentence each."""
    problems = []
    if summary["r_hat"].isna().any():
        problems.append("R-hat is undefined: it needs two or more chains that move.")
    elif (worst := summary["r_hat"].max()) > LARGEST_R_HAT:
        problems.append(f"The chains disagree (R-hat {worst:.3f}); take more draws.")
    if divergences := int(idata["sample_stats"]["diverging"].sum()):
        problems.append(
            f"{divergences} transitions diverged, as happens when a part with no counts has a "
            "tiny prior weight; raise the prior, or merge rare parts."
        )
    return tuple(problems)


def pack(counts: pd.DataFrame, arrays: dict[str, Floats], idata: Any, **attrs: str) -> Any:
    """Return a DataTree, fit for netCDF, with the draws and a group "fit" for all else."""
    import xarray as xr

    rows = counts.index if counts.index.dtype.kind in "iuf" else counts.index.map(str)
    variables = {
        name: ([f"{name}_{axis}" for axis in range(np.ndim(values))], values)
        for name, values in arrays.items()
    }
    tree = xr.DataTree() if idata is None else idata.copy()
    tree["fit"] = xr.Dataset(
        {"counts": (["row", "part"], counts.to_numpy()), **variables},
        coords={"row": rows.tolist(), "part": list(counts.columns)},
        attrs=attrs,
    )
    return tree


def unpack(tree: Any) -> tuple[pd.DataFrame, dict[str, Floats], Any]:
    """Invert `pack`, but for the attributes."""
    arrays = {name: values.to_numpy() for name, values in tree["fit"].data_vars.items()}
    rows, parts = (tree["fit"][name].to_numpy().tolist() for name in ("row", "part"))
    counts = pd.DataFrame(arrays.pop("counts"), index=rows, columns=parts)
    return counts, arrays, tree.drop_nodes("fit") if "posterior" in tree.children else None


class Summarised:
    """Prints a heading over the summary, as text or HTML, and saves itself."""

    heading: Any
    summary: Any

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit and its counts to a netCDF file, which `bd.load` and ArviZ open."""
        from bayesdir.results.storage import save

        save(self, path)

    def __repr__(self) -> str:
        table = self.summary().to_string(float_format="{:.4g}".format, max_rows=40)
        return f"{self.heading}\n{table}"

    def _repr_html_(self) -> str:
        table = self.summary().to_html(float_format="{:.4g}".format, max_rows=40)
        return f"<p>{html.escape(self.heading)}</p>{table}"


@dataclass(frozen=True, eq=False, repr=False)
class ConjugateFit(Summarised):
    """The probabilities behind rows of `counts`, as found by `method`.

    "exact" describes the closed-form posterior, "em" its mode, and "mcmc" the NUTS draws in
    `idata`. Whatever the method, `posterior` is the closed form.
    """

    method: Literal["exact", "em", "mcmc"]
    prior: SimplexDistribution
    counts: pd.DataFrame
    sample_weight: Floats
    idata: Any = None

    @property
    def parts(self) -> tuple[str, ...]:
        """The parts' names."""
        return tuple(self.counts.columns)

    @property
    def posterior(self) -> SimplexDistribution:
        """The exact posterior, of the same kind as the prior."""
        return self.prior.update(self.sample_weight @ self.counts.to_numpy())

    @property
    def draws(self) -> Floats:
        """The NUTS draws of the probabilities, of shape (chains, draws, parts)."""
        if self.idata is None:
            raise AttributeError("Only fit_mcmc makes draws; posterior.sample gives exact ones.")
        return self.idata["posterior"]["p"].to_numpy()

    @property
    def p(self) -> Floats:
        """The estimate of the probabilities: the mode for "em", otherwise the mean."""
        if self.method == "mcmc":
            return self.draws.mean(axis=(0, 1))
        return self.posterior.mode() if self.method == "em" else self.posterior.mean()

    @property
    def params(self) -> dict[str, Floats]:
        """The estimate by name."""
        return {"p": self.p}

    @property
    def log_likelihood(self) -> float:
        """The multinomial log-likelihood of all rows at `p`, with every constant."""
        used = self.sample_weight > 0
        return float(
            self.sample_weight[used] @ multinomial_log_mass(self.p, self.counts.to_numpy()[used])
        )

    @property
    def log_evidence(self) -> float:
        """The exact log marginal probability of all rows, which share one p."""
        counts, weights = self.counts.to_numpy(), self.sample_weight
        orderings = weights @ log_multinomial_coefficients(counts)
        pooled = weights @ counts
        if np.any(pooled % 1):
            return float(orderings + self.prior._log_moment(pooled))
        # The pooled counts' mass is accurate; the rest is the chance of this split into rows.
        split = orderings - log_multinomial_coefficients(pooled[None])[0]
        return float(self.prior.log_evidence(pooled) + split)

    @property
    def aic(self) -> float:
        """-2 log-likelihood + 2 (parts - 1)."""
        return -2 * self.log_likelihood + 2 * (len(self.parts) - 1)

    @property
    def bic(self) -> float:
        """-2 log-likelihood + (parts - 1) ln rows, as for a mixture of one multinomial."""
        rows = self.sample_weight.sum()
        return float(-2 * self.log_likelihood + (len(self.parts) - 1) * np.log(rows))

    @property
    def mdl(self) -> float:
        """Half the BIC."""
        return self.bic / 2

    @property
    def problems(self) -> tuple[str, ...]:
        """The reasons to doubt the draws."""
        return () if self.idata is None else sampling_problems(self.idata, self.summary())

    @property
    def converged(self) -> bool:
        """Whether there is no such reason."""
        return not self.problems

    @property
    def heading(self) -> str:
        """What was fitted, in a line."""
        total, (rows, parts) = self.counts.to_numpy().sum(), self.counts.shape
        return (
            f"Conjugate fit, {METHOD_NAMES[self.method]}: {total:,.0f} counts in a "
            f"{rows} x {parts} table; prior {self.prior!r}"
        )

    def summary(self, probability: float = 0.9) -> pd.DataFrame:
        """Return a row for each part: the mode, or the mean, sd and an equal-tailed interval."""
        index, exact = pd.Index(self.parts, name="part"), self.posterior
        if self.method == "em":
            return pd.DataFrame({"mode": self.p}, index=index)
        if self.method == "mcmc":
            return summarise_draws(self.draws, index, probability)
        lower, upper = exact.interval(probability).T
        columns = {"mean": exact.mean(), "sd": exact.std(), "lower": lower, "upper": upper}
        return pd.DataFrame(columns, index=index)

    def plot(self, ax: Any = None) -> Any:
        """Draw each part's prior and exact posterior, and this fit's estimate; return the axes."""
        from bayesdir.plots.distributions import plot_intervals

        laws = {"prior": self.prior, METHOD_NAMES["exact"]: self.posterior}
        series: dict[str, Any] = {name: (law.mean(), law.interval()) for name, law in laws.items()}
        if self.method != "exact":
            ends = self.summary()[["lower", "upper"]].to_numpy() if self.method == "mcmc" else None
            series[METHOD_NAMES[self.method]] = (self.p, ends)
        return plot_intervals(series, self.parts, ax=ax)

    def score_samples(self, new: Any) -> Floats:
        """Return each new row's log probability: at the mode, or else the exact predictive's."""
        rows = new_counts(new, self.counts).dense()
        if self.method == "em":
            return multinomial_log_mass(self.p, rows)
        return self.posterior.log_evidence(rows)

    def sample(self, n: int, seed: Seed = 0, total: ArrayLike | None = None) -> Ints:
        """Return `n` new rows, each from its own p. `total` defaults to the median row's."""
        n, rng = arguments.whole_number(n, "n"), generator(seed)
        arguments.draw_shape(n, len(self.parts))
        totals = arguments.row_totals(typical_total(self.counts) if total is None else total, n)
        if self.method == "mcmc":
            p = rng.choice(self.draws.reshape(-1, len(self.parts)), n)
        else:
            p = self.p if self.method == "em" else self.posterior.sample(n, rng)
        return rng.multinomial(totals, p)

    def to_datatree(self) -> Any:
        """Return everything as an xarray DataTree, which netCDF can hold."""
        arrays = {"sample_weight": self.sample_weight, **self.prior.params}
        return pack(self.counts, arrays, self.idata, model="conjugate", method=self.method)

    @classmethod
    def from_datatree(cls, tree: Any) -> Self:
        """Invert `to_datatree`."""
        counts, arrays, idata = unpack(tree)
        weights = arrays.pop("sample_weight")
        kind: Any = Dirichlet if "alpha" in arrays else GeneralizedDirichlet
        named = tuple(counts.columns) != numbered(counts.shape[1])
        prior = kind(**arrays, parts=counts.columns if named else None)
        return cls(tree["fit"].attrs["method"], prior, counts, weights, idata)
