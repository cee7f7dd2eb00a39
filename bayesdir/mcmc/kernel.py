"""The transition from one draw to the next: which moves run, and how often."""

import math
from typing import NamedTuple

import numpy as np

from bayesdir.mcmc.collapsed import Collapsed
from bayesdir.mcmc.components import draw_components, walk_spread
from bayesdir.mcmc.hamiltonian import hamiltonian_step
from bayesdir.mcmc.independence import IndependenceSampler
from bayesdir.mcmc.jumps import Jumps
from bayesdir.mcmc.labels import draw_labels, draw_weights, labelled
from bayesdir.mcmc.log_ratios import move_log_ratios, sweep_seconds
from bayesdir.mcmc.modes import Mode
from bayesdir.mcmc.quick_sweeps import quick_seconds, quick_sweeps
from bayesdir.mcmc.scaling import scale_weights
from bayesdir.mcmc.singletons import Singletons
from bayesdir.mcmc.split_merge import split_merge
from bayesdir.mcmc.state import State, Target

SWEEP_SECONDS = 8e-4  # Python's overhead


class Kernel(NamedTuple):
    """A blend of moves. Any blend is exact, so a poor one costs only time."""

    gibbs: float = 1.0  # the chance of a Gibbs sweep
    splits: float = 0.3  # that such a sweep tries a split or merge
    hamiltonian: float = 1.0  # of a trajectory
    tries: int = 0  # independent proposals
    repeats: int = 1  # of all that, for each draw
    step: float = 0.5  # of a trajectory, in posterior standard deviations
    modes: tuple[Mode, ...] = ()
    independence: IndependenceSampler | None = None
    singletons: Singletons | None = None
    exchange: IndependenceSampler | None = None  # of groups between components, tried twice
    jumps: Jumps | None = None
    quick: bool = False  # whether compiled sweeps come first
    collapsed: Collapsed | None = None  # which takes the place of the Gibbs sweep

    def seconds(self, target: Target) -> float:
        """Return about how long a transition takes, by the cost model."""
        moved = min((len(self.modes[0].centre) + 2) / target.weights.k, 1) if self.modes else 0
        sweeps = self.gibbs + self.hamiltonian * moved
        passes = 2 * self.gibbs + 12 * self.hamiltonian * moved + self.tries
        own = self.collapsed.seconds if self.collapsed else quick_seconds(target) * self.quick
        own += 0.0 if target.rows.tractable else sweep_seconds(target)
        return self.repeats * (own + SWEEP_SECONDS * sweeps + target.pass_seconds * passes)


def transition(
    target: Target, kernel: Kernel, state: State, rng: np.random.Generator
) -> tuple[State, list[float]]:
    """Return the next draw, and each trajectory's acceptance probability (NaN if no mode fit)."""
    acceptances, whole = [], target
    for turn in reversed(range(kernel.repeats)):
        if not whole.rows.tractable:  # every other move is then given the hidden log-ratios
            state = move_log_ratios(whole, state, rng)
            target = Target(state.allocation.likelihood, whole.weights)
        luck = rng.random()  # only luck may choose a move of the parameters, never the state
        if kernel.quick:
            state = filled(target, quick_sweeps(target, labelled(target, state, rng), rng), rng)
        if kernel.collapsed:
            state = collapsed_sweep(target, kernel.collapsed, state, rng)
        elif luck < kernel.gibbs:
            splits = int(rng.random() < kernel.splits)
            singletons = kernel.singletons if luck < kernel.hamiltonian else None
            state = gibbs_sweep(target, state, splits, rng, singletons)
        if luck < kernel.hamiltonian and kernel.modes:
            given, state = target.given(state)
            state, acceptance = hamiltonian_step(given, kernel.modes, state, kernel.step, rng)
            acceptances.append(acceptance)
        if kernel.collapsed and not kernel.modes and turn:
            continue  # only a draw needs its log-likelihood
        if luck < kernel.gibbs or kernel.quick:
            state = scale_weights(target, state, rng)
        elif math.isnan(state.log_likelihood):
            state = draw_labels(target, state, rng)
        if kernel.independence and kernel.tries:
            state = kernel.independence.move(state, kernel.tries)[0]
        if kernel.jumps and rng.random() < 0.5:
            state = kernel.jumps.move(target, state, rng)
        if kernel.exchange:
            state = kernel.exchange.move(state, 2)[0]
    return state, acceptances


def gibbs_sweep(
    target: Target, state: State, splits: int, rng: np.random.Generator,
    singletons: Singletons | None = None,
) -> State:  # fmt: skip
    """Run the moves that need labels: on the partition, the weights and the components."""
    given, state = target.given(labelled(target, state, rng))
    if singletons:
        state = singletons.move(given, state, rng)
    for _ in range(splits if target.weights.k > 1 else 0):
        state = split_merge(given, state, rng)
    state = draw_weights(target, target.weights.move(state, rng), rng)
    if target.family.learns_spread:
        state = walk_spread(target, state, rng)
    return draw_components(*target.given(state), rng)


def collapsed_sweep(
    target: Target, collapsed: Collapsed, state: State, rng: np.random.Generator
) -> State:
    """Do the same with the components integrated out, and now and then with them too.

    What the clusters carry needs that, and so do clusters too tight for a lattice to resolve.
    """
    state = collapsed.move(target, labelled(target, state, rng), rng)
    cheap = target.pass_seconds < SWEEP_SECONDS
    if not collapsed.whole and rng.random() < (0.5 if cheap else 0.1):
        return gibbs_sweep(target, state, int(cheap), rng)
    return filled(target, state, rng)


def filled(target: Target, state: State, rng: np.random.Generator) -> State:
    """Draw the weights and components that a move of the partition leaves undefined."""
    state = draw_weights(target, target.weights.move(state, rng), rng)
    return draw_components(*target.given(state), rng, moving=False)
