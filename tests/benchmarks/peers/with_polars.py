import sys

import polars as pl


def filter_orders():
    orders = pl.scan_csv("orders.csv", try_parse_dates=True)
    large = orders.filter(pl.col("quantity") >= 5)
    large.sink_parquet("large.parquet", compression="snappy", maintain_order=False)


def validate_orders():
    orders = pl.scan_csv("orders.csv", try_parse_dates=True).with_columns(
        email=pl.col("email").str.to_lowercase(), total=pl.col("quantity") * pl.col("price")
    )
    too_few, negative = pl.col("quantity") <= 2, pl.col("total") < 0
    bad = too_few | negative
    code = pl.when(too_few).then(pl.lit("TOO_FEW")).otherwise(pl.lit("NEGATIVE"))
    reason = pl.when(too_few).then(pl.lit("below the minimum")).otherwise(pl.lit("not a sale"))
    counts = orders.select(input_count=pl.len(), valid_count=(~bad).sum(), rejected_count=bad.sum())
    options = {"compression": "snappy", "maintain_order": False, "lazy": True}
    rejected = orders.filter(bad).with_columns(reason_code=code, reason=reason)
    sinks = [
        orders.filter(~bad).sink_parquet("valid.parquet", **options),
        rejected.sink_parquet("rejected.parquet", **options),
        counts.sink_ndjson("metrics.jsonl", lazy=True),
    ]
    pl.collect_all(sinks, engine="streaming")


{"filter": filter_orders, "validate": validate_orders}[sys.argv[1]]()
