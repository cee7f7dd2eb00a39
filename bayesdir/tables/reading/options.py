"""The overrides of what the reader would assume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bayesdir.errors import DataError

type Missing = Literal["error", "zero", "drop"]


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `read_table`, which documents them."""

    columns: Sequence[str] | None = None
    transpose: bool | None = None
    row_names: str | None = None
    header: int | None = None
    sheet: str | int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: Missing = "error"
    detection_limit: float | None = None
    limit_fraction: float | None = None

    def __post_init__(self) -> None:
        limit, delimiter = self.detection_limit, self.delimiter
        rules = {
            "columns": (self.columns is None or len(self.columns) > 0, "one or more names"),
            "header": (self.header is None or self.header >= 0, "a line number, or 0 for none"),
            "delimiter": (
                delimiter is None or (len(delimiter.encode()) == 1 and delimiter not in '"\r\n\0'),
                "one plain character",
            ),
            "decimal": (self.decimal in (None, ".", ","), '"." or ","'),
            "missing": (self.missing in ("error", "zero", "drop"), '"error", "zero" or "drop"'),
            "detection_limit": (limit is None or 0 <= limit < math.inf, "0 or a positive number"),
            "limit_fraction": (0 <= (self.limit_fraction or 0) <= 1, "between 0 and 1"),
        }
        for name, (holds, expected) in rules.items():
            if not holds:
                raise DataError(f"{name} must be {expected}, not {getattr(self, name)!r}.")
