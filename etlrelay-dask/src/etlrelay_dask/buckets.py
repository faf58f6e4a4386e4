"""Rows on their way through Dask's shuffle, which takes pandas frames.

A frame holds a line for each bucket, with the rows packed as Arrow, so pandas never sees a value.
"""

from collections.abc import Iterator, Sequence

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from etlrelay_dask.keys import canonical

BUCKET = "bucket"
_LINES = pa.schema({BUCKET: pa.int64(), "task": pa.int64(), "rows": pa.large_binary()})


def pack(tables: Sequence[pa.Table], keys: Sequence[str], count: int, task: int) -> pd.DataFrame:
    """The rows that `task` gave, dealt by `keys` into `count` buckets."""
    packed, buckets, ends = pa.BufferOutputStream(), [], [0]
    for bucket, rows in _deal(pa.concat_tables(tables), keys, count) if tables else ():
        with pa.ipc.new_stream(packed, rows.schema) as writer:
            writer.write_table(rows)
        buckets.append(bucket)
        ends.append(packed.tell())
    buffers = [None, pa.array(ends, pa.int64()).buffers()[1], packed.getvalue()]
    blobs = pa.Array.from_buffers(pa.large_binary(), len(buckets), buffers)
    lines = pa.table([buckets, [task] * len(buckets), blobs], schema=_LINES)
    frame: pd.DataFrame = lines.to_pandas(types_mapper={blobs.type: pd.ArrowDtype(blobs.type)}.get)
    return frame


def unpack(frame: pd.DataFrame) -> Iterator[pa.Table]:
    """A bucket's rows, in the order of the input."""
    blobs = pa.table({"rows": frame["rows"]})["rows"]
    aligned = pa.ipc.IpcReadOptions(ensure_alignment=pa.ipc.Alignment.DataTypeSpecific)
    for line in frame["task"].to_numpy().argsort():
        yield pa.ipc.open_stream(blobs[int(line)].as_buffer(), options=aligned).read_all()


def _deal(table: pa.Table, keys: Sequence[str], count: int) -> Iterator[tuple[int, pa.Table]]:
    """Each bucket's rows, in their order."""
    columns = {f"k{index}": table[name] for index, name in enumerate(keys)}
    hashed = (str(canonical(one.type)).format(name) for name, one in columns.items())
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("rows", pa.table(columns))
        query = f"select (hash({', '.join(hashed)}) % {count})::int from rows"
        buckets = connection.sql(query).to_arrow_table()[0].combine_chunks()
    dealt, start = table.take(pc.sort_indices(buckets)), 0
    for bucket, rows in sorted(tuple(one.values()) for one in pc.value_counts(buckets).to_pylist()):
        yield bucket, dealt.slice(start, rows)
        start += rows
