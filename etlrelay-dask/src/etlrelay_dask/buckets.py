"""Packing rows for Dask's shuffle, which takes pandas frames.

A frame has one record per bucket, with the rows as Arrow bytes, so pandas never sees a value.
"""

from collections.abc import Iterator, Sequence

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from etlrelay_dask.keys import canonical

BUCKET = "bucket"
_FRAME_SCHEMA = pa.schema({BUCKET: pa.int64(), "task": pa.int64(), "rows": pa.large_binary()})


def pack(tables: Sequence[pa.Table], keys: Sequence[str], count: int, task: int) -> pd.DataFrame:
    """Pack the rows from `task` into `count` buckets, by the hash of `keys`."""
    packed, buckets, ends = pa.BufferOutputStream(), [], [0]
    for bucket, rows in _split(pa.concat_tables(tables), keys, count) if tables else ():
        with pa.ipc.new_stream(packed, rows.schema) as writer:
            writer.write_table(rows)
        buckets.append(bucket)
        ends.append(packed.tell())
    buffers = [None, pa.array(ends, pa.int64()).buffers()[1], packed.getvalue()]
    blobs = pa.Array.from_buffers(pa.large_binary(), len(buckets), buffers)
    lines = pa.table([buckets, [task] * len(buckets), blobs], schema=_FRAME_SCHEMA)
    frame: pd.DataFrame = lines.to_pandas(types_mapper={blobs.type: pd.ArrowDtype(blobs.type)}.get)
    return frame


def unpack(frame: pd.DataFrame) -> Iterator[pa.Table]:
    """A bucket's rows, in the order of the input."""
    blobs = pa.table({"rows": frame["rows"]})["rows"]
    aligned = pa.ipc.IpcReadOptions(ensure_alignment=pa.ipc.Alignment.DataTypeSpecific)
    for line in frame["task"].to_numpy().argsort():
        yield pa.ipc.open_stream(blobs[int(line)].as_buffer(), options=aligned).read_all()


def _split(table: pa.Table, keys: Sequence[str], count: int) -> Iterator[tuple[int, pa.Table]]:
    """Yield each bucket's number and rows, keeping the order of the rows."""
    columns = {f"k{index}": table[name] for index, name in enumerate(keys)}
    hashed = (str(canonical(column.type)).format(name) for name, column in columns.items())
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("rows", pa.table(columns))
        query = f"select (hash({', '.join(hashed)}) % {count})::int from rows"
        buckets = connection.sql(query).to_arrow_table()[0].combine_chunks()
    dealt, start = table.take(pc.sort_indices(buckets)), 0
    for bucket, rows in sorted(tuple(n.values()) for n in pc.value_counts(buckets).to_pylist()):
        yield bucket, dealt.slice(start, rows)
        start += rows
