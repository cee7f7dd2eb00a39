"""Each way of saving a real table again gives the numbers and names of the clean file."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayesdir import datasets


def text(rows, delimiter=",", line_end="\n", **dialect):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=line_end, **dialect).writerows(rows)
    return out.getvalue()


def number(cell):
    try:
        return float(cell)
    except ValueError:
        return cell


def each_number(rows, spell):
    body = [[spell(c) if isinstance(number(c), float) else c for c in row] for row in rows[1:]]
    return [rows[0], *body]


def with_commas(rows):
    return each_number(rows, lambda cell: cell.replace(".", ","))


def margin(rows, fill):
    return [fill(j) if isinstance(number(c), float) else "" for j, c in enumerate(rows[1])]


def with_total_row(rows, label):
    sums = margin(rows, lambda j: f"{sum(float(row[j]) for row in rows[1:]):.3f}")
    return [*rows, [label or sums[0], *sums[1:]]]


def with_total_column(rows):
    sums = [sum(x for x in map(number, row) if isinstance(x, float)) for row in rows[1:]]
    return [[*row, total] for row, total in zip(rows, ["Total", *sums], strict=True)]


def workbook(rows):
    book = openpyxl.Workbook(write_only=True)
    book.create_sheet("About").append(["Exported in", 2024])
    sheet = book.create_sheet("Data")
    for row in [["Results"], [], *each_number(rows, float)]:
        sheet.append([None, *row])
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


SAVINGS = {
    "windows": lambda rows: text(rows, line_end="\r\n").encode("utf-8-sig"),
    "old mac": lambda rows: text(rows, line_end="\r"),
    "unicode text": lambda rows: text(rows, "\t", "\r\n").encode("utf-16"),
    "cp1252": lambda rows: ("Données für Müller\n" + text(rows)).encode("cp1252"),
    "gzip": lambda rows: gzip.compress(text(rows).encode()),
    "european": lambda rows: text(with_commas(rows), ";"),
    "quoted decimal commas": lambda rows: text(with_commas(rows)),
    "all quoted": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "spaces after commas": lambda rows: text(rows, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "padded": lambda rows: text([[f" {cell} " for cell in row] for row in rows]),
    "write.table": lambda rows: text(rows, " "),
    "exponents": lambda rows: text(each_number(rows, lambda cell: f"{float(cell):.8E}")),
    "titles": lambda rows: "sep=,\nSurvey, second run\nDate:,2024-01-05\n\n" + text(rows),
    "grouped header": lambda rows: text([margin(rows, lambda _: "Values"), *rows]),
    "units": lambda rows: text([rows[0], margin(rows, lambda _: "wt%"), *rows[1:]]),
    "no units": lambda rows: text([rows[0], margin(rows, lambda _: "-"), *rows[1:]]),
    "blank rows": lambda rows: text([*rows[:3], [], [""] * len(rows[0]), ["  "], *rows[3:]]),
    "trailing commas": lambda rows: text([[*row, "", ""] for row in rows]),
    "pasted twice": lambda rows: text([*rows[:9], rows[0], *rows[9:]]),
    "footnote": lambda rows: (
        text(rows) + "\nSource: our own lab, 2024, a, b, c, d, e, f, g, h, i\n"
    ),
    "code fence": lambda rows: f"```csv\n{text(rows)}```\n",
    "total row": lambda rows: text(with_total_row(rows, "Total")),
    "bare total row": lambda rows: text(with_total_row(rows, "")),
    "total column": lambda rows: text(with_total_column(rows)),
    "xlsx": workbook,
    "parquet": lambda rows: pd.DataFrame(
        each_number(rows, float)[1:], columns=rows[0]
    ).to_parquet(),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", ["olive_oils", "arctic_lake", "twins"])
def test_resaved_table_reads_as_the_clean_one(read, name, saving):
    rows = [row[:41] for row in csv.reader(datasets.path(name).read_text().splitlines())]
    clean, table = read(text(rows)), read(SAVINGS[saving](rows))
    assert (table.kind, table.parts) == (clean.kind, clean.parts)
    assert table.row_names.tolist() == clean.row_names.tolist()
    np.testing.assert_array_equal(table.values, clean.values)
