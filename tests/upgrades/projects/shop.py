from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, SecretStr

from etlrelay_flow import (
    Column,
    DataContract,
    Extract,
    Flow,
    Input,
    Load,
    Output,
    Profile,
    Transformation,
    TransformationOutputs,
)


class Buyer(DataContract):
    name: Annotated[str, Field(min_length=1)]
    card: SecretStr


class Purchase(DataContract, version="1.1.0"):
    n: Annotated[int, Field(gt=0), Column("int32", unique=True)]
    shop: Literal["a", "b", "c"]
    sold: AwareDatetime
    price: Annotated[Decimal, Field(max_digits=9, decimal_places=2)]
    tags: list[str] | None
    buyer: Buyer


class Town(DataContract):
    shop: str
    town: str


class Number(DataContract):
    n: int


class Locate(Transformation, version="2.0.0"):
    purchases: Input[Purchase]
    towns: Input[Town]
    known: Output[Number] = Output(lineage={"n": ["n"]})
    unknown: Output[Number]


@Locate.implementation("sql")
def locate(purchases, towns):
    query = "SELECT n FROM purchases WHERE shop {} (SELECT shop FROM towns)"
    return TransformationOutputs(known=query.format("IN"), unknown=query.format("NOT IN"))


class Keep(Transformation):
    rows: Input[Number]
    kept: Output[Number]


@Keep.implementation("arrow")
def keep(rows):
    return rows


def head(rows, count=1, towns=None):
    return rows.select(["n"]).slice(0, count)


class Shop(Flow):
    sales: Extract[Purchase] = Extract(asset="sales", max_rejected=1)
    towns: Extract[Town] = Extract(asset="towns")
    located = Locate.step(purchases=sales, towns=towns)
    again = Keep.step(rows=located.known)
    known: Load[Number] = Load(input=again.kept, asset="known")
    unknown: Load[Number] = Load(input=located.unknown, asset="unknown")
    bad = Load(input=sales.rejected, asset="bad")


local = Profile(
    name="local",
    assets={
        "sales": {"type": "file", "path": "sales.jsonl"},
        "towns": {"type": "file", "path": "shops.csv"},
        **{
            name: {"type": "file", "path": f"out/{name}.jsonl", "mode": "append"}
            for name in ("known", "unknown", "bad")
        },
    },
)
