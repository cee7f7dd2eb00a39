"""What every fitted mixture can do: assign, score and draw rows, and describe itself."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesdir.arrays import Floats, Seed
from bayesdir.em.distributed import is_dask, whole_rows
from bayesdir.errors import DataError
from bayesdir.families import Family, Rows
from bayesdir.families.base import Parameters
from bayesdir.mcmc.labels import pick
from bayesdir.results.display import Displayed
from bayesdir.seeds import generator
from bayesdir.tables import Table, limits, match
from bayesdir.tables.table import numbered
from bayesdir.tables.wording import counted

_MOST_PARTS_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixtureFit(Displayed):
    """A mixture fitted to `table`. `model` is the `Mixture` or `DPMixture` that it came from."""

    model: Any
    family: Family
    table: Table
    priors: tuple[str, ...]
    seed: int | None
    seconds: float

    @property
    @abstractmethod
    def mixtures(self) -> Floats:
        """The mixtures that predictions average over, (mixtures, components, 1 + size)."""

    @property
    @abstractmethod
    def weights(self) -> Floats:
        """The weight of each component, heaviest first."""

    @property
    @abstractmethod
    def params(self) -> Parameters:
        """The family's parameters by name, each with the components on its first axis."""

    @abstractmethod
    def profiles(self) -> pd.DataFrame:
        """Return each component's mean row; for counts, its mean shares."""

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """Return one row for each parameter."""

    @abstractmethod
    def headline(self) -> list[str]:
        """Return what was fitted and how it went, in a few lines."""

    @abstractmethod
    def doubts(self) -> list[str]:
        """Return the reasons to distrust this fit, each with its remedy."""

    @property
    def k(self) -> int:
        """The number of components."""
        return len(self.weights)

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of the parts."""
        return self.table.parts

    @property
    def alpha(self) -> Floats:
        """The alphas, (k, parts), where the family has them."""
        if "alpha" not in self.params:
            raise AttributeError(
                f"The {self.family.name} family has no alpha; params holds "
                f"{', '.join(self.params)}."
            )
        return self.params["alpha"]

    @property
    def notes(self) -> list[str]:
        """What was assumed about the table."""
        return [*self.table.notes, *self.family.notes()]

    def predict_proba(self, new: Any = None) -> Any:
        """Return each row's probability of belonging to each component, (rows, k).

        `new` is matched to the fit by column name and defaults to the fitted rows. A DataFrame
        gives a DataFrame, a Dask array a Dask array, and anything else an array.
        """
        return self._by_row(
            new, lambda rows: self._memberships(rows).T, pd.RangeIndex(self.k, name="component")
        )

    def predict(self, new: Any = None) -> Any:
        """Return each row's most probable component, (rows,)."""
        return self._by_row(new, lambda rows: self._memberships(rows).argmax(axis=0), "component")

    def score_samples(self, new: Any = None) -> Any:
        """Return the log predictive density of each row, (rows,), with every constant included."""
        return self._by_row(new, self._log_density, "log_density")

    def sample(self, n: int, seed: Seed = 0, total: ArrayLike | None = None) -> Any:
        """Draw n new rows, as a DataFrame if the fitted columns had names.

        Counts take their totals from `total`, or at random from the fitted rows.
        """
        if not isinstance(n, int | np.integer) or n < 1:
            raise DataError(f"n must be a whole number of at least 1, not {n!r}.")
        limits.check_shape(n, len(self.parts))
        rng = generator(seed)
        if total is None:
            chances = (
                None if self.table.weights is None else self.table.weights / self.table.total_weight
            )
            total = self.totals[rng.choice(self.table.n_rows, n, p=chances)]
        totals = np.asarray(total, dtype=float)
        if totals.shape not in ((), (n,)) or (
            self.table.kind == "counts" and ((totals < 0) | (totals % 1 != 0)).any()
        ):
            raise DataError(f"total must be one whole number, or one for each of the {n} rows.")
        which = rng.integers(len(self.mixtures), size=n)
        labels = pick(np.exp(self.mixtures[:, :, 0]).T[:, which].copy(), rng.random(n))
        values = self.family.sample(
            self.mixtures[which, labels, 1:], np.broadcast_to(totals, n), rng
        )
        values = values.astype(np.int64) if self.table.kind == "counts" else values
        return (
            values
            if self.parts == numbered(len(self.parts))
            else pd.DataFrame(values, columns=list(self.parts))
        )

    @property
    def totals(self) -> Floats:
        """The total of each fitted row."""
        return self.table.values @ np.ones(self.table.n_parts)

    def components(self) -> pd.DataFrame:
        """Return one row for each component: its weight and its mean of the largest parts."""
        profiles = self.profiles()
        if len(self.parts) > _MOST_PARTS_SHOWN:
            profiles = profiles.iloc[:, np.argsort(-self.weights @ profiles.abs().to_numpy())[:6]]
        table = pd.DataFrame({"weight": self.weights}, index=profiles.index)
        if "alpha" in self.params:
            table["precision"] = self.alpha.sum(axis=1)
        return pd.concat([table, profiles], axis=1)

    def plot(self, kind: str = "auto", ax: Any = None) -> Any:
        """Draw the fit and return the axes. "auto" picks what suits its number of parts."""
        from bayesdir.results.plotting import plot_fit

        return plot_fit(self, kind, ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit and its table to a netCDF file, which `bd.load` and ArviZ open."""
        from bayesdir.results.storage import save

        save(self, path)

    def prepare(self, table: Table) -> Rows:
        """Return the features of validated rows, each of weight one."""
        return self.family.prepare(table.values, np.ones(table.n_rows))

    def evaluate(
        self, rows: Rows, mixtures: Floats | None = None
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield the rows' log densities (rows,) and memberships (components, rows) by mixture."""
        for mixture in self.mixtures if mixtures is None else mixtures:
            coefficients = self.family.coefficients(mixture[:, 1:].copy(), rows.layout)
            coefficients[:, 0] += mixture[:, 0]
            yield rows.posterior(coefficients)

    def _memberships(self, rows: Rows) -> Floats:
        passes = self.evaluate(rows)
        total = next(passes)[1]
        for _, memberships in passes:
            total += memberships
        total /= len(self.mixtures)
        return total

    def _log_density(self, rows: Rows) -> Floats:
        passes = self.evaluate(rows)
        top, total = next(passes)[0], np.ones(len(rows))
        for density, _ in passes:
            higher = np.maximum(top, density)
            top, total = higher, total * np.exp(top - higher) + np.exp(density - higher)
        return top if len(self.mixtures) == 1 else top + np.log(total / len(self.mixtures))

    def _by_row(self, new: Any, compute: Callable[[Rows], Any], names: Any) -> Any:
        if is_dask(new):
            example = compute(self.prepare(self.table.take([0])))
            array = whole_rows(new)
            layout = (
                {"drop_axis": 1}
                if example.ndim == 1
                else {"chunks": (array.chunks[0], example.shape[1:])}
            )
            return array.map_blocks(self._by_row, compute, names, meta=example[:0], **layout)
        table = self.table if new is None else match(new, self.table)
        result = compute(self.prepare(table))
        named = (
            self.parts != numbered(len(self.parts))
            if new is None
            else isinstance(new, pd.DataFrame | pd.Series)
        )
        if not named:
            return result
        if result.ndim == 1:
            return pd.Series(result, index=table.row_names, name=names)
        return pd.DataFrame(result, index=table.row_names, columns=names)

    @property
    def _extent(self) -> str:
        return f"{counted(self.table.n_rows, 'row')} of {counted(len(self.parts), 'part')}"

    def _profile_frame(self, profiles: Floats) -> pd.DataFrame:
        index = pd.RangeIndex(len(profiles), name="component")
        return pd.DataFrame(profiles, index=index, columns=list(self.parts))

    def lines(self) -> list[str]:
        priors = ["Priors: " + "; ".join(self.priors) + "."] if self.priors else []
        doubts = [f"Warning: {doubt}" for doubt in self.doubts()]
        return [*self.headline(), *self.notes, *priors, *doubts]

    def frames(self) -> list[pd.DataFrame]:
        return [self.components()]


def quantities(family: Family, mixtures: Floats) -> Parameters:
    """Return the weights, parameters and derived numbers of mixtures (..., k, 1 + size)."""
    theta = mixtures[..., 1:].reshape(-1, family.size)
    named = family.parameters(theta) | family.derived(theta)
    shaped = {
        name: value.reshape(*mixtures.shape[:-1], *value.shape[1:]) for name, value in named.items()
    }
    return {"weights": np.exp(mixtures[..., 0]), **shaped}


def labels_of(family: Family, name: str, k: int) -> list[str]:
    """Return ArviZ's name for each entry of a quantity, such as "alpha[0, sand]"."""
    coords = family.coords()
    axes = [range(k), *(coords[dim] for dim in family.dims.get(name, ()))]
    return [f"{name}[{', '.join(map(str, entry))}]" for entry in product(*axes)]
