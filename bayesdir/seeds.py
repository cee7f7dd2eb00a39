"""From a user's seed to random numbers."""

import numpy as np

from bayesdir.arrays import Seed
from bayesdir.errors import DataError


def generator(seed: Seed) -> np.random.Generator:
    """Return NumPy's generator for a seed, or refuse the seed."""
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise DataError(
            f"seed must be a whole number from 0, a NumPy Generator or None, not {seed!r}."
        ) from None
    if rng.bit_generator.seed_seq is None:  # a RandomState's stream cannot spawn others
        return np.random.default_rng(rng.integers(2**63, size=2))
    return rng


def plain_seed(seed: Seed) -> int | None:
    """Return the seed if it is a number that can be recorded."""
    return int(seed) if isinstance(seed, int | np.integer) else None
