"""A tree as it was written, before it is matched to parts: from tuples or from a taxonomy."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import pandas as pd

from bayesdir.errors import DataError
from bayesdir.tables import wording


@dataclass
class Outline:
    """Labelled nodes, each after its parent. Node 0 is the root, and "" is no label."""

    children: list[list[int]] = field(default_factory=lambda: [[]])
    labels: list[str] = field(default_factory=lambda: [""])

    def add(self, parent: int, label: str = "") -> int:
        """Give `parent` one more child, and return it."""
        self.children[parent].append(len(self.labels))
        self.children.append([])
        self.labels.append(label)
        return len(self.labels) - 1

    def leaves(self) -> list[int]:
        """Return the nodes that have no children."""
        return [node for node, below in enumerate(self.children) if not below]


def from_tuples(nested: tuple | list) -> Outline:
    """Read groups within groups, such as (("sand", "silt"), "clay")."""
    outline = Outline()
    pending: list[tuple[int, Any]] = [(0, nested)]
    groups = set()
    while pending:
        parent, item = pending.pop()
        if isinstance(item, str | Integral):
            outline.add(parent, str(item))
        elif not isinstance(item, tuple | list) or not item:
            raise DataError(
                f"The tree holds {item!r}, which is neither a part's name nor a group of them."
            )
        elif id(item) in groups:  # a list that holds itself would never end
            raise DataError("The tree holds the same group twice; a part can have only one place.")
        else:
            groups.add(id(item))
            node = outline.add(parent)
            pending += [(node, member) for member in reversed(item)]
    return outline


def from_taxonomy(taxonomy: pd.DataFrame) -> Outline:
    """Read a row for each part, named by the index, and a column for each rank.

    A missing rank is skipped. Taxa of one name are the same only if their lineages are. A column
    of whole lineages, with semicolons between the ranks, stands for all the columns.
    """
    if taxonomy.empty:
        raise DataError("The taxonomy is empty; it needs a row for each part and a column a rank.")
    cells = taxonomy.astype(object).where(taxonomy.notna(), "").map(lambda cell: str(cell).strip())
    if (joined := cells.columns[cells.map(lambda cell: ";" in cell).mean() > 0.5]).size:
        cells = cells[joined[0]].str.split(r"\s*;\s*", expand=True).fillna("")
    # A bare prefix such as g__ is how QIIME writes a missing rank.
    cells = cells.replace(r"^[A-Za-z]__$", "", regex=True)
    outline, taxa = Outline(), dict[tuple[int, int, str], int]()
    for part, lineage in zip(taxonomy.index, _broadest_first(cells).to_numpy(), strict=True):
        node = 0
        for rank, taxon in enumerate(lineage):
            if taxon:
                key = (node, rank, taxon)
                node = taxa[key] = taxa.get(key) or outline.add(node, taxon)
        outline.add(node, str(part))
    return outline


def _broadest_first(ranks: pd.DataFrame) -> pd.DataFrame:
    """Refuse ranks that run from narrow to broad, which would silently lose the broad ones."""
    known = ranks.iloc[:, [0, -1]].set_axis(["first", "last"], axis=1)
    pairs = known[(known != "").all(axis=1)].drop_duplicates()
    if pairs["first"].is_unique and 1 < pairs["last"].nunique() < len(pairs):
        first, last = map(wording.quoted, ranks.columns[[0, -1]])
        raise DataError(
            f"The taxonomy's last column, {last}, is broader than its first, {first}. Give only "
            "the ranks, broadest first, with the parts' names as the index."
        )
    return ranks
