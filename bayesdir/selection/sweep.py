"""One family's fits for rising k, and the judgement of whether more could still win."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayesdir.arrays import Seed
from bayesdir.em.search import STARTS
from bayesdir.families import Family
from bayesdir.models.mixture import Mixture
from bayesdir.results.point import PointFit
from bayesdir.selection.result import Selection, criteria_of
from bayesdir.tables import Table
from bayesdir.workflow.validation import Folds, cross_validate

FIRST_KS, LARGEST_K = range(1, 9), 60
_FEW_STARTS, _MANY_STARTS, _OUT_OF_REACH = 4, 60, 5.0
_PATIENCE = 2  # values of k past the best, since the score is rough in k
_WIDE = 1000  # parameters: such a component costs so much that the score has one dip
_HORIZON = 6  # gains shrink as k grows, so this many times the latest bounds what is left


@dataclass
class Sweep:
    """`ks` are the numbers of components to try, or None for as many as pay."""

    model_of: Callable[[int], Mixture]
    family: Family
    table: Table
    ks: list[int] | None
    criterion: str
    seed: Seed
    estimate: str | None
    folds: Folds | None
    margin: float
    fits: dict[int, PointFit] = field(default_factory=dict)
    rows: dict[int, dict] = field(default_factory=dict)

    @property
    def selection(self) -> Selection:
        """The fits so far."""
        table = pd.DataFrame(self.rows.values()).set_index("k")
        return Selection(table, self.fits, self.criterion, self.margin)

    def _scores(self, name: str) -> np.ndarray:
        scores = [np.inf if row["collapsed"] else row[name] for row in self.rows.values()]
        return np.nan_to_num(scores, nan=np.inf, posinf=np.inf)

    @property
    def _best(self) -> int:
        return int(self._scores(self.criterion).argmin())

    @property
    def score(self) -> float:
        """What families are ranked by, at the best k: the other criteria charge for no tree."""
        return float(self.scores[self._best])

    @property
    def scores(self) -> np.ndarray:
        """The same for each k that was tried."""
        return self._scores("cv" if self.criterion == "cv" else "laplace")

    def fewest(self, score: float) -> int:
        """Return the fewest components that reach a score, or the criterion's own choice."""
        reach = (k for k, own in zip(self.fits, self.scores, strict=True) if own <= score)
        return next(reach, self.selection.k) if self.margin else self.selection.k

    def next_k(self, thorough: bool) -> int | None:
        """Return the k to try next. A `thorough` sweep tries all its ks, or at least 1 to 8."""
        tried = len(self.fits)
        if self.ks is not None:
            return self.ks[tried] if tried < len(self.ks) else None
        most = min(max(1, int(self.table.n_rows / max(self.family.fewest_rows, 1))), LARGEST_K)
        wide = self.family.size > _WIDE
        thorough, patience = thorough and not wide, 1 if wide else _PATIENCE
        enough = tried and (
            max(FIRST_KS[-1], self._best + 2) if thorough else self._best + 1 + patience
        )
        return tried + 1 if tried < min(enough or 1, most) else None

    def may_reach(self, score: float) -> bool:
        """Say whether more components could bring this family's score down to that."""
        if len(self.fits) < 2 or self.score <= score:
            return True
        scores = self.scores[-_PATIENCE - 1 :]
        with np.errstate(invalid="ignore"):
            gain = np.nan_to_num(-np.diff(scores), posinf=0.0, neginf=0.0).max()
        return bool(self.score - _HORIZON * gain <= score)

    def fit(self, k: int) -> None:
        """Search lightly once the criterion is far past its best.

        Search harder if a smaller mixture fits better, which proves that an optimum was missed.
        """

        def search(starts: int) -> PointFit:
            return self.model_of(k).estimate_on(
                self.family, self.table, self.seed, self.estimate, starts
            )

        scores = self._scores(self.criterion)
        scores = scores[np.isfinite(scores)]
        fit = search(
            _FEW_STARTS if len(scores) and scores[-1] > scores.min() + _OUT_OF_REACH else STARTS
        )
        smaller = [each.log_likelihood for each in self.fits.values() if not each.collapsed]
        if (
            fit.method == "ml"
            and not fit.collapsed
            and fit.log_likelihood < max(smaller, default=-np.inf)
        ):
            again = search(_MANY_STARTS)
            fit = again if again.converged and again.log_likelihood > fit.log_likelihood else fit
        self.fits[k], self.rows[k] = fit, criteria_of(fit, **({"cv": np.nan} if self.folds else {}))
        if self.criterion == "cv":
            self.validate(k)

    def validate(self, k: int) -> None:
        """Fill in one fit's cross-validated score."""
        if self.folds and np.isnan(self.rows[k]["cv"]):
            self.rows[k]["cv"] = -cross_validate(self.fits[k], self.folds, self.seed).elpd
