"""A mixture fitted by EM."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesdir.arrays import Floats
from bayesdir.em import criteria
from bayesdir.em.estimate import Estimate, Estimator
from bayesdir.em.search import Search
from bayesdir.em.standard_errors import standard_errors
from bayesdir.errors import DataError, NoFiniteEstimate
from bayesdir.families import Likelihood
from bayesdir.families.base import Parameters
from bayesdir.results.mixture import MixtureFit
from bayesdir.results.quantities import labels_of, quantities
from bayesdir.results.relabel import assign
from bayesdir.tables import Table
from bayesdir.workflow.findings import Plot, Sections

METHOD_NAMES = {"ml": "maximum likelihood", "map": "MAP", "variational": "variational EM"}
_REFIT_STARTS, _ROWS_TO_ALIGN = 3, 5000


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

    def thinned(self, count: int) -> Floats:
        return self.estimate.predictive[None]

    @property
    def weights(self) -> Floats:
        return np.exp(self.estimate.state[:, 0])

    def _estimates(self) -> Parameters:
        return self.family.parameters(self.estimate.state[:, 1:].copy())

    @property
    def method(self) -> str:
        """How the estimate was made: "ml", "map" or "variational"."""
        return self.estimate.method

    @property
    def log_likelihood(self) -> float:
        return self.estimate.log_likelihood

    @property
    def traits(self) -> tuple[str, str, str]:
        return "MAP" if self.method == "map" else "EM", self.model.size, self.family.name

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
        """How many starts led to this optimum: the winner, and those that got there unaided."""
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
        rows = self.table.total_weight
        return criteria.bic(self._criterion_likelihood(), self.n_parameters, rows)

    @property
    def mdl(self) -> float:
        rows = self.table.total_weight
        return criteria.mdl(self._criterion_likelihood(), self.weights, self.family.size, rows)

    @cached_property
    def laplace(self) -> float:
        """Minus the log evidence under the model's prior, at the mode nearest this fit."""
        self._criterion_likelihood()
        if "laplace" in self.estimate.details:  # of a Dask array, whose rows are not kept
            return self.estimate.details["laplace"]
        likelihood = Likelihood.of(self.family, self.table)
        return self.estimator.laplace(
            likelihood, self.estimate.state, self.model.weight_concentration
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
        return Estimator("ml" if self.method == "ml" else "map", self.model.pseudo_rows)

    @cached_property
    def standard_errors(self) -> Parameters:
        """Wald errors of the weights and parameters, from the observed information.

        They are NaN for a part at zero, for a variational fit, for one that has not converged,
        and beyond 3,000 parameters.
        """
        values = quantities(self.family, self.estimate.state)
        if self.method == "variational" or not self.converged:
            return {name: np.full(value.shape, np.nan) for name, value in values.items()}
        objective = self.estimator.objective(Likelihood.of(self.family, self.table))
        errors = standard_errors(objective, self.estimate.state, values)
        first = next(iter(self.family.dims))
        if (zero := self.estimate.at_zero).any():
            tree = self.family.tree
            errors[first][zero if tree is None else tree.amounts(~zero) == 0] = np.nan
        return errors

    def profiles(self) -> pd.DataFrame:
        return self._profile_frame(self.family.profile(self.estimate.state[:, 1:].copy()))

    def summary(self, probability: float = 0.9) -> pd.DataFrame:
        """Return each parameter's estimate and standard error."""
        values = quantities(self.family, self.estimate.state)
        columns = {"estimate": values.values(), "se": self.standard_errors.values()}
        index = [label for name in values for label in labels_of(self.family, name, self.k)]
        flat = {key: np.concatenate(list(map(np.ravel, own))) for key, own in columns.items()}
        return pd.DataFrame(flat, index=index)

    @property
    def how(self) -> str:
        return METHOD_NAMES[self.method]

    def caveats(self) -> list[str]:
        if not (zeros := self.at_zero):
            return super().caveats()
        return [
            f"{self.estimate.at_zero.sum()} estimates are zero, such as {zeros[min(zeros)][0]} in "
            f"component {min(zeros)} (all are in .at_zero); predictions use MAP values there.",
            *super().caveats(),
        ]

    def outcome(self) -> tuple[str, str]:
        if not self.converged:
            return "Collapsed." if self.collapsed else "NOT converged.", ""
        score = f"k = {self.k}" if self.method == "variational" else f"BIC {self.bic:.2f}"
        text = f"Converged, with log-likelihood {self.log_likelihood:.2f} and {score}."
        reached = f"{self.starts_at_optimum} of {self.starts} starts led to this optimum."
        return text, reached if self.starts > 1 else ""

    def failures(self) -> list[str]:
        if self.collapsed and self.k == 1:
            return [self._no_estimate()]
        if self.collapsed:
            return [
                f"With k = {self.k}, every optimum found has a component that collapsed onto a few "
                "rows, where no finite estimate exists. Use a smaller k, or fit_mcmc."
            ]
        if not self.estimate.converged:
            return ["EM stopped short of an optimum. Try a smaller k, or estimate='map'."]
        if (tail := self.estimate.details.get("last_stick_rows", 0.0)) > 0.5:
            return [
                f"The last stick has {tail:.1f} rows' weight: the truncation is too low. Raise it."
            ]
        return []

    def doubts(self) -> list[str]:
        unbounded = (
            "No finite maximum-likelihood estimate exists: a component's counts vary no more "
            "than a multinomial's, so its precision is infinite. This is the MAP estimate "
            "instead; family='multinomial' may suit the table."
        )
        return [unbounded] * (self.estimate.unbounded and not self.collapsed) + self.failures()

    def refit(self, table: Table, rng: np.random.Generator) -> "PointFit":
        if self.collapsed:
            raise DataError("A collapsed fit is never scored.")
        family = self.family.for_rows(table)
        return self.model.estimate_on(family, table, rng, self.method, _REFIT_STARTS)

    def beside(self, posterior: Any) -> dict[str, pd.DataFrame]:
        """Give also the "map" estimate that this one leads to, under the posterior's prior."""
        if self.method == "variational":
            return {}
        estimator = Estimator("map", posterior.model.pseudo_rows)
        own = Likelihood.of(posterior.family, posterior.table)
        memberships = np.asarray(self.predict_proba()).T.copy()
        mode = estimator.mode_near(own, own.rows.accumulate(memberships))
        estimate = estimator.finish(own, Search([mode], 1, 1))
        nearby = replace(self, model=posterior.model, family=posterior.family, estimate=estimate)
        return {"em": self._aligned(posterior), "map": nearby._aligned(posterior)}

    def _aligned(self, posterior: Any) -> pd.DataFrame:
        """Return the summary with its components numbered as the posterior's are."""
        some = self.table.take(slice(None, None, -(-self.table.n_rows // _ROWS_TO_ALIGN)))
        shared = np.sqrt(self.predict_proba(some)).T @ np.sqrt(posterior.predict_proba(some))
        order, summary = assign(-shared[None])[0], self.summary()
        labels = (labels_of(self.family, name, self.k) for name in self.standard_errors)
        source = np.concatenate([np.reshape(each, (self.k, -1))[order].ravel() for each in labels])
        return summary.loc[source].set_axis(summary.index)

    def sections(self) -> Sections:
        trace = Plot(partial(self.plot, "trace"), "EM's objective along the winning run.", 1.8)
        return super().sections() | ({"Convergence": [trace]} if len(self.trace) > 2 else {})

    def methods(self) -> list[str]:
        search = f" from {self.starts} starts, refined by split-and-merge" * (self.starts > 1)
        how = {
            "ml": f"Maximum-likelihood estimates were found by EM{search}.",
            "map": f"Maximum a posteriori estimates were found by EM{search}.",
            "variational": "A point estimate was found by variational EM.",
        }
        return [*super().methods(), how[self.method]]

    def call(self) -> tuple[str, dict[str, Any]]:
        options: dict[str, Any] = {"starts": self.starts} if self.starts > 1 else {}
        options |= {"estimate": "map"} if self.method == "map" else {}
        return "fit_em", {"seed": self.seed, **options}

    def to_tree(self) -> tuple[Any, dict[str, Any]]:
        import xarray as xr

        from bayesdir.results.storage import by_name, coordinates

        estimate = dict(vars(self.estimate))
        states = {"estimate": estimate.pop("state"), "predictive": estimate.pop("predictive")}
        groups = {name: by_name(self.family, state) for name, state in states.items()}
        groups["estimate"]["at_zero"] = ("component", "part"), estimate.pop("at_zero")
        groups["estimate"]["trace"] = "iteration", estimate.pop("trace")
        tree = xr.DataTree.from_dict(groups | {"coordinates": coordinates(states)})
        return tree, self._family_record() | {"estimate": estimate}

    @classmethod
    def from_tree(cls, tree: Any, record: dict[str, Any], **common: Any) -> Self:
        from bayesdir.results.storage import read_mixtures

        family = cls._family_of(record, common["table"])
        estimate = Estimate(
            state=read_mixtures(tree, "estimate", family),
            predictive=read_mixtures(tree, "predictive", family),
            **{name: tree["estimate"][name].values for name in ("at_zero", "trace")},
            **record["estimate"],
        )
        return cls(estimate=estimate, family=family, **common)

    def if_finite(self) -> Self:
        """Return the fit, unless one component was asked for and it has no finite estimate."""
        if self.k == 1 and self.estimate.unbounded:
            raise NoFiniteEstimate(self._no_estimate())
        return self

    def _no_estimate(self) -> str:
        cause = {
            "counts": "the counts vary no more than a multinomial's. Use family='multinomial'",
            "proportions": "there is one row, or the rows (on a tree, a split's shares) do not "
            "vary. Add rows that differ, merge parts in a fixed ratio",
            "real": "the rows are too few, or a column follows from the others. Drop a column",
        }[self.table.kind]
        return (
            f"No finite maximum-likelihood estimate exists: {cause}, or let the prior decide with "
            "fit_mcmc."
        )
