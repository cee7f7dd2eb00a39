"""Hamiltonian trajectories in coordinates where the target is close to a standard normal."""

from collections.abc import Callable

import numpy as np

from bayesdir.arrays import Floats


def trajectory(
    density: Callable[[Floats], tuple[Floats, Floats]],
    start: Floats,
    step: Floats | float,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, Floats]:
    """Return each row's end point, the log density there, and its log acceptance ratio."""
    momentum = rng.standard_normal(start.shape)
    with np.errstate(all="ignore"):  # a trajectory that diverges is rejected below
        value, force = density(start)
        before, point = value - np.vecdot(momentum, momentum) / 2, start
        for turn in range(steps):
            momentum += (step if turn else step / 2) * force
            point = point + step * momentum
            value, force = density(point)
            if not value.max() > -np.inf and len(value) == 1:
                break
        momentum += step / 2 * force
        log_ratio = value - np.vecdot(momentum, momentum) / 2 - before
    return point, value, np.where(np.isfinite(log_ratio), log_ratio, -np.inf)
