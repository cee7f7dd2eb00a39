"""How well classes found without labels agree with labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment


def confusion(labels: Any, classes: Any) -> pd.DataFrame:
    """Count each label (rows) in each class (columns), with the best pairing on the diagonal."""
    table = pd.crosstab(
        np.asarray(labels), np.asarray(classes), rownames=["label"], colnames=["class"]
    )
    rows, columns = linear_sum_assignment(table.to_numpy(), maximize=True)
    unpaired = [
        np.setdiff1d(np.arange(n), used)
        for n, used in zip(table.shape, (rows, columns), strict=True)
    ]
    return table.iloc[np.append(rows, unpaired[0]), np.append(columns, unpaired[1])]


def accuracy(table: pd.DataFrame) -> float:
    """Return the share on a `confusion` table's diagonal: an unpaired class is wrong.

    >>> accuracy(confusion(["cat", "cat", "dog", "dog"], [1, 1, 0, 2]))
    0.75
    """
    return float(np.trace(table) / table.to_numpy().sum())


def purity(table: pd.DataFrame) -> float:
    """Return the share that carry the commonest label of their class."""
    return float(table.max(axis=0).sum() / table.to_numpy().sum())
