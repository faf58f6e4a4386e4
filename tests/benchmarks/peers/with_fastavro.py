from itertools import islice

import fastavro
import pyarrow as pa
from pyarrow import parquet

schema = parquet.read_schema("orders.parquet")
with open("orders.avro", "rb") as file, parquet.ParquetWriter("copy.parquet", schema) as writer:  # noqa: PTH123
    records = fastavro.reader(file)
    while batch := list(islice(records, 65_536)):
        writer.write_table(pa.Table.from_pylist(batch, schema))
