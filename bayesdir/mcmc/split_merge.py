"""Split one cluster in two or merge two into one, with the weights integrated out.

Two rows are drawn. If they share a cluster, the second leaves for an empty component and the
other rows follow one of them (after Dahl 2003 and Jain and Neal 2007); otherwise the second's
cluster joins the first's. The weights and the empty components must be redrawn afterwards.
"""

import numpy as np

from bayesdir.arrays import Bools, Floats, Ints
from bayesdir.em.objective import Objective, join
from bayesdir.families import Likelihood
from bayesdir.mcmc.labels import pick
from bayesdir.mcmc.state import Allocation, State, Target, accept

_GROWTH = 3  # each batch of rows is allocated by a fit to the batches before it
_MOST_ROWS_TO_LAUNCH, _LAUNCH_STEPS = 1024, 5


def split_merge(target: Target, state: State, rng: np.random.Generator) -> State:
    """Try one split or merge."""
    labels, count = state.allocation.labels, len(target.rows)
    if count < 2:
        return state
    first = int(rng.integers(count))
    second = (first + int(rng.integers(1, count))) % count
    home, away = labels[first], labels[second]
    if home == away and state.allocation.sizes.all():
        return state
    members = np.flatnonzero((labels == home) | (labels == away))
    others = rng.permutation(members[(members != first) & (members != second)])
    order = np.concatenate([[first, second], others])
    with np.errstate(all="ignore"):  # a proposal that overflows is rejected
        return (_split if home == away else _merge)(target, state, order, rng)


def _split(target: Target, state: State, order: Ints, rng: np.random.Generator) -> State:
    labels, statistics, likelihood = state.allocation
    home = labels[order[0]]
    leaves, halves, log_chance = _allocate(likelihood.take(order), None, rng)
    fits = likelihood.conditional(np.vstack([halves, statistics[home]]))
    theta = fits.draw(rng)
    theta[2] = state.theta[home]
    slots, by_slot = _log_prior_gain(target, state, state.allocation.sizes, home, halves[1, 0])
    log_ratio = np.logaddexp.reduce(by_slot) + fits.log_weight(theta) @ [1, 1, -1] - log_chance
    if not (target.supports(theta).all() and accept(log_ratio, rng)):
        return state
    away = slots[np.argmax(by_slot + rng.gumbel(size=len(slots)))]
    return _moved(state, order[leaves], [home, away], theta[:2])


def _merge(target: Target, state: State, order: Ints, rng: np.random.Generator) -> State:
    labels, statistics, likelihood = state.allocation
    home, away = pair = labels[order[:2]]
    halves = statistics[pair]
    fits = likelihood.conditional(np.vstack([halves, halves.sum(axis=0)]))
    theta = fits.draw(rng)
    theta[:2] = state.theta[pair]
    sizes = state.allocation.sizes.copy()
    sizes[pair] = halves[:, 0].sum(), 0
    by_slot = _log_prior_gain(target, state, sizes, home, halves[1, 0])[1]
    margin = rng.standard_exponential() - np.logaddexp.reduce(by_slot)
    margin -= fits.log_weight(theta) @ [1, 1, -1]
    # The chance of proposing the present split is at most one, so most merges fail without it.
    if not (target.supports(theta).all() and margin > 0):
        return state
    if not margin + _allocate(likelihood.take(order), labels[order] == away, rng)[2] > 0:
        return state
    return _moved(state, order, [home], theta[2:])


def _moved(state: State, rows: Ints, slots: list[int], components: Floats) -> State:
    """Put new components in some slots, and give some rows to the last of those."""
    labels, theta = state.allocation.labels.copy(), state.theta.copy()
    labels[rows], theta[slots] = slots[-1], components
    allocation = Allocation.of(state.allocation.likelihood, labels, len(theta))
    return state.changed(theta=theta, allocation=allocation)


def _log_prior_gain(
    target: Target, state: State, merged: Floats, home: int, leaving: float
) -> tuple[Ints, Floats]:
    """Return the empty slots, and what ln P(labels) gains if `leaving` rows move to each."""
    slots = np.flatnonzero(merged == 0)
    sizes = np.tile(merged, (len(slots) + 1, 1))
    sizes[1:, home] -= leaving
    sizes[1 + np.arange(len(slots)), slots] = leaving
    log_labels = target.weights.log_labels(sizes, state.concentration)
    return slots, log_labels[1:] - log_labels[0]


def _allocate(
    likelihood: Likelihood, leaves: Bools | None, rng: np.random.Generator
) -> tuple[Bools, Floats, float]:
    """Draw which rows follow the second, or score a given choice.

    Returns the choice, the statistics of the two halves and the log probability of the choice.
    Nothing but the set of rows, their order and fresh random numbers may guide it.
    """
    rows, count = likelihood.rows, len(likelihood.rows)
    drawing = leaves is None
    leaves = np.arange(count) == 1 if leaves is None else leaves
    halves, log_chance = rows.accumulate(np.eye(2)), 0.0
    if count == 2:
        return leaves, halves, log_chance
    # Both halves borrow some average rows: few to tear a cluster apart, many to cut it at random.
    average = rows.accumulate(np.ones((1, min(count, _MOST_ROWS_TO_LAUNCH))))
    borrowed = average / average[0, 0] * np.exp(rng.uniform(0, 3))
    if count > 20 and rng.random() < 0.3:
        borrowed = _launch(likelihood, halves + borrowed, rng)

    theta, start = None, 2
    while start < count:
        batch = range(start, min(_GROWTH * start, count))
        theta = likelihood.maximize(halves + borrowed, theta)
        sizes = halves[:, 0] + borrowed[:, 0] * (len(borrowed) - 1)
        chances = likelihood.posterior(join(np.log(sizes), theta), batch)[1]
        if drawing:
            leaves[batch.start : batch.stop] = pick(chances, rng.random(len(batch)))
        follows = leaves[batch.start : batch.stop]
        log_chance += np.log(np.where(follows, chances[1], chances[0])).sum()
        halves = halves + rows.accumulate(np.array([~follows, follows], dtype=float), start)
        start = batch.stop
    return leaves, halves, float(log_chance)


def _launch(likelihood: Likelihood, halves: Floats, rng: np.random.Generator) -> Floats:
    """Return the statistics of a two-component EM fit from the two rows, scaled down at random."""
    objective = Objective(likelihood.take(np.arange(len(likelihood.rows))[:_MOST_ROWS_TO_LAUNCH]))
    statistics, states = halves[None], None
    for _ in range(_LAUNCH_STEPS):
        states = objective.maximize(statistics, states)
        statistics = objective.expect(states)[1] + halves / halves[:, :1]
    return statistics[0] * np.exp(rng.uniform(-2, 0))
