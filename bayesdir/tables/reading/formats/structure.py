"""The ancestries in a report from STRUCTURE."""

import re

from bayesdir.errors import DataError

# An individual's number, label, percent missing and population, then its ancestries and intervals.
_INDIVIDUAL = re.compile(rb" *(\d+) +(?:(\S+) +)?\(\d+\)[ \d]*: +([\d. ]+?) *(?:\(.*)?")


def as_table(text: bytes) -> bytes:
    """Return the report's block of individuals as a table, or any other text as it is."""
    _, heading, rest = text.partition(b"Inferred ancestry of individuals:")
    if not heading:
        return text
    lines = rest.split(b"Estimated")[0].splitlines()
    found = [_INDIVIDUAL.fullmatch(line) for line in lines if re.search(rb"\(\d+\)", line)]
    rows = [[row[2] or row[1], *row[3].split()] for row in found if row]
    if not rows or len(rows) < len(found):
        raise DataError(
            "This is a report from STRUCTURE, not a table, and its ancestries are not one row of "
            "numbers for each individual. Copy them into a table of their own."
        )
    header = [b"", *(b"cluster_%d" % j for j in range(1, len(rows[0])))]
    return b"\n".join(b"\t".join(row) for row in [header, *rows])
