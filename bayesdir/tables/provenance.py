"""What a DataFrame from `read_table` remembers, and how far that can still be believed.

pandas hands `attrs` on through slicing and arithmetic, so each claim is checked against the frame.
"""

import json
import zlib
from dataclasses import dataclass

import pandas as pd

from bayesdir.arrays import Floats
from bayesdir.tables.closure import spread_sample
from bayesdir.tables.table import KindOrAuto, Table

_KEY = "bayesdir"


@dataclass(frozen=True)
class Provenance:
    kind: KindOrAuto
    parts: list[str]
    columns: list[str]
    notes: list[str]
    fingerprint: list[int]

    def describes(self, table: Table) -> bool:
        """Tell whether the table is still the one that was read."""
        return self.parts == list(table.parts) and self.fingerprint == _fingerprint(table.values)


def remembering(table: Table, kind: KindOrAuto) -> pd.DataFrame:
    """Return the table as a DataFrame that carries its kind and notes."""
    frame = pd.DataFrame(table.values, index=table.row_names, columns=list(table.parts), copy=False)
    record = Provenance(
        kind, list(table.parts), list(table.columns), list(table.notes), _fingerprint(table.values)
    )
    # One string: pandas deep-copies attrs at every step, and writes them to Parquet as JSON.
    frame.attrs[_KEY] = json.dumps(vars(record))
    return frame


def recall(frame: pd.DataFrame | pd.Series, names: tuple[str, ...]) -> Provenance | None:
    """Return the record, provided that every column is one of the parts that were read."""
    if _KEY not in frame.attrs:
        return None
    record = Provenance(**json.loads(frame.attrs[_KEY]))
    return record if set(names) <= set(record.parts) else None


def _fingerprint(values: Floats) -> list[int]:
    return [len(values), zlib.crc32(spread_sample(values).tobytes())]
