import pyarrow as pa
from deltalake import write_deltalake
from pyarrow import parquet

file = parquet.ParquetFile("orders.parquet")
write_deltalake("lake", pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches()))
