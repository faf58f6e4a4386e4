from datetime import datetime

import polars as pl

from etlrelay_flow import DataContract, Input, Output, Transformation, TransformationOutputs


class Order(DataContract):
    order_id: int
    customer_id: int
    region: str
    email: str
    quantity: int
    price: float
    ordered_at: datetime
    note: str | None


class Sale(Order):
    total: float


class Rejected(Sale):
    reason_code: str
    reason: str


class Counts(DataContract):
    input_count: int
    valid_count: int
    rejected_count: int


class Judge(Transformation):
    orders: Input[Order]
    valid: Output[Sale]
    rejected: Output[Rejected]
    metrics: Output[Counts]


@Judge.implementation("polars")
def judge(orders):
    sales = orders.with_columns(
        email=pl.col("email").str.to_lowercase(), total=pl.col("quantity") * pl.col("price")
    )
    too_few = pl.col("quantity") <= 2
    bad = too_few | (pl.col("total") < 0)
    code = pl.when(too_few).then(pl.lit("TOO_FEW")).otherwise(pl.lit("NEGATIVE"))
    reason = pl.when(too_few).then(pl.lit("below the minimum")).otherwise(pl.lit("not a sale"))
    return TransformationOutputs(
        valid=sales.filter(~bad),
        rejected=sales.filter(bad).with_columns(reason_code=code, reason=reason),
        metrics=sales.select(
            input_count=pl.len(), valid_count=(~bad).sum(), rejected_count=bad.sum()
        ),
    )
