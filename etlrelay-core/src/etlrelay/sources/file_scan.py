"""The source `file`, in flows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.core import TabularReader
from etlrelay.core.scanning import Chunk, DecodesRecords, ReadRequest
from etlrelay.storage import FileSystem

METADATA = {"file": pa.string(), "line": pa.int64(), "raw": pa.string()}


class FileScan:
    """Reads `path`, and says for each record where in the file it was."""

    def __init__(self, path: str, storage: FileSystem, reader: TabularReader) -> None:
        self.path, self.storage, self.reader = path, storage, reader

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        """The records. In a format without lines, `line` is the row's number."""
        with self.storage.open_read(self.path) as stream:
            rows = 0
            for chunk in self._records(stream, request):
                yield self._placed(chunk, rows)
                rows += chunk.table.num_rows

    def _records(self, stream: BinaryIO, request: ReadRequest) -> Iterable[Chunk]:
        if isinstance(self.reader, DecodesRecords):
            return self.reader.records(stream, request)
        return (Chunk(batch.table) for batch in self.reader.read(stream))

    def _placed(self, chunk: Chunk, before: int) -> Chunk:
        count = chunk.table.num_rows
        numbers = chunk.origin.get("line", partial(pa.arange, before + 1, before + count + 1))
        prefix = f"{self.path}:" if "line" in chunk.origin else f"{self.path} row "

        def positions() -> pa.Array:
            start, joint = pa.array([prefix, ""], pa.string())
            return pc.binary_join_element_wise(start, numbers().cast(pa.string()), joint)

        file = partial(pa.repeat, self.path, count)
        return replace(
            chunk, origin={**chunk.origin, "line": numbers, "file": file, "position": positions}
        )
