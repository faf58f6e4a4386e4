"""A fifth implementation. Import this module, and set the profile's engine to pyspark."""

from implementations import REASONS, REJECTED, VALID
from models import SortSignups
from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from etlrelay_flow import TransformationOutputs


@SortSignups.implementation("pyspark")
def with_spark(signups: DataFrame) -> TransformationOutputs:
    email, bad_id = f.nullif(f.lower(f.trim("email")), f.lit("")), f.col("customer_id") <= 0
    (id_code, id_reason), (email_code, email_reason) = REASONS.items()
    judged = signups.select(
        "customer_id",
        f.concat_ws(" ", f.trim("first_name"), f.trim("last_name")).alias("full_name"),
        email.alias("email"),
        (bad_id.cast("int") + email.isNull().cast("int")).alias("problems"),
        f.when(bad_id, id_code).otherwise(email_code).alias("reason_code"),
        f.when(bad_id, id_reason).otherwise(email_reason).alias("reason"),
    )
    good = f.col("problems") == 0
    counts = {"input_count": f.lit(True), "valid_count": good, "rejected_count": ~good}
    return TransformationOutputs(
        valid=judged.filter(good).select(VALID),
        rejected=judged.filter(~good).select(REJECTED),
        metrics=judged.agg(*(f.count_if(test).alias(name) for name, test in counts.items())),
    )
