"""Zeros read as small values that were rounded down."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.arrays import Floats
from bayesdir.errors import DataError
from bayesdir.families.alpha_priors import brief

FRACTION_OF_LIMIT = 0.65


@dataclass(frozen=True, eq=False)
class Rounding:
    """Replaces each zero by 0.65 of its part's limit, and shrinks the rest of the row to fit."""

    limits: Floats
    replaced: int

    @classmethod
    def of(cls, values: Floats, limit: ArrayLike | None = None) -> "Rounding":
        """Take the limits as given, or as the smallest positive share of each part."""
        if limit is None:
            limits = np.min(values, axis=0, where=values > 0, initial=1.0)
        else:
            limits = np.asarray(limit, dtype=float)
            if (
                limits.shape not in ((), values.shape[1:])
                or not ((limits > 0) & (limits < 1)).all()
            ):
                raise DataError(
                    "The detection limit must be a share of the row between 0 and 1: "
                    f"one number, or one for each of the {values.shape[1]} parts."
                )
        return cls(np.broadcast_to(limits, values.shape[1:]), int((values == 0).sum()))

    def __call__(self, values: Floats) -> Floats:
        if values.all():
            return values
        filled = np.where(values == 0, FRACTION_OF_LIMIT * self.limits, 0.0)
        taken = filled.sum(axis=1, keepdims=True)
        if taken.max() >= 0.5:
            raise DataError(
                f"The zeros of row {taken.argmax() + 1} would take {taken.max():.0%} of it, so "
                "they cannot be rounded ones. Give a smaller detection limit, or use "
                "zeros='absent'."
            )
        return values * (1 - taken) + filled

    def describe(self) -> str:
        """Say what was done."""
        return (
            f"Zeros: {self.replaced} treated as rounded, each replaced by {FRACTION_OF_LIMIT} of "
            f"its part's limit, {brief(self.limits)}."
        )
