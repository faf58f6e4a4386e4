"""Dealing rows into buckets, so that equal keys meet."""

from collections.abc import Iterator, Sequence

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.types import is_binary, is_text, value_type


def deal(table: pa.Table, keys: Sequence[str], count: int) -> Iterator[tuple[int, pa.Table]]:
    """Each bucket's rows, in their order. Keys that SQL calls equal get the same bucket."""
    columns = {f"k{index}": table[name] for index, name in enumerate(keys)}
    hashed = {name: sql for name, one in columns.items() if (sql := _canonical(name, one.type))}
    if not hashed:
        yield 0, table
        return
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("rows", pa.table({name: columns[name] for name in hashed}))
        query = f"select (hash({', '.join(hashed.values())}) % {count})::int from rows"
        buckets = connection.sql(query).to_arrow_table()[0]
    order = pc.sort_indices(buckets)
    start = 0
    for bucket, rows in sorted(tuple(one.values()) for one in pc.value_counts(buckets).to_pylist()):
        yield bucket, table.take(order.slice(start, rows))
        start += rows


def _canonical(name: str, dtype: pa.DataType) -> str | None:
    """The two sides of a join may differ in width, scale or unit. Other types go unhashed."""
    dtype = value_type(dtype)
    if pa.types.is_decimal256(dtype):
        return None
    if pa.types.is_integer(dtype) or pa.types.is_decimal(dtype):
        return f"round({name})::hugeint"
    if pa.types.is_timestamp(dtype):
        return f"floor(epoch({name}))"
    plain = (pa.types.is_floating, pa.types.is_boolean, pa.types.is_date, is_text, is_binary)
    return name if dtype == pa.uuid() or any(is_a(dtype) for is_a in plain) else None
