"""The engine `arrow`."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from etlrelay.plugins import FrameEngine


class ArrowEngine(FrameEngine):
    """Each input is a table; a large one is mapped from disk. Outputs are tables or batches."""

    returns = (pa.Table, pa.RecordBatch)

    def frame(self, name: str, rows: pa.Table) -> pa.Table:
        return rows

    def tables(self, outputs: Mapping[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        return ((name, pa.table(rows)) for name, rows in outputs.items())
