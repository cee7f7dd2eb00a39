"""Text tables that a program's signature identifies: who wrote them says where the samples are."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesdir.errors import DataError
from bayesdir.tables import wording
from bayesdir.tables.arrays import column_names
from bayesdir.tables.reading.formats.long import pivot
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.orientation import transposed, with_row_names
from bayesdir.tables.reading.sheet import Sheet
from bayesdir.tables.reading.vocabulary import SAMPLE, key, suggests

_CORNERS = {  # as `vocabulary.key` spells them
    "QIIME": r"(?:otu|feature|asv)_?id",
    "MetaPhlAn": r"clade_name",
    "HUMAnN or PICRUSt2": r"(?:gene_family|pathway|function)(?:_human.*)?",
}
_FUNCTION = r"PWY|^(?:UN(?:MAPPED|GROUPED)|UniRef|GO:|EC:\d|K\d{5}|ko\d{5}|COG\d|PF\d|TIGR\d)"
_ANNOTATIONS = r"ncbi_tax_id|clade_taxid|coverage|estimated_number_of_reads.*|sequence"
_SAMPLE_SUFFIX = r"(?i)_(?:Abundance|Coverage)(?:-\w+)?$|(?:[._]bracken)?_num$"


def recognised(sheet: Sheet, options: Options) -> Sheet | None:
    """Return the table of a known format with samples as rows, and None for any other."""
    keys = [key(name) for name in sheet.names]
    if keys[:2] == ["label", "group"] and len(keys) > 3 and keys[2].startswith("num"):
        return _mothur(sheet, options)
    if options.transpose is False or options.long or not sheet.is_numeric.any():
        return None
    if {"sample", "function", "taxon", "taxon_function_abun"} <= set(keys):
        places = [keys.index(name) for name in ("sample", "function", "taxon_function_abun")]
        return replace(pivot(sheet, *places), format="PICRUSt2")
    corners = {"Bracken": "name"} if {"taxonomy_id", "taxonomy_lvl"} <= set(keys) else _CORNERS
    edges = {j % len(keys): keys[j % len(keys)] for j in (0, int(keys[0] == "unnamed_0"), -1)}
    edges = {-1: key(str(sheet.cells.index.name))} if sheet.has_row_names else edges
    found = ((p, j) for p, sign in corners.items() for j in edges if re.fullmatch(sign, edges[j]))
    program, column = next(found, ("", 0))
    if not program or len(keys) + sheet.has_row_names < 2:
        return None
    sheet = sheet if sheet.has_row_names else with_row_names(sheet, options, column)
    if any(suggests(SAMPLE, key) for key in keys) and not sheet.cells.index.is_unique:
        return None  # a long table
    if program == "HUMAnN or PICRUSt2":
        parts = pd.Index(column_names(sheet.cells.index))
        if "gene" not in edges[column] and not parts.str.contains(_FUNCTION).mean() >= 0.3:
            return None
        if 0 < (is_stratum := parts.str.contains("|", regex=False)).mean() < 1:
            note = f"Left out {is_stratum.sum():,} rows that split a community's total by species."
            sheet = sheet.take(~is_stratum).noting(note)
        sheet = _summed_over_sequences(sheet) if "sequence" in sheet.names else sheet
    keys = [key(name) for name in sheet.names]
    samples = sheet.is_numeric & [not re.fullmatch(_ANNOTATIONS, name) for name in keys]
    if program == "Bracken":
        samples &= [name.endswith("_num") or name == "new_est_reads" for name in keys]
    if "taxonomy" in keys and samples[: keys.index("taxonomy")].any():
        samples[keys.index("taxonomy") :] = False
    sheet = transposed(sheet, f"since this is a table from {program}", options, samples)
    if program not in ("QIIME", "MetaPhlAn"):
        sheet = sheet.named(sheet.cells.index.str.replace(_SAMPLE_SUFFIX, "", regex=True), "index")
    return replace(sheet, format=program)


def asked_label(options: Options) -> str | None:
    """Return `rank` if it is one of mothur's labels, and not a taxonomic rank."""
    found = re.fullmatch(r"(\d+(?:\.\d*[1-9])?)\.?0*|(unique|ASV)", str(options.rank))
    return (found[1] or found[2]) if found else None


def _mothur(sheet: Sheet, options: Options) -> Sheet:
    """Read one label of a .shared file: the first, as mothur does, unless another is asked for."""
    labels = (
        sheet.text(0).str.replace(",", ".").str.replace(r"(\.\d*[1-9])0+$|\.0+$", r"\1", regex=True)
    )
    known = labels.unique().tolist()
    if (label := asked_label(options) or known[0]) not in known:
        raise DataError(f"The mothur file has no label {label!r}, only {wording.listed(known)}.")
    sheet = with_row_names(sheet.take((labels == label).to_numpy(bool)), options, 1)
    # A coarser label has fewer OTUs, so its rows end early.
    sheet = sheet.take(columns=(np.arange(len(sheet.names)) > 1) & sheet.is_numeric)
    if len(known) > 1:
        sheet = sheet.noting(
            f"Read label {label} of {wording.listed(known)}; --rank picks another."
        )
    return replace(sheet, format="mothur")


def _summed_over_sequences(sheet: Sheet) -> Sheet:
    kept = sheet.take(columns=sheet.is_numeric & [name != "sequence" for name in sheet.names])
    frame = pd.DataFrame(kept.numbers, kept.cells.index, kept.names)
    sums = frame.groupby(level=0, sort=False).sum(skipna=False)
    kept = replace(
        kept, cells=sums, numbers=sums.to_numpy(), readings=np.zeros(sums.shape, np.int8)
    )
    return kept.noting("Each function was summed over the sequences.")
