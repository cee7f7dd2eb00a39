"""From what the user asked for, and a table, to a family."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bayesdir.errors import DataError
from bayesdir.families.base import Family
from bayesdir.families.dirichlet import DirichletFamily, ProportionsFamily
from bayesdir.families.dirichlet_multinomial import DirichletMultinomialFamily
from bayesdir.families.generalized_dirichlet import GeneralizedDirichletFamily
from bayesdir.families.multinomial import MultinomialFamily
from bayesdir.families.normal import NormalFamily
from bayesdir.families.rounding import Rounding
from bayesdir.families.rows import Rows
from bayesdir.families.zero_adjusted import ZeroAdjustedFamily
from bayesdir.tables import Kind, Table

# The first family of each kind is the default for it. Add your own here to use it by name.
FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        DirichletFamily,
        DirichletMultinomialFamily,
        NormalFamily,
        GeneralizedDirichletFamily,
        MultinomialFamily,
    )
}


@dataclass(frozen=True, eq=False)
class FamilyChoice:
    """The settings that decide the components' law, before there is a table."""

    name: str = "auto"
    prior: Any = None
    zeros: str = "absent"
    detection_limit: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.name != "auto" and self.name not in FAMILIES:
            raise DataError(f"There is no family {self.name!r}; use auto, {', '.join(FAMILIES)}.")
        if self.zeros not in ("absent", "rounded"):
            raise DataError(f"zeros must be 'absent' or 'rounded', not {self.zeros!r}.")
        if self.detection_limit is not None and self.zeros != "rounded":
            raise DataError("A detection limit applies only with zeros='rounded'.")

    @property
    def kind(self) -> Kind | Literal["auto"]:
        """The kind of table that the family models."""
        return "auto" if self.name == "auto" else FAMILIES[self.name].kind

    def bind(self, table: Table) -> Family:
        """Return the family for a validated table."""
        if table.kind == "counts" and table.values.max() == 0:
            raise DataError("Every count is zero, so there is nothing to fit.")
        suitable = (family for family in FAMILIES.values() if family.kind == table.kind)
        family = FAMILIES.get(self.name) or next(suitable)
        if self.zeros == "rounded":
            if not issubclass(family, ProportionsFamily):
                raise DataError(
                    f"zeros='rounded' is for proportions; the {family.name} family takes zeros "
                    "as they are."
                )
            return family(table, self.prior, Rounding.of(table.values, self.detection_limit))
        if family is DirichletFamily and table.values.min() == 0:
            return ZeroAdjustedFamily(table, self.prior)
        return family(table, self.prior)


def prepare(family: Family, table: Table) -> Rows:
    """Return the features of a table's rows."""
    if table.weights is None:
        return family.prepare(table.values, np.ones(table.n_rows))
    # Weights that are shares of a histogram still come from that many distinct rows.
    unit = min(1.0, float(table.weights[table.weights > 0].mean()))
    return replace(family.prepare(table.values, np.ascontiguousarray(table.weights)), unit=unit)
