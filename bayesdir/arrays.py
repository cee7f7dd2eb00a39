"""Names for the array and seed types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]
type Seed = int | np.random.Generator | np.random.RandomState | np.random.SeedSequence | None


def dense(values: Any) -> Floats:
    """Return an array as it is, and a small piece of a sparse matrix as an array."""
    return values.toarray() if hasattr(values, "toarray") else values
