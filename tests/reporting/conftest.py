import warnings

import numpy as np
import pandas as pd
import pytest

import bayesdir as bd


@pytest.fixture(scope="session")
def awkward_names():
    return ["<script>", "=1+1", "$x_{", '"><img src=x>']


@pytest.fixture(scope="session")
def table(awkward_names):
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.dirichlet([20, 5, 3, 6], 60), rng.dirichlet([4, 9, 12, 6], 30)])
    return pd.DataFrame(rows, columns=awkward_names)


@pytest.fixture(scope="session")
def selection(table):
    return bd.select_k(table, range(1, 4), folds=None)


@pytest.fixture(scope="session")
def post(table):
    """A posterior with too few draws to pass as converged."""
    with warnings.catch_warnings(action="ignore", category=bd.FitWarning):
        return bd.Mixture(2).fit_mcmc(table, draws=50, chains=2, cores=1)


@pytest.fixture(scope="session")
def full_report(tmp_path_factory, selection, post):
    with warnings.catch_warnings(action="error"):
        return bd.report(tmp_path_factory.mktemp("report") / "full.html", selection, post)
