import gzip
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesdir import DataError, FitWarning, datasets, read_table
from bayesdir.tables import limits, read_labels, validate

QIIME = (
    "# Constructed from biom file\n#OTU ID\tS1\tS2\ttaxonomy\n"
    "4479\t3.0\t0.0\tk__Bacteria; p__Firmicutes\n"
    "12\t1.0\t5.0\tk__Bacteria; p__Bacteroidetes\n"
    "907\t0.0\t2.0\tk__Archaea\n"
)
MOTHUR = "label\tGroup\tnumOtus\tOtu1\tOtu2\n0.03\tF3D0\t2\t5\t1\n0.03\tF3D1\t2\t0\t7\n"


def said(table, words):
    return any(words in note for note in table.notes)


@pytest.mark.parametrize(
    ("content", "parts", "row_names", "values"),
    [
        (QIIME, ["4479", "12", "907"], ["S1", "S2"], [[3, 1, 0], [0, 5, 2]]),
        (MOTHUR, ["Otu1", "Otu2"], ["F3D0", "F3D1"], [[5, 1], [0, 7]]),
        ('"","a","b"\n"1",5,1\n"2",0,7\n', ["a", "b"], [1, 2], [[5, 1], [0, 7]]),
        ('"a" "b"\n"r 1" 5 1\n"r 2" 0 7\n', ["a", "b"], ["r 1", "r 2"], [[5, 1], [0, 7]]),
        ("land,a,b\nNA,5,1\nNone,0,7\n", ["a", "b"], ["NA", "None"], [[5, 1], [0, 7]]),
        ("id,a,b\n007,5,1\n08,0,7\n", ["a", "b"], ["007", "08"], [[5, 1], [0, 7]]),
        (",Taxa,t1,t2\n0,a,5,0\n1,b,1,7\n", ["a", "b"], ["t1", "t2"], [[5, 1], [0, 7]]),
        (",site,a,b\n1,x,5,1\n2,y,0,7\n", ["a", "b"], ["x", "y"], [[5, 1], [0, 7]]),
        ("# a b\n5 1\n0 7\n", ["a", "b"], [0, 1], [[5, 1], [0, 7]]),
        ("# a,b\n5,1\n0,7\n", ["a", "b"], [0, 1], [[5, 1], [0, 7]]),
        ("5,1\n0,7\n", ["0", "1"], [0, 1], [[5, 1], [0, 7]]),
        ("s1,5,1\ns2,0,7\n", ["1", "2"], ["s1", "s2"], [[5, 1], [0, 7]]),
        ("site,2019,2020\nx,5,1\ny,0,7\n", ["2019", "2020"], ["x", "y"], [[5, 1], [0, 7]]),
        (",S1,S2\nOTU_1,5,0\nOTU_2,1,7\n", ["OTU_1", "OTU_2"], ["S1", "S2"], [[5, 1], [0, 7]]),
        ('a,b\n"1,234",1\n0,7\n', ["a", "b"], [0, 1], [[1234, 1], [0, 7]]),
        ("a,b\n\uff15,1\n0,7\n", ["a", "b"], [0, 1], [[5, 1], [0, 7]]),
        ("a;b\n1 234;1\n0;7\n", ["a", "b"], [0, 1], [[1234, 1], [0, 7]]),
        ("a,b\n12.5%,87.5%\n", ["a", "b"], [0], [[0.125, 0.875]]),
        ("a,b\n12.5%,0.875\n40%,0.6\n", ["a", "b"], [0, 1], [[0.125, 0.875], [0.4, 0.6]]),
        ("run,walk\n.2,.8\n.5,.5\n", ["run", "walk"], [0, 1], [[0.2, 0.8], [0.5, 0.5]]),
        ("x,s1,s2\na,.2,.5\nb,.8,.5\n", ["a", "b"], ["s1", "s2"], [[0.2, 0.8], [0.5, 0.5]]),
        ("n,a,b\nx,5,1\ny,0,7\nMean,2.5,4\nSD,3.5,4.2", ["a", "b"], ["x", "y"], [[5, 1], [0, 7]]),
        ("state,a,b\nND,5,1\nSD,0,7\n", ["a", "b"], ["ND", "SD"], [[5, 1], [0, 7]]),
        ("µ,Größe\n5,1\n0,7\n", ["µ", "Größe"], [0, 1], [[5, 1], [0, 7]]),
        ("café,Größe\n5,1\n0,7\n".encode("cp1252"), ["café", "Größe"], [0, 1], [[5, 1], [0, 7]]),
        ("<script>,=1+1\n5,1\n", ["<script>", "=1+1"], [0], [[5, 1]]),
    ],
)
def test_layouts(read, content, parts, row_names, values):
    table = read(content)
    assert (list(table.parts), table.row_names.tolist()) == (parts, row_names)
    assert_allclose(table.values, values)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "empty"),
        ("a,b\n1,2\n3,\n", r"row 2 .*column 'b' is missing.*--missing"),
        ("a,b\n1,2\n3,-4\n", r"row 2 .*column 'b' is negative"),
        ("a,b\n1,2\ninf,4\n", r"row 2 .*column 'a' is infinite"),
        ("n,a,b\nx,1,2\ny,3,4\nz,,\n", r"row 3 \('z'\), column 'a' is missing"),
        ("n,a,b,c\nx,,,1\ny,3,4,5\nz,1,1,1\n", r"row 1 \('x'\), column 'a' is missing"),
        ("a,b\n1,2\n3,4O\n5,6\n", r"column 'b' \('4O'\) is not a number"),
        ("a,b\n.5,.5\n1,bdl\n", r"row 2 .*'bdl'.*--detection-limit"),
        ("a,b\n.5,.5\n1,n.d.\n", r"row 2 .*'n.d.'.*--detection-limit"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 cells"),
        ("a,b\n0,25,0,75\n0,5,0,5\n", "Line 2 has 4 cells.*decimal comma"),
        ('a,b,c\n1,2,"x\n3,4,y\n5,6,z\n', "quote that is not closed"),
        ('a,b,c\n1,2,"x\n3,4,y\n5,6,"z\n', "quote opened on line 2"),
        ("a;b\n1.234;5\n7;8\n", "'1.234'.*--decimal"),
        ("speed\n9,172\n9,35\n", "decimal comma.*--delimiter"),
        ("a,a,b\n1,2,3\n", "Several columns are named 'a'"),
        ("a,b\n1.5,2\n30,4.1\n", "no common total.*--close"),
        ("a,b\n1,2\n30,4.1\n5,9\n", "not counts either, since row 2 .*'b' is 4.1"),
        ("a,b\n.2,.8\n.4,.6\n3.0,.7\n", "row 3 .* sums to 3.7"),
        ("a,b\n20,80\n55,45\n", "percentages or counts.*--family"),
        ("a,b,c,d\n.2,.8,30.5,69.5\n.4,.6,12.5,87.5\n", "Several sets of columns.*--columns"),
        ("species,p,q\noak,1,2\nash,3,9\n", "--transpose.*--no-transpose"),
        ("x,10,20\ny,3,9\nz,4,1\n", "names or data.*--header"),
        ("a,b\nx,y\n", "No column of numbers"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-9], "gzip file is damaged"),
        (b"PAR1\0\0\0", "Parquet file is damaged"),
        (b"PK\x03\x04\0\0", "not a readable workbook"),
        (b"\x89HDF\r\n", "HDF5 file is damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "not CSV"),
    ],
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("content", "overrides", "values"),
    [
        ("a,b,age\n1,2,3\n", {"columns": "age, a"}, [[3, 1]]),
        ("Taxa,s,t\nx,1,2\ny,3,4\nz,5,6\n", {"columns": ["z", "x"]}, [[5, 1], [6, 2]]),
        ("Taxa,s,t\nx,1,2\ny,3,4\n", {"transpose": False}, [[1, 2], [3, 4]]),
        ("n,s,t\nx,1,2\ny,3,4\n", {"transpose": True}, [[1, 3], [2, 4]]),
        ("a,b\n1.5,4.5\n30,10\n", {"close": True}, [[0.25, 0.75], [0.75, 0.25]]),
        ("a,b\n20,80\n", {"kind": "counts"}, [[20, 80]]),
        ("a,b\n20,80\n", {"kind": "proportions"}, [[0.2, 0.8]]),
        ("id,age,x\n1,30,-1.5\n2,41,2\n", {"kind": "real"}, [[30, -1.5], [41, 2]]),
        ("tag,a,b\n71,1,2\n15,3,4\n", {"row_names": "tag"}, [[1, 2], [3, 4]]),
        ("x,10,20\ny,3,9\n", {"header": 1}, [[3, 9]]),
        ("x,10,20\ny,3,9\n", {"header": 0}, [[10, 20], [3, 9]]),
        ("a:b\n1:2\n", {"delimiter": ":"}, [[1, 2]]),
        ("v\n9,172\n9,35\n", {"delimiter": ";", "kind": "real"}, [[9.172], [9.35]]),
        ("a;b\n1.234;5\n", {"decimal": ","}, [[1234, 5]]),
        ("a,b\n1,2\n3,\n", {"missing": "zero"}, [[1, 2], [3, 0]]),
        ("a,b\n1,2\n3,\n", {"missing": "drop"}, [[1, 2]]),
        ("a,b\n.5,.5\n1,bdl\n", {"detection_limit": 0}, [[0.5, 0.5], [1, 0]]),
        ("a,b\n.99,n.d.\n", {"detection_limit": 0.02, "limit_fraction": 0.5}, [[0.99, 0.01]]),
    ],
)
def test_overrides(read, content, overrides, values):
    assert_allclose(read(content, **overrides).values, values)


def test_another_encoding(read):
    assert read("песок,ил\n1,2\n".encode("cp1251"), encoding="cp1251").parts == ("песок", "ил")


@pytest.mark.parametrize("overrides", [{"missing": "skip"}, {"decimal": ";"}, {"kind": "count"}])
def test_bad_override_is_named(read, overrides):
    with pytest.raises(DataError, match=f"{next(iter(overrides))} must be"):
        read("a,b\n1,2\n", **overrides)


def test_cell_below_a_limit_is_zero_and_noted():
    frame = read_table(io.StringIO("a,b,c\n60,39.9,<0.01\n50,45.5,4.5\n"))
    assert frame.loc[0, "c"] == 0
    assert said(validate(frame), "Below a limit: row 1 (index 0), column 'c' ('<0.01')")


def test_trace_part_is_kept_though_the_others_make_the_total(read):
    assert read("a,b,c\n50.5,49.5,<0.01\n40,60,0.02\n30.5,69.5,<0.01\n").parts == ("a", "b", "c")


def test_labels_stay_as_written():
    labels = read_labels(
        io.StringIO("drug,a,b,age\nNone,1,2,30\nNA,3,4,\nNone,5,6,41\n"), exclude="age"
    )
    assert labels["drug"].tolist() == ["None", "NA", "None"]
    assert_array_equal(labels["age"], [30, np.nan, 41])


def test_glacial_tills_name_what_was_left_out_and_the_stray_rows():
    with pytest.warns(FitWarning, match="row 36 .*110.9, row 48 .*93, row 69 .*84.1"):
        table = validate(read_table(datasets.path("glacial_tills")))
    assert table.n_parts == 4
    assert table.columns[-1] == "Pcount"
    assert said(table, "left out: 'Pcount'")
    assert table.values[0, 3] == 0


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(QIIME.encode()))))
    assert read_table("-").shape == (2, 3)


def test_absent_file_and_folder(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(DataError, match="Cannot read"):
            read_table(path)


def test_size_limit_applies_after_decompression(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(DataError, match="limit of 1,000"):
        read(gzip.compress(b"1,2\n" * 1000))


def test_workbook_with_two_tables_asks_which(read):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for name, rows in {"May": [[1, 2], [3, 4]], "June": [[1.234, "98,766"], ["0,5", 99.5]]}.items():
        sheet = book.create_sheet(name)
        for row in [["a", "b"], *rows]:
            sheet.append(row)
    book.save(out)
    with pytest.raises(DataError, match=r"'May', 'June'.*--sheet"):
        read(out.getvalue())
    assert_array_equal(read(out.getvalue(), sheet="May").values, [[1, 2], [3, 4]])
    assert_allclose(read(out.getvalue(), sheet=3).values[:, 0], [0.01234, 0.005])


def test_long_file_is_read_exactly_and_to_the_end(read):
    frame = pd.DataFrame(np.random.default_rng(0).dirichlet([1, 2, 3], 5000), columns=list("abc"))
    content = frame.to_csv(index=False)
    assert_array_equal(read(content).values, frame)
    with pytest.raises(DataError, match=r"row 5001 .*'oops'"):
        read(content + "0.5,oops,0.5\n")


@pytest.mark.parametrize("name", ["plain", "café"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_large_file_is_read_from_its_path_as_from_memory(tmp_path, name, encoding):
    values = np.random.default_rng(0).dirichlet([1, 2, 3], 90_000)
    frame = pd.DataFrame(values, [*(f"s{j}" for j in range(89_999)), name], list("abc"))
    path = tmp_path / "large.csv.gz"  # the content decides, not the name
    path.write_text(f"Title\n{frame.to_csv()}\n", encoding, newline="")
    assert path.stat().st_size > 5 * 2**20
    pd.testing.assert_frame_equal(read_table(path), frame, check_exact=True)
