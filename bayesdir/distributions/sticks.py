"""Between compositions and the fractions that break them off a stick."""

import numpy as np

from bayesdir.arrays import Floats


def log_sticks(log_x: Floats) -> tuple[Floats, Floats]:
    """Return ln V and ln(1 - V), where V_j = x_j / (x_j + ... + x_last).

    `log_x` has shape (..., parts) and both results (..., parts - 1).
    """
    log_rest = np.logaddexp.accumulate(log_x[..., ::-1], axis=-1)[..., -2::-1]
    log_odds = log_x[..., :-1] - log_rest
    return -np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds)
