"""Buffering tables in bounded memory."""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

import pyarrow as pa

_IN_MEMORY = 8 * 1024 * 1024
_LENGTH_BYTES = 8


class Spool:
    """A buffer of tables, in the order added, whatever their schemas.

    Past a few megabytes they go to a file in `folder`. It has no name, so it cannot be left behind.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = None if folder is None else str(folder)
        self.rows = 0
        """How many rows it holds."""

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=self._folder)

    def add(self, table: pa.Table) -> None:
        """Append `table` to the buffer."""
        write_table(self._file, table)
        self.rows += table.num_rows

    def replay(self) -> Iterator[pa.Table]:
        """Yield the tables in order, and keep them."""
        self._file.seek(0)
        yield from read_tables(self._file)

    def drain(self) -> Iterator[pa.Table]:
        """Yield the tables in order, and then empty the buffer."""
        yield from self.replay()
        self.clear()

    def clear(self) -> None:
        """Empty the buffer."""
        self._file.seek(0)
        self._file.truncate()
        self.rows = 0

    def close(self) -> None:
        """Discard the tables, and delete the file."""
        self._file.close()


def write_table(file: IO[bytes], table: pa.Table) -> None:
    """Append `table` as its length and then an Arrow IPC stream."""
    data = serialize(table)
    file.write(len(data).to_bytes(_LENGTH_BYTES))
    file.write(data)


def read_tables(file: IO[bytes]) -> Iterator[pa.Table]:
    """The tables that `write_table` put in `file`."""
    while length := file.read(_LENGTH_BYTES):
        yield pa.ipc.open_stream(file.read(int.from_bytes(length))).read_all()


def serialize(table: pa.Table) -> memoryview:
    """`table` as an Arrow IPC stream."""
    output = pa.BufferOutputStream()
    with pa.ipc.new_stream(output, table.schema) as writer:
        writer.write_table(table)
    return memoryview(output.getvalue())
