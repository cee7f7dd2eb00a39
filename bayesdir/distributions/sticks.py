"""Between compositions and the fractions that break them off a stick."""

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.special.sums import sum_after
from bayesdir.special.variates import dirichlet_variates


def log_sticks(log_x: Floats) -> tuple[Floats, Floats]:
    """Return ln V and ln(1 - V), where V_j = x_j / (x_j + ... + x_last).

    `log_x` has shape (..., parts) and both results (..., parts - 1).
    """
    log_rest = np.logaddexp.accumulate(log_x[..., ::-1], axis=-1)[..., -2::-1]
    log_odds = log_x[..., :-1] - log_rest
    return -np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds)


def join_log_sticks(log_taken: Floats, log_left: Floats) -> Floats:
    """Invert `log_sticks`: the last part takes what is left."""
    log_x = np.zeros((*log_taken.shape[:-1], log_taken.shape[-1] + 1))
    np.cumsum(log_left, axis=-1, out=log_x[..., 1:])
    log_x[..., :-1] += log_taken
    return log_x


def stick_pairs(values: Floats) -> Floats:
    """Pair each part but the last with the sum of those after it: (..., parts - 1, 2)."""
    return np.stack([values, sum_after(values)], axis=-1)[..., :-1, :]


def break_sticks(pairs: Floats, size: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Return the logs of the parts broken off by independent Beta(pairs[..., j, :]) fractions."""
    fractions = dirichlet_variates(pairs, size, rng, logs=True)
    return join_log_sticks(fractions[..., 0], fractions[..., 1])
