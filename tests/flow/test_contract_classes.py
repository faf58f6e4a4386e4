"""DataContract: what compiles, what takes the slow path, and what is refused."""

import enum
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID

import pyarrow as pa
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from etlrelay.contracts import conform, parse_contracts
from etlrelay.plugins import bad_rows
from etlrelay.types import sensitive
from etlrelay_flow import Column, DataContract


class Colour(enum.Enum):
    RED = "red"


class Line(DataContract):
    sku: str


def model(annotation, default=..., **more):
    return pydantic.create_model("C", __base__=DataContract, x=(annotation, default), **more)


def refused(contract, values):
    table = pa.table({"x": values})
    bad = bad_rows(conform(table, contract.__contract__)[1])
    return [] if bad is None else table["x"].filter(bad).to_pylist()


@pytest.mark.parametrize(
    ("annotation", "spec"),
    [
        (bool, "bool"),
        (bytes, "bytes"),
        (date, "date"),
        (time | None, "optional time"),
        (datetime, "timestamp"),
        (pydantic.AwareDatetime, "timestamptz"),
        (pydantic.JsonValue, "json"),
        (pydantic.SecretStr, {"type": "text", "sensitive": True}),
        (Annotated[int, Field(strict=True, gt=0)], {"type": "int", "gt": 0}),
        (Annotated[float, Field(le=1.5)] | None, {"type": "optional float", "le": 1.5}),
        (Annotated[int, Column("int16", unique=True)], {"type": "int16", "unique": True}),
        (pydantic.conint(ge=1, lt=5), {"type": "int", "ge": 1, "lt": 5}),
        (Annotated[Decimal, Field(max_digits=9, decimal_places=2)], "decimal(9,2)"),
        (Annotated[date, Field(ge=date(2026, 1, 1))], {"type": "date", "ge": "2026-01-01"}),
        (
            pydantic.constr(min_length=1, pattern="^a"),
            {"type": "text", "min_length": 1, "pattern": "^a"},
        ),
        (Literal["a", "b", None], {"type": "optional text", "enum": ["a", "b"]}),
        (Colour, {"type": "text", "enum": ["red"]}),
        (list[Line | None], "list<Line>"),
    ],
)
def test_an_annotation_compiles_to_what_yaml_gives(annotation, spec):
    contracts, problems = parse_contracts({"C": {"x": spec}, "Line": {"sku": "text"}})
    assert problems == []
    assert model(annotation).__contract__ == contracts["C"]


def test_an_alias_names_the_column():
    assert model(int, Field(alias="Order No")).__contract__.names == ["Order No"]


@given(st.lists(st.none() | st.lists(st.none() | st.integers(-2, 9), max_size=4), min_size=1))
def test_the_columns_are_judged_as_pydantic_judges_rows(values):
    contract = model(Annotated[list[Annotated[int, Field(gt=0)]], Field(max_length=2)])
    assert contract.__contract__.judge is None
    wrong = []
    for value in values:
        try:
            contract(x=value)
        except pydantic.ValidationError:
            wrong.append(value)
    assert refused(contract, pa.array(values, pa.list_(pa.int64()))) == wrong


def even(number):
    if number % 2:
        raise ValueError(f"{number} is odd")
    return number


class Checked(DataContract):
    x: int

    @field_validator("x")
    @classmethod
    def _even(cls, x):
        return even(x)


class CheckedWhole(DataContract):
    x: int

    @model_validator(mode="after")
    def _even(self):
        even(self.x)
        return self


class CheckedLast(DataContract):
    x: int

    def model_post_init(self, context):
        even(self.x)


@pytest.mark.parametrize(
    "contract",
    [
        Checked,
        CheckedWhole,
        CheckedLast,
        type("Inherited", (Checked,), {}),
        model(Annotated[int, AfterValidator(even)]),
        model(int, Field(multiple_of=2)),
    ],
)
def test_a_validator_is_honoured(contract):
    assert refused(contract, [*range(100), None]) == [*range(1, 100, 2), None]


def test_so_is_one_of_a_nested_record():
    assert refused(model(list[Checked]), [[{"x": 2}], [{"x": 4}, {"x": 3}]]) == [
        [{"x": 4}, {"x": 3}]
    ]


def test_values_that_pydantic_only_wraps_are_not_changed():
    class Wrapped(Checked):
        colour: Colour
        id: UUID
        secret: pydantic.SecretStr
        data: dict[str, Any]
        ratio: float

    row = {"x": 2, "colour": "red", "id": str(UUID(int=2**100 - 1)).upper(), "secret": "s"}
    table = pa.Table.from_pylist([row | {"data": '{"a": [1]}', "ratio": float("nan")}])
    assert bad_rows(conform(table, Wrapped.__contract__)[1]) is None


def test_a_validator_that_changes_a_value_stops_the_run():
    with pytest.raises(ValueError, match="changes the value of x"):
        refused(model(Annotated[str, AfterValidator(str.lower)]), ["a", "B"])


def test_a_validator_does_not_show_a_sensitive_value():
    contract = model(Annotated[int, AfterValidator(even), Column(sensitive=True)]).__contract__
    [violation] = conform(pa.table({"x": [4711]}), contract)[1]
    assert violation.message == "x fails a validator of C"


def test_nor_one_that_an_earlier_contract_has_marked_or_that_it_crashes_on():
    table = pa.table([[4711]], schema=pa.schema([sensitive(pa.field("x", pa.int64()))]))
    assert "4711" not in conform(table, Checked.__contract__)[1][0].message
    with pytest.raises(ValueError, match=r"raised KeyError: \(its message could"):
        conform(table, model(Annotated[int, AfterValidator(lambda x: {}[x])]).__contract__)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: model(Annotated[int, BeforeValidator(int)]), "runs before the types"),
        (
            lambda: model(int, __validators__={"v": field_validator("x", mode="before")(even)}),
            "runs before the types",
        ),
        (lambda: model(pydantic.constr(to_lower=True)), "would change values"),
        (lambda: model(str, __cls_kwargs__={"str_strip_whitespace": True}), "would change"),
        (lambda: model(int | None, 5), "default would not be filled in"),
        (lambda: model(Decimal), "needs Field"),
        (lambda: model(int | str), "is no column type"),
        (lambda: model(pydantic.HttpUrl), "is no column type"),
        (lambda: model(Annotated[str, Column("int8")]), "no kind of text"),
    ],
)
def test_what_cannot_be_honoured_is_refused(make, words):
    with pytest.raises(TypeError, match=rf"^C\b.*{words}"):
        make()
