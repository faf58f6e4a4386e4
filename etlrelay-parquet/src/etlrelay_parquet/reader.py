"""Reading Parquet."""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext
from itertools import accumulate, islice
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa

from etlrelay.columns import empty_table
from etlrelay.plugins import Batch, Chunk, ReadRequest
from etlrelay_arrow.concurrency import ahead
from etlrelay_parquet.geometry import geometry_notices
from etlrelay_parquet.int96 import (
    beyond_nanoseconds,
    int96_paths,
    overflow_nanoseconds,
    whole_microseconds,
    with_signs,
)

if TYPE_CHECKING:
    import pyarrow.parquet as pq

logger = logging.getLogger("etlrelay.readers.parquet")

_BATCH_BYTES = 16 * 1024 * 1024
_BUFFER_BYTES = 256 * 1024
_PART_BYTES = 256 * 1024 * 1024


class ParquetReader:
    """Reads Parquet in batches of at most `batch_size` rows, verifying any page checksums."""

    def __init__(self, *, batch_size: int = 65_536) -> None:
        if batch_size < 1:
            raise ValueError("batch_size must be at least 1")
        self.batch_size = batch_size

    def read(self, stream: BinaryIO) -> Generator[Batch, None, None]:
        """Yield the rows of a seekable stream. An empty file gives one batch, for its schema."""
        chunks = self._chunks(stream, ReadRequest(notify=logger.warning), for_flow=False)
        yield from (Batch(chunk.table) for chunk in chunks)

    def records(self, stream: BinaryIO, request: ReadRequest) -> Iterator[Chunk]:
        """Yield only the columns that a flow needs, reading one batch ahead.

        INT96 timestamps are in microseconds where that loses nothing, as Spark reads no finer.
        """
        return self._chunks(stream, request, for_flow=True)

    def schema(self, stream: BinaryIO) -> pa.Schema:
        """The columns, from the footer alone."""
        return _open(stream, "us").schema_arrow

    def parts(self, stream: BinaryIO, wanted: int) -> list[tuple[range | None, int]]:
        """Split the file into ranges of row groups, each with the number of rows before it."""
        file = _open(stream, "ns")
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        count = max(wanted, sum(group.total_byte_size for group in groups) // _PART_BYTES)
        if min(count, len(groups)) < 2 or int96_paths(file):  # INT96 has one unit per file.
            return [(None, 0)]
        step = -(-len(groups) // count)
        before = [0, *accumulate(group.num_rows for group in groups)]
        starts = range(0, len(groups), step)
        return [(range(len(groups))[at : at + step], before[at]) for at in starts]

    def _chunks(self, stream: BinaryIO, request: ReadRequest, *, for_flow: bool) -> Iterator[Chunk]:
        file = _open(stream, "ns")
        names, paths = file.schema_arrow.names, int96_paths(file)
        columns = _needed(names, request)
        skipped = [name for name in names if request.contract and columns and name not in columns]
        for notice in geometry_notices(file, columns, keeps_metadata=not for_flow):
            request.notify(notice)
        whole = for_flow and paths and whole_microseconds(_batches(file, self.batch_size, paths))
        if whole:
            file = _open(stream, "us")
        # The footer's own total is 0 in the files of some writers.
        if not any(file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)):
            yield Chunk(empty_table(file.schema_arrow))
        elif whole:
            tables = self._in_whole_microseconds(stream, columns, paths)
            yield from (Chunk(table, skipped=skipped) for table in tables)
        elif paths and overflow_nanoseconds(_batches(_open(stream, "ms"), self.batch_size, paths)):
            tables = self._in_microseconds(stream, columns, paths)
            yield from (Chunk(table, skipped=skipped) for table in tables)
        else:
            batches = _batches(file, self.batch_size, columns, request.part)
            with closing(ahead(batches)) if for_flow else nullcontext(batches) as batches:
                for batch in batches:
                    yield Chunk(pa.Table.from_batches([batch]), skipped=skipped)

    def _in_whole_microseconds(
        self, stream: BinaryIO, columns: list[str] | None, paths: list[str]
    ) -> Iterator[pa.Table]:
        """Read once in microseconds. From the first distant value on, also check the signs."""
        with closing(ahead(_batches(_open(stream, "us"), self.batch_size, columns))) as batches:
            given = 0
            for batch in batches:
                if beyond_nanoseconds(batch, paths):
                    break
                yield pa.Table.from_batches([batch])
                given += 1
            else:
                return
        yield from islice(self._in_microseconds(stream, columns, paths), given, None)

    def _in_microseconds(
        self, stream: BinaryIO, columns: list[str] | None, paths: list[str]
    ) -> Iterator[pa.Table]:
        both = (_batches(_open(stream, unit), self.batch_size, columns) for unit in ("us", "ms"))
        for fine, coarse in zip(*both, strict=True):
            table = pa.Table.from_batches([fine])
            for index, field in enumerate(table.schema):
                if field.name in paths:
                    table = table.set_column(index, field, with_signs(table[index], coarse[index]))
            yield table


def _needed(names: list[str], request: ReadRequest) -> list[str] | None:
    # Arrow takes a dot in a name for a path into a record.
    plain = not any("." in name for name in names) and len(set(names)) == len(names)
    return request.needed(names) if plain else None


def _open(stream: BinaryIO, int96_unit: str) -> "pq.ParquetFile":
    from pyarrow.parquet import ParquetFile  # It loads every file system; `check` needs none.

    # Buffered rather than read ahead, so that memory does not grow with the size of a row group.
    return ParquetFile(
        stream,
        pre_buffer=False,
        buffer_size=_BUFFER_BYTES,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def _batches(
    file: "pq.ParquetFile",
    most_rows: int,
    columns: list[str] | None = None,
    part: range | None = None,
) -> Iterator[pa.RecordBatch]:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    sizes = (group.total_byte_size // group.num_rows for group in groups if group.num_rows)
    row_bytes = max(sizes, default=0)
    rows = max(1, min(most_rows, _BATCH_BYTES // max(1, row_bytes)))
    # Arrow's threads would call into the Python stream, and can outlive the interpreter.
    yield from file.iter_batches(rows, part and list(part), columns, use_threads=False)
