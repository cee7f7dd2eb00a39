"""Wald errors from the observed information."""

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.objective import Objective
from bayesdir.families.base import Parameters
from bayesdir.special.differences import jacobian

MOST_PARAMETERS = 3000
_MOST_SECONDS = 3.0  # by the cost model, for a pass at each coordinate; the errors take ten


def standard_errors(objective: Objective, state: Floats, quantities: Parameters) -> Parameters:
    """Return the error of the weights and of the family's `quantities`, by the delta method.

    Directions that the data say nothing about, such as an alpha at zero, are held fixed. All
    errors are NaN if the state is no strict maximum, or has over MOST_PARAMETERS entries.
    """
    family, (k, width) = objective.family, state.shape
    errors = {name: np.full(value.shape, np.nan) for name, value in quantities.items()}
    dear = objective.rows.latent and state.size * k * objective.rows.seconds > _MOST_SECONDS
    if state.size > MOST_PARAMETERS or dear:
        return errors
    information = objective.on(objective.rows.sharpened()).information(state)
    free = np.flatnonzero(np.diag(information) > 1e-4 * objective.rows.unit)
    try:
        root = np.linalg.inv(np.linalg.cholesky(information[np.ix_(free, free)])).T
    except np.linalg.LinAlgError:
        return errors
    spread = np.zeros((k, width, len(free)))
    spread.reshape(state.size, -1)[1 + free] = root

    weights = np.exp(state[:, 0])
    errors["weights"] = weights * np.linalg.norm(spread[:, 0] - weights @ spread[:, 0], axis=1)
    names = [name for name in quantities if name != "weights"]

    def flattened(theta: Floats) -> Floats:
        values = family.parameters(theta) | family.derived(theta)
        return np.concatenate([values[name].reshape(len(theta), -1) for name in names], axis=1)

    ends = np.cumsum([quantities[name][0].size for name in names])[:-1]
    for j in range(k):
        own = np.linalg.norm(jacobian(flattened, state[j, 1:]).T @ spread[j, 1:], axis=1)
        for name, piece in zip(names, np.split(own, ends), strict=True):
            errors[name][j] = piece.reshape(quantities[name][j].shape)
    return errors
