"""Reading and validating tables."""

from bayesdir.tables import limits
from bayesdir.tables.matching import match
from bayesdir.tables.reading import read_labels, read_new_rows, read_table
from bayesdir.tables.table import Kind, Table
from bayesdir.tables.validation import validate

__all__ = [
    "Kind",
    "Table",
    "limits",
    "match",
    "read_labels",
    "read_new_rows",
    "read_table",
    "validate",
]
