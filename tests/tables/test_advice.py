"""Each option that an error offers leads to the right numbers, on the command line too."""

import argparse
import re
import shlex

import pytest
from numpy.testing import assert_allclose

from bayesdir import DataError
from bayesdir.cli.reading import add_reading_options, overrides, read_file
from bayesdir.families import FamilyChoice

COUNTS, SHARES = [[5, 1], [3, 7]], [[0.25, 0.75], [0.75, 0.25]]


@pytest.mark.parametrize(
    ("content", "steps", "values"),
    [
        ("a,b\n1.5,4.5\n30,10\n", ["--close"], SHARES),
        ("a,b,depth\n1.5,4.5,7.5\n30,10,2\n", ["--exclude depth", "--close"], SHARES),
        (
            "a,b,w\n.25,.75,.5\n.75,.25,.1\n3,1,.2\n",
            ["--exclude=w", "--close"],
            [*SHARES, SHARES[1]],
        ),
        ("a,b\n1.5,20\n30,4\n", ["--family normal"], [[1.5, 20], [30, 4]]),
        ("a,b\n-1.5,2\n-3,4\n", ["--family normal"], [[-1.5, 2], [-3, 4]]),
        ("a,b\n25,75\n75,25\n", ["--family dirichlet"], SHARES),
        ("a,b\n25,75\n75,25\n", ["--family dirichlet_multinomial"], [[25, 75], [75, 25]]),
        ("a,b,c\n5,1,-1\n3,7,2\n", ["--columns=a,b"], COUNTS),
        ("a,b,c\n5,1,4\n3,7,x\n", ["--exclude=c"], COUNTS),
        ("a,b,c\n5,1,4\n3,7,\n", ["--exclude=c"], COUNTS),
        ("a,b\n5,1\n9,\n3,7\n", ["--missing drop"], COUNTS),
        ("a,b\n5,\n3,7\n", ["--missing zero"], [[5, 0], [3, 7]]),
        ("a,b\n.25,.75\n1,bdl\n", ["--detection-limit 0.01"], [SHARES[0], [1, 0]]),
        ("a;b\n1.234;5\n7;8\n", ["--decimal ,"], [[1234, 5], [7, 8]]),
        (
            "a;b;total\n1.234;5;1.239\n7;8;15\n9;2.000;2.009\n",
            ["--decimal ,"],
            [[1234, 5], [7, 8], [9, 2000]],
        ),
        ("a;b\n1,250;3,750\n3;1\n", ["--decimal ,", "--close"], SHARES),
        ("p\n0,25\n0,75\n", ['--delimiter ";"'], SHARES),
        ("x,10,20\ny,5,1\nz,3,7\n", ["--header=1"], COUNTS),
        ("species,p,q\noak,5,3\nash,1,7\n", ["--transpose"], COUNTS),
        ("species,p,q\noak,5,1\nash,3,7\n", ["--no-transpose"], COUNTS),
        ("colour,n\nred,5\nblue,3\n", ["--transpose"], [[5, 3]]),
        ("town,vote\nu,R\nu,R\nu,B\nv,B\n", ["--long=town,vote"], [[2, 1], [0, 1]]),
        ("a,b,time\n5,1,9\n3,7,2\n", ["--include time"], [[5, 1, 9], [3, 7, 2]]),
    ],
)
def test_following_the_advice(tmp_path, content, steps, values):
    """A step with a space is pasted from the message; one with = fills in a blank that it left."""
    (path := tmp_path / "table.csv").write_text(content)
    parser = argparse.ArgumentParser()
    parser.add_argument("--family", default="auto")
    add_reading_options(parser)

    def read(options):
        args = parser.parse_args(shlex.split(" ".join(options)))
        return read_file(str(path), FamilyChoice(args.family).kind, overrides(args))

    for done, step in enumerate(steps):
        with pytest.raises(DataError, match=re.escape(step.partition("=")[0])):
            read(steps[:done])
    assert_allclose(read(steps).values, values)
