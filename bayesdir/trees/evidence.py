"""The evidence for each way to split a few groups of parts in two.

The left side's share of a split is Beta(a, b), or beta-binomial for counts. Up to terms that are
the same for every tree, the log-likelihood is F_left(a) + F_right(b) - F_both(a + b), with
F(a) = a sum w ln amount - sum w ln Gamma(a) for proportions, and sum w ln (a)_count for counts.
A row in which one side's proportion is zero says nothing of the split.
"""

import math

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.special import simd
from bayesdir.special.gamma import digamma, log_gamma, scaled_trigamma
from bayesdir.special.jit import vector_kernel

# Normal priors on a split's log odds and log precision, as (centre, sd, centre, sd). A few counts
# can look binomial by chance, and a new row then pays dearly, so theirs leans to overdispersion.
PROPORTIONS_PRIOR = (0.0, 3.0, 3.0, 3.0)
COUNTS_PRIOR = (0.0, 3.0, 0.0, 1.5)
# Each component's prior has its centres moved by the fit to all rows.
COMPONENT_PRIOR = (0.0, 1.0, 0.5, 1.5)
_LARGEST_LOG_PRECISION = 20.0  # beyond it the log-gammas' rounding errors would rank the trees
_TALLIED = 64  # counts below this recur, so each is evaluated once


@vector_kernel
def _tally(counts: Floats, weights: Floats, tally: Floats, values: Floats, times: Floats) -> int:
    """Write F(a) as the sum of times * ln Gamma(a + values); return how many terms it has."""
    terms, positive = 1, 0.0
    for i in range(len(counts)):
        if counts[i] > 0:
            positive += weights[i]
            if counts[i] < _TALLIED and counts[i] == int(counts[i]):
                tally[int(counts[i])] += weights[i]
            else:
                values[terms], times[terms], terms = counts[i], weights[i], terms + 1
    values[0], times[0] = 0.0, -positive
    for count in range(1, _TALLIED):
        if tally[count] > 0:
            values[terms], times[terms], terms = count, tally[count], terms + 1
            tally[count] = 0.0
    return terms


@vector_kernel
def _side(a: float, log_sum: float, values: Floats, times: Floats) -> tuple[float, float, float]:
    """Return F(a), a F'(a) and -a^2 F''(a)."""
    value, slope, bend = a * log_sum, log_sum, 0.0
    for i in range(len(values)):
        x = a + values[i]
        value += times[i] * log_gamma(x)
        slope += times[i] * digamma(x)
        bend -= times[i] * scaled_trigamma(x) / (x * x)
    return value, a * slope, a * a * bend


@vector_kernel
def _laplace(sides: tuple, odds: float, level: float, prior: tuple) -> tuple[float, float, float]:
    """Climb from these log odds and log precision; return the log evidence and the mode."""
    evidence = 0.0
    for _ in range(30):
        share, precision = 1 / (1 + math.exp(-odds)), math.exp(level)
        rest = 1 / (1 + math.exp(odds))
        left, left_slope, left_bend = _side(precision * share, *sides[0])
        right, right_slope, right_bend = _side(precision * rest, *sides[1])
        both, both_slope, both_bend = _side(precision, *sides[2])
        z, y = (odds - prior[0]) / prior[1], (level - prior[2]) / prior[3]
        by_odds = rest * left_slope - share * right_slope
        by_level = left_slope + right_slope - both_slope
        # The curvature, kept positive definite away from the mode.
        odds_odds = rest * rest * left_bend + share * share * right_bend + prior[1] ** -2
        level_level = max(left_bend + right_bend - both_bend - by_level, 0.0) + prior[3] ** -2
        most = 0.95 * math.sqrt(odds_odds * level_level)
        cross = min(max(rest * left_bend - share * right_bend - by_odds, -most), most)
        determinant = odds_odds * level_level - cross * cross
        by_odds, by_level = by_odds - z / prior[1], by_level - y / prior[3]
        odds_step = (level_level * by_odds - cross * by_level) / determinant
        level_step = (odds_odds * by_level - cross * by_odds) / determinant
        capped = level + level_step > _LARGEST_LOG_PRECISION
        if capped:
            level_step, odds_step = _LARGEST_LOG_PRECISION - level, by_odds / odds_odds
        gain = (odds_step * by_odds + level_step * by_level) / 2
        occam = math.log(determinant * (prior[1] * prior[3]) ** 2) + z * z + y * y
        evidence = left + right - both - occam / 2
        reach = 1 / max(1.0, abs(odds_step), abs(level_step))
        odds, level = odds + reach * odds_step, level + reach * level_step
        if gain < 0.05:  # nats; the quadratic's own estimate of it is then good to about 0.01
            return evidence + gain, odds, level
    return evidence, odds, level


@vector_kernel
def _count_moments(left: Floats, both: Floats, weights: Floats) -> tuple[float, float, float]:
    """Return the weight of the rows with counts, and a guess of the log odds and log precision."""
    rows, first, second, size, pairs = 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(len(weights)):
        # A few deep rows must not decide the guess, so none counts for more than ten trials.
        weight, total = weights[i] / (1 + both[i] / 10), max(both[i], 1e-300)
        rows += weights[i] if both[i] > 0 else 0.0
        first, size = first + weight * left[i], size + weight * both[i]
        second += weight * left[i] * (left[i] - 1) / total
        pairs += weight * max(both[i] - 1, 0.0)
    share = (first + 0.2) / (size + 0.4)
    excess = (second / (pairs + 1e-9) - share * share) / (share * (1 - share))
    return rows, math.log(share / (1 - share)), math.log(1 / min(max(excess, 3e-3), 0.7) - 1)


@vector_kernel
def _log_shares(
    left: Floats, right: Floats, both: Floats, weights: Floats
) -> tuple[float, float, float]:
    """From the logs of amounts, sum the weights and the two log shares where neither is zero."""
    rows, left_sum, right_sum = 0.0, 0.0, 0.0
    for i in range(len(weights)):
        weight = weights[i] if (left[i] < 1) & (right[i] < 1) else 0.0
        rows += weight
        left_sum += weight * (left[i] - both[i])
        right_sum += weight * (right[i] - both[i])
    return rows, left_sum, right_sum


@vector_kernel
def split_evidence(groups: Floats, weights: Floats, bounds: Ints, counts: bool) -> Floats:
    """Return the log evidence of [whole, left], sets of the (groups, rows) amounts, as bits.

    Only the left sides that lack the whole's last group are filled in. The rows come in
    segments, `bounds[s]:bounds[s + 1]`: all of them, then those of each component if there are any.
    """
    sets, segments, length = 1 << len(groups), len(bounds) - 1, groups.shape[1]
    amounts = np.zeros((sets, length))
    for group in range(len(groups)):
        for earlier in range(1 << group):
            for i in range(length):
                amounts[(1 << group) + earlier, i] = amounts[earlier, i] + groups[group, i]
    room = length + segments if counts else 1
    values, times = np.zeros((sets, room)), np.empty((sets, room))
    ends, tally = np.zeros((sets, segments + 1), np.int64), np.zeros(_TALLIED)
    for one in range(1, sets):
        if counts:
            for s in range(segments):
                at, low, high = ends[one, s], bounds[s], bounds[s + 1]
                own = amounts[one, low:high], weights[low:high], tally
                ends[one, s + 1] = at + _tally(*own, values[one, at:], times[one, at:])
        else:
            for i in range(length):  # no proportion has a log of 1, so that marks a zero
                amounts[one, i] = simd.log(amounts[one, i]) if amounts[one, i] > 1e-300 else 1.0

    table = np.zeros((sets, sets))
    for whole in range(3, sets):
        for left in range(1, (whole + 1) // 2):
            right, prior = whole - left, COUNTS_PRIOR if counts else PROPORTIONS_PRIOR
            if left & right:
                continue
            for s in range(segments):
                low, high = bounds[s], bounds[s + 1]
                lefts, wholes = amounts[left, low:high], amounts[whole, low:high]
                if counts:
                    rows, odds, level = _count_moments(lefts, wholes, weights[low:high])
                    i, j, k = ends[left, s], ends[right, s], ends[whole, s]
                    u, v, w = ends[left, s + 1], ends[right, s + 1], ends[whole, s + 1]
                    left_sum = right_sum = 0.0
                else:
                    rights = amounts[right, low:high]
                    rows, left_sum, right_sum = _log_shares(
                        lefts, rights, wholes, weights[low:high]
                    )
                    times[left, 0] = times[right, 0] = times[whole, 0] = -rows
                    i, j, k, u, v, w = 0, 0, 0, 1, 1, 1
                    # psi(a) is near ln(a - 1/2); one more row at the prior keeps this finite.
                    first, second = math.exp(left_sum / rows), math.exp(right_sum / rows)
                    scale = 0.5 / max(1 - first - second, math.exp(-prior[2]) / rows**2, 1e-8)
                    a, b = scale * first + 0.3, scale * second + 0.3
                    odds, level = math.log(a / b), math.log(a + b)
                if rows == 0:
                    continue
                sides = (
                    (left_sum, values[left, i:u], times[left, i:u]),
                    (right_sum, values[right, j:v], times[right, j:v]),
                    (0.0, values[whole, k:w], times[whole, k:w]),
                )
                evidence, odds, level = _laplace(sides, odds, level, prior)
                if s == 0 and segments > 1:
                    shift = COMPONENT_PRIOR
                    prior = (odds + shift[0], shift[1], level + shift[2], shift[3])
                else:
                    table[whole, left] += evidence
    return table


@vector_kernel
def best_nesting(table: Floats) -> tuple[float, Ints]:
    """Return the evidence of the best binary tree on all the groups, and each set's left side."""
    best, lefts = np.zeros(len(table)), np.zeros(len(table), np.int64)
    for whole in range(3, len(table)):
        for left in range(1, (whole + 1) // 2):
            value = table[whole, left] + best[left] + best[whole - left]
            if left & whole == left and (lefts[whole] == 0 or value > best[whole]):
                best[whole], lefts[whole] = value, left
    return best[-1], lefts
