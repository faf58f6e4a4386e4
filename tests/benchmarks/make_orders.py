"""The benchmark data: made-up orders, the same for the same number of rows."""

import duckdb
import fastavro
import pyarrow.parquet as pq

ORDERS = """
select i as order_id,
       (hash(i) % 200000)::bigint as customer_id,
       ['EU', 'US', 'APAC', 'LATAM', 'MEA'][1 + (hash(i + 1) % 5)::int] as region,
       'user' || (hash(i + 2) % 1000000) || '@example.com' as email,
       (1 + hash(i + 3) % 20)::bigint as quantity,
       (hash(i + 4) % 100000) / 100.0 as price,
       timestamp '2026-01-01' + to_seconds((hash(i + 5) % 31000000)::bigint) as ordered_at,
       case when hash(i + 6) % 10 > 0
            then 'note, ' || substr(md5(i::text), 1, (8 + hash(i + 7) % 24)::int) end as note
from range($start, $end) r(i)
"""


SETS = {
    "parts": [f"part{number:02}.csv" for number in range(30)],
    "small": [f"small{number:04}.csv" for number in range(2000)],
}
AVRO_TYPES = {
    "int64": "long",
    "string": "string",
    "double": "double",
    "timestamp[us]": {"type": "long", "logicalType": "local-timestamp-micros"},
}


def _as_avro(source, file):
    parquet = pq.ParquetFile(source)
    types = {column.name: AVRO_TYPES[str(column.type)] for column in parquet.schema_arrow}
    types["note"] = ["null", types["note"]]
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    rows = (row for batch in parquet.iter_batches() for row in batch.to_pylist())
    with file.open("wb") as stream:
        fastavro.writer(stream, {"type": "record", "name": "Order", "fields": fields}, rows)


def make_orders(rows, folder, suffixes):
    """Write `orders.SUFFIX` into `folder`, unless it is there. Some stand for `SETS`."""
    for suffix in suffixes:
        names = SETS.get(suffix, [suffix])
        for number, name in enumerate(names):
            start, end = (rows * n // len(names) for n in (number, number + 1))
            if (file := folder / f"orders.{name}").exists():
                continue
            if suffix == "avro":
                _as_avro(file.with_suffix(".parquet"), file)
            else:
                duckdb.execute("set enable_progress_bar = false")
                values = {"start": start, "end": end, "file": str(file)}
                duckdb.execute(f"copy ({ORDERS}) to $file", values)
