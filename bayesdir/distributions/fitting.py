"""Fits of a single distribution to a table, with standard errors and plain refusals."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesdir.arrays import Floats, dense
from bayesdir.distributions.arguments import Names
from bayesdir.distributions.base import Estimate
from bayesdir.distributions.density import careful_log_density
from bayesdir.distributions.likelihoods import counts as count_likelihood
from bayesdir.distributions.likelihoods import dirichlet
from bayesdir.distributions.mass import log_mass
from bayesdir.distributions.moments import PRECISION_RANGE, count_moment_estimate, moment_estimate
from bayesdir.errors import DataError, warn
from bayesdir.special.blocks import BLOCK_CELLS, CACHED_CELLS, map_blocks
from bayesdir.special.newton import Derivatives
from bayesdir.tables import Kind, Table, validate, wording
from bayesdir.tables.table import numbered
from bayesdir.trees.tree import Tree

type Fitted = tuple[Floats, Names, Estimate]
type Choice = Callable[[Table], Tree]
type Naming = Callable[[Floats], dict[str, Floats]]  # from values by branch to parameters

NEGLIGIBLE_ALPHA = 1e-12  # stands for a boundary estimate of 0
_RESOLVED_SHORTFALL = 2e-13  # rows that vary less than this imply a precision above 1e12

_NO_VARIATION = (
    "No finite estimate exists: {rows} (or nearly so), so the likelihood keeps rising with the "
    "precision. Add rows that differ, or use a prior: bd.Mixture(1).fit_mcmc(data)."
)
_UNDERDISPERSED = (
    "the counts vary no more than multinomial sampling explains (one row, identical rows or "
    "underdispersed counts), so the likelihood keeps rising with the precision"
)
_PURE = "no row has counts in more than one part, so nothing keeps the precision above 0"


def _prepared(data: Any, kind: Kind, sample_weight: Any, method: str) -> tuple[Table, Floats]:
    if method not in ("mle", "moments"):
        raise DataError(f'method must be "mle" or "moments", not {method!r}.')
    table = validate(data, kind, sample_weight=sample_weight).counted()
    return table, table.row_weights


def _names(table: Table) -> Names:
    return None if table.parts == numbered(table.n_parts) else table.parts


def _standard_error(log_alpha: Floats, curvature: Derivatives) -> Floats:
    """Invert the information diag - v v' in ln alpha, and return to the scale of alpha."""
    diagonal, vector = curvature.diagonal, curvature.vectors[:, 0]
    remainder = 1 - np.sum(vector**2 / diagonal, axis=1, keepdims=True)
    variance = 1 / diagonal + (vector / diagonal) ** 2 / np.maximum(remainder, 1e-16)
    return np.exp(log_alpha) * np.sqrt(variance)


def _refuse_zeros(table: Table) -> None:
    if not table.values.all():
        row, column = np.argwhere(table.values == 0)[0]
        raise DataError(
            f"Row {table.row_names[row]}, column {table.parts[column]} is zero, where the density "
            "is 0 or infinite, so no finite estimate exists. Model the zeros with "
            'bd.Mixture(1, zeros="absent"), or zeros="rounded" if they are small amounts.'
        )


def _mean_log(x: Floats, weights: Floats) -> Floats:
    """Average ln x about the first row, which keeps the digits in which near rows differ."""
    with np.errstate(divide="ignore"):
        origin = np.log(x[0])

    def add(piece: slice) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(x[piece])
            logs -= origin
            return weights[piece] @ logs

    sums = map_blocks(add, len(x), max(1, CACHED_CELLS // x.shape[1]))
    with np.errstate(invalid="ignore"):
        return origin + np.sum(sums, axis=0) / weights.sum()


def _is_constant(mean_log: Floats) -> Any:
    """Geometric means sum to 1 only if all rows are the same."""
    return 1 - np.exp(mean_log).sum(axis=-1) < _RESOLVED_SHORTFALL


def _from_mean_log(mean_log: Floats, rows: float) -> tuple[Floats, Floats]:
    """Return alpha and its standard error for each row of `mean_log`."""
    log_alpha = dirichlet.maximum_likelihood(mean_log)
    present, sizes = np.ones((1, mean_log.shape[1])), np.ones((len(mean_log), 1))
    curvature = dirichlet.derivatives(log_alpha, present, sizes, np.ascontiguousarray(mean_log))
    return np.exp(log_alpha), _standard_error(log_alpha, curvature) / np.sqrt(rows)


def _mean_log_density(alpha: Floats, mean_log: Floats) -> Floats:
    """The mean log density is the log density at the geometric mean, which is not closed."""
    log_total = np.logaddexp.reduce(mean_log, axis=-1, keepdims=True)
    closed = careful_log_density(alpha, np.exp(mean_log - log_total), mean_log - log_total)
    return closed + np.sum((alpha - 1) * log_total, axis=-1)


def _as_alpha(values: Floats) -> dict[str, Floats]:
    return {"alpha": values}


def fit_dirichlet(x: Any, sample_weight: Any, method: str) -> Fitted:
    """Return a Dirichlet's alpha, the parts' names and the record of the fit."""
    table, weights = _prepared(x, "proportions", sample_weight, method)
    rows, mean_log = float(weights.sum()), _mean_log(table.values, weights)
    if not np.isfinite(mean_log).all():
        _refuse_zeros(table)
    if _is_constant(mean_log):
        reason = "there is only one row" if table.n_rows == 1 else "the rows are identical"
        raise DataError(_NO_VARIATION.format(rows=reason))
    if method == "moments":
        alpha, errors = moment_estimate(table.values, weights), None
    else:
        alphas, error = _from_mean_log(mean_log[None], rows)
        alpha, errors = alphas[0], {"alpha": error[0]}
    log_likelihood = rows * float(_mean_log_density(alpha, mean_log))
    return alpha, _names(table), Estimate(method, rows, log_likelihood, errors)


def fit_tree(
    x: Any, sample_weight: Any, method: str, choose: Choice, named: Naming = _as_alpha
) -> tuple[Tree, Fitted]:
    """Return the tree and its branches' alphas. Splits are independent, so each is fitted alone."""
    table, weights = _prepared(x, "proportions", sample_weight, method)
    _refuse_zeros(table)
    tree, rows = choose(table), float(weights.sum())
    totals = tree.totals(table.values)
    shares = totals[:, tree.children] / totals[:, tree.n_parts + tree.owners]
    mean_log = _mean_log(shares, weights)
    if (constant := np.flatnonzero(tree.per_split(_is_constant, mean_log))).size:
        branch = wording.quoted(tree.branches[tree.starts[constant[0]]])
        reason = f"{branch} takes the same share of its split in every row"
        raise DataError(_NO_VARIATION.format(rows=reason))
    if method == "moments":
        splits = np.split(shares, tree.starts[1:-1], axis=1)
        alpha, errors = np.concatenate([moment_estimate(split, weights) for split in splits]), None
    else:
        alpha, error = np.empty((2, tree.n_branches))
        for _, branches in tree.by_width:
            alpha[branches], error[branches] = _from_mean_log(mean_log[branches], rows)
        errors = named(error)
    volumes = tree.along_paths(mean_log)[tree.n_parts :] @ (np.diff(tree.starts) - 1)
    log_likelihood = rows * float(
        tree.per_split(_mean_log_density, alpha, mean_log).sum() - volumes
    )
    return tree, (alpha, _names(table), Estimate(method, rows, log_likelihood, errors))


class _CountFit(NamedTuple):
    """An estimate; or, if `boundary` says why there is none, a stand-in for the limit."""

    alpha: Floats
    error: Floats
    boundary: str | None = None


def _fit_counts(counts: Any, weights: Floats, method: str) -> _CountFit:
    pooled = weights @ counts
    seen = np.flatnonzero(pooled)
    alpha, error = np.full(len(pooled), NEGLIGIBLE_ALPHA), np.full(len(pooled), np.nan)
    if (counts > 0).sum(axis=1).max() <= 1:
        rows = weights @ (counts > 0)
        alpha[seen] = rows[seen] / rows.sum() * (PRECISION_RANGE[0] if len(seen) > 1 else 1)
        return _CountFit(alpha, error, _PURE)
    counts, mean = counts[:, seen], pooled[seen] / pooled.sum()
    if method == "moments":
        alpha[seen] = count_moment_estimate(dense(counts), weights)
        finite = alpha.sum() < PRECISION_RANGE[1] / 2
    else:
        log_alpha, curvature = count_likelihood.maximum_likelihood(counts, weights)
        gain = curvature.value[0] - pooled[seen] @ np.log(mean)
        finite = gain > 1e-13 * pooled.sum()  # over the multinomial, beyond rounding error
        if finite:
            alpha[seen], error[seen] = (
                np.exp(log_alpha[0]),
                _standard_error(log_alpha, curvature)[0],
            )
    if finite:
        return _CountFit(alpha, error)
    alpha[seen] = mean * PRECISION_RANGE[1]
    return _CountFit(alpha, error, _UNDERDISPERSED)


def _refuse_boundary(reason: str) -> None:
    raise DataError(
        f"No finite estimate exists: {reason}. Use a multinomial (bd.Conjugate), or a prior: "
        'bd.Mixture(1, family="dirichlet_multinomial").fit_mcmc(data).'
    )


def _count_log_likelihood(alpha: Floats, counts: Any, weights: Floats) -> float:
    def add(piece: slice) -> float:
        return float(weights[piece] @ log_mass(alpha, dense(counts[piece])))

    return sum(map_blocks(add, len(weights), max(1, BLOCK_CELLS // len(alpha))))


def fit_dirichlet_multinomial(counts: Any, sample_weight: Any, method: str) -> Fitted:
    """Return a Dirichlet-multinomial's alpha, the parts' names and the record of the fit."""
    table, weights = _prepared(counts, "counts", sample_weight, method)
    fit = _fit_counts(table.values, weights, method)
    if fit.boundary:
        _refuse_boundary(fit.boundary)
    if unseen := [table.parts[j] for j in np.flatnonzero(weights @ table.values == 0)]:
        warn(
            f"Zero in every row: {wording.listed(unseen)}. The estimate of such a part's alpha is "
            f"0, given here as {NEGLIGIBLE_ALPHA:g}; the other parts are fitted without it."
        )
    log_likelihood = _count_log_likelihood(fit.alpha, table.values, weights)
    errors = {"alpha": fit.error} if method == "mle" else None
    return fit.alpha, _names(table), Estimate(method, float(weights.sum()), log_likelihood, errors)


def fit_count_tree(
    counts: Any, sample_weight: Any, method: str, choose: Choice, named: Naming = _as_alpha
) -> tuple[Tree, Fitted]:
    """As `fit_tree`. The likelihood is a product of Dirichlet-multinomials."""
    table, weights = _prepared(counts, "counts", sample_weight, method)
    tree = choose(table)
    if sparse.issparse(table.values):
        amounts: Any = tree.sparse_totals(table.values).tocsc()[:, tree.children]
    else:
        amounts = tree.amounts(table.values)
    fits, reasons, log_likelihood = [], {}, 0.0
    for first, last in pairwise(tree.starts):
        split = amounts[:, first:last]
        split = sparse.csr_array(split) if sparse.issparse(split) else split
        fits.append(fit := _fit_counts(split, weights, method))
        log_likelihood += _count_log_likelihood(fit.alpha, split, weights)
        if fit.boundary:
            reasons[tree.branches[first]] = fit.boundary
    if len(reasons) == len(fits):
        _refuse_boundary(reasons[tree.branches[0]])
    if reasons:
        warn(
            f"No finite estimate exists for the shares of {wording.listed(list(reasons))}: they "
            "are underdispersed, or all or nothing in every row. Their parameters stand for the "
            "limit and have no standard errors. Merge rare parts, or use the DirichletMultinomial."
        )
    errors = named(np.concatenate([fit.error for fit in fits])) if method == "mle" else None
    estimate = Estimate(method, float(weights.sum()), log_likelihood, errors)
    return tree, (np.concatenate([fit.alpha for fit in fits]), _names(table), estimate)
