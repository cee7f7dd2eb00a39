"""Split-and-merge refinement (after Ueda et al. 2000): move a component to where it is needed."""

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.loop import Run
from bayesdir.em.objective import Objective
from bayesdir.em.starts import Points, marks, soften

# Candidates of each kind in a turn. They race in one batch, so a few dozen cost little.
_MERGES, _MOST_SPLITS, _PERTURBATIONS, _RELOCATIONS = 2, 8, 4, 16
_CROSSINGS, _TRANSFERS_EACH = 12, 4
_FEW_ROWS = 5  # about the least that EM can grow a component from
_HOPELESS = 2.0  # nats a row: a candidate that starts this far behind never catches up


def rearrangements(
    objective: Objective, points: Points, run: Run, rng: np.random.Generator
) -> Floats:
    """Return the states (candidates, k, 1 + size) of mixtures one merge and one split away.

    The merged pair is one that overlaps, or one with the lightest component. The freed component
    takes half of another, the core of another, or the rows that are fitted worst.
    """
    k, rows = len(run.state), objective.rows
    density, memberships = objective.likelihood.posterior(objective.mixture(run.state))
    pairs = _pairs_to_merge(objective, run, memberships * np.sqrt(rows.weights))
    groups = np.concatenate([memberships, [memberships[a] + memberships[b] for a, b in pairs]])
    side, core = _halves(points, groups, rng)
    worst = _worst_fitted(points, density, rng)
    whole, half, inner = (rows.accumulate(groups * share) for share in (1, side, core))
    cuts = half, whole - half, inner, whole - inner
    pieces = np.concatenate([whole, *cuts, rows.accumulate(worst[None])])
    states, scores = _fit_each(objective, pieces)
    # The worst rows stay in their components too, so only their gain counts.
    scores[-1] -= worst @ (rows.weights * (density - objective.likelihood.base))

    places = np.arange(len(states) - 1).reshape(-1, len(groups)).T
    halves, shells = places[:, 1:3], places[:, 3:]
    gain = (scores[halves].sum(axis=1) - scores[: len(groups)]) / (
        whole[:, 0] + _FEW_ROWS * rows.unit
    )
    candidates = []
    for merged, pair in enumerate(pairs, k):
        kept = [merged, *sorted(set(range(k)) - set(pair), key=lambda j: -gain[j])]
        splits = [(j, halves[j]) for j in kept[: 1 + _MOST_SPLITS]]
        splits += [(j, shells[j]) for j in kept[:3] if merged == k]
        candidates += [[*(i for i in kept if i != j), *cut] for j, cut in splits]
        candidates.append([*kept, -1])
    behind = scores[:k].sum() - scores[candidates].sum(axis=1)
    hopeful = ~(behind > _HOPELESS * rows.total_weight) | run.collapsed
    # Halving a merged pair often just gives the pair again.
    change = np.abs(marks(pieces[candidates]) - marks(pieces[:k])).max(axis=1)
    return states[np.array(candidates)[hopeful & (change > 1e-9 * rows.total_weight)]]


def is_entrenched(objective: Objective, run: Run, density: Floats) -> bool:
    """Say whether no cluster too rare for the objective's sample could pay for a merge.

    `density` is that of all the rows. Such a cluster would be among the worst hundredth of them.
    """
    (first, second), statistics = np.triu_indices(k := len(run.state), 1), run.statistics
    if run.collapsed or k > _MOST_SPLITS:
        return False
    pieces = np.concatenate([statistics, statistics[first] + statistics[second]])
    scores = _fit_each(objective, pieces)[1]
    loss = (scores[first] + scores[second] - scores[k:]).min() / objective.rows.total_weight
    if not loss > _HOPELESS:
        return False
    worst = np.partition(density, count := len(density) // 100)[:count]
    return bool(2 * np.sum(density.max() - worst) < loss * len(density))


def relocations(objective: Objective, points: Points, run: Run, rng: np.random.Generator) -> Floats:
    """Return states in which a light component has moved to some neighbours of a random row."""
    sizes, k, rows = run.statistics[:, 0], len(run.state), objective.rows
    distances = points.square_distances(points.at(rng.integers(len(rows), size=_RELOCATIONS)))
    counts = np.geomspace(_FEW_ROWS, max(len(rows) / (2 * k), _FEW_ROWS), _RELOCATIONS)
    counts = counts.clip(max=len(rows) - 1)
    radii = np.sort(distances, axis=1)[np.arange(_RELOCATIONS), counts.astype(int)]
    pieces = rows.accumulate((distances <= radii[:, None]) / 2)
    moved = np.argmin(sizes / rng.standard_exponential((_RELOCATIONS, k)) ** 2, axis=1)
    states = np.repeat(run.state[None], _RELOCATIONS, axis=0)
    states[np.arange(_RELOCATIONS), moved] = objective.maximize(soften(pieces, 1e-4)[None])[0]
    return states


def perturbations(objective: Objective, run: Run, rng: np.random.Generator) -> Floats:
    """Return states fitted to random halves of the rows, where components have few for their size.

    There each row pulls its component towards itself, and EM never moves it.
    """
    if 2 * run.state.size < len(rows := objective.rows):
        return np.empty((0, *run.state.shape))
    memberships = objective.likelihood.posterior(objective.mixture(run.state))[1]
    shares = rng.random((_PERTURBATIONS, len(rows))) < 0.5
    statistics = np.array([rows.accumulate(memberships * (share + 1e-3)) for share in shares])
    return objective.maximize(soften(2 * statistics, 0.1))


def crossings(objective: Objective, run: Run, other: Run, rng: np.random.Generator) -> Floats:
    """Return states that take each component from one run, or its counterpart from the other.

    With many components, one run is right in some places and the other elsewhere.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    first, second = (
        objective.likelihood.posterior(objective.mixture(each.state))[1] for each in (run, other)
    )
    overlap = np.sqrt(first) @ np.sqrt(second).T
    overlap /= np.sqrt(np.outer(first.sum(axis=1), second.sum(axis=1))) + 1e-300
    counterparts = other.state[linear_sum_assignment(overlap, maximize=True)[1]]
    return np.where(rng.random((_CROSSINGS, len(overlap), 1)) < 0.5, run.state, counterparts)


def transfers(objective: Objective, run: Run) -> Floats:
    """Return states in which a component takes half, or nearly all, of one that it overlaps."""
    roots = np.sqrt(objective.likelihood.posterior(objective.mixture(run.state))[1])
    takers, givers = np.nonzero(~np.eye(k := len(roots), dtype=bool))
    closest = np.argsort(-(roots @ roots.T)[takers, givers])[: _TRANSFERS_EACH * k]
    flows = (np.eye(k)[takers] - np.eye(k)[givers])[closest, :, None]
    moved = flows * run.statistics[givers[closest], None]
    return objective.maximize(run.statistics + np.concatenate([0.5 * moved, 0.9 * moved]))


def _fit_each(objective: Objective, pieces: Floats) -> tuple[Floats, Floats]:
    """Return a component for each piece, and the log-likelihood of its rows with their labels."""
    states = objective.maximize(soften(pieces)[None])[0]
    theta, sizes = states[:, 1:].copy(), pieces[:, 0]
    fit = objective.likelihood.score(theta, pieces)
    return states, fit + sizes * (states[:, 0] - np.log(objective.rows.total_weight))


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


def _worst_fitted(points: Points, density: Floats, rng: np.random.Generator) -> Floats:
    """Mark the nearest neighbours of one of the rows of lowest density."""
    count = min(max(8, len(density) // 200), len(density) - 1)
    outlier = rng.choice(np.argpartition(density, count)[: max(count // 2, 1)])
    distances = points.square_distances(points.at([outlier]))[0]
    return (distances <= np.partition(distances, count)[count]).astype(float)
