"""Files in the layouts that people have give the right table, or a question whose answers do."""

import argparse
import ast
import csv
import gzip
import io
import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesdir import DataError, read_table
from bayesdir.cli.reading import add_reading_options, overrides
from bayesdir.tables import validate

INPUTS = Path(__file__).parent / "inputs"
PARTIES = ["Red", "Blue", "Teal", "Other"]
GENERA = [34, 20, 49, 51]
SPECIES = [26.9534, 32.43094, 23.6096, 17.00606]

# The shape, the first row's name and first numbers, and the metadata.
RIGHT = {
    "barplot_wide_metadata.csv": ((8, 32), "S01", GENERA, "habitat year month days-since-start"),
    "barplot_narrow_metadata.csv": ((8, 4), "S01", GENERA, "habitat Weeks Sample_Date"),
    "barplot_negative_metadata.csv": ((8, 4), "S01", GENERA, "habitat redox"),
    "taxa_named_group.csv": ((8, 5), "S01", [350, 162, 144, 600, 183], ""),
    "taxa_named_group_biom.tsv": ((8, 4), "S01", [178, 114, 220, 540], ""),
    "metaphlan_stacked.txt": ((8, 12), "S01", [0, 8.06808, 0], ""),
    "metaphlan_stacked_unknown.txt": ((8, 13), "S01", [0] * 12 + [100], ""),
    "metaphlan_species_taxid.txt": ((8, 4), "S01", SPECIES, ""),
    "metadata_rows_above.tsv": ((8, 4), "S01", SPECIES, "visit site"),
    "bracken_combined.tsv": ((3, 6), "A", [242, 313, 56, 149, 253, 81], ""),
    "humann_gene_family.tsv": ((3, 10), "gutA", [20, 60, 68], ""),
    "picrust_pathways.tsv": ((3, 10), "gutA", [95.26, 94, 57.29], ""),
    "r_write_table_numeric_otus.tsv": ((4, 12), "pondA", [75, 162, 61], ""),
    "dada2_transposed.csv": ((4, 12), "pondA", [60, 52, 57], ""),
    "duplicate_lineages.tsv": ((8, 4), "S01", [188, 171, 360, 295], ""),
    "election_electorate.csv": ((8, 4), "District A", [4680, 6520, 2540, 2720], None),
    "election_total_votes_fips.csv": ((8, 4), "District A", [4680, 6520, 2540, 2720], None),
    "oxides_with_traces.csv": ((26, 11), "R0", [51.28, 2.32, 14.25, 10.86, 0.46], None),
    "clumpp_indfile.txt": ((8, 3), "1:", [0.0612, 0.1845, 0.7543], None),
    "structure_output.txt": ((8, 3), "fish1", [0.223, 0.006, 0.771], ""),
}
# The parts that the question's first answers lead to.
ASKED = {
    "election_two_years.csv": ["red_2031,blue_2031,oth_2031", "red_2035,blue_2035,oth_2035"],
    "qfl_two_triangles.csv": ["F,Qm,Lt", "Q,F,L"],
    "election_diff_percent.csv": ["Red,Blue"],
    "pollen_age_concentration.csv": ["Alnus,Betula,Pinus,Poaceae"],
    "celltypes_batch.csv": ["B,T,NK,Mono"],
}


def answers(source, **given):
    """Return each option that a question offers, having checked that both spellings agree."""
    with pytest.raises(DataError) as question:
        read_table(source() if callable(source) else source, **given)
    parser, found = argparse.ArgumentParser(), []
    add_reading_options(parser)
    offers = r"""(--(?!family)\w+[ =](?:'.*?'|\S+)) \((\w+)=('.*?'|".*?") in read_table\)"""
    for pasted, name, value in re.findall(offers, str(question.value)):
        found.append({name: ast.literal_eval(value)})
        assert overrides(parser.parse_args(shlex.split(pasted))) == found[-1]
    assert found, question.value
    return found


def text(content):
    return lambda: io.StringIO(content)


@pytest.mark.parametrize("name", RIGHT)
def test_read_without_a_question(name):
    shape, first, numbers, metadata = RIGHT[name]
    frame = read_table(INPUTS / name)
    assert (frame.shape, frame.index[0]) == (shape, first)
    assert_array_equal(frame.iloc[0, : len(numbers)], numbers)
    table = validate(frame)
    assert table.values.shape == shape
    if metadata is not None:
        assert ([] if table.metadata is None else list(table.metadata)) == metadata.split()


def test_every_input_has_its_answer():
    assert {path.name for path in INPUTS.iterdir()} == {*RIGHT, *ASKED}


@pytest.mark.parametrize("close", [False, True])
@pytest.mark.parametrize("name", ASKED)
def test_question_whose_answers_give_the_right_parts(name, close):
    offered = answers(INPUTS / name, close=close)[: len(ASKED[name])]
    found = [",".join(validate(read_table(INPUTS / name, close=close, **o)).parts) for o in offered]
    assert sorted(found) == ASKED[name]


def written(rows, delimiter=",", **dialect):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, **dialect).writerows(rows)
    return out.getvalue()


def workbook(rows, percent=False):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        is_number = [isinstance(c, str) and re.fullmatch(r"-?\d+\.?\d*", c) for c in row]
        book.active.append([float(c) if yes else c for c, yes in zip(row, is_number, strict=True)])
    for cell in (cell for row in book.active for cell in row if percent):
        cell.number_format = "0.00%"
    book.save(out)
    return out.getvalue()


def with_decimal_commas(rows):
    return [[re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows]


SAVINGS = {
    "excel": lambda rows: written(rows).encode("utf-8-sig"),
    "unicode text": lambda rows: written(rows, "\t").encode("utf-16"),
    "european": lambda rows: written(with_decimal_commas(rows), ";").encode(),
    "quoted, gzipped": lambda rows: gzip.compress(written(rows, quoting=csv.QUOTE_ALL).encode()),
    "titled": lambda rows: f"Survey of May\n\n{written(rows)}\nSource: our lab\n".encode(),
    "trailing commas": lambda rows: written([[*row, "", ""] for row in rows]).encode(),
    "xlsx": workbook,
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", sorted({*RIGHT, *ASKED} - {"structure_output.txt"}))
def test_resaved(name, saving):
    lines = (INPUTS / name).read_text().splitlines()
    rows = list(csv.reader(lines, delimiter="," if name.endswith("csv") else "\t"))
    data = SAVINGS[saving]([line.split() for line in lines] if "clumpp" in name else rows)
    if name in ASKED:
        assert answers(lambda: io.BytesIO(data)) == answers(INPUTS / name)
    else:
        pd.testing.assert_frame_equal(read_table(io.BytesIO(data)), read_table(INPUTS / name))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", [n for n in RIGHT if n.startswith(("elec", "oxid", "barplot"))])
def test_other_column_orders(name, seed):
    frame = pd.read_csv(INPUTS / name)
    shuffled = frame[np.random.default_rng(seed).permutation(frame.columns)].to_csv(index=False)
    expected = read_table(INPUTS / name)
    pd.testing.assert_frame_equal(read_table(io.StringIO(shuffled)), expected, check_like=True)


COUNTS = pd.DataFrame(
    np.random.default_rng(0).poisson([90, 40, 60, 20], (12, 4)), columns=[*"abcd"]
)
AMOUNTS = COUNTS * 0.37 + 0.011
ODD = np.random.default_rng(1).permutation(12)


@pytest.mark.parametrize("close", [False, True])
@pytest.mark.parametrize(
    "odd",
    [
        {"Code": 4_100_000 + 7919 * ODD},
        {"lad": 4_100_000 + 7919 * ODD},
        {"when": 1990 + ODD},
        {"taken": 20240100 + ODD},
        {"swing": ODD - 6},
        {"moisture": ODD + 0.37},
        {"run": np.full(12, 7)},
        {"cal": np.arange(12) ** 2},
        {"age, in years": 20 + ODD, "sex": ODD % 2},
        {"note": "fine", "later": 30 + ODD},
        {"": 30 + ODD},
    ],
    ids=lambda odd: ",".join(odd),
)
def test_odd_column_raises_a_question_and_settles_nothing(odd, close):
    source = text(COUNTS.assign(**odd).to_csv(index=False))
    leave_out, keep = answers(source, close=close)
    assert list(read_table(source(), close=close, **leave_out)) == list("abcd")
    if "swing" not in odd:
        assert read_table(source(), close=close, **keep).shape[1] == 4 + len(odd) - ("note" in odd)


def test_a_gap_does_not_hide_one_of_two_wholes():
    content = (INPUTS / "qfl_two_triangles.csv").read_text().replace("S01,55.0", "S01,")
    assert len(answers(text(content))) == 2


def test_an_answer_repeats_the_names_already_given():
    source = text(COUNTS.assign(age=20 + ODD).to_csv(index=False))
    assert answers(source, exclude="d")[0] == {"exclude": "d,age"}


def test_a_word_that_the_parts_share_is_not_odd():
    frame = COUNTS.set_axis(["age_0_14", "age_15_39", "age_40_64", "age_65"], axis=1)
    assert read_table(frame).shape == (12, 4)


def test_subtotals():
    frame = COUNTS.assign(trees=COUNTS.a + COUNTS.b)
    assert answers(frame) == [{"columns": "a,b,c,d"}, {"columns": "a,b"}]
    nested = frame.assign(herbs=COUNTS.c + COUNTS.d, everything=COUNTS.sum(axis=1))
    assert list(read_table(nested)) == list("abcd")


def test_a_difference_does_not_make_its_first_term_a_total():
    frame = COUNTS[["a", "d"]].assign(margin=COUNTS.a - COUNTS.d)
    assert answers(frame)[0] == {"columns": "a,d"}


def test_counts_beside_their_own_percentages():
    shares = COUNTS.div(COUNTS.sum(axis=1), axis=0)
    frame = COUNTS.assign(n=COUNTS.sum(axis=1)).join((100 * shares).round(2).add_suffix("_pct"))
    assert_allclose(validate(read_table(frame)).values, shares, atol=1e-4)


def test_any_constant_total_is_evidence():
    day = pd.DataFrame(np.random.default_rng(0).multinomial(1440, [0.3, 0.3, 0.4], 12))
    frame = day.set_axis(["sleep", "work", "leisure"], axis=1).assign(age=20 + ODD, year=2020)
    assert list(read_table(frame)) == ["sleep", "work", "leisure"]


def test_units_are_not_mixed():
    frame = AMOUNTS.set_axis(["Si (wt%)", "Al (wt%)", "Zn_ppm", "Cu_ppm"], axis=1)
    offered = [answer["columns"] for answer in answers(frame, close=True)]
    assert offered == ["Si (wt%),Al (wt%)", "Zn_ppm,Cu_ppm"]
    with_units_row = "a,b,c,d\nmg/L,mg/L,mg/L,m\n" + AMOUNTS.to_csv(index=False, header=False)
    assert list(read_table(io.StringIO(with_units_row), close=True)) == list("abc")


def test_a_row_named_total_needs_the_arithmetic():
    content = "site,a,b\nx,.2,.8\ny,.5,.5\nz,.9,.1\nTotal,.31,.69\n"
    leave_out, keep = answers(text(content))
    assert read_table(io.StringIO(content), **leave_out).index.tolist() == list("xyz")
    assert len(read_table(io.StringIO(content), **keep)) == 4


def test_subtotal_rows():
    content = "site,a,b\nu,1,2\nv,3,5\nNorth total,4,7\nx,9,1\ny,2,2\nSouth total,11,3\nTotal,15,10"
    assert read_table(io.StringIO(content)).index.tolist() == list("uvxy")


@pytest.mark.parametrize(
    ("header", "corner", "is_transposed"),
    [
        ("Sample-1 Sample-2 Sample-3 Sample-4", "", True),
        ("SRR1001 SRR1002 SRR1007 SRR1009", "name", True),
        ("F3D0 F3D1 F3D141 F3D2", "Taxon", True),
        ("Ayr Dee Tay Don", "Taxon", None),
        ("gutA gutB gutC gutD", "", None),
        ("topic1 topic2 topic3 topic4", "author", False),
        ("V1 V2 V3 V4", "", False),
    ],
)
def test_runs_of_names(header, corner, is_transposed):
    names = pd.Index([f"{letter}ella" for letter in "ABCDEFGHIJKL"], name=corner)
    source = text(COUNTS.set_axis(header.split(), axis=1).set_axis(names).to_csv())
    if is_transposed is None:
        with pytest.raises(DataError, match=r"--transpose.*--no-transpose"):
            read_table(source())
    else:
        assert_array_equal(read_table(source()), COUNTS.T if is_transposed else COUNTS)


def test_odd_column_among_samples():
    content = "Taxon,S1,S2,length\na,5,1,250\nb,0,7,253\n"
    table = read_table(io.StringIO(content), **answers(text(content))[0])
    assert table.index.tolist() == ["S1", "S2"]


def test_percent_formatted_cells_beside_a_limit_in_percent(read):
    rows = [["a", "b", "c"], [0.6, 0.3999, "<0.01%"], [0.5, 0.455, 0.045], [0.2, "70%", 0.1]]
    table = read(workbook(rows, percent=True))
    expected = read("a,b,c\n60%,39.99%,<0.01%\n50%,45.5%,4.5%\n20%,70%,10%\n")
    assert_allclose(table.values, expected.values)
    assert_allclose(table.detection_limits, expected.detection_limits)
    assert table.detection_limits[0, 2] == pytest.approx(0.01 / 99.99)
    unformatted = read(workbook([rows[0], [60, 39.99, "<0.01%"], [50, 49.98, 0.02]]))
    assert unformatted.detection_limits[0, 2] == pytest.approx(0.01 / 99.99)


def test_percent_formatted_amounts_with_no_total(read):
    rows = [["a", "b", "c"], [0.2, 0.05, "<0.01%"], [0.1, 0.3, 0.045]]
    table = read(workbook(rows, percent=True), close=True)
    assert table.detection_limits[0, 2] == pytest.approx(0.01 / 25)


def test_stored_number_is_never_parsed_with_the_decimal_mark():
    data = workbook([["a", "b"], [12.345, "87,655"], ["1,5", 98.5]])
    assert_array_equal(read_table(io.BytesIO(data), decimal=","), [[12.345, 87.655], [1.5, 98.5]])
