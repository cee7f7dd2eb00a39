"""Posterior modes with ever more components, for models that choose their own number."""

import numpy as np

from bayesdir.em.criteria import laplace
from bayesdir.em.loop import Run
from bayesdir.em.objective import Objective
from bayesdir.em.search import search
from bayesdir.families.base import Values

_STARTS = 4  # neighbouring k make up for one that is missed
_PATIENCE, _REACH = 2, 1.3  # the evidence is rough in k, so go this far past the best


def forward_search(
    objective: Objective, values: Values, most: int, rng: np.random.Generator
) -> list[Run]:
    """Return one mode for each k until the evidence stops rising, best evidence first."""
    scored: list[tuple[bool, float, Run]] = []
    k = 1
    while k <= most and (not scored or k <= _PATIENCE + _REACH * len(scored[0][2].state)):
        run = search(objective, values, k, rng, _STARTS).optima[0]
        scored.append((run.collapsed, laplace(objective, run), run))
        scored.sort(key=lambda entry: entry[:2])
        k += 1 + k // 12
    return [run for _, _, run in scored]
