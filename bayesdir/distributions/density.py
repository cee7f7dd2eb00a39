"""The Dirichlet log density: a quick pass, then a careful one for the rows that need it."""

import math

import numpy as np

from bayesdir.arrays import Bools, Floats
from bayesdir.distributions import arguments
from bayesdir.special import simd
from bayesdir.special.blocks import BLOCK_CELLS, map_blocks
from bayesdir.special.gamma import HALF_LOG_TWO_PI
from bayesdir.special.jit import vector_kernel
from bayesdir.special.stirling import deviance, stirling_remainder

CLOSURE_TOLERANCE = 0.02
_TILE_CELLS = 2048
_SMALLEST_NORMAL = float(np.finfo(np.float64).tiny)
ALLOWED_CANCELLATION = 1e5  # terms this much larger than their sum leave ten good digits


def closes(total: Floats) -> Bools:
    """Say which totals are those of proportions or of percentages."""
    return np.minimum(np.abs(total - 1), np.abs(total / 100 - 1)) <= CLOSURE_TOLERANCE


def close_logs(log_x: Floats) -> tuple[Floats, Floats]:
    """Normalise rows of logs; also return 0 for each composition and -inf for any other row."""
    arguments.refuse_cells(log_x, ~(log_x < np.inf), "log_x", "every cell must be a logarithm")
    log_total = np.logaddexp.reduce(log_x, axis=-1)
    inside = closes(np.exp(np.minimum(log_total, 10)))
    with np.errstate(invalid="ignore"):
        closed = np.where(inside[..., None], log_x - log_total[..., None], 0.0)
    return closed, np.where(inside, 0.0, -np.inf)


def close(x: Floats) -> tuple[Floats, Floats, Floats]:
    """As `close_logs` from the amounts themselves, returning the closed amounts first."""
    with np.errstate(divide="ignore"):
        log_x, support = close_logs(np.log(arguments.check_amounts(x, "x")))
    inside = np.where(support[..., None] == 0, x, 1.0)
    return inside / inside.sum(axis=-1, keepdims=True), log_x, support


def boundary_limit(powers: Floats) -> Floats:
    """Return the log of a product of 0 ** powers. Where 0 meets infinity, 0 wins."""
    diverges = np.where((powers < 0).any(axis=-1), np.inf, 0.0)
    return np.where((powers > 0).any(axis=-1), -np.inf, diverges)


def careful_log_density(alpha: Floats, x: Floats, log_x: Floats) -> Floats:
    """Return ln Dir(x | alpha) at closed rows, without subtracting large log-gammas."""
    total = alpha.sum(axis=-1, keepdims=True)
    zero = np.isneginf(log_x)
    # A zero's factor is left out here, and put back by its limit below.
    log_x = np.where(zero, 0.0, log_x)
    misfit = deviance(alpha, alpha - total * x, np.log(alpha / total) - log_x)

    def scale(shape: Floats) -> Floats:
        return np.log(shape) / 2 - stirling_remainder(shape) - HALF_LOG_TWO_PI

    value = (scale(alpha) - log_x - misfit).sum(axis=-1) - scale(total)[..., 0]
    return value + boundary_limit(np.where(zero, alpha - 1, 0.0)) if zero.any() else value


@vector_kernel
def _quick_rows(alpha: Floats, x: Floats, out: Floats) -> int:
    """Score the flat rows `x`; leave NaN where care is needed and return how often."""
    parts = alpha.size
    precision = constant = size = 0.0
    for j in range(parts):
        log_gamma = math.lgamma(alpha[j])
        precision += alpha[j]
        constant -= log_gamma
        size += abs(log_gamma)
    constant += math.lgamma(precision)
    size += abs(math.lgamma(precision)) + precision
    tile = max(1, min(out.size, _TILE_CELLS // parts))
    logs, totals = np.empty(tile * parts), np.empty(tile)
    doubtful = 0
    for index in range((out.size + tile - 1) // tile):
        values = out[index * tile : (index + 1) * tile]
        cells = x[index * tile * parts : (index + 1) * tile * parts]
        for i in range(cells.size):
            logs[i] = simd.log(cells[i]) if cells[i] >= _SMALLEST_NORMAL else math.nan
        for row in range(values.size):
            value = total = 0.0
            for j in range(parts):
                cell = np.uint64(row * parts + j)  # unsigned, so never wrapped round
                value += (alpha[j] - 1) * logs[cell]
                total += cells[cell]
            values[row], totals[row] = value, total
        for row in range(values.size):
            value = values[row] + constant - (precision - parts) * simd.log(totals[row])
            sound = size < ALLOWED_CANCELLATION * max(abs(value), 0.01)
            sound &= (abs(totals[row] - 1) <= CLOSURE_TOLERANCE) & (abs(value) < math.inf)
            values[row] = value if sound else math.nan
            doubtful += not sound
    return doubtful


def log_density(alpha: Floats, x: Floats) -> Floats:
    """Return ln Dir(x | alpha), broadcasting the leading axes of both."""
    if alpha.ndim > 1:
        closed, log_x, support = close(x)
        return np.where(support == 0, careful_log_density(alpha, closed, log_x), -np.inf)[()]
    table = np.ascontiguousarray(x).reshape(-1, alpha.size)
    out = np.empty(len(table))

    def score(piece: slice) -> int:
        cells = table[piece].reshape(-1)
        cells.flags.writeable = False  # one compiled version serves all inputs
        return _quick_rows(alpha, cells, out[piece])

    if sum(map_blocks(score, len(table), max(1, BLOCK_CELLS // alpha.size))):
        arguments.check_amounts(x, "x")
        doubtful = np.isnan(out)
        out[doubtful] = log_density(alpha[None], table[doubtful])
    return out.reshape(x.shape[:-1])[()]
