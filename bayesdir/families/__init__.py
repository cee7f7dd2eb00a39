"""All that a mixture needs of a component, with its prior; one file a family."""

from bayesdir.families.base import Family
from bayesdir.families.choice import FAMILIES, FamilyChoice
from bayesdir.families.conjugate import ConjugateFamily
from bayesdir.families.curved import CurvedFamily
from bayesdir.families.likelihood import Likelihood
from bayesdir.families.rows import Rows

__all__ = [
    "FAMILIES", "ConjugateFamily", "CurvedFamily", "Family", "FamilyChoice", "Likelihood", "Rows",
]  # fmt: skip
