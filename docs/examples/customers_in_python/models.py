"""What the rows are, and what is done to them."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from etlrelay_flow import DataContract, Input, Output, Transformation


class Signup(DataContract):
    customer_id: int
    first_name: str
    last_name: str
    email: str | None


class Customer(DataContract):
    """Someone whom we can write to."""

    customer_id: Annotated[int, Field(gt=0)]
    full_name: str
    email: str


class Quarantined(DataContract):
    customer_id: int
    email: str | None
    reason_code: Literal["INVALID_CUSTOMER_ID", "MISSING_EMAIL"]
    reason: str
    problems: int


class Counts(DataContract):
    input_count: NonNegativeInt
    valid_count: NonNegativeInt
    rejected_count: NonNegativeInt


KEPT = {"customer_id": ["customer_id"], "email": ["email"]}
JUDGED = {name: ["customer_id", "email"] for name in ("reason_code", "reason", "problems")}


class SortSignups(Transformation):
    """Tidies each sign-up, and sets aside those that we cannot use."""

    signups: Input[Signup]

    valid: Output[Customer] = Output(lineage=KEPT | {"full_name": ["first_name", "last_name"]})
    rejected: Output[Quarantined] = Output(lineage=KEPT | JUDGED)
    metrics: Output[Counts]
