"""The estimator inside scikit-learn's own machinery."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils.estimator_checks import check_estimator

import bayesdir as bd
from bayesdir.sklearn import MixtureEstimator
from benchmarks.workloads import mix, sparse_counts

X = mix(600, 6, 3)[0]


def test_a_clone_is_unfitted_and_fits_alike():
    fitted = MixtureEstimator(3, prior=bd.GammaPrior(1, 0.1), estimate="map").fit(X)
    copy = clone(fitted)
    with pytest.raises(NotFittedError):
        copy.predict(X)
    np.testing.assert_array_equal(copy.fit_predict(X), fitted.predict(X))
    assert pickle.loads(pickle.dumps(fitted)).score(X) == fitted.score(X)


def test_grid_search_over_a_pipeline_finds_k():
    amounts = X * np.random.default_rng(0).uniform(1, 50, (len(X), 1))
    pipeline = make_pipeline(Normalizer("l1"), MixtureEstimator())
    search = GridSearchCV(pipeline, {"mixtureestimator__n_components": [1, 2, 3]}, cv=KFold(3))
    assert search.fit(amounts).best_params_ == {"mixtureestimator__n_components": 3}
    assert search.score(amounts) == pytest.approx(bd.Mixture(3).fit_em(X).log_likelihood / len(X))


def test_memberships_of_sparse_counts_feed_a_classifier():
    counts, labels = sparse_counts(200, 40, 2, spread=1.5)
    pipeline = make_pipeline(MixtureEstimator(2), LogisticRegression()).fit(
        counts[:150], labels[:150]
    )
    assert pipeline.score(counts[150:], labels[150:]) > 0.95


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks_pass():
    check_estimator(MixtureEstimator(family="normal"))


def test_a_data_frame_is_still_matched_by_name():
    lake = bd.datasets.load("arctic_lake")
    fitted = MixtureEstimator(2).fit(lake)
    assert fitted.score(lake.iloc[:, ::-1].assign(site="a")) == pytest.approx(fitted.score(lake))
