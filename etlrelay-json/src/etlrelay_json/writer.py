"""Writing JSON."""

from collections.abc import Iterable
from contextlib import closing
from typing import BinaryIO

import pyarrow as pa

from etlrelay.columns import joined, require_distinct
from etlrelay.concurrency import ordered_map
from etlrelay.jsontext import encode_rows
from etlrelay.plugins import Batch

_ROWS_AT_A_TIME = 16_384


class JsonWriter:
    """Writes each row as an object on a line of its own: as JSON Lines, or inside one array."""

    def __init__(self, *, lines: bool = True, start: bytes = b"") -> None:
        self.lines = lines
        self._start = start
        self._between = b"\n" if lines else b",\n"

    def write(self, batches: Iterable[Batch], stream: BinaryIO) -> None:
        """WriterError for NaN or infinity, which JSON has no way to write."""
        pieces = (
            batch.table.slice(start, _ROWS_AT_A_TIME)
            for batch in batches
            for start in range(0, batch.table.num_rows, _ROWS_AT_A_TIME)
        )
        empty = True
        with closing(ordered_map(self._encode, pieces)) as encoded:
            for data in encoded:
                stream.write((self._start if self.lines else b"[\n") if empty else self._between)
                stream.write(data)
                empty = False
        if self.lines:
            stream.write(b"" if empty else b"\n")
        else:
            stream.write(b"[]\n" if empty else b"\n]\n")

    def _encode(self, table: pa.Table) -> bytes:
        require_distinct(table.column_names, "the batch", "JSON would keep only one")
        return bytes(joined(encode_rows(table), self._between.decode()))
