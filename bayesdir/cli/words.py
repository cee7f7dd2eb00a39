"""`bayesdir words`: model a text as a stream with an open vocabulary."""

import argparse

from bayesdir.cli import outputs, parsing, printing
from bayesdir.errors import DataError

_EXAMPLES = """
bayesdir words --example hamlet --plot growth.png
bayesdir words novel.txt --word whale --word harpsichord
"""
_MAX_BYTES = 200_000_000  # the words take some fifteen times as much memory


def register(subparsers: parsing.Subparsers) -> None:
    """Add the subcommand."""
    parser = parsing.add_command(
        subparsers, "words", run, "predict a text's next word, and its new words", _EXAMPLES
    )
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("file", nargs="?", metavar="FILE", help="plain text, or - for standard input")
    source("--example", choices=["hamlet"], help="use a bundled text")
    add = parser.add_argument
    add("--word", action="append", default=[], help="give this word's chance; may be repeated")
    add("--top", type=parsing.whole_number(0), default=5, metavar="N", help="words to list (5)")
    add("--held-out", type=float, default=0.2, metavar="S", help="share to test on (default: 0.2)")
    add("--concentration", type=float, metavar="C", help="fix it (default: maximum likelihood)")
    add("--encoding", metavar="E", help="the file's encoding, if not UTF-8, UTF-16 or cp1252")
    add("--plot", metavar="PNG", help="draw the real and predicted growth of the vocabulary")
    parsing.add_json(parser)


def run(args: argparse.Namespace) -> None:
    """Fit the stream and print its predictions and checks."""
    from bayesdir import datasets
    from bayesdir.applications import study_words, tokenise
    from bayesdir.applications.figures import save_plot
    from bayesdir.applications.pictures import check_image_name

    outputs.check_outputs({"--plot": args.plot}, [args.file])
    check_image_name(args.plot)
    for word in args.word:
        if len(tokenise(word)) != 1:
            raise DataError(f"--word takes one word made of letters, not {word!r}.")
    text = datasets.load("hamlet") if args.example else _read_text(args.file, args.encoding)
    study = study_words(text, args.held_out, args.concentration)
    stream = study.stream
    chances = stream.next_words(args.top).to_dict()
    chances |= {word: stream.probability(word) for word in tokenise(" ".join(args.word))}
    if args.plot:
        save_plot(study.plot(), args.plot)
    if args.json:
        printing.print_json(
            {
                "words": stream.n_words,
                "distinct": len(stream.counts),
                "concentration": stream.concentration,
                "new_word_probability": stream.new_word_probability,
                "held_out_words": len(study.held_out),
                "perplexity": study.perplexity,
                "next_word": chances,
                "checks": study.checks().to_dict("index"),
            }
        )
        return
    printing.say(repr(study))
    if chances:
        listed = ", ".join(f"{word} {chance:.3g}" for word, chance in chances.items())
        printing.say(f"\nChance of being the next word: {listed}.")


def _read_text(path: str, encoding: str | None) -> str:
    from bayesdir.tables.reading.files import as_utf8, contents

    data = contents(path)
    if len(data) > _MAX_BYTES:
        raise DataError(f"The text is over the limit of {_MAX_BYTES:,} bytes. Take a part of it.")
    try:
        return as_utf8(data, encoding).decode()
    except DataError:
        raise DataError(
            f"{path} is not plain text. Save it as UTF-8, or give --encoding."
        ) from None
