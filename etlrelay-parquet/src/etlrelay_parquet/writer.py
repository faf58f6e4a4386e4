"""Writing Parquet."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, Literal, get_args

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import schema_difference
from etlrelay.diagnostics import no_such, quoted
from etlrelay.plugins import Batch, WriterError
from etlrelay.types import MAX_PRECISION
from etlrelay_arrow.concurrency import Background

if TYPE_CHECKING:
    import pyarrow.parquet as pq

logger = logging.getLogger("etlrelay.writers.parquet")

Compression = Literal["snappy", "zstd", "gzip", "lz4", "brotli", "none"]

_ROW_GROUP_BYTES = 16 * 1024 * 1024
_MAX_PENDING_BATCHES = 1000
_SAMPLE_ROWS = 10_000
_ROWS_PER_DISTINCT_VALUE = 4
_TOO_WIDE = (
    "column %s is a decimal of over 38 digits, which Polars cannot read and DuckDB reads as a "
    "float; a contract can narrow it"
)


class ParquetWriter:
    """Writes one Parquet file, in row groups whose size is independent of the batch size."""

    def __init__(self, *, compression: Compression = "snappy") -> None:
        if compression not in get_args(Compression):
            raise ValueError(no_such("compression", compression, get_args(Compression)))
        self.compression = compression

    def write(self, batches: Iterable[Batch], stream: BinaryIO) -> None:
        """WriterError for no batches, or for one whose schema is not that of the first.

        After a failure the file is still finished with the batches before it, if that can be
        done, and the first error is the one raised.
        """
        file = _File(stream, self.compression)
        try:
            for batch in batches:
                file.add(batch.table)
        except BaseException:
            _quietly(file.finish)
            raise
        if file.schema is None:
            raise WriterError("no batches to write: Parquet needs at least one, for its schema")
        file.finish()


class _File:
    """Gathers batches into row groups, and encodes each while the next is being gathered."""

    def __init__(self, stream: BinaryIO, compression: Compression) -> None:
        self.schema: pa.Schema | None = None
        self._stream, self._compression = stream, compression
        self._pending: list[pa.Table] = []
        self._pending_bytes = 0
        self._has_rows = False
        self._writer: pq.ParquetWriter | None = None
        self._background = Background()

    def add(self, table: pa.Table) -> None:
        if self.schema is None:
            _require_storable(table.schema)
            self.schema = table.schema
        elif difference := schema_difference(self.schema, table.schema):
            raise WriterError(f"a batch has a schema incompatible with the first: {difference}")
        self._pending.append(table)
        self._pending_bytes += table.nbytes
        if self._pending_bytes >= _ROW_GROUP_BYTES:
            self._flush()
        elif len(self._pending) >= _MAX_PENDING_BATCHES:
            # Tiny batches take far more memory than their data.
            self._pending = [pa.concat_tables(self._pending).combine_chunks()]

    def finish(self) -> None:
        try:
            try:
                self._flush()
            finally:
                self._background.close()
        except BaseException:
            _quietly(self._close)
            raise
        self._close()
        for field in self.schema if self.schema and self._has_rows else ():
            if pa.types.is_decimal(field.type) and field.type.precision > MAX_PRECISION:
                logger.warning(_TOO_WIDE, quoted(field.name))

    def _close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _flush(self) -> None:
        if not self._pending:
            return
        table = pa.concat_tables(self._pending)
        self._pending, self._pending_bytes = [], 0
        if self._writer is None:
            from pyarrow.parquet import ParquetWriter

            self._writer = ParquetWriter(
                self._stream,
                table.schema,
                compression=self._compression,
                use_dictionary=_repetitive_columns(table),
            )
        if table.num_rows:
            self._has_rows = True
            self._background.submit(partial(self._writer.write_table, table))


def _require_storable(schema: pa.Schema) -> None:
    for field in schema:
        if pa.types.is_interval(field.type):
            fix = "make seconds of it with epoch(), or text, in a derive"
            raise WriterError(f"Parquet cannot hold the interval {quoted(field.name)}; {fix}")


def _quietly(finalize: Callable[[], None]) -> None:
    """Finalize while another error propagates. Log only the type: a message could quote data."""
    try:
        finalize()
    except Exception as error:
        logger.warning("Parquet finalization failed with %s", type(error).__name__)


def _repetitive_columns(table: pa.Table) -> list[str]:
    """The columns that gain from dictionary encoding. On the others it only costs time."""
    sample = table.slice(0, _SAMPLE_ROWS)
    columns = zip(sample.column_names, sample.columns, strict=True)
    return [name for name, values in columns if _repeats(values)]


def _repeats(values: pa.ChunkedArray) -> bool:
    if pa.types.is_dictionary(values.type):
        return True
    try:
        return bool(pc.count_distinct(values).as_py() * _ROWS_PER_DISTINCT_VALUE <= len(values))
    except pa.ArrowNotImplementedError:
        return False
