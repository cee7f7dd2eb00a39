"""Which columns are parts."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from bayesdir.errors import DataError
from bayesdir.tables import wording
from bayesdir.tables.closure import NEAR
from bayesdir.tables.reading import vocabulary
from bayesdir.tables.reading.cells import Cell
from bayesdir.tables.reading.columns import Column
from bayesdir.tables.reading.composition import SAMPLE_ROWS, find_composition
from bayesdir.tables.reading.sheet import Sheet, stacked
from bayesdir.tables.table import KindOrAuto

_SHORTEST_RUN = 8
_VOCABULARY_WIDTH = 30  # in a wider table, "time" or "group" among the others is a counted word


def choose_parts(sheet: Sheet, kind: KindOrAuto) -> tuple[list[Column], list[str]]:
    """Return the parts, and a note on the other columns."""
    reasons: dict[Column, str] = {}
    for column in sheet.columns:
        if column.numbers is None or (np.isnan(column.values[0]) and _is_empty(column)):
            reasons[column] = "not numbers"
    candidates = [column for column in sheet.columns if column not in reasons]
    if len(candidates) > 1:
        reasons |= _by_name(candidates, identifiers_only=True, keep_covariates=kind == "real")
        candidates = [column for column in candidates if column not in reasons]
    if not candidates:
        raise DataError(
            f"No column of numbers was found among {wording.listed(_names(sheet.columns))}. If "
            f"the names are on another line, give {wording.HEADER}; if the columns were not told "
            "apart, --delimiter (delimiter=)."
        )
    if kind != "real" and (parts := composition_among(candidates)):
        inside = {id(part.cells) for part in parts}
        reasons |= {c: "outside the total" for c in candidates if id(c.cells) not in inside}
        return parts, _left_out(sheet, reasons)
    if len(candidates) > 1:
        reasons |= _by_name(candidates, keep_covariates=kind == "real")
        parts = [column for column in candidates if column not in reasons]
        if kind != "real" and (total := _sum_of_the_others(parts)):
            reasons[total] = "the sum of the others"
    parts = [column for column in candidates if column not in reasons]
    if not parts:
        raise DataError(
            f"By their names, none of {wording.listed(_names(candidates))} is a part. "
            f"Name the parts with {wording.COLUMNS}."
        )
    return parts, _left_out(sheet, reasons)


def composition_among(columns: list[Column]) -> list[Column]:
    """Return the columns that add up to a whole, or none."""
    names = _names(columns)
    found = find_composition(stacked(columns, SAMPLE_ROWS), names)
    if found is None and any(column.readings is not None for column in columns):
        # A spreadsheet may show some columns in percent and the others as fractions.
        columns = [_percent_as_fraction(column) for column in columns]
        found = find_composition(stacked(columns, SAMPLE_ROWS), names)
    if found is None:
        return []
    total = np.median(np.nan_to_num(stacked(columns, SAMPLE_ROWS)).clip(0, 1e100) @ found)
    return [c for c, adds in zip(columns, found, strict=True) if adds or _is_trace(c, total)]


def _is_trace(column: Column, total: float) -> bool:
    """Recognise a part that is often below a limit, and too small to show in the total."""
    if column.readings is None or Cell.BELOW_LIMIT not in column.readings:
        return False
    return bool(np.nanmax(column.values) <= NEAR * total)


def _percent_as_fraction(column: Column) -> Column:
    if column.readings is None:
        return column
    return replace(
        column, numbers=column.values / np.where(column.readings == Cell.PERCENT, 100, 1)
    )


def _by_name(
    columns: list[Column], *, identifiers_only: bool = False, keep_covariates: bool = False
) -> dict[Column, str]:
    reasons = {}
    for column in columns:
        if vocabulary.is_identifier(column.name) and column.could_be_codes:
            reasons[column] = "identifier"
        elif vocabulary.is_total(column.name) and not keep_covariates:
            reasons[column] = "total"
        elif identifiers_only:
            continue
        elif column.counts_up(_SHORTEST_RUN):
            reasons[column] = "identifier"
        elif vocabulary.is_label(column.name) and (column.could_be_codes or _is_constant(column)):
            reasons[column] = "label"
        elif not keep_covariates and vocabulary.is_covariate(column.name):
            reasons[column] = "covariate"
    if len(columns) <= _VOCABULARY_WIDTH:
        return reasons
    plain = [j for j, column in enumerate(columns) if column not in reasons] or [0]
    inner = set(columns[plain[0] : plain[-1]])
    return {c: why for c, why in reasons.items() if not (c in inner and c.name.isalpha())}


def _sum_of_the_others(columns: list[Column]) -> Column | None:
    if len(columns) < 3 or len(columns[0].values) < 4:
        return None
    sample = stacked(columns, SAMPLE_ROWS)
    if not (np.abs(sample) < 1e100).all():
        return None
    sums = sample.sum(axis=1)
    j = int(sample.sum(axis=0).argmax())
    is_sum = (np.abs(sums - 2 * sample[:, j]) <= 1e-6 * np.abs(sums)).all()
    return columns[j] if is_sum and sample.any(axis=0).sum() > 2 and np.ptp(sums) > 0 else None


def _is_constant(column: Column) -> bool:
    return bool((column.values == column.values[0]).all())


def _is_empty(column: Column) -> bool:
    if column.readings is None:
        return bool(np.isnan(column.values).all())
    return bool((column.readings >= Cell.MISSING).all())


def _names(columns: list[Column]) -> list[str]:
    return [column.name for column in columns]


def _left_out(sheet: Sheet, reasons: dict[Column, str]) -> list[str]:
    groups = defaultdict(list)
    for column in sheet.columns:
        if column in reasons and (column.name or reasons[column] != "not numbers"):
            groups[reasons[column]].append(column.name)
    described = "; ".join(f"{wording.listed(names)} ({why})" for why, names in groups.items())
    return [f"Columns left out: {described}."] if groups else []
