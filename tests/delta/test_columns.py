"""Types, and changes of columns."""

import math
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import deltalake
import polars
import pyarrow as pa
import pytest

from tests.support.flows import jsonl, parquet, write_parquet
from tests.support.lakes import into_lake, lake, out_of_lake, rows_in

EVOLVE = "on_schema_change: evolve"
MOMENT = datetime(2026, 1, 2, 3, 4, 5, 678_901)
WIDE = Decimal("1" * 45 + ".50")
ITEM = pa.struct({"n": pa.uint8(), "at": pa.timestamp("ns")})


def test_every_value_is_stored_whole(load, flow):
    given = {
        "u8": (pa.array([255], pa.uint8()), 255),
        "u64": (pa.array([2**64 - 1], pa.uint64()), Decimal(2**64 - 1)),
        "text": (pa.array(["007"]).dictionary_encode(), "007"),
        "nanos": (pa.array([MOMENT], pa.timestamp("ns")), MOMENT),
        "zoned": (pa.array([MOMENT], pa.timestamp("us", "Asia/Tokyo")), MOMENT.replace(tzinfo=UTC)),
        "clock": ([time(1, 2, 3, 4)], "01:02:03.000004"),
        "wide": (pa.array([WIDE], pa.decimal256(50, 2)), str(WIDE)),
        "id": (pa.array([uuid.UUID(int=7).bytes], pa.uuid()), str(uuid.UUID(int=7))),
        "json": (pa.array(['{"a": 1.50}'], pa.json_()), '{"a": 1.50}'),
        "items": (
            pa.array([[{"n": 200, "at": MOMENT}]], pa.list_(ITEM)),
            [{"n": 200, "at": MOMENT}],
        ),
        "map": (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.uint8())), [("k", 1)]),
        "a b.c": ([math.inf], math.inf),
        "raw": ([b"\xff"], b"\xff"),
    }
    load(**{name: values for name, (values, _) in given.items()})
    expected = {name: value for name, (_, value) in given.items()}
    assert rows_in() == [tuple(expected.values())]
    assert polars.read_delta("lake")["items"].to_list() == [expected["items"]]
    assert (flow(out_of_lake()).status, parquet("out.parquet")) == (0, [expected])


@pytest.mark.parametrize(
    ("first", "values"),
    [
        ([1], [2.0, 1.7]),
        (pa.array([1], pa.int8()), [2, 300]),
        ([1.5], [2, 2**53 + 1]),
        (pa.array([1], pa.float32()), [0.5, 16_777_217.0]),
        ([Decimal("1.5")], [Decimal("2.50"), Decimal("2.55")]),
        ([MOMENT], pa.array([1000, 1001], pa.timestamp("ns"))),
        ([[{"a": 1}]], [[{"a": 2.0}], [{"a": 2.5}]]),
    ],
)
def test_a_value_that_the_column_would_change_is_a_bad_row(load, first, values):
    load(id=[0], v=first)
    load(routed=True, id=[1, 2], v=values)
    assert ([row[0] for row in rows_in()], [row["id"] for row in jsonl("bad.jsonl")]) == (
        [0, 1],
        [2],
    )


def test_text_is_never_taken_for_a_number(load):
    load(v=[1])
    assert '"v" is text, but int there' in load(status=3, v=["007"]).err


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ("", {"v": [timedelta(1)]}, "Delta has no type"),
        ("", {"v": [1], "V": [1]}, "for one column"),
        ("partition_by: v", {"v": [MOMENT], "n": [1]}, "derive a date"),
        ("partition_by: v", {"v": [1]}, "leave a column"),
        ("partition_by: dya", {"day": [1], "n": [1]}, 'did you mean "day"'),
        ("mode: scd2, key: n", {"n": [1]}, "mode"),
        ("newer_by: n", {"n": [1]}, "needs mode: upsert\n"),
    ],
)
def test_what_cannot_be_stored_is_refused_by_check(flow, options, columns, message):
    write_parquet("in.parquet", **columns)
    result = flow(into_lake(options), "check", "--connect")
    assert (result.status, message in result.err) == (3, True), result.err


def test_statistics_never_hide_a_row(load):
    ends = [datetime.min, MOMENT, datetime.max]
    for moment, text in zip(ends, ["", "é" * 99, "\U0010ffff"], strict=True):
        load(at=[moment], zoned=[moment.replace(tzinfo=UTC)], day=[moment.date()], s=[text])
    for where in (f"\"at\" = '{MOMENT}'", f"zoned = '{MOMENT}Z'", f"day = '{MOMENT.date()}'"):
        assert [row[0] for row in rows_in(where=where)] == [MOMENT]
    for name, value in (("at", datetime.max), ("day", date.min), ("s", "é" * 99)):
        assert polars.scan_delta("lake").filter(polars.col(name) == value).collect().height == 1
    bounds = pa.table(lake().get_add_actions(flatten=True))["max.at"].to_pylist()
    assert MOMENT.replace(microsecond=679_000) in bounds


@pytest.mark.parametrize("mode", ["append", "upsert, key: id", "replace"])
def test_a_new_column_needs_permission_and_rewrites_nothing(load, mode):
    load(id=[1])
    old = set(lake().file_uris())
    assert "new_columns: add" in load(f"mode: {mode}", status=3, id=[2], at=[MOMENT]).err
    load(f"mode: {mode}, new_columns: add", id=[2], at=[MOMENT])
    assert rows_in() == [(1, None)] * (mode != "replace") + [(2, MOMENT)]
    assert (old < set(lake().file_uris())) == (mode != "replace")


@pytest.mark.parametrize("mode", ["append", "upsert, key: id"])
@pytest.mark.parametrize(
    ("old", "new", "widened"),
    [
        (pa.array([1], pa.int8()), 2**40, 1),
        (pa.array([1], pa.float32()), 1e300, 1.0),
        ([Decimal("1.5")], Decimal("123.456"), Decimal("1.5")),
        ([{"a": 1}], {"a": 2, "b": MOMENT}, {"a": 1, "b": None}),
    ],
)
def test_a_column_is_widened_and_the_table_keeps_its_settings(load, mode, old, new, widened):
    load("partition_by: id", id=[1], v=old)
    lake().alter.set_table_properties({"delta.checkpointInterval": "7"})
    before = lake().metadata()
    assert 'widens column "v"' in load(f"mode: {mode}, {EVOLVE}", id=[2], v=[new]).err
    assert rows_in() == [(1, widened), (2, new)]
    after = lake().metadata()
    assert (after.id, after.configuration) == (before.id, before.configuration)


def test_exact_numbers_are_not_widened_to_floats(load):
    load(v=[2**53 + 1])
    load(EVOLVE, routed=True, v=[2.0, 1.5])
    assert (rows_in(), jsonl("bad.jsonl")[0]["v"]) == ([(2,), (2**53 + 1,)], 1.5)


@pytest.mark.parametrize("value", [5, "x"])
def test_a_column_that_had_no_values_takes_the_first_type_that_it_gets(load, value):
    for key, v in enumerate([None, value, None]):
        load(id=[key], v=[v])
    assert rows_in() == [(0, None), (1, value), (2, None)]
    load(status=3, id=[3], v=[True])


def test_a_column_that_is_not_null_refuses_nulls(load):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False), ("s", pa.string())])
    deltalake.DeltaTable.create("lake", schema)
    assert 'requires column "id"' in load(status=3, s=["a"]).err
    load("mode: upsert, key: s", routed=True, id=[1, None], s=["a", "b"])
    assert (rows_in(), len(jsonl("bad.jsonl"))) == ([(1, "a")], 1)
