"""The Chinese restaurant process: the partitions that a Dirichlet process makes."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from bayesdir.arrays import Floats, Ints, Seed
from bayesdir.distributions import arguments
from bayesdir.distributions.arguments import Size
from bayesdir.errors import DataError
from bayesdir.seeds import generator
from bayesdir.special.jit import kernel
from bayesdir.special.stirling import digamma_difference, log_rising_ratio
from bayesdir.special.sums import sum_before

MAX_EXACT_CUSTOMERS = 50_000


def expected_tables(concentration: float, customers: int) -> float:
    """Return E K = c (psi(c + n) - psi(c)) for n customers."""
    gain = digamma_difference(np.asarray(concentration, float), np.asarray(customers, float))
    return float(concentration * gain)


def concentration_for_tables(tables: float, customers: int) -> float:
    """Return the concentration at which `customers` are expected to fill `tables`."""
    if not 1 < tables < customers:
        raise DataError(
            f"No positive, finite concentration gives {tables:g} tables for {customers} "
            "customers: the number must be above 1 and below the number of customers."
        )

    def excess(log_concentration: float) -> float:
        return expected_tables(math.exp(log_concentration), customers) - tables

    return math.exp(optimize.brentq(excess, -100, 100, xtol=1e-14))


@kernel
def _seat(concentration: float, uniforms: Floats, tables: Ints) -> None:
    """Each customer joins a random earlier one, or else opens a table."""
    for path in range(tables.shape[0]):
        opened = 0
        for seated in range(tables.shape[1]):
            position = uniforms[path, seated] * (concentration + seated)
            if position < seated:
                tables[path, seated] = tables[path, int(position)]
            else:
                tables[path, seated] = opened
                opened += 1


def _table_sizes(labels: ArrayLike) -> Floats:
    values = np.asarray(labels)
    if values.ndim != 1 or values.size == 0:
        raise DataError("labels must be a flat sequence with one label for each customer.")
    if values.dtype.kind == "f":
        arguments.refuse_cells(values, np.isnan(values), "labels", "no label may be missing")
    return np.array(list(Counter(values.tolist()).values()), dtype=float)


@dataclass(frozen=True)
class ChineseRestaurant:
    """Customer n + 1 joins a table of n_w with chance n_w / (n + c), or else opens a new one.

    >>> restaurant = ChineseRestaurant(1.0)
    >>> (6 * restaurant.tables_pmf(3)).round(6)
    array([0., 2., 3., 1.])
    >>> print(f"{np.exp(restaurant.log_partition_probability(['a', 'b', 'a'])):.4f}")
    0.1667
    """

    concentration: float

    def __post_init__(self) -> None:
        value = arguments.positive_number(self.concentration, "concentration")
        object.__setattr__(self, "concentration", value)

    @classmethod
    def from_expected_tables(cls, tables: float, customers: int) -> Self:
        """Return the restaurant in which `customers` fill `tables` on average."""
        tables = arguments.positive_number(tables, "tables")
        return cls(concentration_for_tables(tables, arguments.whole_number(customers, "customers")))

    @classmethod
    def fit(cls, labels: ArrayLike) -> Self:
        """Return the maximum-likelihood restaurant for customers' labels, such as words.

        The estimate makes the expected number of tables equal the number seen.

        >>> print(f"{ChineseRestaurant.fit('to be or not to be'.split()).concentration:.3f}")
        4.063
        """
        sizes = _table_sizes(labels)
        if len(sizes) in (1, sizes.sum()):
            raise DataError(
                "No finite, positive estimate exists when the labels are all the same or all "
                "different. Collect more, or choose the concentration yourself."
            )
        return cls(concentration_for_tables(len(sizes), int(sizes.sum())))

    def sample(self, customers: int, size: Size = None, seed: Seed = None) -> Ints:
        """Return each customer's table, numbered in order of opening: (*size, customers)."""
        customers = arguments.whole_number(customers, "customers")
        shape = arguments.draw_shape(size, customers)
        tables = np.empty((math.prod(shape), customers), dtype=np.int64)
        _seat(self.concentration, generator(seed).random(tables.shape), tables)
        return tables.reshape(*shape, customers)

    def log_partition_probability(self, labels: ArrayLike) -> float:
        """Return ln[c^K prod (n_w - 1)! / (c)_n] for the partition that equal labels make."""
        sizes = _table_sizes(labels)
        # Seat the tables one after another: each opens, then draws all its other customers.
        earlier = sum_before(sizes)
        opening = -np.log1p(earlier / self.concentration)
        filling = log_rising_ratio(np.ones(1), earlier + self.concentration, sizes - 1)
        return float(np.sum(opening + filling))

    def predict_next(self, sizes: ArrayLike) -> Floats:
        """Return the next customer's chance of each table of those `sizes`, then of a new one."""
        seated = arguments.check_counts(arguments.as_floats(sizes, "sizes").ravel(), "sizes")
        return np.append(seated, self.concentration) / (seated.sum() + self.concentration)

    def expected_tables(self, customers: int) -> float:
        """Return E K = c (psi(c + n) - psi(c)) for n customers."""
        return expected_tables(self.concentration, arguments.whole_number(customers, "customers"))

    def tables_pmf(self, customers: int) -> Floats:
        """Return P(K = k) = |s(n, k)| c^k / (c)_n for k = 0..n, with s the Stirling numbers."""
        customers = arguments.whole_number(customers, "customers")
        if customers > MAX_EXACT_CUSTOMERS:
            raise DataError(
                f"The exact law is limited to {MAX_EXACT_CUSTOMERS:,} customers; "
                "expected_tables has no limit."
            )
        pmf = np.zeros(customers + 1)
        pmf[0] = 1
        low, high = 0, 1  # outside this range the probabilities have underflowed
        for seated in range(customers):
            opening = pmf[low:high] * (self.concentration / (self.concentration + seated))
            pmf[low:high] *= seated / (self.concentration + seated)
            pmf[low + 1 : high + 1] += opening
            low, high = low + int(pmf[low] == 0), high + int(pmf[high] > 0)
        return pmf

    def plot(self, customers: int, ax: Any = None) -> Any:
        """Draw the law of the number of tables; return the axes."""
        from bayesdir.plots.distributions import plot_mass

        return plot_mass(self.tables_pmf(customers), f"tables for {customers} customers", ax)
