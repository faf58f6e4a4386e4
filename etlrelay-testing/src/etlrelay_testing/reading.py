"""Taking a source's or a reader's rows as a flow would."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa

from etlrelay.columns import empty_table
from etlrelay.plugins import Batch, Chunk
from etlrelay.types import type_name
from etlrelay_arrow.contracts import readable
from etlrelay_testing.rows import decoded


@contextmanager
def chunks_of(given: Iterable[Chunk | Batch]) -> Iterator[Iterator[Chunk]]:
    """Yield the batches or chunks as chunks, and close their iterator afterwards if possible."""
    items = iter(given)
    try:
        yield (chunk if isinstance(chunk, Chunk) else Chunk(chunk.table) for chunk in items)
    finally:
        if callable(close := getattr(items, "close", None)):
            close()


def rows_of(chunks: Iterable[Chunk], schema: pa.Schema) -> pa.Table:
    """Decode all the chunks to `schema`, and fail if any row is bad."""
    __tracebackhide__ = True
    tables = [empty_table(schema)]
    for chunk in filter(lambda chunk: chunk.table.num_rows, chunks):
        if messages := [bad.message for bad in chunk.violations if bad.rows.true_count]:
            raise AssertionError(f"a good row was rejected: {messages[0]}")
        tables.append(decoded(chunk.table, schema, chunk.spelling))
        for field in schema if chunk.spelling is None else ():
            if not readable(found := chunk.table[field.name].type, field.type):
                raise AssertionError(f"{field.name} came back as {type_name(found)}")
    return pa.concat_tables(tables)
