"""A DataFrame as Markdown."""

import pandas as pd

from benchmarks.tables import markdown


def markdown_table(frame: pd.DataFrame) -> str:
    """Return the frame with its index as the first column."""
    return markdown([frame.index.name, *frame.columns], frame.itertuples())
