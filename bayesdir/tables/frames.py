"""From a DataFrame as people keep it to its parts."""

import pandas as pd

from bayesdir.tables.arrays import column_names, unchecked
from bayesdir.tables.table import KindOrAuto, Table


def parts_of(frame: pd.DataFrame, kind: KindOrAuto) -> Table:
    numbers = frame.select_dtypes("number")
    return unchecked(numbers.to_numpy(dtype=float), column_names(numbers.columns), frame.index)
