"""The likelihood of sparse counts in PyTensor."""

from collections.abc import Callable
from typing import Any

import pytensor.sparse
import pytensor.tensor as pt
from scipy import sparse

from bayesdir.distributions.likelihoods.counts import log_multinomial_coefficients
from bayesdir.graphs.components import ComponentGraph


def sparse_logp(components: ComponentGraph, counts: sparse.csr_array) -> Any:
    """Return ln p(row | component), (rows, components), from the non-zero cells.

    A family without `by_cell` expands the table, but only if the graph is evaluated.
    """
    if components.by_cell is None:
        rows = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(counts)).toarray()
        return components.logp(rows, *components.parameters)
    return over_cells(components.by_cell, counts, *components.parameters)


def over_cells(by_cell: Callable[..., Any], counts: sparse.csr_array, *parameters: Any) -> Any:
    """Add up the terms that `ComponentGraph.by_cell` describes."""
    cells, totals = counts.tocoo(), counts.sum(axis=1)[:, None]
    rows, parts = map(pt.constant, cells.coords)
    of_cells, of_rows = by_cell(parts, cells.data[:, None], totals, *parameters)
    sums = pt.zeros((len(totals), of_cells.shape[1]))[rows].inc(of_cells)
    return sums + of_rows + log_multinomial_coefficients(counts)[:, None]
