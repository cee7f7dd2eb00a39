"""Long tables: a row for each sample and part, or for each counted cell."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from bayesdir.errors import DataError
from bayesdir.tables import closure, limits, wording
from bayesdir.tables.arrays import column_names, positions
from bayesdir.tables.reading import vocabulary
from bayesdir.tables.reading.cells import Cell
from bayesdir.tables.reading.formats import lineages
from bayesdir.tables.reading.options import Options
from bayesdir.tables.reading.sheet import Sheet
from bayesdir.tables.reading.vocabulary import IDENTIFIER, NO_PART, PART, suggests

_MOST_KEYS = 12  # every pair of these columns is tried
_MOST_NUMBERS = 100  # the amount, and metadata that is repeated in every row of a sample


def pivoted(sheet: Sheet, options: Options) -> Sheet | None:
    """Return a long table with a row for each sample, and None if the table is not long."""
    if options.long:
        return pivot(sheet, *positions(sheet.names, options.long))
    if sheet.format == "AnnData":
        return pivot(sheet, *_sample_and_cell_type(sheet))
    is_wide = sheet.having(options.columns).any()
    if is_wide or options.transpose is not None or options.kind == "real":
        return None
    found = _detected(sheet, options)
    return None if found is None else pivot(sheet, *found)


def pivot(sheet: Sheet, sample: int, part: int, amount: int | None = None) -> Sheet:
    """Sum the amounts, or count the rows. A column that is constant in each sample goes along."""
    keys = [sheet.text(j) for j in (sample, part)]
    if (blank := np.flatnonzero(keys[0] == "")).size:
        place = wording.cell(sheet.cells.index, blank[0], sheet.names[sample])
        raise DataError(f"The value in {place} is missing, so the row has no sample. Fill it in.")
    rows, samples = keys[0].factorize()
    columns, parts = keys[1].replace("", "unassigned").factorize()
    shape, parts, names = (len(samples), len(parts)), column_names(parts), sheet.names
    limits.check_shape(*shape)
    cell = rows * shape[1] + columns
    amounts = np.ones(len(rows)) if amount is None else sheet.numbers[:, amount]
    numbers = written = np.bincount(cell, amounts, shape[0] * shape[1]).reshape(shape)
    readings = np.zeros(shape, np.int8)
    if amount is not None and (is_odd := sheet.readings[:, amount] > Cell.PERCENT).any():
        odd = np.flatnonzero(is_odd)
        if (is_shared := np.bincount(cell)[cell[odd]] > 1).any():
            place = wording.cell(sheet.cells.index, odd[is_shared][0], names[amount])
            raise DataError(f"The value in {place} must be added to others, but is not a number.")
        readings.flat[cell[odd]], written = sheet.readings[odd, amount], numbers.astype(object)
        written.flat[cell[odd]] = sheet.cells.iloc[odd, amount].to_numpy(object)
    cells = pd.DataFrame(written, samples.rename(names[sample]), parts)

    others = [j for j in range(len(names)) if j not in (sample, part, amount)]
    of_samples = [j for j in others if _is_constant_within(sheet, j, rows)]
    of_parts = [j for j in others if _is_constant_within(sheet, j, columns)]
    metadata = sheet.take(_firsts(rows)).labels(of_samples).set_axis(cells.index)
    taxonomy = lineages.from_columns(sheet.take(_firsts(columns), of_parts))
    how = "rows were counted" if amount is None else f"{wording.quoted(names[amount])} was summed"
    note = f"Read as a long table: {how} for each {_pair(names, sample, part)}, or 0 if none."
    return replace(
        sheet.noting(note), cells=cells, numbers=numbers, readings=readings, header=parts,
        units={}, metadata=metadata if of_samples else None, taxonomy=taxonomy, origin="long",
    )  # fmt: skip


def _pair(names: tuple[str, ...], sample: int, part: int) -> str:
    return f"{wording.quoted(names[sample])} and {wording.quoted(names[part])}"


def _firsts(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_index=True)[1]


def _is_constant_within(sheet: Sheet, column: int, groups: np.ndarray) -> bool:
    codes = sheet.cells.iloc[:, column].factorize()[0]
    return bool((codes == codes[_firsts(groups)][groups]).all())


def _detected(sheet: Sheet, options: Options) -> tuple[int, int, int] | None:
    """Return the columns of samples, parts and amounts, if the rows are pairs of two labels."""
    names = sheet.names
    is_used = ~(sheet.having(options.exclude) | sheet.cells.columns.str.startswith("Unnamed: "))
    texts = np.flatnonzero(is_used & ~sheet.is_numeric)[:_MOST_KEYS].tolist()
    of_parts = {j for j in texts if suggests(PART, names[j]) or _holds_features(sheet, j)}
    numeric = np.flatnonzero(is_used & sheet.is_numeric).tolist()
    if not texts or len(numeric) > (_MOST_NUMBERS if of_parts else 3):
        return None
    coded = [j for j in numeric if suggests(NO_PART, names[j])][:_MOST_KEYS]
    labels = texts + (coded or numeric[: bool(of_parts) and len(numeric) == 2])  # numbered samples
    codes = {j: sheet.cells.iloc[:, j].factorize(use_na_sentinel=False)[0] for j in labels}
    keys = sorted(j for j in codes if 0 < codes[j].max() < 0.75 * len(sheet.cells))
    of_samples = {j for j in keys if suggests(IDENTIFIER, names[j])} - of_parts
    pairs = [(sample, part) for sample, part in permutations(keys, 2) if part in texts]
    for sample, part in sorted(pairs, key=lambda p: -(p[0] in of_samples) - (p[1] in of_parts)):
        is_named = sample in of_samples and part in of_parts
        is_unique = pd.Index(codes[sample] * len(sheet.cells) + codes[part]).is_unique
        if not (is_named or is_unique):
            continue
        varying = (j for j in numeric if j not in coded and not sheet.counts_up(j, 5))
        by = (codes[sample], codes[part])
        amounts = [j for j in varying if not any(_is_constant_within(sheet, j, key) for key in by)]
        choices = [(sample, part, amount) for amount in amounts]
        if len(amounts) == 1 and is_unique:
            values = np.nan_to_num(sheet.numbers[:, amounts[0]]).clip(0, 1e100)
            choices.append((part, sample, amounts[0]))
            adds_up = [bool(closure.common_total(np.bincount(key, values))) for key in by]
            if is_named or _holds_features(sheet, part) or adds_up[0] != adds_up[1]:
                return choices[adds_up == [False, True] and not is_named]
            if values.max() <= 1 and part not in of_parts:
                return None  # one share, measured for each pair of two factors
        elif not (part in of_parts and 0 < len(amounts) <= 3):
            continue
        raise _question(names, choices, amounts, is_unique)
    return None


def _question(
    names: tuple[str, ...], choices: list[tuple[int, int, int]], amounts: list[int], is_unique: bool
) -> DataError:
    offers = [wording.option("long", [names[j] for j in choice]) for choice in choices]
    if len(amounts) > 1:
        offers.append(f"if it is wide, {wording.option('columns', [names[j] for j in amounts])}")
    rows = "a row" if is_unique else "rows, which would be summed,"
    return DataError(
        f"The table looks long, with {rows} for each {_pair(names, *choices[0][:2])}. Name its "
        f"samples, parts and amounts, in that order: {'; or '.join(offers)}."
    )


def _holds_features(sheet: Sheet, column: int) -> bool:
    return bool(lineages.among_features(sheet.text(column, slice(50)).tolist()).mean() > 0.5)


def _sample_and_cell_type(sheet: Sheet) -> tuple[int, int]:
    """Return the columns of an AnnData's `obs` that have the conventional names, or ask."""
    keys = [vocabulary.key(name).replace("_", "") for name in sheet.names]
    samples = [j for j, key in enumerate(keys) if key in ("sample", "sampleid")]
    types = [j for j, key in enumerate(keys) if key == "celltype"]
    if len(samples) == len(types) == 1:
        return samples[0], types[0]
    labels = [name for name, dtype in sheet.cells.dtypes.items() if dtype.kind != "f"]
    raise DataError(
        "Name the columns of obs that hold each cell's sample and type, with --long SAMPLE,TYPE "
        f'(long="SAMPLE,TYPE" in read_table). There are {wording.listed(labels, 30)}.'
    )
