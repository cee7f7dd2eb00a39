"""A weighted sample that stands for all the rows."""

from dataclasses import replace

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.families import Rows


def subsample(
    rows: Rows, size: int, rng: np.random.Generator, density: Floats | None = None
) -> tuple[Ints | None, Rows]:
    """Return about `size` rows, weighted to stand for all; or all, if that is not many more.

    Given a density, the rows of lowest density are all kept, so that a rare cluster is seen.
    """
    if len(rows) <= 2 * size:
        return None, rows
    kept = np.empty(0, dtype=np.int64)
    if density is not None:
        stride = max(1, len(rows) // (4 * size))
        kept = np.flatnonzero(density < np.quantile(density[::stride], size / 16 / len(rows)))
    if rows.weights.min() == rows.weights.max():
        drawn = np.sort(rng.choice(len(rows), size, replace=False, shuffle=False))
        times = np.ones(size, dtype=np.intp)
    else:
        chances = rows.weights / rows.total_weight
        drawn, times = np.unique(rng.choice(len(rows), size, p=chances), return_counts=True)
    times = times[fresh := ~np.isin(drawn, kept)]
    each = (rows.total_weight - rows.weights[kept].sum()) / times.sum()
    index, weights = np.append(drawn[fresh], kept), np.append(each * times, rows.weights[kept])
    unit = rows.unit if len(kept) else each
    return index, replace(rows.take(index, weights), unit=unit, thinning=each / unit)
