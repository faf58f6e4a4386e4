import sys

import polars as pl


def filter_orders():
    orders = pl.scan_csv("orders.csv", try_parse_dates=True)
    large = orders.filter(pl.col("quantity") >= 5)
    large.sink_parquet("large.parquet", compression="snappy", maintain_order=False)


{"filter": filter_orders}[sys.argv[1]]()
