"""Simulated annealing of a process's partition: to start a chain, and to find the modes."""

import math
from dataclasses import replace

import numpy as np

from bayesdir.families.running_evidence import RunningEvidence
from bayesdir.mcmc.clusters import Clusters, log_posterior
from bayesdir.mcmc.collapsed import Collapsed, bare_clusters
from bayesdir.mcmc.kernel import collapsed_sweep, filled
from bayesdir.mcmc.partition_modes import PartitionModes
from bayesdir.mcmc.partition_moves import run_moves
from bayesdir.mcmc.starts import random_state
from bayesdir.mcmc.state import State, Target

_MELTED = 16  # with the likelihood to this power over a component's size, no cluster holds
# New states for each fit of the lattices. Their worst errors are rare, so the last needs many.
_FITTINGS = (4, 8, 36)
_COOLING, _COLD = 40, 12  # sweeps in a cycle
_MOST_MOVING = 15  # rows a sweep; with more, the modes' proposals are refused, and not needed
_NEGLIGIBLE = 20.0  # nats under all modes together
_QUIET_CYCLES, _NEW_MASS = 25, 0.02  # the search ends when so many cycles add no more than this
SEARCH_SECONDS = 24.0  # by the cost model


def annealed(target: Target, move: Collapsed, state: State, rng: np.random.Generator) -> State:
    """Return a labelled state after a slow cooling, which leaves it in one of the better modes."""
    if (hottest := _MELTED / target.family.size) >= 1:
        return state
    evidence = move.evidence(target, state, rng)
    clusters = bare_clusters(evidence, state)
    sweeps = int(np.clip(SEARCH_SECONDS / 10 / move.sweep_seconds, _COLD, 3 * _COOLING))
    _cool(move, evidence, clusters, state.concentration, np.geomspace(hottest, 1, sweeps), rng)
    return filled(target, move.forced(target, state, clusters.labels, rng), rng)


def surveyed(target: Target, effort: float, rng: np.random.Generator) -> Collapsed:
    """Return the move with its lattices fitted, and with the modes if valleys part them.

    `effort` is 1 for a default run, and less for a shorter one.
    """
    move = Collapsed.of(target, state := random_state(target, min(8, target.weights.k), rng), rng)
    seen: list[State] = []
    for count in _FITTINGS[: math.ceil(len(_FITTINGS) * effort) if move.lattices else 1]:
        state = annealed(target, move, state, rng)
        for _ in range(count):
            seen.append(state := collapsed_sweep(target, move, state, rng))
        lattices = move.lattices and move.lattices.refitted(seen, rng)
        move = Collapsed.of(target, state, rng, lattices)
    return _with_modes(target, move, state, effort, rng)


def _with_modes(
    target: Target, move: Collapsed, state: State, effort: float, rng: np.random.Generator
) -> Collapsed:
    """Heat and cool until no more mass turns up. Note the rows and groups that move when cold."""
    if (hottest := _MELTED / target.family.size) >= 1:
        return move
    evidence, concentration = move.evidence(target, state, rng), state.concentration
    clusters, modes = (
        bare_clusters(evidence, state),
        PartitionModes.none(move.rows, len(state.theta)),
    )
    moving = [_cool(move, evidence, clusters, concentration, [1.0], rng) for _ in range(_COLD)]
    if np.median(moving) > _MOST_MOVING:
        return move
    masses: list[float] = []
    doubtful: set[int] = set()
    everything = np.arange(move.rows + len(move.groups.spans))
    for _ in range(int(effort * SEARCH_SECONDS / move.sweep_seconds / (_COOLING + 3 * _COLD))):
        for turn in range(_COLD):
            focused = doubtful and turn % (_COLD // 2)  # two sweeps in a cycle try everything
            moves = rng.permutation(3 * list(doubtful) if focused else everything)
            taken = run_moves(moves, evidence, move.groups, clusters, concentration, 1.0, rng)
            if log_posterior(clusters, concentration) > modes.log_mass - _NEGLIGIBLE:
                modes = modes.covering(evidence, clusters, concentration)
                doubtful.update(moves[taken].tolist() if turn else ())  # the first only settles
        masses.append(modes.log_mass)
        if len(masses) > _QUIET_CYCLES and masses[-1] - masses[-1 - _QUIET_CYCLES] < _NEW_MASS:
            break
        powers = np.geomspace(hottest ** rng.uniform(0.15, 0.6), 1, _COOLING)
        _cool(move, evidence, clusters, concentration, powers, rng)
    if not masses:
        return move
    reference = evidence, concentration
    return replace(move, batches=2, modes=modes, reference=reference, doubtful=tuple(doubtful))


def _cool(
    move: Collapsed, evidence: RunningEvidence, clusters: Clusters, concentration: float,
    powers: np.typing.ArrayLike, rng: np.random.Generator,
) -> int:  # fmt: skip
    """Make a sweep at each power, and return how many rows end in another slot."""
    before = clusters.labels.copy()
    for power in np.ravel(powers):
        run_moves(move.moves(1, rng), evidence, move.groups, clusters, concentration, power, rng)
    return int(np.count_nonzero(before != clusters.labels))
