"""Lineages as QIIME, MetaPhlAn and mothur write them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesdir.arrays import Bools
from bayesdir.tables import wording
from bayesdir.tables.reading.sheet import Sheet

RANKS = {
    "d": "domain", "k": "kingdom", "p": "phylum", "c": "class", "o": "order", "f": "family",
    "g": "genus", "s": "species", "t": "strain",
}  # fmt: skip
_IN_ORDER = list(RANKS.values())[1:]  # the ranks of a lineage that does not mark them
LINEAGE = re.compile(
    r"(?:sk|[dkpcofgst]|D_\d+)__|(?:[A-Za-z][^;|]*[;|]){2}|(?i:bacteria|archaea)(?:\(\d+\))?[;|]"
)
_FEATURE = re.compile(
    r"[ACGTN]{30,}$|(?i:z?otu|asv|taxon)[ _.-]?\d+$|UniRef\d+_|K\d{5}$|EC:\d|PWY\d*-"
)
_REST = re.compile(
    r"(?i)(?:un(?:assigned|known|classified|mapped|identified)|others?|no blast hit)(?:[;|].*)?"
    r"|__|.*;__"
)
_STEP = re.compile(r"(?:(sk|[dkpcofgst])__|D_\d+__|__)?(.*?)(?:\(\d+\))?$", re.DOTALL)


def among_features(names: Sequence[str]) -> Bools:
    """Flag lineages, sequences, numbered OTUs and their unassigned rest, if there are several."""
    found = np.array([bool(LINEAGE.match(name) or _FEATURE.match(name)) for name in names], bool)
    rest = np.array([bool(_REST.fullmatch(name)) for name in names], bool)
    return found | rest if found.any() and (found | rest).sum() > 1 else np.zeros(len(names), bool)


def amid_features(sheet: Sheet, features: Bools, is_plain: Bools) -> Bools:
    """Flag the other plain columns, if they outnumber the features or stand between them."""
    # A QIIME 2 bar plot, whose corner is "index", is known to put metadata after its lineages.
    others = is_plain & ~features & (sheet.cells.index.name != "index")
    first, last = np.flatnonzero(features)[[0, -1]]
    return others & (others.sum() >= features.sum() or others[first:last].any())


def look_like_taxa(names: Sequence[str]) -> bool:
    """Tell whether many names have a Latin ending, or are hashes as QIIME 2's features are."""
    latin = r"aceae\b|ales\b|idae\b|\bspp?\.|bacter|coccus|^[0-9a-f]{32}$"
    return sum(bool(re.search(latin, name)) for name in names) > 0.3 * len(names)


def with_repeats_numbered(sheet: Sheet) -> Sheet:
    """Tell apart the taxa that share a name, as unclassified ones do."""
    if len(set(sheet.names)) == len(sheet.names):
        return sheet
    are_taxa = among_features(sheet.names) | bool(sheet.format) | (sheet.taxonomy is not None)
    seen, names = Counter[str](), []
    for name, is_taxon in zip(sheet.names, are_taxa, strict=True):
        seen[name] += int(is_taxon)
        names.append(f"{name} ({seen[name]})" if seen[name] > 1 else name)
    if not (repeated := [name for name, times in seen.items() if times > 1]):
        return sheet
    sheet = replace(
        sheet.named(names, "columns"),
        header=(*sheet.header, *sorted(set(names) - set(sheet.names))),
    )
    return sheet.noting(f"Repeated names were numbered: {wording.listed(repeated, 3)}.")


def from_columns(sheet: Sheet) -> pd.DataFrame | None:
    """Return the taxonomy of a sheet's rows, from a column of lineages or one for each rank."""
    texts = np.flatnonzero(~sheet.is_numeric).tolist()
    return from_labels(sheet.labels(texts)) if texts else None


def from_labels(labels: pd.DataFrame) -> pd.DataFrame | None:
    ranks = labels.rename(columns=str.lower).filter(items=list(RANKS.values()))
    if ranks.shape[1] > 1:
        ranks = ranks.astype(str).replace(r"^(?:[a-z]__)?(?:NA$)?", "", regex=True)
        return ranks.mask(ranks == "").reset_index(drop=True)
    for _, cells in labels.items():
        if np.mean([bool(LINEAGE.match(str(cell))) for cell in cells.iloc[:300]]) > 0.5:
            return parsed(cells.fillna("").astype(str).tolist())
    return None


def _steps(lineage: str) -> dict[str, str]:
    """Return the name at each rank that has one.

    >>> _steps("k__Bacteria; p__"), _steps("Bacteria(100);Firmicutes(98);")
    ({'kingdom': 'Bacteria'}, {'kingdom': 'Bacteria', 'phylum': 'Firmicutes'})
    """
    steps = {}
    for place, step in enumerate(re.split(r"\s*[;|]\s*", re.sub(r" \(\d+\)$", "", lineage))):
        letter, name = _STEP.findall(step)[0]
        if name and (letter or place < len(_IN_ORDER)):
            steps[RANKS.get(letter, "domain") if letter else _IN_ORDER[place]] = name
    return steps


def parsed(lineages: Sequence[str]) -> pd.DataFrame:
    steps = {text: _steps(text) if LINEAGE.match(text) else {} for text in set(lineages)}
    frame = pd.DataFrame([steps[text] for text in lineages], dtype=str)
    return frame[[rank for rank in RANKS.values() if rank in frame]]
