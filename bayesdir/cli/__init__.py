"""The `bayesdir` command.

Each subcommand is a module with `register(subparsers)`, which calls `parsing.add_command`. These
modules import the library inside their functions, so that `--help` answers at once.
"""

import os
import shlex
import sys
from collections.abc import Sequence
from importlib import import_module

from bayesdir import __version__
from bayesdir.cli.parsing import Parser
from bayesdir.cli.printing import plain_warnings, tell
from bayesdir.errors import DataError

SUBCOMMANDS = [
    "fit",
    "predict",
    "report",
    "update",
    "images",
    "skin",
    "words",
]

_EXAMPLES = """
bayesdir fit --example arctic_lake --out report.html
bayesdir fit samples.csv --k 3 --save fit.nc
bayesdir predict fit.nc new.csv
bayesdir update --counts heads=7,tails=3
bayesdir fit --help
"""


def build_parser() -> Parser:
    """Return the parser of the whole command."""
    parser = Parser(
        prog="bayesdir",
        description="Bayesian analysis of proportions and counts with the Dirichlet family.",
        examples=_EXAMPLES,
    )
    parser.add_argument("--version", action="version", version=f"bayesdir {__version__}")
    parser.set_defaults(run=lambda args: parser.print_help())
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in SUBCOMMANDS:
        import_module(f"bayesdir.cli.{name}").register(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 0, 2 for bad input, or 130 after Ctrl-C."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        args = build_parser().parse_args(words)
        args.command = shlex.join(["bayesdir", *words])
        with plain_warnings() as args.warnings:
            args.run(args)
        sys.stdout.flush()
    except DataError as error:
        tell(f"Error: {error}")
        return 2
    except MemoryError:
        tell("Error: There is not enough memory. Use fewer rows, parts, components or draws.")
        return 2
    except KeyboardInterrupt:
        tell("Interrupted.")
        return 130
    except BrokenPipeError:
        # Python flushes standard output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
