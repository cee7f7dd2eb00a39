"""Reading and validating tables."""

from bayesdir.tables import limits
from bayesdir.tables.matching import match
from bayesdir.tables.table import Kind, Table
from bayesdir.tables.validation import validate

__all__ = ["Kind", "Table", "limits", "match", "validate"]
