"""A table's taxonomy, and its parts at one rank."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesdir.errors import DataError, warn
from bayesdir.tables import checks, merging, wording
from bayesdir.tables.reading.formats.lineages import LINEAGE, RANKS, from_labels, parsed
from bayesdir.tables.reading.formats.profiles import asked_label
from bayesdir.tables.reading.metadata import read_beside
from bayesdir.tables.reading.options import Options
from bayesdir.tables.table import Table

_LETTERS = {rank: letter for letter, rank in RANKS.items()}


def with_taxonomy(table: Table, options: Options) -> Table:
    """Give the table its taxonomy, keep one rank of a stacked table, and sum to the rank asked."""
    rank = None if options.rank is None or asked_label(options) else options.rank.lower()
    taxonomy, n_lineages = table.taxonomy, sum(bool(LINEAGE.match(part)) for part in table.parts)
    if options.taxonomy is not None:
        beside = read_beside(options.taxonomy, pd.Index(table.parts), "taxonomy")
        if (taxonomy := from_labels(beside.reindex(list(table.parts)))) is None:
            raise DataError("The taxonomy needs a column of lineages, or a column for each rank.")
        if lacking := [part for part in table.parts if part not in beside.index]:
            warn(note := f"The taxonomy has nothing on {wording.listed(lacking)}.")
            table = table.noting(note)
    elif n_lineages > (1 if taxonomy is None else table.n_parts / 2):
        taxonomy = parsed(table.parts)
    if taxonomy is None or taxonomy.empty:
        if rank is None:
            return replace(table, taxonomy=None)
        raise DataError("The parts have no ranks. Give --taxonomy FILE (taxonomy= in read_table).")
    table = replace(table, taxonomy=(taxonomy := taxonomy.set_axis(list(table.parts))))
    ranks = taxonomy.columns.tolist()
    if rank is not None and rank not in ranks:
        raise DataError(f"The taxonomy has no rank {rank!r}, only {wording.listed(ranks)}.")
    is_finite = np.isfinite(checks.stored(table.values)).all()
    if is_finite and (parents := _parents_if_stacked(table)) is not None:
        deepest = "species" if "species" in ranks else ranks[-1]
        return _unstacked(table, taxonomy, parents, rank or deepest)
    if rank is None:
        return table
    kept = taxonomy.loc[:, :rank]
    names = [
        ";".join(f"{_LETTERS[r]}__{name}" for r, name in zip(kept, row, strict=True) if name)
        or "unassigned"
        for row in kept.fillna("").to_numpy()
    ]
    summed = merging.merged(replace(table, taxonomy=kept), names)
    return summed.noting(f"{merging.RANKED} {rank}: {table.n_parts:,} became {summed.n_parts:,}.")


def _parents_if_stacked(table: Table) -> np.ndarray | None:
    """Return each part's parent, or -1, if every clade is listed beside the clades within it."""
    paths = [tuple(re.split(r"\s*[;|]\s*", part)) for part in table.parts]
    places = {path: j for j, path in enumerate(paths)}
    ancestors = ((places.get(path[:n], -1) for n in range(len(path) - 1, 0, -1)) for path in paths)
    parents = np.array([next((j for j in above if j >= 0), -1) for above in ancestors])
    if (parents < 0).all():
        return None
    own = _own_amounts(values := table.dense(), parents)
    own = own[own != values]
    # A clade that is smaller than those within it holds only what could not be placed deeper.
    is_stacked = own.size and (own >= 0).mean() > 0.9
    return parents if is_stacked and max((own == 0).mean(), (parents >= 0).mean()) > 0.5 else None


def _own_amounts(values: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Return what each clade holds beyond its children, or 0 where that is rounding."""
    own, children = values.copy(), np.flatnonzero(parents >= 0)
    np.subtract.at(own.T, parents[children], values.T[children])
    slack = 0 if checks.is_whole(values) else 2e-4 * values.max(axis=1, keepdims=True)
    return np.where((own != values) & (np.abs(own) <= slack), 0.0, own)


def _unstacked(table: Table, taxonomy: pd.DataFrame, parents: np.ndarray, rank: str) -> Table:
    """Keep the clades at a rank, and what those above it hold that no child does."""
    kept = taxonomy.loc[:, :rank]
    is_within = taxonomy.iloc[:, kept.shape[1] :].isna().all(axis=1).to_numpy()
    parents = np.where(is_within, parents, -1)
    own = _own_amounts(values := table.dense(), parents).clip(np.minimum(values, 0))
    is_left = is_within & (~np.isin(np.arange(len(parents)), parents) | own.any(axis=0))
    table = replace(table, values=own, taxonomy=kept).take_parts(np.flatnonzero(is_left))
    return table.noting(f"{merging.RANKED} {rank}. The file lists several; --rank picks one.")
