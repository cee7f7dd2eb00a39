"""Newick text, such as "((sand,silt)coarse,clay);". Lengths and comments are passed over."""

import re

from bayesdir.errors import DataError
from bayesdir.tables import wording
from bayesdir.trees.outline import Outline

_TOKEN = re.compile(
    r"""(?P<skipped>  \s+ | \[[^\]]*\] | :(?:\s|\[[^\]]*\])*+[-+.\deE]* )
      | (?P<mark>     [(),;] )
      | '(?P<quoted>  (?:[^']|'')*+ )'
      | (?P<bare>     [^(),;:\[\]'] [^(),;:\[\]]* )
      | (?P<stray>    . )""",
    re.VERBOSE,
)


def read(text: str) -> Outline:
    """Return the one tree in `text`. The closing semicolon may be left out."""
    outline, above, node = Outline(), list[int](), 0
    last = ","  # the last mark, or "name"

    def refuse(reason: str, position: int) -> DataError:
        near = wording.quoted(text[max(0, position - 20) : position + 20])
        return DataError(f"The tree is not Newick: {reason} at character {position + 1}, {near}.")

    for token in _TOKEN.finditer(text):
        kind, mark = token.lastgroup, token["mark"]
        if kind == "skipped":
            continue
        if last == ";":
            raise refuse("it goes on after its semicolon (give one tree)", token.start())
        if kind in ("quoted", "bare") and last != "name":
            outline.labels[node] = (token["quoted"] or "").replace("''", "'") or (
                token["bare"] or ""
            ).strip()
        elif mark == "(" and last in ("(", ","):
            above.append(node)
            node = outline.add(node)
        elif mark == "," and above:
            node = outline.add(above[-1])
        elif mark == ")" and above:
            node = above.pop()
        elif mark != ";" or above:
            raise refuse(f"{wording.quoted(token[0], 20)} is out of place", token.start())
        last = mark or "name"
    if above:
        raise refuse("a bracket is still open", len(text) - 1)
    if len(outline.labels) == 1:
        raise DataError(
            f"The tree {wording.quoted(text)} has no brackets. Give Newick text such as "
            "'((a,b),c);', not the name of a file."
        )
    return outline


def write(outline: Outline) -> str:
    """Return the text that `read` turns back into `outline`."""
    pieces = []
    pending: list[int | str] = [0]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif below := outline.children[item]:
            pieces.append("(")
            pending.append(")" + _quoted(outline.labels[item]))
            pending += [piece for child in reversed(below) for piece in (",", child)][1:]
        else:
            pieces.append(_quoted(outline.labels[item]))
    return "".join(pieces) + ";"


def _quoted(name: str) -> str:
    """Other programs read a bare underscore as a space, so it too is quoted."""
    return name if re.fullmatch(r"([^\W_]|[.+-])*", name) else "'" + name.replace("'", "''") + "'"
