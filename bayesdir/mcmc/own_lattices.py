"""Tree components on lattices: one that is shared proposes, and each cluster's own decide.

That is delayed acceptance (Christen and Fox 2005), so a poor lattice costs only time.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints
from bayesdir.families import Likelihood
from bayesdir.mcmc import lattice
from bayesdir.mcmc.lattice import LINE, Splits
from bayesdir.mcmc.shared_lattice import Tabulated
from bayesdir.mcmc.state import State, Target, accept

_MOST_CELLS = 12_000_000  # in the shared table, which then takes 150 MB
_MOST_ROWS = 2000  # larger clusters fall between the points of a lattice
_ROWS_PER_SPLIT = 50  # with more, clusters overlap, and summing the labels out mixes faster
_FIRST_POINTS, _MOST_POINTS = 64, 2048  # at one split
_WORTH_A_POINT = 6e-5  # in variance of the log evidence; a hundred splits then err by half a nat
_EXTREME = 0.15  # the share of states whose clusters may reach beyond a frame's range
_MARGINS = 1.1, 0.5  # of a frame, on the clusters' range and the prior's scale: the least error
_SECONDS_PER_CELL = 3.5e-9
_ROOT_TWO = math.sqrt(2)  # the scale of the log odds over that of each log share


class Lattices(NamedTuple):
    """Where the points lie for one table."""

    splits: Splits
    paired: Bools  # the coordinates of the binary splits; a cluster carries the others
    scale: float  # of the tilts, at the prior's own spread
    tilts: Floats  # of the shared points
    table: Tabulated
    seconds: float  # to put every row on its cluster's lattices, by the cost model

    @staticmethod
    def suit(target: Target) -> bool:
        """Say whether the components are mostly binary splits under Student priors, on few rows."""
        family: Any = target.family
        if family.tree is None or family.student_prior() is None:
            return False
        binary, rows = int(np.count_nonzero(np.diff(family.tree.starts) == 2)), len(target.rows)
        fits = rows <= _MOST_ROWS and 2 * _FIRST_POINTS * binary * rows <= _MOST_CELLS
        if not (fits and rows <= _ROWS_PER_SPLIT * binary and 2 * binary >= family.tree.n_splits):
            return False
        # A lattice drops the prior's mass beyond the support, where the other moves spread it out.
        drawn = family.draw_prior(np.random.default_rng(0), 1000)
        return bool(target.supports(drawn).all() and drawn.min() > lattice.LOWEST)

    @classmethod
    def of(cls, target: Target) -> Self:
        """Return a first guess, from the prior."""
        family: Any = target.family
        prior, tree = family.student_prior(), family.tree
        binary, paired = np.diff(tree.starts) == 2, np.zeros(family.size, dtype=bool)
        paired[: tree.n_branches], count = binary[tree.owners], int(binary.sum())
        centres = _positions(np.log(np.ravel(prior.alpha))[None, binary[tree.owners]])[0]
        scale, frame = _ROOT_TWO * prior.spread, np.zeros((2, 2, count))
        frame[1] = [[3 * scale], [3 * prior.precision_spread]]
        splits = Splits(
            _amounts(target.likelihood, paired), family.kind == "counts", centres, prior.dof,
            prior.precision_spread, prior.precision_dof, family.support, frame,
        )  # fmt: skip
        return cls._tabulated(splits.with_points(np.full(count, _FIRST_POINTS)), paired, scale)

    @classmethod
    def _tabulated(cls, splits: Splits, paired: Bools, scale: float) -> Self:
        points, prior = lattice.lay(splits, 0.5 / splits.counts + 0 * splits.centres, scale)
        table = Tabulated.at(splits, points, prior)
        cells = splits.amounts.any(axis=2).sum(axis=0) if splits.counted else 10
        seconds = 1e-3 + _SECONDS_PER_CELL * float(np.sum((cells + 100) * (splits.counts + LINE)))
        return cls(splits, paired, scale, points[lattice.TILT], table, seconds)

    def positions(self, theta: Floats) -> Floats:
        """Return the tilts and levels of the binary splits, (components, 2, splits)."""
        return _positions(theta[:, self.paired]) - self.splits.centres

    def refitted(self, states: list[State], rng: np.random.Generator) -> Self:
        """Frame the clusters of these states, and add points wherever two shifts disagree."""
        seen = [self.positions(state.theta[state.allocation.sizes > 0]) for state in states]
        low = np.quantile([own.min(axis=0) for own in seen], _EXTREME, axis=0)
        high = np.quantile([own.max(axis=0) for own in seen], 1 - _EXTREME, axis=0)
        scales = np.array([[self.scale], [self.splits.level_scale]])
        frame = np.array([high + low, _MARGINS[0] * (high - low) + 2 * _MARGINS[1] * scales]) / 2
        splits, most = self.splits._replace(frame=frame), _MOST_CELLS // len(self.table.logs)
        counts, coarse = np.full(len(low.T), LINE), np.arange(len(low.T))
        while len(coarse) and counts.sum() + counts[coarse].sum() <= most:
            some = splits.only(coarse).with_points(counts[coarse])
            variance = np.mean([_variance(some, s, self.scale, rng) for s in states], axis=0)
            coarse = coarse[
                (variance > _WORTH_A_POINT * some.counts) & (some.counts < _MOST_POINTS)
            ]
            counts[coarse] = np.minimum(LINE * np.ceil(counts[coarse] * 1.4 / LINE), _MOST_POINTS)
        return self._tabulated(splits.with_points(counts), self.paired, self.scale)


class _Fit(NamedTuple):
    """One cluster on its own lattices."""

    points: Floats
    logs: Floats  # ln(prior mass * likelihood)
    evidence: float


class OwnLattices:
    """The clusters of one state, on lattices that pass through their parameters."""

    def __init__(
        self, lattices: Lattices, target: Target, state: State, rng: np.random.Generator
    ) -> None:
        labels, _, likelihood = state.allocation
        self._target, self._rng = target, rng
        self._splits = splits = lattices.splits
        if not target.rows.exact:
            self._splits = splits._replace(amounts=_amounts(likelihood, lattices.paired))
        spread = target.spread_of(state)
        self._scale = _ROOT_TWO * spread if spread else lattices.scale
        prior = lattice.rescale(
            splits, lattices.scale, self._scale, lattices.tilts, lattices.table.prior
        )
        self.evidence, self.integrated = lattices.table.under(prior), lattices.paired
        lines = self._splits._replace(edges=np.arange(len(splits.edges), dtype=np.uint64) * LINE)
        self._fits, slots = dict[int, _Fit](), np.unique(labels)
        for slot, position in zip(slots, lattices.positions(state.theta[slots]), strict=True):
            rows = np.flatnonzero(labels == slot)
            for _ in range(1 if lattices.seconds > 3e-3 else 6):  # more, if it is cheap
                position = lattice.slide(lines, rows, position, self._scale, rng)
            laid = lattice.lay(splits, lattice.shifts_through(splits, position), self._scale)
            self._fits[slot] = self._with(*laid, rows, rows[:0])
        self._first = self._fits

    def _with(self, points: Floats, logs: Floats, joining: Ints, leaving: Ints) -> _Fit:
        logs = logs.copy()
        for rows, sign in ((joining, 1.0), (leaving, -1.0)):
            lattice.add_rows(self._splits, rows, sign, points, logs)
        return _Fit(points, logs, lattice.summed(self._splits.edges, logs)[0])

    def follow(self, before: Ints, after: Ints, expected: float) -> bool:
        """Take new labels, if the log evidence gains about what was `expected`. Say whether."""
        fits, moved, splits = dict(self._fits), before != after, self._splits
        for slot in np.unique([before[moved], after[moved]]):
            old: Any = fits.pop(slot, None)
            if slot in after:
                old = old or lattice.lay(
                    splits, self._rng.random(splits.centres.shape), self._scale
                )
                rows = (np.flatnonzero(moved & (labels == slot)) for labels in (after, before))
                fits[slot] = self._with(*old[:2], *rows)
        gain = sum(fit.evidence for fit in fits.values())
        gain -= sum(fit.evidence for fit in self._fits.values())
        if passed := accept(gain - expected, self._rng):
            self._fits = fits
        return passed

    def undo(self) -> None:
        """Go back to the first labels."""
        self._fits = self._first

    def drawn(self, state: State) -> State:
        """Move a learned spread, and then draw the clusters' binary splits."""
        slots, theta, splits = list(self._fits), state.theta.copy(), self._splits
        fits = list(self._fits.values())
        if self._target.family.learns_spread:
            fits, scale = self._walk_scale(fits, theta[slots])
            state = state.changed(spread=scale / _ROOT_TWO)
        chosen = [lattice.choose(splits.edges, fit.points, fit.logs, self._rng) for fit in fits]
        odds, precision = np.swapaxes(chosen + splits.centres, 0, 1)
        pairs = precision[..., None] - np.logaddexp(0, odds[..., None] * [-1, 1])
        theta[np.ix_(slots, self.integrated)] = pairs.reshape(len(slots), -1)
        return state.changed(theta=theta)

    def _walk_scale(self, fits: list[_Fit], theta: Floats) -> tuple[list[_Fit], float]:
        """Take random-walk steps in the log of the tilts' scale, with the points summed out."""
        family: Any = self._target.family
        scale, count = self._scale, len(fits) * len(self._splits.counts)
        # At the centre a binary split's prior goes as one over the scale, which is taken out again.
        theta[:, self.integrated] = family.split_priors.centre[
            self.integrated[: family.tree.n_branches]
        ]

        def log_density(fits: list[_Fit], scale: float) -> float:
            carried = family.at_spread(scale / _ROOT_TWO).log_prior(theta)[0].sum()
            own = family.log_spread_prior(scale / _ROOT_TWO) + count * math.log(scale)
            return own + carried + sum(fit.evidence for fit in fits)

        height, nobody = log_density(fits, scale), np.empty(0, np.int64)
        for step in self._rng.standard_normal(6) * min(3 / math.sqrt(count), 1):
            new = scale * math.exp(step)
            moved = [
                self._with(
                    points,
                    lattice.rescale(self._splits, scale, new, points[lattice.TILT], logs),
                    nobody,
                    nobody,
                )
                for points, logs, _ in fits
            ]
            if accept((after := log_density(moved, new)) - height, self._rng):
                fits, scale, height = moved, new, after
        return fits, scale


def _positions(log_alpha: Floats) -> Floats:
    """From (batch, pairs of ln alpha) to log odds and log precisions, (batch, 2, splits)."""
    left, right = log_alpha[:, ::2], log_alpha[:, 1::2]
    return np.ascontiguousarray(np.stack([left - right, np.logaddexp(left, right)], axis=1))


def _amounts(likelihood: Likelihood, paired: Bools) -> Floats:
    amounts = likelihood.family.by_branch(likelihood.rows)  # type: ignore[attr-defined]
    return np.ascontiguousarray(amounts[:, np.flatnonzero(paired)]).reshape(len(amounts), -1, 2)


def _variance(splits: Splits, state: State, scale: float, rng: np.random.Generator) -> Floats:
    """Estimate how much each split's log evidence varies with the shifts, over all clusters."""
    labels, total = state.allocation.labels, np.zeros(len(splits.counts))
    for slot in np.unique(labels):
        evidences = []
        for shifts in rng.random((2, *splits.centres.shape)):
            points, logs = lattice.lay(splits, shifts, scale)
            lattice.add_rows(splits, np.flatnonzero(labels == slot), 1.0, points, logs)
            evidences.append(np.logaddexp.reduceat(np.maximum(logs, -1e100), splits.starts))
        total += (evidences[0] - evidences[1]) ** 2 / 2
    return total
