"""Decimals of over 38 digits, which DuckDB lacks."""

from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.flows import parquet, through, write_parquet

HUGE = Decimal("1" + "0" * 45)


def wide(*values, dtype=(50, 2)):
    numbers = [None if one is None else Decimal(one) for one in values]
    return pa.array(numbers, pa.decimal256(*dtype))


def column(name, file="out.parquet"):
    return [row[name] for row in parquet(file)]


@pytest.mark.parametrize("dtype", [(41, 2), (65, 30), (76, 38), (20, 2)], ids=str)
@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("where: x > 10", ["10.5"]),
        ("derive: {x: x + 1}", ["10.5", "11.5"]),
        ("sql: select * from input order by x desc", ["10.5", "9.5"]),
        ("aggregate: {columns: {x: sum(x)}}", ["20"]),
        ("aggregate: {by: x, columns: {n: count(*)}}", ["9.5", "10.5"]),
        ("deduplicate: {by: k, order_by: x desc}", ["10.5"]),
    ],
)
def test_values_that_fit_are_numbers(flow, step, expected, dtype):
    write_parquet("in.parquet", k=[1, 1], x=wide("9.5", "10.5", dtype=dtype))
    assert flow(through(step)).status == 0
    assert column("x") == list(map(Decimal, expected))


@pytest.mark.parametrize(
    "step",
    [
        "where: x is null",
        "derive: {y: x}",
        "sql: select x from input",
        "aggregate: {columns: {y: max(x)}}",
    ],
)
@pytest.mark.parametrize(
    "values", [wide(1, HUGE), wide(1, 2**128), wide(1, "1e-25", dtype=(65, 30))], ids=range(3)
)
def test_a_value_that_does_not_fit_stops_the_run(flow, step, values):
    write_parquet("in.parquet", x=values)
    result = flow(through(step))
    assert result.status == 4
    assert "x does not fit decimal(38," in result.err


@pytest.mark.parametrize(
    "step", ["derive: {y: x * 2}", "validate: {rules: [{code: c, require: x is null or x > 0}]}"]
)
def test_a_value_that_does_not_fit_can_be_routed(flow, step):
    write_parquet("in.parquet", x=wide(1, HUGE, None))
    assert flow(through(f"id: s\n{step}", side="s.rejected")).status == 0
    assert (column("x"), column("x", "side.parquet")) == ([1, None], [HUGE])


def test_inside_lists_and_records(flow):
    lists = pa.ListArray.from_arrays([0, 1, 2], wide("9.5", HUGE))
    write_parquet("in.parquet", r=pa.StructArray.from_arrays([lists], ["xs"]))
    assert flow(through("id: s\nderive:\n  y: r.xs[1] + 1", side="s.rejected")).status == 0
    assert column("y") == [Decimal("10.5")]
    assert column("r", "side.parquet") == [{"xs": [HUGE]}]


@settings(max_examples=25)
@given(st.lists(st.none() | st.integers(-(10**76) + 1, 10**76 - 1), min_size=1, max_size=6))
def test_deduplicate_orders_by_every_digit(flow, numbers):
    write_parquet("in.parquet", k=[1] * len(numbers), x=wide(*numbers, dtype=(76, 0)))
    assert flow(through("deduplicate: {by: k, order_by: x}")).status == 0
    assert column("x") == [min((one for one in numbers if one is not None), default=None)]


@pytest.mark.parametrize(
    "theirs",
    [pa.array([10, 9]), wide(10, 9, dtype=(76, 40)), pa.array([10, 9], pa.decimal128(38, 30))],
    ids=lambda values: str(values.type),
)
def test_join_matches_equal_numbers_only(flow, theirs):
    write_parquet("in.parquet", x=wide("9.5", 10, HUGE, None))
    write_parquet("other.parquet", x=theirs, more=pa.ListArray.from_arrays([0, 1, 1], wide(HUGE)))
    assert flow(through("join: {with: lookup, by: x}")).status == 0
    assert parquet("out.parquet") == [{"x": 10, "more": [HUGE]}]
