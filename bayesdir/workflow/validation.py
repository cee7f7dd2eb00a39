"""Out-of-sample scores by refitting without some rows."""

from dataclasses import replace

import numpy as np

from bayesdir.arrays import Floats, Ints, Seed
from bayesdir.errors import DataError
from bayesdir.progress import progress_bar
from bayesdir.seeds import generator
from bayesdir.workflow.fit import Fit
from bayesdir.workflow.scores import GOOD_K, Score

_MOST_PATCHED = 0.2  # the share of rows with a high Pareto k beyond which all rows are refitted


def assign_folds(rows: int, folds: int, seed: Seed) -> Ints:
    """Return a fold for each row. The same seed gives every fit the same folds."""
    if not isinstance(folds, int | np.integer) or folds < 2:
        raise DataError(f"folds must be a whole number of at least 2, not {folds!r}.")
    return generator(seed).permutation(rows) % min(folds, rows)


def cross_validate(fit: Fit, fold_of: Ints, seed: Seed) -> Score:
    """Score each fold under a fresh fit on the others; NaN if too few rows would be left."""
    return Score(
        _held_out(fit, fold_of, seed), f"{fold_of.max() + 1}-fold", weights=fit.table.weights
    )


def leave_one_out(posterior: Fit, score: Score, fold_of: Ints, seed: Seed) -> Score:
    """Return PSIS-LOO, with the rows whose Pareto k is high scored by sampling without them."""
    if not score.unreliable_rows:
        return score
    assert score.pareto_k is not None
    unreliable, folds = score.pareto_k > GOOD_K, int(fold_of.max()) + 1
    if unreliable.mean() > _MOST_PATCHED:
        pointwise, method = _held_out(posterior, fold_of, seed), f"{folds}-fold"
    else:
        groups = np.where(unreliable, (np.cumsum(unreliable) - 1) % folds, -1)
        pointwise = np.where(unreliable, _held_out(posterior, groups, seed), score.pointwise)
        method = f"PSIS-LOO, {unreliable.sum()} of the rows by refitting"
    return (
        score if np.isnan(pointwise).any() else replace(score, pointwise=pointwise, method=method)
    )


def _held_out(fit: Fit, fold_of: Ints, seed: Seed) -> Floats:
    """Return each row's log density under the fit without its fold. Fold -1 is never held out."""
    scores, folds = np.full(len(fold_of), np.nan), int(fold_of.max()) + 1
    with progress_bar("Cross-validating") as progress:
        for fold, rng in enumerate(generator(seed).spawn(folds)):
            held = np.flatnonzero(fold_of == fold)
            kept = fit.table.take(np.flatnonzero(fold_of != fold))
            try:
                refit = fit.refit(kept, rng)
            except DataError:  # too few rows are left
                break
            scores[held] = refit.score_samples(fit.table.take(held))
            progress((fold + 1) / folds)
    return scores
