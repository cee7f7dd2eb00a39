"""`bayesdir report`: one HTML report from saved fits."""

import argparse

from bayesdir.cli.outputs import check_outputs
from bayesdir.cli.parsing import Subparsers, add_command
from bayesdir.cli.printing import say
from bayesdir.progress import progress_bar

_EXAMPLES = """
bayesdir report fit.nc --out report.html
bayesdir report em.nc posterior.nc --out report.html --title "Lake sediments"
"""


def register(subparsers: Subparsers) -> None:
    """Add the subcommand."""
    parser = add_command(subparsers, "report", run, "write an HTML report on saved fits", _EXAMPLES)
    parser.add_argument("fits", nargs="+", metavar="FIT", help="saved fits of the same table")
    parser.add_argument("--out", required=True, metavar="FILE", help="the report to write")
    parser.add_argument("--title", help="its heading")
    parser.add_argument("--colour", metavar="VARIABLE", help="colour the rows by this metadata")


def run(args: argparse.Namespace) -> None:
    """Write the report."""
    check_outputs({"--out": args.out}, args.fits)

    import bayesdir as bd

    with progress_bar("Writing the report"):
        fits = map(bd.load, args.fits)
        bd.report(args.out, *fits, command=args.command, title=args.title, colour=args.colour)
    say(f"Wrote {args.out}.")
