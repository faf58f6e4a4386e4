"""The same transformation on four engines. A real project needs only one."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from models import SortSignups

from etlrelay_flow import TransformationOutputs

VALID = ["customer_id", "full_name", "email"]
REJECTED = ["customer_id", "email", "reason_code", "reason", "problems"]
REASONS = {
    "INVALID_CUSTOMER_ID": "the id is not positive",
    "MISSING_EMAIL": "there is no email address",
}


@SortSignups.implementation("polars")
def with_polars(signups: pl.LazyFrame) -> TransformationOutputs:
    first, last, email = (
        pl.col(name).str.strip_chars(" ") for name in ("first_name", "last_name", "email")
    )
    bad_id = pl.col("customer_id") <= 0
    code = pl.when(bad_id).then(pl.lit("INVALID_CUSTOMER_ID")).otherwise(pl.lit("MISSING_EMAIL"))
    judged = signups.with_columns(
        full_name=first + " " + last, email=email.str.to_lowercase().replace("", None)
    ).with_columns(
        problems=bad_id.cast(pl.Int64) + pl.col("email").is_null(),
        reason_code=code,
        reason=code.replace(REASONS),
    )
    good = pl.col("problems") == 0
    return TransformationOutputs(
        valid=judged.filter(good).select(VALID),
        rejected=judged.filter(~good).select(REJECTED),
        metrics=judged.select(
            input_count=pl.len(), valid_count=good.sum(), rejected_count=(~good).sum()
        ),
    )


@SortSignups.implementation("sql")
def with_sql(signups: duckdb.DuckDBPyRelation) -> TransformationOutputs:
    signups.select("""
        customer_id,
        trim(first_name) || ' ' || trim(last_name) as full_name,
        nullif(lower(trim(email)), '') as address,
        customer_id <= 0 as bad_id,
        bad_id::int + (address is null)::int as problems
    """).create("judged")
    return TransformationOutputs(
        valid="select customer_id, full_name, address as email from judged where problems = 0",
        rejected="""
            select customer_id, address as email, problems,
                if(bad_id, 'INVALID_CUSTOMER_ID', 'MISSING_EMAIL') as reason_code,
                if(bad_id, 'the id is not positive', 'there is no email address') as reason
            from judged where problems > 0
        """,
        metrics="""
            select count(*) as input_count, count(*) filter (problems = 0) as valid_count,
                count(*) filter (problems > 0) as rejected_count
            from judged
        """,
    )


@SortSignups.implementation("pandas")
def with_pandas(signups: pd.DataFrame) -> TransformationOutputs:
    email = signups["email"].str.strip(" ").str.lower().replace({"": pd.NA})
    bad_id = signups["customer_id"] <= 0
    code = bad_id.map({True: "INVALID_CUSTOMER_ID", False: "MISSING_EMAIL"})
    judged = signups.assign(
        full_name=signups["first_name"].str.strip(" ") + " " + signups["last_name"].str.strip(" "),
        email=email,
        problems=bad_id.astype(int) + email.isna(),
        reason_code=code,
        reason=code.map(REASONS),
    )
    good = judged["problems"] == 0
    counts = {
        "input_count": len(judged),
        "valid_count": good.sum(),
        "rejected_count": (~good).sum(),
    }
    return TransformationOutputs(
        valid=judged.loc[good, VALID],
        rejected=judged.loc[~good, REJECTED],
        metrics=pd.DataFrame([counts]),
    )


@SortSignups.implementation("arrow")
def with_arrow(signups: pa.Table) -> TransformationOutputs:
    first, last, email = (
        pc.utf8_trim(signups[name], " ") for name in ("first_name", "last_name", "email")
    )
    email = pc.if_else(pc.equal(email, ""), None, pc.utf8_lower(email))
    bad_id = pc.less_equal(signups["customer_id"], 0)
    judged = pa.table(
        {
            "customer_id": signups["customer_id"],
            "full_name": pc.binary_join_element_wise(first, last, " "),
            "email": email,
            "problems": pc.add(bad_id.cast(pa.int64()), email.is_null().cast(pa.int64())),
            "reason_code": pc.if_else(bad_id, *REASONS),
            "reason": pc.if_else(bad_id, *REASONS.values()),
        }
    )
    valid, rejected = (
        judged.filter(test) for test in (pc.field("problems") == 0, pc.field("problems") > 0)
    )
    counts = {
        "input_count": len(judged),
        "valid_count": len(valid),
        "rejected_count": len(rejected),
    }
    return TransformationOutputs(
        valid=valid.select(VALID),
        rejected=rejected.select(REJECTED),
        metrics=pa.Table.from_pylist([counts]),
    )
