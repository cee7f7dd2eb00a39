import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bayesdir import DataError, FitWarning, read_table
from bayesdir.tables import validate

TABLE = "id,a,b,site\n007,5,1,x\n1.10,0,7,y\ns3,2,2,x\n"
ROWS = [["s3", "ann", "NA"], ["007", "None", "31"], ["1.10", "ann", "4.5"], ["s9", "cy", "8"]]


def joined(metadata, table=TABLE, **overrides):
    source = io.StringIO(metadata) if isinstance(metadata, str) else metadata
    return validate(read_table(io.StringIO(table), metadata=source, **overrides))


def lines(delimiter, rows=ROWS):
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "metadata",
    [
        "name,subject,age\n" + lines(","),
        "Study of May\n\nname;subject;age\n" + lines(";").replace("4.5", "4,5"),
        "#SampleID\tsubject\tage\n#q2:types\tcategorical\tnumeric\n" + lines("\t"),
        "subject age\n" + lines(" "),
        "subject,age,name\n" + lines(",", [[*row[1:], row[0]] for row in ROWS + ROWS[:1]]),
        pd.DataFrame(ROWS, columns=["name", "subject", "age"]).set_index("name"),
    ],
    ids=["csv", "european", "qiime", "write.table", "names last", "frame"],
)
def test_joined_by_row_name(metadata):
    table = joined(metadata, groups="subject")
    assert list(table.metadata) == ["site", "subject", "age"]
    assert table.metadata["subject"].tolist() == ["None", "ann", "ann"]
    assert_array_equal(table.metadata["age"], [31, 4.5, np.nan])
    assert_array_equal(table.groups, [0, 1, 1])


def test_unmatched_rows_are_named():
    with pytest.warns(FitWarning, match=r"nothing on row 2 \('1.10'\)"):
        table = joined("name,diet\n007,fish\ns3,nuts\n")
    assert table.metadata["diet"].isna().tolist() == [False, True, False]


def test_numbered_rows_and_rows_without_names():
    numbered = "sample,a,b\n71,.5,.5\n15,.2,.8\n"
    assert joined("n,diet\n15,fish\n71,nuts\n", numbered).metadata["diet"].tolist() == [
        "nuts",
        "fish",
    ]
    assert joined("diet\nfish\nnuts\n", "a,b\n5,1\n0,7\n").metadata["diet"].tolist() == [
        "fish",
        "nuts",
    ]


@pytest.mark.parametrize(
    ("metadata", "overrides", "cause"),
    [
        ("name,diet\nS-7,fish\n", {}, "holds the table's names: '007'.*'S-7'"),
        ("name,diet\n007,fish\n007,nuts\n", {}, "disagree about '007'"),
        ("diet\nfish\n", {"table": "a,b\n5,1\n0,7\n"}, "no names.*--row-names"),
        (None, {"groups": "subject"}, "no column 'subject'.*'site'"),
        (None, {"exclude": "c"}, "no 'c' to exclude"),
        ("name,who\n007,a\n1.10,\ns3,b\n", {"groups": "who"}, "'who' is missing in row 2"),
    ],
)
def test_refusals(metadata, overrides, cause):
    with pytest.raises(DataError, match=cause):
        joined(metadata, **overrides)


def test_groups_and_excluded_columns_are_metadata_and_never_parts():
    table = joined(None, "who,a,b,c\n4,5,1,2\n9,0,7,3\n4,2,2,8\n", groups="who", exclude="c")
    assert (table.parts, list(table.metadata)) == (("a", "b"), ["who", "c"])
    assert_array_equal(table.groups, [0, 1, 0])


def test_excluded_rows():
    assert joined(None, exclude="1.10").row_names.tolist() == ["007", "s3"]
    transposed = "#OTU ID\tu\tblank\tv\nx\t1\t0\t3\ny\t4\t1\t6\nz\t7\t0\t9\n"
    assert_array_equal(joined(None, transposed, exclude="blank,y").values, [[1, 7], [3, 9]])
