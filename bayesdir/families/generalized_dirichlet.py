"""Generalized Dirichlet components: each stick is a Beta with its own two parameters."""

from typing import Any, ClassVar

import numpy as np

from bayesdir.arrays import Bools, Floats
from bayesdir.distributions.generalized_dirichlet import GeneralizedDirichlet, log_sticks
from bayesdir.distributions.likelihoods import dirichlet as likelihood
from bayesdir.errors import DataError
from bayesdir.families.alpha_priors import LogisticNormalPrior
from bayesdir.families.base import Parameters, Values
from bayesdir.families.dirichlet import ProportionsFamily, mean_row, rough_log_alpha
from bayesdir.families.rows import Rows
from bayesdir.special.newton import Derivatives
from bayesdir.tables import Table

_BOTH_PRESENT = np.ones((1, 2))


class GeneralizedDirichletFamily(ProportionsFamily):
    """x ~ GD(a, b). theta is (ln a_1, ln b_1, ln a_2, ...), and the prior applies to each pair."""

    name = "generalized_dirichlet"
    dims: ClassVar[dict[str, tuple[str, ...]]] = {"a": ("stick",), "b": ("stick",)}

    @property
    def alpha_shape(self) -> tuple[int, int]:
        return len(self.parts) - 1, 2

    def default_prior(self, table: Table) -> LogisticNormalPrior:
        mean = mean_row(table.values, table.weights)
        rest = np.cumsum(mean[::-1])[::-1][1:]
        return LogisticNormalPrior.around(np.stack([mean[:-1], rest], axis=1))

    def prepare(self, values: Values, weights: Floats, keys: Any = None) -> Rows:
        values = self.observed(values)
        if not values.all():
            row, part = np.argwhere(values == 0)[0]
            raise DataError(
                f"Row {row + 1} has a zero in {self.parts[part]!r}, and the generalized Dirichlet "
                "has no absent parts. If the zeros are small values that were rounded down, pass "
                "zeros='rounded' (--zeros rounded); otherwise use the dirichlet family."
            )
        taken, left = log_sticks(np.log(values))
        features = np.stack([taken.T, left.T], axis=1).reshape(-1, len(values))
        # Each stick is a share of what the earlier ones left: that is the Jacobian.
        base = -left @ np.arange(left.shape[1] - 1.0, -1, -1)
        return Rows(np.ascontiguousarray(features), weights, base=base)

    def _by_stick(self, statistics: Floats) -> tuple[Floats, Floats, Floats]:
        sizes = np.repeat(statistics[:, :1], len(self.parts) - 1, axis=0)
        return _BOTH_PRESENT, sizes, statistics[:, 1:].copy().reshape(-1, 2)

    def coefficients(self, theta: Floats, layout: Any) -> Floats:
        sticks = likelihood.coefficients(theta.reshape(-1, 2), _BOTH_PRESENT)
        constant = _per_component(sticks[:, 0], theta)[:, None]
        return np.concatenate([constant, sticks[:, 1:].reshape(theta.shape)], axis=1)

    def gradient(self, theta: Floats, statistics: Floats, layout: Any) -> Floats:
        slope = likelihood.gradient(theta.reshape(-1, 2), *self._by_stick(statistics))
        return slope.reshape(theta.shape)

    def log_prior(self, theta: Floats) -> tuple[Floats, Floats]:
        value, slope = super().log_prior(theta.reshape(-1, 2))
        return _per_component(value, theta), slope.reshape(theta.shape)

    def derivatives(self, theta: Floats, statistics: Floats, layout: Any) -> Derivatives:
        pairs = theta.reshape(-1, 2)
        sticks = self.with_prior(likelihood.derivatives(pairs, *self._by_stick(statistics)), pairs)
        return sticks._replace(
            value=_per_component(sticks.value, theta), gradient=sticks.gradient.reshape(theta.shape)
        )

    def rough(self, statistics: Floats, layout: Any) -> Floats:
        return rough_log_alpha(*self._by_stick(statistics)[1:]).reshape(len(statistics), -1)

    def log_precision(self, theta: Floats) -> Floats:
        return np.logaddexp(theta[:, ::2], theta[:, 1::2]).mean(axis=1)

    def runaway(self, theta: Floats) -> Bools:
        return theta.max(axis=1) > np.log(1e11)

    def parameters(self, theta: Floats) -> Parameters:
        return {"a": np.exp(theta[:, ::2]), "b": np.exp(theta[:, 1::2])}

    def derived(self, theta: Floats) -> Parameters:
        return {}

    def coordinates(self, parameters: Parameters) -> Floats:
        return np.log(np.stack([parameters["a"], parameters["b"]], axis=2)).reshape(-1, self.size)

    def coords(self) -> dict[str, list[str]]:
        return {**super().coords(), "stick": list(self.parts[:-1])}

    def describe_prior(self) -> list[str]:
        return [f"each stick's (a, b): {line}" for line in super().describe_prior()]

    def _distribution(self, theta: Floats) -> GeneralizedDirichlet:
        named = self.parameters(theta)
        return GeneralizedDirichlet(named["a"], named["b"])

    def profile(self, theta: Floats) -> Floats:
        return self._distribution(theta).mean()

    def moments(self, theta: Floats, total: float) -> tuple[Floats, Floats]:
        components = self._distribution(theta)
        return components.mean(), components.cov()

    def sample(self, theta: Floats, totals: Floats, rng: np.random.Generator) -> Floats:
        return self._distribution(theta).sample(seed=rng)


def _per_component(by_stick: Floats, theta: Floats) -> Floats:
    return by_stick.reshape(len(theta), -1).sum(axis=1)
