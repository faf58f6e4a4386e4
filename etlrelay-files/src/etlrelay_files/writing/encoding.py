"""Encoding a flow's rows into one stream, on a background thread."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import pyarrow as pa

from etlrelay.columns import empty_table
from etlrelay.core import TabularWriter
from etlrelay.plugins import Batch, Violation, WriteRequest
from etlrelay_arrow.concurrency import Pump


class Encoding:
    """Runs `writer` on a thread of its own. It leaves `stream` open."""

    def __init__(self, stream: BinaryIO, writer: TabularWriter) -> None:
        self.stream, self._writer = stream, writer
        self._pump = Pump(self._encode)

    def begin(self, request: WriteRequest) -> None:
        """Send the schema, so that the file has its columns even if no rows follow."""
        self._pump.put(empty_table(request.schema))

    def write(self, table: pa.Table) -> Sequence[Violation]:
        """Queue the rows. A file writer never rejects single rows."""
        self._pump.put(table)
        return ()

    def finish(self) -> None:
        self._pump.finish()

    def cancel(self) -> None:
        self._pump.cancel()

    def _encode(self, tables: Iterable[pa.Table]) -> None:
        self._writer.write(map(Batch, tables), self.stream)
