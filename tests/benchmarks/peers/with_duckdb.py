import sys

import duckdb

# Its Parquet is Snappy by default, as ours is.
JOBS = {
    "filter": "copy (from 'orders.csv' where quantity >= 5) to 'large.parquet'",
    "jsonl": "copy (from 'orders.jsonl') to 'copy.parquet'",
    "csv": "copy (from 'orders.parquet') to 'copy.csv'",
}

duckdb.sql("set preserve_insertion_order = false; set enable_progress_bar = false")
duckdb.sql(JOBS[sys.argv[1]])
