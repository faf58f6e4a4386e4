"""Reading and writing files."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa

from etlrelay.columns import schema_difference
from etlrelay.plugins import Batch, Chunk, ReaderError, ReadRequest, WriterError, strict_batches
from etlrelay_avro.container import BlockReader, BlockWriter, Compression, damage_in
from etlrelay_avro.deriving import schema_for
from etlrelay_avro.records import Records

_BATCH_ROWS, _BATCH_BYTES = 16_384, 4 * 1024 * 1024
_BLOCK_BYTES = 1024 * 1024


class AvroReader:
    """Reads a file by the schema in its header."""

    def read(self, stream: BinaryIO) -> Iterator[Batch]:
        """Yield the rows. An empty file gives one batch, for its schema."""
        for chunk in self.records(stream, ReadRequest()):
            yield from list(strict_batches([chunk], "position")) or [Batch(chunk.table)]

    def schema(self, stream: BinaryIO) -> pa.Schema:
        """The columns, from the header alone."""
        return _records_of(BlockReader(stream)).columns

    def records(self, stream: BinaryIO, request: ReadRequest) -> Iterator[Chunk]:
        """A value that its logical type rules out is a bad row. A damaged block is an error."""
        blocks = BlockReader(stream)
        records = _records_of(blocks)
        done, size, pending = 0, 0, list[Any]()

        def chunk() -> Chunk:
            origin = {"position": partial(_positions, done, len(pending))}
            return replace(records.as_rows(pending), origin=origin)

        for count, data in blocks:
            with damage_in(f"the block after record {done + len(pending):,}"):
                pending += records.read_block(count, data)
            if len(pending) >= _BATCH_ROWS or (size := size + len(data)) >= _BATCH_BYTES:
                yield chunk()
                done, size, pending = done + len(pending), 0, []
        if pending or not done:
            yield chunk()


def _records_of(blocks: BlockReader) -> Records:
    try:
        return Records(blocks.schema)
    except ValueError as error:
        raise ReaderError(str(error)) from None


def _positions(before: int, count: int) -> pa.Array:
    return pa.array([f"record {before + n + 1}" for n in range(count)], pa.string())


@dataclass(frozen=True)
class AvroWriter:
    """Writes one file, with a schema that is made from the first batch's."""

    compression: Compression

    def write(self, batches: Iterable[Batch], stream: BinaryIO) -> None:
        """WriterError for no batches, or for a column or a value that Avro cannot hold."""
        schema = None
        for table in (batch.table for batch in batches):
            if schema is None:
                text = _text_of(schema := table.schema)
                records, blocks = Records(text), BlockWriter(stream, text, self.compression)
            elif difference := schema_difference(schema, table.schema):
                raise WriterError(f"a batch has a schema incompatible with the first: {difference}")
            step = max(1, _BLOCK_BYTES * table.num_rows // (table.nbytes + 1))
            for rows in (table.slice(start, step) for start in range(0, table.num_rows, step)):
                values, violations = records.as_values(rows)
                for violation in violations:
                    raise WriterError(f"{violation.message}; cast it with derive")
                blocks.write(len(values), records.write_block(values))
        if schema is None:
            raise WriterError("no batches to write: Avro needs at least one, for its schema")


def _text_of(columns: pa.Schema) -> str:
    try:
        return json.dumps(schema_for(columns))
    except ValueError as error:
        raise WriterError(str(error)) from None
