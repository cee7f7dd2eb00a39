"""Move a process's partition with the components integrated out, exactly or on lattices."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints
from bayesdir.families.running_evidence import RunningEvidence
from bayesdir.mcmc.blocked_sweeps import SECONDS_PER_SEAT, blocked_sweeps
from bayesdir.mcmc.clusters import Clusters, Groups, assign, clusters_of
from bayesdir.mcmc.own_lattices import Lattices, OwnLattices
from bayesdir.mcmc.partition_modes import PartitionModes, jump
from bayesdir.mcmc.partition_moves import REDIVIDE, SPLIT_OR_MERGE, run_moves
from bayesdir.mcmc.state import Allocation, State, Target

_MOST_PAIRED, _PAIRING_SECONDS = 1000, 0.5  # rows, every pair of which is compared, and that time
# With each Gibbs sweep come tries at a split or merge, a redivision and a group's Gibbs step, which
# together cost about as much.
_TRIES = np.array([6, 2, 6])
_DOUBTS, _DOUBTS_COST = 2, 2.5  # tries at the doubtful for each row of a sweep, and their time
_FEWEST_TRIES = 0.15  # of each in a list of moves, however dear they are
_JUMPS, _JUMP_BATCHES = 10, 2  # a batch then nearly always ends in an independent draw
_SPLITS_PER_BATCH, _FIRST_BATCHES = 20, 5  # the lattices' errors add over the splits
_TRUSTED = 0.35  # the share of batches to pass, under which shorter ones are worth their cost
_LONGEST, _MOST_SWEEPS = 0.138, 25  # seconds of a move, so that a default run makes two for a draw
_BLOCKED = 1.0  # the time for blocked sweeps over that for collapsed ones, which mixes best
_OVERHEAD = 1e-3  # seconds of Python around a move


class _InClosedForm:
    """Stands in for `OwnLattices` where the evidence is exact."""

    def __init__(self, target: Target, state: State) -> None:
        self.evidence, count = cast(
            Any, target.family.running_evidence(state.allocation.likelihood.rows)
        )
        self.integrated = np.arange(target.family.size) < count

    def follow(self, before: Ints, after: Ints, expected: float) -> bool:
        return True

    def undo(self) -> None:
        pass

    def drawn(self, state: State) -> State:
        return state  # conjugate components are all drawn with the empty ones


@dataclass(frozen=True)
class Collapsed:
    """The move for one table. Any settings are exact."""

    rows: int
    lattices: Lattices | None
    whole: bool  # whether no coordinate is left for other moves
    groups: Groups
    sweep_seconds: float  # by the cost model, for a sweep over the rows and the tries with it
    pass_seconds: float
    batches: int = 1  # into which the sweeps are cut, each for the lattices to accept or refuse
    modes: PartitionModes | None = None
    reference: Any = None  # the evidence and the concentration under which those were weighed
    doubtful: tuple[int, ...] = ()  # the few rows and groups that were then seen to move
    passed: list[bool] = field(default_factory=list)  # of the latest batches, for the tuner

    @staticmethod
    def suits(target: Target) -> bool:
        """Say whether the components can be integrated out."""
        closed = target.family.running_evidence(target.rows.take(np.arange(1)))
        return len(target.rows) > 1 and (bool(closed) or Lattices.suit(target))

    @staticmethod
    def suffices(target: Target) -> bool:
        """Say whether it can also start the chains, and move them without trajectories."""
        if not (target.rows.tractable and Collapsed.suits(target)):
            return False
        closed = target.family.running_evidence(target.rows)
        return not closed or _can_pair(len(target.rows), closed[0])

    @classmethod
    def of(
        cls,
        target: Target,
        state: State,
        rng: np.random.Generator,
        lattices: Lattices | None = None,
    ) -> Self:
        """Return the move for labelled states like this one, on these lattices or a first guess."""
        if not lattices and Lattices.suit(target):
            lattices = Lattices.of(target)
        rows = len(target.rows)
        own = _opened(lattices, target, state, rng)
        groups = Groups(np.empty(0, np.int64), np.empty((0, 2), np.int64))
        if _can_pair(rows, own.evidence):
            groups = Groups.of(own.evidence, bare_clusters(own.evidence, state))
        seconds = 2 * rows * (np.count_nonzero(state.allocation.sizes) + 4) * own.evidence.seconds
        whole = not lattices and all(own.integrated)
        batches = 1 + len(lattices.splits.counts) // _SPLITS_PER_BATCH if lattices else 1
        batches = min(batches, _FIRST_BATCHES)
        return cls(rows, lattices, whole, groups, seconds, target.pass_seconds, batches)

    @property
    def sweeps(self) -> float:
        """As many as make them most of the work, unless jumps do theirs."""
        seconds = np.clip(_LONGEST - self._overhead, self._overhead / 2, 1.9 * self._overhead)
        return min(seconds / self._round_seconds, 1 if self.modes else _MOST_SWEEPS)

    @property
    def _blocked(self) -> float:
        return _BLOCKED if self.lattices and not self.modes else 0.0

    @property
    def _round_seconds(self) -> float:
        """The time of a sweep with the blocked sweeps, or the tries at the doubtful, beside it."""
        return self.sweep_seconds * (1 + self._blocked + _DOUBTS_COST * bool(self.doubtful))

    @property
    def _overhead(self) -> float:
        if self.lattices:
            each = 0.1 if self.modes else 0.45  # a batch puts the rows that it moved on lattices
            return (2 + each * self.batches) * self.lattices.seconds + self.pass_seconds
        return _OVERHEAD + 1e-7 * self.rows + 2 * self.pass_seconds

    @property
    def seconds(self) -> float:
        jumps = _JUMP_BATCHES * 0.7 if self.modes else 0  # each takes so many sweeps' time
        return self._overhead + self.sweeps * self._round_seconds + jumps * self.sweep_seconds

    def moves(self, sweeps: float, rng: np.random.Generator) -> Ints:
        """Return a list of moves. It is as likely as its reverse, so they are reversible together.

        Whole sweeps over the rows mix twice as fast as rows that are drawn at random.
        """
        whole, part = divmod(round(sweeps * self.rows), self.rows)
        passes = list(rng.permuted(np.tile(np.arange(self.rows), (whole, 1)), axis=1))
        passes.insert(rng.integers(whole + 1), rng.choice(self.rows, part, replace=False))
        means = np.maximum(sweeps * np.minimum(_TRIES, 1 + self.rows // 6), _FEWEST_TRIES)
        *tries, regroupings = rng.poisson(means)
        count, rows = len(self.groups.spans), np.concatenate(passes)
        groups = self.rows + rng.integers(count or 1, size=regroupings if count else 0)
        doubts = _DOUBTS * self.rows * bool(self.doubtful)
        again = rng.choice(self.doubtful or 1, rng.poisson(sweeps * doubts))
        others = np.concatenate([groups, again, np.repeat([SPLIT_OR_MERGE, REDIVIDE], tries)])
        rng.shuffle(others)
        return np.insert(rows, rng.integers(len(rows) + 1, size=len(others)), others)

    def move(self, target: Target, state: State, rng: np.random.Generator) -> State:
        """Return a new labelled state, whose weights and empty components must be redrawn."""
        own = _opened(self.lattices, target, state, rng)
        state, carried = _exchanged(state, own.integrated, _carried(own, state), rng)
        clusters, evidence = (
            clusters_of(own.evidence, state.allocation.labels, carried),
            own.evidence,
        )
        for turn in rng.permutation(self.batches + (_JUMP_BATCHES if self.modes else 0)):
            before, height = clusters.labels.copy(), _log_evidence(clusters)
            if self.modes and turn >= self.batches:
                jump(_JUMPS, self.modes, evidence, clusters, state.concentration, rng)
            else:
                self._batch(evidence, clusters, state.concentration, rng)
            if not (
                passed := own.follow(before, clusters.labels, _log_evidence(clusters) - height)
            ):
                assign(evidence, clusters, before)
            if turn < self.batches:
                self.passed[:] = *self.passed[-100:], passed
        return _seated(target, state, own, clusters, rng)

    def _batch(
        self, evidence: Any, clusters: Clusters, concentration: float, rng: np.random.Generator
    ) -> None:
        """Make a batch's sweeps. The blocked ones lie in the middle, so that it is reversible."""
        sweeps = self.sweeps / self.batches
        for half in range(2):
            moves = self.moves(sweeps / 2, rng)
            run_moves(moves, evidence, self.groups, clusters, concentration, 1.0, rng)
            if self._blocked and not half:
                count = 2 * sweeps * self._blocked * evidence.seconds / SECONDS_PER_SEAT
                blocked_sweeps(rng.poisson(count), evidence, clusters, rng)

    def forced(self, target: Target, state: State, labels: Ints, rng: np.random.Generator) -> State:
        """Return such a state with other labels, for a chain that is still searching."""
        own = _opened(self.lattices, target, state, rng)
        own.follow(state.allocation.labels, labels, -math.inf)
        # The first sticks, since a cluster left on the last would seldom get away from it.
        used, sizes = np.unique(labels, return_counts=True)
        return _on_sticks(own.drawn(state), labels, used, np.argsort(np.argsort(-sizes)))

    def evidence(self, target: Target, state: State, rng: np.random.Generator) -> RunningEvidence:
        """Return what the moves from this state go by."""
        return _opened(self.lattices, target, state, rng).evidence

    def reviewed(self, states: list[State]) -> Self:
        """Shorten the batches if the lattices refused many, and let jumps leave these states."""
        modes = self.modes
        for state in states if modes else ():
            evidence, concentration = self.reference
            modes = modes and modes.covering(
                evidence, bare_clusters(evidence, state), concentration
            )
        refused = sum(self.passed) < _TRUSTED * len(self.passed)
        return replace(
            self, batches=min(self.batches * (2 if refused else 1), 20), modes=modes, passed=[]
        )


def _can_pair(rows: int, evidence: RunningEvidence) -> bool:
    return rows <= _MOST_PAIRED and rows * max(rows, 100) * evidence.seconds <= 2 * _PAIRING_SECONDS


def bare_clusters(evidence: RunningEvidence, state: State) -> Clusters:
    """Return a state's clusters without what they carry."""
    labels = state.allocation.labels
    return clusters_of(evidence, labels, np.zeros((len(labels), len(state.theta))))


def _opened(
    lattices: Lattices | None, target: Target, state: State, rng: np.random.Generator
) -> OwnLattices | _InClosedForm:
    return OwnLattices(lattices, target, state, rng) if lattices else _InClosedForm(target, state)


def _log_evidence(clusters: Clusters) -> float:
    return clusters.evidences[: len(clusters.sizes)].sum()


def _carried(own: OwnLattices | _InClosedForm, state: State) -> Floats:
    """Return each row's log-likelihood in each slot, if all agreed in what is integrated out."""
    labels, _, likelihood = state.allocation
    if own.integrated.all():
        return np.zeros((len(labels), len(state.theta)))
    theta = np.where(own.integrated, state.theta[labels[0]], state.theta)
    return np.ascontiguousarray(likelihood.by_component(theta).T)


def _exchanged(
    state: State, integrated: Bools, carried: Floats, rng: np.random.Generator
) -> tuple[State, Floats]:
    """Let each cluster choose between what it carries and the empty slots' draws from the prior."""
    if integrated.all():
        return state, carried
    labels, sizes = state.allocation.labels, state.allocation.sizes
    source, empty = np.arange(len(sizes)), np.flatnonzero(sizes == 0)
    for slot in np.flatnonzero(sizes):
        offers = np.append(slot, empty)
        scores = carried[labels == slot].sum(axis=0)[source[offers]]
        other = offers[np.argmax(scores + rng.gumbel(size=len(offers)))]
        source[[slot, other]] = source[[other, slot]]
    theta = np.where(integrated, state.theta, state.theta[source])
    return state.changed(theta=theta), carried.take(source, axis=1)


def _seated(
    target: Target, state: State, own: OwnLattices | _InClosedForm, clusters: Clusters,
    rng: np.random.Generator,
) -> State:  # fmt: skip
    """Give the new clusters sticks, or keep the old ones if the truncation refuses them."""
    used = np.flatnonzero(clusters.sizes)
    sticks = cast(Any, target.weights).seat(clusters.sizes[used], state.concentration, state, rng)
    if sticks is None:
        own.undo()
        return own.drawn(state.changed())
    return _on_sticks(own.drawn(state), clusters.labels, used, sticks)


def _on_sticks(state: State, labels: Ints, used: Ints, sticks: Ints) -> State:
    """Move the clusters in the `used` slots, in rising order, to these sticks."""
    theta, labels = state.theta.copy(), sticks[np.searchsorted(used, labels)]
    theta[sticks] = state.theta[used]
    allocation = Allocation.of(state.allocation.likelihood, labels, len(theta))
    return state.changed(theta=theta, allocation=allocation)
