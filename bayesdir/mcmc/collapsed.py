"""Move a process's partition and its base measure's spread, with tree components integrated out."""

import math
from typing import Any, cast

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.special import softmax

from bayesdir.arrays import Floats, Ints
from bayesdir.mcmc import lattice
from bayesdir.mcmc.lattice import Splits
from bayesdir.mcmc.partition_moves import (
    OWN,
    REDIVIDE,
    SHARED,
    SPLIT_OR_MERGE,
    Clusters,
    Table,
    add_tabulated,
    copy,
    run_moves,
)  # fmt: skip
from bayesdir.mcmc.state import Allocation, State, Target, accept
from bayesdir.mcmc.wide_splits import WideSplits
from bayesdir.special.jit import kernel

_MOST_CELLS = 12_000_000  # in the table, which then takes 100 MB
_MOST_ROWS = 2000  # larger clusters fall between the points of a lattice
_ROWS_PER_SPLIT = 50  # with more, clusters overlap, and summing the labels out mixes faster
_COARSE, _FINE = 64, 128  # points of a lattice
_TRUSTED = 0.5  # the share of moves that passes the second test, below which twice the points pay
# With each Gibbs sweep come tries at a split or merge, a redivision and a group's Gibbs step, which
# together cost about as much. So does laying the lattices.
_TRIES, _SECONDS_PER_CELL = np.array([20, 7, 10]), 4e-9
_MOST_SWEEPS, _SECONDS_PER_MOVE = 6, 0.05  # a default run then takes a minute for each chain
_FLOOR = -30.0  # under a split's likeliest point, so that float32 holds every product
_ROOT_TWO = math.sqrt(2)  # the scale of the log odds over that of each log share


class Collapsed:
    """The move for one table. `frame` places the lattices; any is exact, and a snug one is fast."""

    def __init__(self, target: Target, frame: Floats | None = None, points: int = _COARSE) -> None:
        family: Any = target.family
        prior, tree, centre = family.prior, family.tree, family.split_priors.centre
        binary, level = np.diff(tree.starts) == 2, family.split_priors.level
        self._paired = binary[tree.owners]
        odds = centre[self._paired].reshape(-1, 2) @ [1, -1]
        centres = np.array([odds, level[binary]])
        self._prior_scales = np.array([[_ROOT_TWO * prior.spread], [prior.precision_spread]])
        if frame is None:
            frame = np.array([0 * centres, self._prior_scales + 0 * centres])
        paired, others = self._amounts(target.likelihood)
        self.splits = Splits(
            paired, family.kind == "counts", centres, prior.dof, prior.precision_spread,
            prior.precision_dof, family.support, frame,
        )  # fmt: skip
        edges = np.append(0, np.diff(tree.starts)[~binary].cumsum())
        self.wide = WideSplits(others, edges, centre[~self._paired], level[~binary])
        shape, slots = (len(odds), points), target.weights.k + 1
        self.clusters = Clusters(
            np.empty(len(target.rows), np.int64), np.empty(slots, np.int64),
            np.empty((slots, 5, *shape)), np.empty((2, slots, *shape)), np.empty((2, slots)),
            np.empty((slots, *shape), np.float32), np.empty((slots, edges[-1])),
        )  # fmt: skip
        self._shifts = np.full(centres.shape, 0.5 / points)
        self.table = self._tabulate(_ROOT_TWO * prior.spread)
        sweep = _SECONDS_PER_CELL * self.table.logs.size + 5e-6 * len(target.rows)
        self.sweeps = int(np.clip(_SECONDS_PER_MOVE / sweep - 1, 1, _MOST_SWEEPS))
        self.seconds = (1 + self.sweeps) * sweep  # by the cost model
        self.passed = np.zeros(2)  # moves that passed the first test, and both

    @staticmethod
    def suits(target: Target) -> bool:
        """Say whether the components are mostly binary splits under Student priors, on few rows."""
        family: Any = target.family
        if family.spread is None or family.size > family.tree.n_branches:
            return False
        binary = int(np.count_nonzero(np.diff(family.tree.starts) == 2))
        if 2 * binary < family.tree.n_splits:
            return False
        most = min(_MOST_ROWS, _ROWS_PER_SPLIT * binary, _MOST_CELLS / (binary * _FINE))
        return 1 < len(target.rows) <= most

    def _amounts(self, likelihood: Any) -> tuple[Floats, Floats]:
        amounts = likelihood.family.by_branch(likelihood.rows)
        paired, others = (amounts.compress(own, axis=1) for own in (self._paired, ~self._paired))
        return np.ascontiguousarray(paired).reshape(len(paired), -1, 2), others.copy()

    def _tabulate(self, scale: float) -> Table:
        points, logs = self.clusters.points[-1], self.clusters.logs[SHARED, -1]
        lattice.lay(self.splits, self._shifts, scale, points, logs)
        table = np.empty((len(self.splits.amounts), *logs.shape), np.float32)
        for row, out in enumerate(table):
            own = np.where(logs > -np.inf, 0.0, logs)
            lattice.add_row(self.splits, row, 1.0, points, own)
            out[:] = np.maximum(own - own.max(axis=1, keepdims=True), _FLOOR)
        values, informative = np.exp(table), self.splits.amounts.any(axis=2)
        return Table(table, values, informative, *_groups(values, softmax(logs, axis=1)))

    def positions(self, theta: Floats) -> Floats:
        """Return the tilts and levels of the binary splits, (components, 2, splits)."""
        left, right = theta[:, self._paired].reshape(len(theta), -1, 2).transpose(2, 0, 1)
        both = np.stack([left - right, np.logaddexp(left, right)], axis=1)
        return np.ascontiguousarray(both - self.splits.centres)

    def refitted(self, target: Target, theta: Floats, sizes: Floats) -> "Collapsed":
        """Return the move for clusters like these, with finer lattices if it was often misled."""
        first, second = self.passed
        points = _FINE if second < _TRUSTED * first else self.table.logs.shape[2]
        return Collapsed(target, self.frame_around(theta, sizes), points)

    def frame_around(self, theta: Floats, sizes: Floats) -> Floats:
        """Return the frame that suits clusters like these."""
        positions = self.positions(theta)
        middle = np.average(positions, axis=0, weights=sizes)
        variance = np.average((positions - middle) ** 2, axis=0, weights=sizes)
        return np.array([middle, np.sqrt(variance + self._prior_scales**2 / 16)])  # for new ones

    def move(self, target: Target, state: State, rng: np.random.Generator) -> State:
        """Return a new labelled state, whose weights and empty components must be redrawn."""
        labels, statistics, likelihood = state.allocation
        splits, wide, clusters = self.splits, self.wide, self.clusters
        if not target.rows.exact:
            paired, others = self._amounts(likelihood)
            splits, wide = splits._replace(amounts=paired), wide._replace(amounts=others)
        slots, theta = np.flatnonzero(statistics[:, 0]), state.theta.copy()
        clusters.labels[:] = np.searchsorted(slots, labels)
        clusters.sizes[:] = np.bincount(clusters.labels, minlength=len(clusters.sizes))
        clusters.wide[: len(slots)] = theta[slots][:, ~self._paired]
        scale, positions = _ROOT_TWO * target.spread_of(state), self.positions(theta[slots])
        for slot, position in enumerate(positions):
            rows = np.flatnonzero(clusters.labels == slot)
            for _ in range(_MOST_SWEEPS if self.sweeps == _MOST_SWEEPS else 1):  # if it is cheap
                position[:] = lattice.slide(splits, rows, position, scale, rng)
        _open_own(splits, clusters, lattice.shifts_through(splits, positions), scale)
        if target.family.learns_spread:
            scale = self._walk_scale(target.family, len(slots), scale, rng)
            state = state.changed(spread=scale / _ROOT_TWO)
        theta[slots] = self._drawn(rng)

        _open_shared(splits, self.table, clusters, self._shifts, scale)
        # In a random order the moves together are reversible, so they can be undone as one.
        count = len(labels)
        *tries, regroupings = self.sweeps * np.minimum(_TRIES, 1 + count // 6)
        groups = count + rng.integers(len(self.table.groups), size=regroupings)
        steps = np.tile(np.arange(count), self.sweeps), np.repeat([SPLIT_OR_MERGE, REDIVIDE], tries)
        moves = rng.permutation(np.concatenate([*steps, groups]))
        self.passed += run_moves(
            moves, splits, wide, self.table, clusters, state.concentration, scale, rng
        )
        used, weights = np.flatnonzero(clusters.sizes), cast(Any, target.weights)
        slots = weights.seat(clusters.sizes[used], state.concentration, state, rng)
        if slots is None:
            return state.changed(theta=theta)
        theta[slots] = self._drawn(rng)
        labels = slots[np.searchsorted(used, clusters.labels)]
        return state.changed(theta=theta, allocation=Allocation.of(likelihood, labels, weights.k))

    def _drawn(self, rng: np.random.Generator) -> Floats:
        """Return ln alpha for each cluster, drawn on its own lattices."""
        clusters, slots = self.clusters, np.flatnonzero(self.clusters.sizes)
        chosen = [lattice.choose(clusters.points[j], clusters.logs[OWN, j], rng) for j in slots]
        odds, precision = np.swapaxes(chosen + self.splits.centres, 0, 1)
        pairs = precision[..., None] - np.logaddexp(0, odds[..., None] * [-1, 1])
        theta = np.empty((len(slots), len(self._paired)))
        theta[:, self._paired] = pairs.reshape(len(slots), -1)
        theta[:, ~self._paired] = clusters.wide[slots]
        return theta

    def _walk_scale(self, family: Any, count: int, scale: float, rng: np.random.Generator) -> float:
        """Take random-walk steps in the log of the tilts' scale, with the points summed out."""
        clusters, dof = self.clusters, self.splits.dof
        logs, evidences = clusters.logs[OWN, :count], clusters.evidences[OWN, :count]

        def log_rest(scale: float) -> float:
            wide = self.wide.log_prior(clusters.wide[:count], scale / _ROOT_TWO, dof)
            return family.log_spread_prior(scale / _ROOT_TWO) + wide

        for step in rng.standard_normal(3) * min(4 / math.sqrt(logs[..., 0].size), 1):
            new = scale * math.exp(step)
            moved = [
                lattice.rescale(dof, scale, new, points[lattice.TILT], own)
                for points, own in zip(clusters.points, logs, strict=False)
            ]
            after = [lattice.normalize(own, clusters.chances[0]) for own in moved]
            if accept(log_rest(new) - log_rest(scale) + sum(after) - evidences.sum(), rng):
                scale, logs[:], evidences[:] = new, moved, after
        return scale


def _groups(values: Floats, prior: Floats) -> tuple[Ints, Ints]:
    """Nest the rows by average linkage on each pair's Bayes factor for sharing a cluster."""
    count = len(values)
    affinity = np.zeros((count, count))
    for own, masses in zip(values.swapaxes(0, 1), prior, strict=True):
        scaled = own / (own @ masses)[:, None]
        affinity += np.log((scaled * masses) @ scaled.T)
    merges = linkage(affinity.max() - affinity[np.triu_indices(count, 1)], "average")
    order = leaves_list(merges)
    starts = list(np.argsort(order))
    for one, other in merges[:, :2].astype(int):
        starts.append(min(starts[one], starts[other]))
    first = np.array(starts[count:])
    return order.astype(np.int64), np.column_stack([first, first + merges[:, 3].astype(int)])


@kernel
def _open_own(splits: Splits, clusters: Clusters, shifts: Floats, scale: float) -> None:
    """Lay each cluster's lattices, and put its rows on them."""
    clusters.evidences[:] = 0.0
    for slot in range(len(shifts)):
        points, logs = clusters.points[slot], clusters.logs[OWN, slot]
        lattice.lay(splits, shifts[slot], scale, points, logs)
        for row in range(len(clusters.labels)):
            if clusters.labels[row] == slot:
                lattice.add_row(splits, row, 1.0, points, logs)
        clusters.evidences[OWN, slot] = lattice.normalize(logs, clusters.chances[slot])


@kernel
def _open_shared(
    splits: Splits, table: Table, clusters: Clusters, shifts: Floats, scale: float
) -> None:
    """Put each cluster's rows on the shared lattice."""
    prior = clusters.logs[SHARED, -1]
    lattice.lay(splits, shifts, scale, clusters.points[-1], prior)
    for s in range(len(prior)):  # so that an empty cluster's evidence is one
        total = lattice.normalize(prior[s : s + 1], clusters.chances[-1, s : s + 1])
        for g in range(prior.shape[1]):
            prior[s, g] -= total
    for slot in range(len(clusters.sizes)):
        if clusters.sizes[slot]:
            logs = clusters.logs[SHARED, slot]
            copy(prior, logs)
            for row in range(len(clusters.labels)):
                if clusters.labels[row] == slot:
                    add_tabulated(table, row, 1.0, logs)
            clusters.evidences[SHARED, slot] = lattice.normalize(logs, clusters.chances[slot])
