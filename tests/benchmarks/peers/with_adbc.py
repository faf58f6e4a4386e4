import os

import pyarrow as pa
from adbc_driver_postgresql import dbapi
from pyarrow import parquet

file = parquet.ParquetFile("orders.parquet")
batches = pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches())
with dbapi.connect(os.environ["DB_URL"].replace("+psycopg", "")) as db, db.cursor() as cursor:
    cursor.adbc_ingest("orders", batches, mode="append")
    db.commit()
