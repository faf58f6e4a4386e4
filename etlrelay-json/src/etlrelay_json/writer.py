"""Writing JSON."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import BinaryIO

import pyarrow as pa

from etlrelay.columns import joined, require_distinct
from etlrelay.plugins import Batch
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_arrow.jsontext import encode_rows

_ROWS_AT_A_TIME, _BYTES_AT_A_TIME = 16_384, 16 * 1024**2


class JsonWriter:
    """Writes each row as an object on a line of its own: as JSON Lines, or inside one array."""

    def __init__(self, *, lines: bool = True, start: bytes = b"") -> None:
        self.lines = lines
        self._start = start
        self._between = b"\n" if lines else b",\n"

    def write(self, batches: Iterable[Batch], stream: BinaryIO) -> None:
        """WriterError for NaN or infinity, which JSON has no way to write."""
        pieces = (piece for batch in batches for piece in _slices(batch.table))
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


def _slices(table: pa.Table) -> Iterator[pa.Table]:
    """Encoding copies a slice several times, so slices of long text get fewer rows."""
    rows = min(_ROWS_AT_A_TIME, table.num_rows * _BYTES_AT_A_TIME // (table.nbytes or 1)) or 1
    return (table.slice(start, rows) for start in range(0, table.num_rows, rows))
