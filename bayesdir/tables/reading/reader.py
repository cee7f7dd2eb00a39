"""The one reader behind `read_table` and the command."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bayesdir.errors import DataError
from bayesdir.tables import checks, provenance
from bayesdir.tables.arrays import column_names
from bayesdir.tables.matching import match, rows_for
from bayesdir.tables.reading.files import Source, read_written
from bayesdir.tables.reading.frames import tabled, tidied
from bayesdir.tables.reading.options import Missing, Options
from bayesdir.tables.table import KindOrAuto, Table
from bayesdir.tables.validation import check_kind, check_part_names, settled


def read_table(
    path: Source,
    *,
    columns: Sequence[str] | str | None = None,
    transpose: bool | None = None,
    close: bool = False,
    kind: KindOrAuto = "auto",
    row_names: str | None = None,
    header: int | None = None,
    sheet: str | int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Missing = "error",
    detection_limit: float | None = None,
    limit_fraction: float | None = None,
    groups: str | None = None,
) -> pd.DataFrame:
    r"""Read the parts of a CSV, TSV, xlsx, Parquet, QIIME or mothur table, gzipped or not.

    Titles, units, totals, identifiers, labels and covariates are left out. What was assumed
    goes with the result into any fit; `bayesdir.tables.validate(frame).notes` lists it.

    Parameters
    ----------
    path : a path, "-" for standard input, an open file, or a DataFrame
    columns : the names of the parts, as a list or separated by commas
    transpose : whether each column of the file is an observation
    close : divide each row by its sum, for amounts that share no total
    kind : "proportions", "counts", or "real" for measurements of any sign
    row_names : the column that names the rows
    header : the line that names the columns, counting from 1; 0 if none does
    sheet : the name of a workbook's sheet, or its number from 1
    delimiter, decimal, encoding : how the text is written
    missing : "error", "drop" to leave incomplete rows out, or "zero"
    detection_limit : the limit for cells such as `bdl` and `n.d.`; 0 makes them zeros
    limit_fraction : a cell below a limit, such as `<0.01`, becomes this share of the limit

    Returns
    -------
    (rows, parts) DataFrame of float64, indexed by row name, on the file's own scale.

    Examples
    --------
    >>> from io import StringIO
    >>> read_table(StringIO("site;sand;clay;depth\nAyr;77,5;22,5;10\nDee;40;60;12"))
          sand  clay
    site
    Ayr   77.5  22.5
    Dee   40.0  60.0
    """
    check_kind(kind, close)
    options = Options(
        columns=_as_names(columns),
        transpose=transpose,
        row_names=row_names,
        header=header,
        sheet=sheet,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        missing=missing,
        detection_limit=detection_limit,
        limit_fraction=limit_fraction,
    )
    table = tabled(tidied(read_written(path, options), kind, options), kind, options)
    check_part_names(table)
    if groups is not None:
        if table.metadata is None or groups not in table.metadata:
            raise DataError(f"There is no column {groups!r} beside the parts.")
        table = replace(table, groups=table.metadata[groups].factorize(use_na_sentinel=False)[0])
    if close:
        return provenance.remembering(settled(table, "proportions", close=True), "proportions")
    # Questions of scale are left to the fit, whose family may answer them.
    if kind == "real":
        checks.check_finite(table)
    else:
        sums = checks.checked_sums(table)
        if kind == "counts":
            checks.check_counts(table, sums)
    return provenance.remembering(table, kind)


def read_new_rows(
    path: Source, reference: Table, *, close: bool = False, **overrides: Any
) -> Table:
    r"""Read rows for an existing fit, finding its parts by name in the columns or the rows.

    `overrides` are those of `read_table`, other than `columns` and `kind`.

    Examples
    --------
    >>> from io import StringIO
    >>> from bayesdir.tables import validate
    >>> fitted = validate({"red": [3, 1], "blue": [0, 2]})
    >>> read_new_rows(StringIO("blue,age,red\n7,31,4"), fitted).values
    array([[4., 7.]])
    """
    overrides.pop("groups", None)
    options = replace(Options(**overrides), columns=reference.parts)
    return match(rows_for(read_written(path, options), reference, options), reference, close=close)


def read_labels(path: Source, **overrides: Any) -> pd.DataFrame:
    r"""Read the columns that `read_table`, given the same overrides, leaves out.

    Examples
    --------
    >>> from io import StringIO
    >>> read_labels(StringIO("a,b,drug\n3,1,None\n0,2,None"))["drug"].tolist()
    ['None', 'None']
    """
    kind = overrides.pop("kind", "auto")
    overrides.pop("close", None)
    overrides.pop("groups", None)
    options = Options(columns=_as_names(overrides.pop("columns", None)), **overrides)
    sheet = tidied(read_written(path, options), kind, options)
    table = tabled(sheet, kind, options)
    labels = {c.name: c.as_label() for c in sheet.columns if c.name and c.name not in table.parts}
    frame = pd.DataFrame(labels, index=sheet.row_names)
    return frame if len(frame) == table.n_rows else frame[frame.index.isin(table.row_names)]


def _as_names(columns: Sequence[str] | str | None) -> tuple[str, ...] | None:
    if columns is None:
        return None
    return column_names(pd.Index(columns.split(",") if isinstance(columns, str) else columns))
