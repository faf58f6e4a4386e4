"""Loads that resume neither skip nor repeat a row."""

import base64
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlrelay_arrow.cursors import Progress
from tests.support.databases import on
from tests.support.flows import jsonl, write_jsonl
from tests.support.servers import execute


def resuming(cursor="ts", source="table_name: src", sink="", steps="write: t"):
    return f"""
        params: {{low: {{type: int, default: 0}}}}
        datasets:
          src: {{type: sql, connection_url_env: DB_URL, cursor: {cursor}, {source}}}
          t: {{type: sql, connection_url_env: DB_URL, table_name: t, {sink}}}
          more: {{type: sql, connection_url_env: DB_URL, table_name: more}}
          log: {{type: file, path: log.jsonl, mode: append}}
        flows: {{a: [read: src, {steps}]}}
    """


@pytest.fixture(autouse=True)
def _source(engine):
    kind = "DATETIME(6)" if engine.name == "mysql" else "TIMESTAMP"
    execute(engine, f"CREATE TABLE src (id INTEGER, ts {kind}, s TEXT)")


@pytest.fixture
def add(engine):
    def insert(*rows):
        for key, clock in rows:
            ts = clock and f"'2026-01-02 {clock}'".replace(":", "\\:")
            execute(engine, f"INSERT INTO src (id, ts) VALUES ({key}, {ts or 'NULL'})")

    return insert


def ids(engine, table="t"):
    return [key for (key,) in execute(engine, f"SELECT id FROM {table} ORDER BY id")]


def rows_read(result):
    return json.loads(result.out)["datasets"]["src"]["rows_read"]


SOURCES = [
    "table_name: src",
    "table_name: src, key: id",
    "query: 'SELECT * FROM src WHERE id > ${low};'",
]


@pytest.mark.parametrize("source", SOURCES)
def test_ties_late_rows_and_nulls_each_arrive_once(ok, engine, add, source):
    text = resuming("{column: ts, lookback: 10m}", source, steps="write: t, write: log")
    add((1, "02:00:00"), (2, "03:04:05.678912"), (3, None))
    assert [rows_read(ok(text, "run", "--json")) for _ in range(2)] == [3, 0]
    add((4, "03:04:05.678912"), (5, "03:00:00"), (6, "09:00:00"), (7, None))
    assert [rows_read(ok(text, "run", "--json")) for _ in range(2)] == [4, 0]
    assert ids(engine) == sorted(row["id"] for row in jsonl("log.jsonl")) == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.slow
@settings(max_examples=20)
@given(
    st.lists(st.lists(st.integers(-3, 2), max_size=4), min_size=3, max_size=3),
    st.sampled_from(["INTEGER", "DECIMAL(9,2)", "NUMERIC", "DOUBLE PRECISION"]),
)
def test_any_arrivals_within_the_lookback_come_once_even_if_alike(ok, engine, runs, kind):
    execute(
        engine,
        "DROP TABLE src",
        "DROP TABLE IF EXISTS t",
        f"CREATE TABLE src (id {kind})",
        "CREATE TABLE t (id INTEGER)",
    )
    ok(resuming("id"), "run", "--full-refresh", "--replace")
    every = []
    for steps in runs:
        every += (new := [max(every, default=0) + step for step in steps])
        for key in new:
            execute(engine, f"INSERT INTO src VALUES ({key})")
        ok(resuming("{column: id, lookback: 3}", "table_name: src, batch_size: 2"))
        assert Counter(ids(engine)) == Counter(every)


def test_changed_rows_come_again_and_an_upsert_takes_them(ok, engine, add):
    text = resuming(source="table_name: src, key: id", sink="mode: upsert, key: id")
    add((1, "01:00:00"), (2, "02:00:00"))
    ok(text)
    execute(engine, "UPDATE src SET s = 'paid', ts = '2026-01-03' WHERE id = 1")
    assert rows_read(ok(text, "run", "--json")) == 1
    assert execute(engine, "SELECT id, s FROM t ORDER BY id") == [(1, "paid"), (2, None)]
    assert rows_read(ok(text, "run", "--json", "--full-refresh")) == 2


def test_a_row_comes_again_when_its_cursor_moves_within_the_lookback(ok, engine, add):
    text = resuming("{column: ts, lookback: 10m}", "table_name: src, key: id")
    add((1, "01:00:00"), (2, "01:05:00"))
    ok(text)
    execute(engine, "DELETE FROM src WHERE id = 1")
    add((1, "01:02:00"))
    ok(text)
    assert ids(engine) == [1, 1, 2]


def test_a_longer_lookback_repeats_no_row(ok, engine, add):
    add((1, None), (10, None))
    for lookback in (1, 100, 100):
        ok(resuming(f"{{column: id, lookback: {lookback}}}"))
    assert ids(engine) == [1, 10]


def test_the_cursor_does_not_go_back_when_the_last_row_is_deleted(ok, cli, engine, add):
    add((8, None), (10, None))
    ok(resuming("{column: id, lookback: 3}"))
    execute(engine, "DELETE FROM src WHERE id = 10")
    add((9, None))
    ok(resuming("{column: id, lookback: 3}"))
    assert (ids(engine), "id = 10" in cli("state", "show", "p.yaml").out) == ([8, 9, 10], True)


def test_a_new_column_does_not_make_old_rows_new(ok, engine, add):
    text = resuming(steps="select_columns: [id], write: t")
    add((1, "01:00:00"))
    ok(text)
    execute(engine, "ALTER TABLE src ADD extra INTEGER")
    add((2, "01:00:00"))
    assert [rows_read(ok(text, "run", "--json")) for _ in range(2)] == [1, 0]
    assert ids(engine) == [1, 2]


def test_on_dates_a_lookback_of_hours_reaches_the_day_before(ok, engine):
    execute(engine, "DROP TABLE src", "CREATE TABLE src (id INTEGER, ts DATE)")
    for key, day in enumerate(["2026-01-02", "2026-01-01"]):
        execute(engine, f"INSERT INTO src VALUES ({key}, '{day}')")
        ok(resuming("{column: ts, lookback: 2h}"))
    assert ids(engine) == [0, 1]


@on("sqlite", "postgres")
def test_an_infinite_value_arrives_once_and_hides_no_later_row(ok, engine):
    infinity = "9e999" if engine.name == "sqlite" else "'Infinity'"
    execute(engine, "DROP TABLE src", "CREATE TABLE src (id INTEGER, ts DOUBLE PRECISION)")
    for key, ts in enumerate([1, infinity, 2]):
        execute(engine, f"INSERT INTO src VALUES ({key}, {ts})")
        ok(resuming())
    assert ids(engine) == [0, 1, 2]


def test_a_cursor_whose_type_has_changed_stops_the_run(flow, ok, engine):
    execute(engine, "INSERT INTO src (id, s) VALUES (1, '1')")
    ok(resuming("s"))
    execute(engine, "DROP TABLE src", "CREATE TABLE src (id INTEGER, s INTEGER)")
    execute(engine, "INSERT INTO src VALUES (2, NULL), (3, 3)")
    result = flow(resuming("s", steps="select_columns: [id], write: t"))
    assert (result.status, "was text, and is number now" in result.err) == (4, True), result.err


def test_rows_come_in_the_order_of_the_cursor(ok, add):
    add((3, "03:00:00"), (1, "01:00:00"), (2, "02:00:00"))
    ok(resuming(steps="write: log"))
    assert [row["id"] for row in jsonl("log.jsonl")] == [1, 2, 3]


def test_only_the_rows_within_the_lookback_are_remembered_and_fetched_again(ok, add, monkeypatch):
    text = resuming("{column: id, lookback: 3}", "table_name: src, batch_size: 8")
    add(*((key, None) for key in range(1, 11)))
    ok(text)
    [state] = Path(".etlrelay").rglob("state.json")
    [hashes] = set(re.findall(r'"seen": ?"(.*?)"', state.read_text()))
    assert len(base64.b64decode(hashes)) == 4 * 8
    fetched, fresh = [], Progress.fresh

    def spy(progress, table):
        fetched.extend(table["id"].to_pylist())
        return fresh(progress, table)

    monkeypatch.setattr(Progress, "fresh", spy)
    ok(text)
    assert fetched == [7, 8, 9, 10]


def test_a_cursor_of_text_ignores_the_collation(ok, engine):
    for key, text in enumerate(["B", "a", "b"]):
        execute(engine, f"INSERT INTO src (id, s) VALUES ({key}, '{text}')")
        ok(resuming("s"))
    assert ids(engine) == [0, 1, 2]


@on("sqlite")
@pytest.mark.parametrize("declared", ["TEXT", "DATETIME"])
def test_sqlite_may_spell_its_moments_in_any_way(ok, engine, declared):
    execute(engine, "DROP TABLE src", f"CREATE TABLE src (id INTEGER, ts {declared})")
    for key, ts in enumerate(
        ["2026-01-02T03:00Z", "2026-01-02 04:00:00Z", "2026-01-01T23:59:00-04:00"]
    ):
        with engine.begin() as connection:
            connection.exec_driver_sql("INSERT INTO src VALUES (?, ?)", (key, ts))
        ok(resuming("{column: ts, lookback: 5m}"))
    assert ids(engine) == [0, 1, 2]


def test_the_cursor_lives_with_the_rows(ok, cli, engine, add):
    add((1, "01:00:00"))
    ok(resuming())
    shutil.rmtree(".etlrelay")
    add((2, "02:00:00"))
    assert "ts = 2026-01-02 01:00:00" in cli("state", "show", "p.yaml").out
    ok(resuming())
    assert ids(engine) == [1, 2]
    execute(engine, "DROP TABLE t")
    assert "read from its start" in ok(resuming()).err
    assert ids(engine) == [1, 2]


def test_a_large_position_is_stored_whole(ok, engine):
    write_jsonl("in.jsonl", [{"id": key} for key in range(12_000)])
    ok("""
        datasets: {in: {type: file, path: in.jsonl},
                   src: {type: sql, connection_url_env: DB_URL, table_name: src}}
        flows: {a: [read: in, write: src]}
    """)
    ok(resuming("{column: id, lookback: 100000}"))
    shutil.rmtree(".etlrelay")
    assert rows_read(ok(resuming("{column: id, lookback: 100000}"), "run", "--json")) == 0


def test_a_failed_run_does_not_move_the_cursor(flow, ok, engine, add):
    add((1, "01:00:00"))
    assert flow(resuming(sink="min_rows: 2")).status == 4
    ok(resuming())
    assert ids(engine) == [1]


def test_a_full_refresh_empties_what_is_appended_to_only_if_allowed(flow, ok, engine, add):
    text = resuming(steps="write: t, write: log")
    add((1, "01:00:00"), (2, "02:00:00"))
    ok(text)
    execute(engine, "DELETE FROM src WHERE id = 2")
    refused = flow(text, "run", "--full-refresh")
    assert (refused.status, refused.err.count("add --replace"), ids(engine)) == (3, 2, [1, 2])
    assert flow(text, "run", "--replace").status == 2
    ok(text, "run", "--full-refresh", "--replace")
    add((3, "01:30:00"))
    ok(text)
    assert ids(engine) == [row["id"] for row in jsonl("log.jsonl")] == [1, 3]


def test_state_can_be_shown_and_reset(ok, cli, engine, add):
    add((1, "01:00:00"))
    ok(resuming())
    [shown] = json.loads(cli("state", "show", "p.yaml", "--json").out)
    assert shown == {
        "dataset": "src",
        "position": "ts = 2026-01-02 01:00:00",
        "stored_in": ["the state folder", 'dataset "t"'],
    }
    assert "will append them again" in cli("state", "reset", "p.yaml").err
    assert "not read yet" in cli("state", "show", "p.yaml").out
    ok(resuming())
    assert ids(engine) == [1, 1]


@on("sqlite")
def test_incremental_files_resume_from_the_database_too(ok, cli, engine):
    text = """
        datasets:
          in: {type: file, path: "in*.jsonl", incremental: true}
          t: {type: sql, connection_url_env: DB_URL, table_name: t}
        flows: {a: [read: in, write: t]}
    """
    for key in (1, 2):
        write_jsonl(f"in{key}.jsonl", [{"id": key}])
        ok(text)
        shutil.rmtree(".etlrelay")
    assert (ids(engine), "2 files read" in cli("state", "show", "p.yaml").out) == ([1, 2], True)


@on("sqlite")
def test_outputs_that_stand_at_different_points_stop_the_run(flow, ok, engine, add):
    add((1, "01:00:00"))
    ok(resuming())
    both = resuming(steps="write: t, write: more")
    result = flow(both)
    assert (result.status, "--full-refresh --replace" in result.err) == (4, True)
    ok(both, "run", "--full-refresh", "--replace")
    assert ids(engine) == ids(engine, "more") == [1]


@on("postgres")
def test_of_two_machines_that_run_at_once_only_one_loads(flow, ok, engine, add, install_plugin):
    add((1, "01:00:00"))
    ok(resuming())
    add((2, "02:00:00"))
    code = """
        import subprocess, sys
        from etlrelay.hooks import hookimpl

        @hookimpl
        def etlrelay_event(event):
            if event.kind == "output_started" and "elsewhere" not in sys.argv:
                command = ["-m", "etlrelay", "run", "p.yaml", "--state-dir", "elsewhere"]
                subprocess.run([sys.executable, *command], check=True)
    """
    install_plugin("rival", "[etlrelay.hooks]\nrival = rival", code)
    assert "another run has loaded these rows" in flow(resuming()).err
    assert ids(engine) == [1, 2]


@on("sqlite")
@pytest.mark.parametrize(
    ("text", "flags", "status", "message"),
    [
        (resuming("id", SOURCES[2]), [], 4, "that of another column"),
        (resuming(source=SOURCES[2]), ["--param", "low=5"], 4, "parameter value"),
        (resuming("{column: ts, lookback: 5}", SOURCES[2]), [], 4, "has to be a duration"),
        (resuming("{column: ts, lookback: soon}"), [], 3, "such as 15m"),
        (resuming(source=SOURCES[2] + ", key: di"), [], 3, 'no column "di"'),
        (resuming(sink="mode: replace"), [], 3, "unbounded"),
        (resuming(sink="mode: upsert, key: id, delete_missing: true"), [], 3, "unbounded"),
    ],
)
def test_mistakes(flow, ok, engine, add, text, flags, status, message):
    add((1, "01:00:00"))
    ok(resuming(source=SOURCES[2]))
    result = flow(text, "run", *flags)
    assert (result.status, message in result.err, ids(engine)) == (status, True, [1]), result.err


@on("postgres")
def test_a_type_that_does_not_sort_as_its_text_is_no_cursor(flow, engine):
    execute(engine, "ALTER TABLE src ADD age interval")
    assert 'cursor: "age" is interval' in flow(resuming("age")).err


@on("sqlite")
def test_what_may_surprise_is_pointed_out(ok, add):
    add((1, "01:00:00"))
    ok(resuming(source="query: SELECT * FROM src"))
    assert "query has changed" in ok(resuming(source="query: SELECT * FROM src WHERE id")).err
    counting = resuming(steps="aggregate: {columns: {n: count(*)}}, write: t")
    assert "aggregate sees only the rows that are new" in ok(counting, "check").err
