"""The --tree option: a file of Newick text, or a taxonomy."""

from io import StringIO
from typing import Any

from bayesdir.errors import DataError

TREE_HELP = (
    "a Newick file, a taxonomy table with a row for each part, or the word taxonomy for the "
    "table's own; it implies a tree family (default: learn the tree)"
)


def read_tree(path: str | None) -> Any:
    """Return what `Mixture` takes as its tree."""
    if path is None or path == "taxonomy":
        return path
    import pandas as pd

    from bayesdir.tables.reading.files import as_utf8, contents

    text = as_utf8(contents(path), None).decode().strip()
    if text.startswith(("(", "[")):
        return text
    if "\n" not in text or text.upper().startswith("#NEXUS"):
        raise DataError(f"{path} is neither Newick text nor a taxonomy table.")
    delimiter = max("\t,;", key=text.partition("\n")[0].count)
    try:
        cells = pd.read_csv(StringIO(text), sep=delimiter, dtype=str, keep_default_na=False)
    except pd.errors.ParserError as error:
        raise DataError(f"{path} is neither Newick text nor a taxonomy table: {error}") from None
    # R leaves out the heading over the row names, and pandas has then taken them for the index.
    named = cells.set_index(cells.columns[0]) if isinstance(cells.index, pd.RangeIndex) else cells
    return named.replace("NA", "")
