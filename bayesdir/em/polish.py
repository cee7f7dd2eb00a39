"""The last stretch of a climb, by quasi-Newton steps with the labels summed out."""

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.loop import Run, climb
from bayesdir.em.objective import Objective

MOST_NEWTON_PARAMETERS = 150  # beyond this a Hessian costs more than the EM steps it saves
_ROUNDS, _STEPS_PER_HESSIAN, _MOST_CYCLES = 12, 12, 2000


def polish(
    objective: Objective, state: Floats, sample: Objective | None = None, tolerance: float = 1e-9
) -> Run:
    """Climb from one state to the optimum. `sample` is a cheaper stand-in for the Hessian."""
    rows = objective.rows
    tolerance = max(tolerance * rows.unit, 1e-12 * rows.total_weight)
    trace: list[float] = []
    small = state.size <= MOST_NEWTON_PARAMETERS and not rows.latent
    if small and len(state) > 1 and not objective.weights.may_be_empty:
        run = _newton(objective, state, sample or objective, tolerance)
        if run.converged or run.collapsed:
            return run
        state, trace = run.state, run.trace[:-1]
    slack = 1 if len(state) == 1 else 100
    (run,) = climb(objective, state[None], max(slack * tolerance, rows.resolution), _MOST_CYCLES)
    run.trace[:0] = trace
    return run


def inverse_root(information: Floats, floor: float) -> Floats:
    """Return A with A A' the inverse, after curvatures are made positive and at least `floor`."""
    scale = 1 / np.sqrt(np.abs(np.diag(information)) + floor)
    curvatures, axes = np.linalg.eigh(information * np.outer(scale, scale))
    root = scale[:, None] * axes
    return root / np.sqrt(np.maximum(np.abs(curvatures), floor * (root**2).sum(axis=0)))


def _newton(objective: Objective, state: Floats, sample: Objective, tolerance: float) -> Run:
    """BFGS from the observed information, until the Newton decrement is below the tolerance."""
    value, slope, statistics = _evaluate(objective, state)
    run = Run(state, statistics, [value])
    for _ in range(_ROUNDS):
        root = inverse_root(sample.information(run.state), 1e-8 * objective.rows.unit)
        inverse = root @ root.T
        for _ in range(_STEPS_PER_HESSIAN if sample is objective else 4 * _STEPS_PER_HESSIAN):
            direction = inverse @ slope
            run.converged = bool(direction @ slope < 2 * tolerance)
            run.collapsed = bool(
                objective.collapsed(run.state[None], run.statistics[None, :, 0]).any()
            )
            if run.converged or run.collapsed:
                return run
            step = direction / max(1.0, np.abs(direction).max())
            for _ in range(6):
                trial = run.state + np.append(0, step).reshape(state.shape)
                trial[:, 1:] = np.clip(trial[:, 1:], *objective.family.bounds)
                value, new_slope, statistics = _evaluate(objective, trial)
                if value >= run.value:
                    break
                step /= 4
            else:
                return run
            change, slope = slope - new_slope, new_slope
            run.state, run.statistics = trial, statistics
            run.trace.append(value)
            if (bend := step @ change) > 0:
                pushed = inverse @ change
                cross = np.outer(pushed - (1 + change @ pushed / bend) / 2 * step, step) / bend
                inverse -= cross + cross.T
    return run


def _evaluate(objective: Objective, state: Floats) -> tuple[float, Floats, Floats]:
    value, gradient, statistics = objective.differentiate(state[None])
    return float(value[0]), gradient.ravel()[1:], statistics[0]
