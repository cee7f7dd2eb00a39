"""Variables beside the parts: joined from another file by row name, and used as groups."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.errors import DataError, warn
from bayesdir.tables import wording
from bayesdir.tables.reading.cells import as_text
from bayesdir.tables.reading.files import read_written
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.vocabulary import IDENTIFIER, suggests
from bayesdir.tables.table import Table


def read_beside(source: Any, names: pd.Index | None, what: str) -> pd.DataFrame:
    """Read a file of labels, indexed by whichever of its columns holds the most of `names`."""
    if isinstance(source, pd.Series | pd.DataFrame):
        is_counted = not source.index.name and source.index.equals(pd.RangeIndex(len(source)))
        source = pd.DataFrame(source).reset_index(drop=is_counted, allow_duplicates=True)
    sheet = read_written(source, Options(holds_labels=True))
    texts = pd.DataFrame(dict(enumerate(map(sheet.text, range(len(sheet.names))))))
    rows = ((texts != "").any(axis=1) & ~texts[0].str.match("#[ q]")).to_numpy()
    columns = [j for j, name in enumerate(sheet.names) if not name.startswith("Unnamed: ")]
    if names is None:
        return sheet.take(rows).labels(columns)
    key = int(np.argmax([names.isin(texts[j]).sum() for j in texts]))
    if not (rows := rows & (texts[key].isin(names) & ~texts.duplicated()).to_numpy()).any():
        ours, theirs = wording.listed(names, 3), wording.listed(texts[0].tolist(), 3)
        raise DataError(f"No column of the {what} holds the table's names: {ours}; not {theirs}.")
    if (repeated := (keys := pd.Index(texts[key][rows]))[keys.duplicated()].unique()).size:
        raise DataError(f"The {what} has rows that disagree about {wording.listed(repeated)}.")
    return sheet.take(rows).labels([j for j in columns if j != key]).set_axis(keys)


def with_identifier(table: Table) -> Table:
    """Name unnamed rows by an identifier that turned out to be no part."""
    if table.metadata is not None and _are_unnamed(table.row_names):
        for name, cells in table.metadata.items():
            if suggests(IDENTIFIER, name) and cells.is_unique and cells.notna().all():
                metadata = table.metadata.set_index(name)
                return replace(table, row_names=metadata.index, metadata=metadata)
    return table


def with_metadata(table: Table, source: Any) -> Table:
    """Join variables to the rows by name, or by position if the rows have no names."""
    if _are_unnamed(rows := table.row_names):
        if len(frame := read_beside(source, None, "metadata")) != len(rows):
            raise DataError(
                f"The table's {len(rows):,} rows have no names, and the metadata has "
                f"{len(frame):,}. Name them with --row-names COLUMN (row_names= in read_table)."
            )
        table = table.noting("The rows have no names, so the metadata was joined in order.")
    else:
        frame = read_beside(source, names := pd.Index(as_text(rows.to_series())), "metadata")
        if (lacking := np.flatnonzero(~names.isin(frame.index))).size:
            warn(note := f"The metadata has nothing on {wording.rows(rows, lacking, 10)}.")
            table = table.noting(note)
        frame = frame.reindex(names)
    own = pd.DataFrame(index=rows) if table.metadata is None else table.metadata
    metadata = pd.concat([own.loc[:, ~own.columns.isin([*frame])], frame.set_axis(rows)], axis=1)
    return replace(table, metadata=metadata).noting(f"Metadata: {wording.listed(frame.columns)}.")


def with_groups(table: Table, name: str) -> Table:
    known = {} if table.metadata is None else dict(table.metadata.items())
    known[table.row_names.name] = table.row_names
    if name not in known:
        beside = wording.listed([*filter(None, known)]) or "none; give --metadata FILE"
        raise DataError(f"There is no column {name!r} for --groups. Beside the parts are {beside}.")
    codes, groups = pd.factorize(known[name])
    if (codes < 0).any():
        rows = wording.rows(table.row_names, np.flatnonzero(codes < 0))
        raise DataError(f"{name!r} is missing in {rows}, so their group is unknown. Fill it in.")
    note = f"Rows with the same {name!r} share a fold: {wording.counted(len(groups), 'group')}."
    return replace(table, groups=codes).noting(note)


def _are_unnamed(rows: pd.Index) -> bool:
    return rows.name is None and rows.equals(pd.RangeIndex(len(rows)))
