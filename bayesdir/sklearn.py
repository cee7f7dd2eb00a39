"""A scikit-learn estimator over `Mixture.fit_em`. It needs the sklearn extra."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesdir.arrays import Floats, Ints
from bayesdir.em.distributed import is_dask
from bayesdir.em.search import STARTS
from bayesdir.errors import NoFiniteEstimate, warn
from bayesdir.models.mixture import Mixture

try:
    from sklearn.base import BaseEstimator, DensityMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'bayesdir.sklearn needs scikit-learn. In a clone of bayesdir, run: pip install ".[sklearn]"'
    ) from error


class MixtureEstimator(DensityMixin, TransformerMixin, BaseEstimator):
    """A mixture for `Pipeline`, `GridSearchCV` and `clone`.

    `score` is the mean log density and `transform` gives the memberships, (rows, n_components).
    After `fit`, `fit_` is the `PointFit`; the other arguments are those of `Mixture`.
    Where maximum likelihood has no finite estimate, it warns and gives the MAP estimate.

    >>> import bayesdir as bd
    >>> MixtureEstimator(2).fit(bd.datasets.load("arctic_lake")).weights_.round(2)
    array([0.67, 0.33])
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        family: str = "auto",
        prior: Any = None,
        zeros: str = "auto",
        estimate: str | None = None,
        n_init: int = STARTS,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.family = family
        self.prior = prior
        self.zeros = zeros
        self.estimate = estimate
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the mixture to the rows of X. y is ignored."""
        rows = self._checked(X, reset=True)
        model = Mixture(self.n_components, self.family, self.prior, self.zeros)
        fit_em = partial(model.fit_em, rows, self.random_state, sample_weight, starts=self.n_init)
        try:
            self.fit_ = fit_em(estimate=self.estimate)
        except NoFiniteEstimate:  # a search over folds and settings must be able to go on
            warn("No finite maximum-likelihood estimate exists. This is the MAP estimate instead.")
            self.fit_ = fit_em(estimate="map")
        self.weights_, self.params_, self.converged_ = (
            self.fit_.weights,
            self.fit_.params,
            self.fit_.converged,
        )
        return self

    def _checked(self, X: Any, reset: bool = False) -> Any:
        """Hold arrays to scikit-learn's rules. Named columns are left to the fit's own reading."""
        named = hasattr(X, "columns") or (not reset and hasattr(self, "feature_names_in_"))
        if named or is_dask(X):
            return validate_data(self, X, skip_check_array=True) if reset else X
        return validate_data(self, X, reset=reset, accept_sparse=self.family != "normal" and "csr")

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.fit_

    def predict(self, X: Any) -> Ints:
        """Return each row's most probable component."""
        return np.asarray(self._fitted().predict(self._checked(X)))

    def fit_predict(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Ints:
        """Fit, and return each row's most probable component."""
        return self.fit(X, y, sample_weight).predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of belonging to each component."""
        return np.asarray(self._fitted().predict_proba(self._checked(X)))

    def transform(self, X: Any) -> Floats:
        """Return the memberships, as features for a later step."""
        return self.predict_proba(X)

    def score_samples(self, X: Any) -> Floats:
        """Return the log density of each row."""
        return np.asarray(self._fitted().score_samples(self._checked(X)))

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean log density of the rows."""
        return float(
            np.average(
                self.score_samples(X),
                weights=None if sample_weight is None else np.asarray(sample_weight),
            )
        )

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats | pd.DataFrame:
        """Draw rows from the fitted mixture."""
        return self._fitted().sample(n_samples, random_state)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`."""
        return np.array([f"component{j}" for j in range(self._fitted().k)], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.family != "normal"
        tags.input_tags.positive_only = self.family != "normal"
        return tags
