import os
import sys

import duckdb

# Its Parquet is Snappy by default, as ours is.
JOBS = {
    "filter": "copy (from 'orders.csv' where quantity >= 5) to 'large.parquet'",
    "jsonl": "copy (from 'orders.jsonl') to 'copy.parquet'",
    "small": "copy (from read_csv('orders.small*.csv', union_by_name = true)) to 'copy.parquet'",
    "aggregate": """
        copy (select customer_id, count(*) as orders, sum(price) as total
              from 'orders.parquet' group by all) to 'customers.parquet'
    """,
    "csv": "copy (from 'orders.parquet') to 'copy.csv'",
    "insert": "insert into orders from 'orders.parquet'",
}

file = os.environ["DB_URL"].partition(":///")[2] if sys.argv[1] == "insert" else ":memory:"
with duckdb.connect(file) as db:
    db.sql("set preserve_insertion_order = false; set enable_progress_bar = false")
    db.sql(JOBS[sys.argv[1]])
