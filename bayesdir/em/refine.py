"""Split-and-merge refinement (after Ueda et al. 2000): move a component to where it is needed."""

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.loop import Run
from bayesdir.em.objective import Objective
from bayesdir.em.starts import Points, soften
from bayesdir.families import Rows

_MERGES, _MOST_SPLITS = 2, 8


def rearrangements(
    objective: Objective, rows: Rows, points: Points, run: Run, rng: np.random.Generator
) -> Floats:
    """Return the statistics (candidates, k, width) of mixtures one merge and one split away.

    The merged pair is one that overlaps, or one with the lightest component. The freed component
    takes half of another, the core of another, or the rows that are fitted worst.
    """
    k = len(run.state)
    density, memberships = rows.posterior(objective.coefficients(run.state[None])[0])
    pairs = _pairs_to_merge(objective, run, memberships * np.sqrt(rows.weights))
    groups = np.concatenate([memberships, [memberships[a] + memberships[b] for a, b in pairs]])
    whole = rows.accumulate(groups)
    side, core = _halves(points, groups, rng)
    half, inner = rows.accumulate(groups * side), rows.accumulate(groups * core)
    worst = rows.accumulate(_worst_fitted(points, density, rng)[None])[0]

    candidates = []
    for rank, (a, b) in enumerate(pairs):
        others = [j for j in range(k) if j not in (a, b)]
        worthwhile = _by_split_gain(objective, whole, half, others)
        splits = [(j, half[j]) for j in [k + rank, *worthwhile]]
        if rank == 0:
            splits += [(j, inner[j]) for j in [k, *worthwhile[:2]]]
        for j, piece in splits:
            kept = [whole[i] for i in [*others, k + rank] if i != j]
            candidates.append([*kept, piece, whole[j] - piece])
        candidates.append([*whole[[*others, k + rank]], worst])
    return soften(np.array(candidates))


def _pairs_to_merge(objective: Objective, run: Run, memberships: Floats) -> list[tuple[int, int]]:
    overlap = memberships @ memberships.T
    scale = np.sqrt(np.diag(overlap)) + 1e-300
    overlap = overlap / scale / scale[:, None] - 2 * np.eye(len(scale))
    first, second = np.triu_indices(len(scale), 1)
    closest = np.argsort(-overlap[first, second])[:_MERGES]
    sizes = run.statistics[:, 0]
    collapsed = objective.collapsed(run.state[None], sizes[None])[0]
    weakest = int(np.argmin(np.where(collapsed, -1, sizes)))
    partner = int(overlap[weakest].argmax())
    pairs = [(int(first[i]), int(second[i])) for i in closest]
    return list(dict.fromkeys([*pairs, (min(weakest, partner), max(weakest, partner))]))


def _halves(points: Points, groups: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Cut each group across a long axis, and into a core and a shell."""
    centres = points.means(groups)
    directions = rng.standard_normal(centres.shape)
    for step in range(4):
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300
        offsets = points.project(directions) - np.vecdot(directions, centres)[:, None]
        if step < 3:
            directions = points.rows.accumulate(groups * offsets)[:, 1:]
    distances = points.square_distances(centres)
    weighted = groups * points.weights
    typical = np.vecdot(weighted, distances) / (weighted.sum(axis=1) + 1e-300)
    return offsets > 0, distances < 0.7 * typical[:, None]


def _by_split_gain(
    objective: Objective, whole: Floats, half: Floats, among: list[int]
) -> list[int]:
    """Return the components most worth splitting, by what a hard split gains for each row."""
    if len(among) <= _MOST_SPLITS:
        return sorted(among, key=lambda j: -whole[j, 0])
    family, layout = objective.family, objective.rows.layout
    pieces = soften(np.stack([half[among], whole[among] - half[among], whole[among]], axis=1))
    flat = pieces.reshape(-1, pieces.shape[-1])
    fit = np.vecdot(family.coefficients(family.maximize(flat, layout), layout), flat)
    gain = fit.reshape(-1, 3) @ [1, 1, -1] / (whole[among, 0] + 5 * objective.rows.unit)
    return [among[i] for i in np.argsort(-gain)[:_MOST_SPLITS]]


def _worst_fitted(points: Points, density: Floats, rng: np.random.Generator) -> Floats:
    """Mark the nearest neighbours of one of the rows of lowest density."""
    count = min(max(8, len(density) // 200), len(density) - 1)
    outlier = rng.choice(np.argpartition(density, count)[: max(count // 2, 1)])
    distances = points.square_distances(points.at([outlier]))[0]
    return (distances <= np.partition(distances, count)[count]).astype(float)
