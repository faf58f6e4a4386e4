import os
import sys

import pyarrow as pa
from adbc_driver_postgresql import dbapi
from pyarrow import parquet

file = parquet.ParquetFile("orders.parquet")
batches = pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches())
upserts = sys.argv[1] == "upsert"
url = os.environ["WAREHOUSE_URL" if upserts else "DB_URL"].replace("+psycopg", "")
with dbapi.connect(url) as db, db.cursor() as cursor:
    if upserts:
        cursor.adbc_ingest("incoming", batches, temporary=True)
        changes = ", ".join(f"{name} = excluded.{name}" for name in file.schema_arrow.names[1:])
        conflict = f"ON CONFLICT (order_id) DO UPDATE SET {changes}"
        cursor.execute(f"INSERT INTO raw.orders_0 TABLE incoming {conflict}")
    else:
        cursor.adbc_ingest("orders", batches, mode="append")
    db.commit()
