"""A mixture fitted by EM."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesdir.arrays import Floats
from bayesdir.em import criteria
from bayesdir.em.estimate import Estimate, Estimator
from bayesdir.em.standard_errors import standard_errors
from bayesdir.errors import DataError
from bayesdir.families.base import Parameters
from bayesdir.families.choice import prepare
from bayesdir.results.fit import MixtureFit, labels_of, quantities

METHOD_NAMES = {"ml": "maximum likelihood", "map": "MAP", "variational": "variational EM"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PointFit(MixtureFit):
    """One estimate of a mixture, heaviest component first.

    `log_likelihood` is summed over the rows, with every constant. With P parameters and n rows,
    `aic` is -2 L + 2 P, `bic` is -2 L + P ln n, and `mdl` is bic / 2 + (size / 2) sum ln weights.
    Where a part is estimated at zero in a component (`at_zero`), predictions use that
    component's MAP estimate, so that a new row is not ruled out by one count.

    >>> import bayesdir as bd
    >>> em = bd.Mixture(1).fit_em(bd.datasets.load("skye_lavas"))
    >>> em.alpha.round(2), round(em.log_likelihood, 2)
    (array([[4.76, 9.85, 3.37]]), 45.85)
    """

    estimate: Estimate

    @property
    def mixtures(self) -> Floats:
        return self.estimate.predictive[None]

    @property
    def weights(self) -> Floats:
        return np.exp(self.estimate.state[:, 0])

    @property
    def params(self) -> Parameters:
        return self.family.parameters(self.estimate.state[:, 1:].copy())

    @property
    def method(self) -> str:
        """How the estimate was made: "ml", "map" or "variational"."""
        return self.estimate.method

    @property
    def log_likelihood(self) -> float:
        return self.estimate.log_likelihood

    @property
    def converged(self) -> bool:
        """Whether EM reached an optimum at which no component has collapsed."""
        return self.estimate.converged

    @property
    def collapsed(self) -> bool:
        """Whether every optimum found has a component on too few rows to estimate."""
        return self.estimate.collapsed

    @property
    def trace(self) -> Floats:
        """The objective along the winning run, on all rows. It never falls."""
        return self.estimate.trace

    @property
    def starts(self) -> int:
        return self.estimate.starts

    @property
    def starts_at_optimum(self) -> int:
        """How many starts reached this optimum by themselves; 0 if split-and-merge found it."""
        return self.estimate.reached

    @property
    def at_zero(self) -> dict[int, list[str]]:
        """The parts that never occur in a component, for each component that has any."""
        names = np.array(self.parts, dtype=object)
        return {j: list(names[row]) for j, row in enumerate(self.estimate.at_zero) if row.any()}

    @property
    def n_parameters(self) -> int:
        return criteria.count_parameters(self.k, self.family.size)

    @property
    def aic(self) -> float:
        return criteria.aic(self._criterion_likelihood(), self.n_parameters)

    @property
    def bic(self) -> float:
        return criteria.bic(
            self._criterion_likelihood(), self.n_parameters, self.table.total_weight
        )

    @property
    def mdl(self) -> float:
        rows = self.table.total_weight
        return criteria.mdl(self._criterion_likelihood(), self.weights, self.family.size, rows)

    @cached_property
    def laplace(self) -> float:
        """Minus the log evidence under the model's prior, at the mode nearest this fit."""
        self._criterion_likelihood()
        rows = prepare(self.family, self.table)
        statistics = self.estimator.objective(rows).expect(self.estimate.state[None])[1][0]
        mode = self.estimator.mode_near(rows, statistics)
        return (
            np.inf
            if mode.collapsed
            else criteria.laplace(self.estimator.objective(rows, "map"), mode)
        )

    def _criterion_likelihood(self) -> float:
        if self.method == "variational":
            raise AttributeError(
                "A Dirichlet process has no fixed number of parameters, so no AIC, BIC, MDL or "
                "Laplace score. Use bd.compare for its predictive score."
            )
        return self.log_likelihood

    @property
    def estimator(self) -> Estimator:
        """What was maximised."""
        return Estimator(
            self.family, "ml" if self.method == "ml" else "map", self.model.pseudo_rows
        )

    @cached_property
    def standard_errors(self) -> Parameters:
        """Wald errors of the weights and parameters, from the observed information.

        They are NaN for a part at zero, for a variational fit, for one that has not converged,
        and beyond 3,000 parameters.
        """
        values = quantities(self.family, self.estimate.state)
        if self.method == "variational" or not self.converged:
            return {name: np.full(value.shape, np.nan) for name, value in values.items()}
        objective = self.estimator.objective(prepare(self.family, self.table))
        errors = standard_errors(objective, self.estimate.state, values)
        first = next(iter(self.family.dims))
        if self.estimate.at_zero.any():
            errors[first][self.estimate.at_zero] = np.nan
        return errors

    def profiles(self) -> pd.DataFrame:
        return self._profile_frame(self.family.profile(self.estimate.state[:, 1:].copy()))

    def summary(self) -> pd.DataFrame:
        """Return each parameter's estimate and standard error."""
        values = quantities(self.family, self.estimate.state)
        return pd.DataFrame(
            {
                "estimate": np.concatenate([value.ravel() for value in values.values()]),
                "se": np.concatenate([self.standard_errors[name].ravel() for name in values]),
            },
            index=[label for name in values for label in labels_of(self.family, name, self.k)],
        )

    def headline(self) -> list[str]:
        what = f"{self.family.name} mixture, k = {self.k}, by {METHOD_NAMES[self.method]}"
        lines = [f"{what}: {self._extent}"]
        state = "converged" if self.converged else "NOT converged"
        if self.method == "variational":
            scores = "bound {bound:.2f}, concentration {concentration:.3g}".format(
                **self.estimate.details
            )
        else:
            scores = f"BIC {self.bic:.2f}"
        lines.append(
            f"Log-likelihood {self.log_likelihood:.2f}, {scores}; {state} in {self.seconds:.2g} s."
        )
        if self.starts > 1 and self.starts_at_optimum:
            lines.append(f"{self.starts_at_optimum} of {self.starts} starts reached this optimum.")
        elif self.starts > 1:
            lines.append(f"Split-and-merge improved on all {self.starts} starts.")
        if zeros := self.at_zero:
            j, names = next(iter(zeros.items()))
            lines.append(
                f"{self.estimate.at_zero.sum()} estimates are zero, such as {names[0]}, which "
                f"never occurs in component {j} (all are in .at_zero); predictions use MAP values "
                "there."
            )
        return lines

    def doubts(self) -> list[str]:
        if self.collapsed and self.k == 1:
            return [self._no_estimate()]
        if self.collapsed:
            return [
                f"With k = {self.k}, every optimum found has a component that collapsed onto a few "
                "rows, where no finite estimate exists. Use a smaller k, or fit_mcmc."
            ]
        doubts = []
        if self.estimate.unbounded:
            doubts.append(
                "No finite maximum-likelihood estimate exists: a component's counts vary no more "
                "than a multinomial's, so its precision is infinite. This is the MAP estimate "
                "instead; family='multinomial' may suit the table."
            )
        if not self.converged:
            doubts.append("EM stopped short of an optimum. Try a smaller k, or estimate='map'.")
        if (tail := self.estimate.details.get("last_stick_rows", 0.0)) > 0.5:
            doubts.append(
                f"The last stick has the weight of {tail:.1f} rows: the truncation is too low. "
                "Raise it."
            )
        return doubts

    def refuse_if_infinite(self) -> None:
        """Raise if one component was asked for and it has no finite estimate."""
        if self.k == 1 and self.estimate.unbounded:
            raise DataError(self._no_estimate())

    def _no_estimate(self) -> str:
        cause = {
            "counts": "the counts vary no more than a multinomial's. Use family='multinomial'",
            "proportions": "there is one row, or the rows do not vary. Add rows that differ",
            "real": "the rows are too few, or a column follows from the others. Drop a column",
        }[self.table.kind]
        return (
            f"No finite maximum-likelihood estimate exists: {cause}, or let the prior decide with "
            "fit_mcmc."
        )
