"""What is particular to DuckDB files."""

import subprocess
import sys
import uuid
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from etlrelay.sinks import SqlSink
from etlrelay.sources import SqlSource

from tests.support.databases import loading, on, read_back, reading, table
from tests.support.doubles import batch, joined
from tests.support.flows import jsonl, write_jsonl, write_parquet
from tests.support.servers import execute

pytestmark = on("duckdb")
PARQUET = loading(source="in.parquet", routed=False)
COPY = """
    datasets:
      t: {type: sql, connection_url_env: DB_URL, table_name: t}
      u: {type: sql, connection_url_env: DB_URL, table_name: u, mode: replace}
    flows: {a: [read: t, write: u]}
"""


@contextmanager
def held(engine, *, read_only=False):
    """Keep the file open in another process."""
    code = f"import duckdb; c = duckdb.connect({engine.url.database!r}, {read_only}); input('.')"
    with subprocess.Popen([sys.executable, "-c", code], stdin=-1, stdout=-1) as holder:
        holder.stdout.read(1)
        yield holder
        holder.communicate(b"\n")


def test_a_new_file_is_made_with_the_types_of_the_rows(ok, monkeypatch):
    monkeypatch.setenv("DB_URL", "duckdb:///new.duckdb")
    item = pa.struct({"sku": pa.string(), "n": pa.list_(pa.decimal128(5, 2))})
    rows = pa.table(
        {
            "small": pa.array([255, None], pa.uint8()),
            "large": pa.array([2**64 - 1, 0], pa.uint64()),
            "items": pa.array([[{"sku": "a", "n": [Decimal("1.50")]}, None], []], pa.list_(item)),
            "tags": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int64())),
            "fine": pa.array([1, None], pa.timestamp("ns")),
            "zoned": pa.array([datetime(2026, 1, 2, tzinfo=UTC), None], pa.timestamp("us", "UTC")),
            "day": [date(1, 1, 1), date(9999, 12, 31)],
            "clock": [time(1, 2, 3, 4), None],
            "id": pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()),
            "raw": [b"\0\xff", b""],
        }
    )
    pq.write_table(rows, "in.parquet")
    ok(PARQUET)
    with duckdb.connect("new.duckdb") as db:
        types = dict(zip(rows.column_names, map(str, db.table("t").types), strict=True))
        assert db.sql("FROM t EXCEPT FROM 'in.parquet'").arrow().read_all().num_rows == 0
    assert (types["items"], types["tags"], types["fine"]) == (
        "STRUCT(sku VARCHAR, n DECIMAL(5,2)[])[]",
        "MAP(VARCHAR, BIGINT)",
        "TIMESTAMP_NS",
    )
    ok(reading())
    assert pq.read_table("out.parquet") == pq.read_table("in.parquet")


@pytest.mark.parametrize(
    "value",
    [
        "[1, 2]::INTEGER[2]",
        "{'a': uuid '00000000-0000-0000-0000-000000000007', 'b': [MAP {1: 'x'}]}",
        "'b'::ENUM('a', 'b')",
        "12345678901234567890123456789012345678::HUGEINT",
        "'1e2'::JSON",
        "INTERVAL '1 month 2 days 3 microseconds'",
        "'0101'::BIT",
        "union_value(a := 1)::UNION(a INTEGER, b VARCHAR)",
        "{'a': [1]}::VARIANT",
        "TIMETZ '01:02:03+05:30'",
        "TIMESTAMP_MS '2026-01-02 03:04:05.678'",
        "repeat('9', 50)::BIGNUM",
        "'nan'::FLOAT",
    ],
)
def test_a_value_survives_being_read_and_written(ok, engine, value):
    execute(engine, f"CREATE TABLE t AS SELECT {value} AS v".replace(":", "\\:"))
    execute(engine, "CREATE TABLE u AS FROM t LIMIT 0")
    ok(COPY)
    found = [execute(engine, f"SELECT CAST(v AS VARCHAR), to_json(v) FROM {name}") for name in "tu"]
    assert found[0] == found[1] != []


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("DATE '2026-01-02'", "'infinity'"),
        ("[TIMESTAMP '2026-01-02']", "['-infinity']"),
        ("TIME '01:00:00'", "'24:00:00'"),
        ("CAST(1 AS HUGEINT)", str(2**127 - 1)),
    ],
)
def test_a_value_that_arrow_cannot_hold_is_a_bad_row(ok, engine, good, bad):
    execute(engine, f"CREATE TABLE t AS SELECT 1 AS id, {good} AS v")
    execute(engine, f"INSERT INTO t VALUES (2, {bad})")
    ok(reading())
    assert pq.read_table("out.parquet")["id"].to_pylist() == [1]
    assert [bad.strip("[']") in str(row) for row in jsonl("bad.jsonl")] == [True]


def test_a_record_gains_a_field_where_the_table_evolves(flow, ok, engine):
    write_parquet("in.parquet", id=[1], v=[{"a": 1}])
    ok(PARQUET)
    write_parquet("in.parquet", id=[2], v=[{"a": 2, "b": "x"}])
    assert '"v"' in flow(PARQUET).err
    ok(loading("on_schema_change: evolve", source="in.parquet", routed=False))
    assert table(engine) == [(1, {"a": 1, "b": None}), (2, {"a": 2, "b": "x"})]


@pytest.mark.parametrize("text", [loading(), reading()], ids=["write", "read"])
def test_a_file_that_another_process_holds_names_that_process(
    flow, engine, database_url, monkeypatch, text
):
    execute(engine, "CREATE TABLE t AS SELECT 1 AS id")
    write_jsonl("in.jsonl", [{"id": 2}])
    monkeypatch.setenv("DB_URL", f"{database_url}?timeout=0.1")
    with held(engine) as holder:
        result = flow(text)
    assert f"(process {holder.pid}) has the file open" in result.err
    assert (result.status, engine.url.database in result.err) == (4, False)
    assert table(engine) == [(1,)]


def test_a_file_that_others_only_read_can_be_read(ok, engine):
    execute(engine, "CREATE TABLE t AS SELECT 1 AS id")
    with held(engine, read_only=True):
        ok(reading())
    assert pq.read_table("out.parquet").to_pylist() == [{"id": 1}]


@pytest.mark.parametrize("name", ["notes.duckdb", "notes.csv"])
def test_a_file_of_another_kind_is_left_alone(flow, monkeypatch, name):
    Path(name).write_text("id\n1\n")
    monkeypatch.setenv("DB_URL", f"duckdb:///{name}")
    write_jsonl("in.jsonl", [{"id": 2}])
    result = flow(loading())
    assert (result.status, "not a database" in result.err) == (4, True)
    assert Path(name).read_text() == "id\n1\n"


def test_reading_or_checking_creates_no_file(flow, monkeypatch):
    monkeypatch.setenv("DB_URL", "duckdb:///typo.duckdb")
    write_jsonl("in.jsonl", [{"id": 2}])
    assert "does not exist" in flow(reading()).err
    assert flow(loading(), "check", "--connect").status == 0
    assert not Path("typo.duckdb").exists()


def test_a_schema_may_have_the_name_of_its_file(ok, engine, database_url):
    execute(engine, "CREATE SCHEMA test")
    write_jsonl("in.jsonl", [{"id": 1}])
    for _ in range(2):
        ok(loading("schema: test, mode: upsert, key: id"))
    assert read_back(database_url, "SELECT id FROM test.test.t") == [(1,)]


@pytest.mark.parametrize("options", ["", "mode: upsert, key: id"])
def test_each_kind_of_constraint_refuses_just_its_rows(ok, engine, options):
    execute(
        engine,
        "CREATE TABLE kinds (k INTEGER PRIMARY KEY)",
        "INSERT INTO kinds VALUES (1)",
        "CREATE TABLE t (id INT PRIMARY KEY, k INT REFERENCES kinds (k), s TEXT, CHECK (id > 0))",
        "CREATE UNIQUE INDEX one_s ON t (s)",
        "INSERT INTO t VALUES (9, 1, 'taken')",
    )
    rows = [(1, 1, "a"), (2, 2, "b"), (3, 1, "taken"), (4, 1, "a"), (-5, 1, "c"), (6, None, None)]
    write_jsonl("in.jsonl", [dict(zip(("id", "k", "s"), row, strict=True)) for row in rows])
    ok(loading(options))
    assert table(engine, "SELECT id FROM t") == [(1,), (6,), (9,)]
    assert sorted(row["id"] for row in jsonl("bad.jsonl")) == [-5, 2, 3, 4]


def test_a_duplicate_that_is_not_routed_fails_the_load_and_is_not_quoted(flow, engine):
    execute(engine, "CREATE TABLE t (id TEXT PRIMARY KEY)")
    write_jsonl("in.jsonl", [{"id": "first"}, {"id": "s3cr3t"}, {"id": "s3cr3t"}])
    result = flow(loading(routed=False))
    assert (result.status, "rejected output" in result.err) == (4, True)
    assert ("s3cr3t" in result.err, table(engine)) == (False, [])


def test_a_parent_that_cannot_be_replaced_says_why(flow, engine):
    execute(
        engine,
        "CREATE TABLE t (id INT PRIMARY KEY)",
        "CREATE TABLE child (id INT REFERENCES t (id))",
        "INSERT INTO t VALUES (1)",
        "INSERT INTO child VALUES (1)",
    )
    write_jsonl("in.jsonl", [{"id": 2}])
    assert "foreign key" in flow(loading("mode: replace")).err
    assert table(engine) == [(1,)]


def test_a_cursor_keeps_its_nanoseconds(ok, engine):
    execute(engine, "CREATE TABLE t (id INTEGER, ts TIMESTAMP_NS)")
    for key in (1, 2, 3):
        execute(engine, f"INSERT INTO t VALUES ({key}, make_timestamp_ns({10**18 + key}))")
        ok(reading("table_name: t, cursor: ts", out="out.jsonl, mode: append"))
    assert [row["id"] for row in jsonl("out.jsonl")] == [1, 2, 3]


def test_version_1_keeps_nested_values_and_rounds_nothing(engine):
    execute(engine, "CREATE TABLE t (n INTEGER, v STRUCT(a INTEGER[]))")
    SqlSink(engine, "t").write([batch(n=[1.0], v=[{"a": [1]}])])
    with pytest.raises(ValueError, match=r"n is|n does"):
        SqlSink(engine, "t").write([batch(n=[1.7])])
    assert joined(SqlSource(engine, "FROM t").read()).to_pylist() == [{"n": 1, "v": {"a": [1]}}]
