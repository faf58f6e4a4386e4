"""What a load does to a table's rows, and what it says of that."""

import bisect
from contextlib import ExitStack
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support import faults
from tests.support.databases import MYSQLS, SERVERS, counts, loading, on, reading, table
from tests.support.flows import jsonl, parquet, write_jsonl
from tests.support.servers import execute, scratch_database

UNKNOWN = "the key of a rejected row is not known"
SNAPSHOT = """
    contracts:
      Row: {{id: int, n: {n}}}
      Out: {{{key}: int, n: {{type: int, lt: 100}}}}
    datasets:
      in: {{type: file, path: in.csv, contract: Row}}
      t: {{type: sql, connection_url_env: DB_URL, table_name: t, contract: Out,
          fields: {{{key}: id}}, mode: {mode}, key: id, delete_missing: true}}
      bad: {{type: file, path: bad.jsonl}}
    flows:
      a: [{{id: r, read: in}}, {steps}{{id: w, write: t}}]
      b: [from: {rejecting}.rejected, write: bad]
"""


def snapshot(rejecting="r", steps="", n="int", key="id", mode="upsert"):
    return SNAPSHOT.format(rejecting=rejecting, steps=steps, n=n, key=key, mode=mode)


def rows(*lines):
    Path("in.csv").write_text("\n".join(["id,n", *lines, ""]))


@pytest.mark.parametrize(
    ("text", "bad"),
    [
        (snapshot(), "2,oops"),
        (snapshot(mode="scd2"), "2,oops"),
        (snapshot(steps="rename_columns: {id: k}, where: k > 0, ", key="k"), "2,oops"),
        (snapshot("s", "{id: s, derive: {n: n::int}}, ", n="text"), "2,oops"),
        (snapshot("s", "{id: s, validate: {rules: [{code: c, require: n < 9}]}}, "), "2,9"),
        (snapshot("w"), "2,100"),
    ],
    ids=["read", "scd2", "renamed", "derive", "validate", "write"],
)
def test_a_rejected_row_is_not_missing(ok, engine, text, bad):
    rows("1,1", "2,2", "3,3")
    ok(text)
    rows("1,5", bad, "4,4")
    result = ok(text, "run", "--json")
    current = "SELECT id, n FROM t" + " WHERE valid_to IS NULL" * ("scd2" in text)
    assert table(engine, current) == [(1, 5), (2, 2), (4, 4)]
    assert counts(result) == {"written": 2, "inserted": 1, "updated": 1, "deleted": 1}
    assert UNKNOWN not in result.err


@on("sqlite")
@pytest.mark.parametrize(
    ("text", "bad"),
    [
        (snapshot(), "x2,2"),
        (snapshot(), ",2"),
        (snapshot(), "2,2,2"),
        (snapshot(steps="derive: {id: id + 0}, "), "2,oops"),
        (snapshot(steps="sql: select * from input, "), "2,oops"),
    ],
    ids=["mistyped", "blank", "malformed", "computed", "queried"],
)
def test_nothing_is_deleted_while_a_rejected_key_is_unknown(ok, engine, text, bad):
    rows("1,1", "2,2", "3,3")
    ok(text)
    rows("1,5", bad)
    assert UNKNOWN in ok(text).err
    assert table(engine) == [(1, 5), (2, 2), (3, 3)]
    rows("1,5")
    assert "DELETED" in ok(text).err
    assert table(engine) == [(1, 5)]


@on("sqlite")
def test_a_table_of_rejected_rows_follows_them(ok, engine):
    kept = "sql, connection_url_env: DB_URL, table_name: bad, mode: upsert, key: position"
    text = snapshot().replace("file, path: bad.jsonl", f"{kept}, delete_missing: true")
    for lines, left in [(["x,1", "y,2"], 2), (["x,1"], 1)]:
        rows(*lines)
        ok(text)
        assert len(table(engine, "SELECT position FROM bad")) == left


@pytest.mark.slow
@on("sqlite")
@pytest.mark.parametrize("bad", ["2,oops", "x,2"])
def test_a_load_that_is_finished_after_a_kill_keeps_the_rejected_keys(ok, engine, monkeypatch, bad):
    """The second database is loaded from a copy of its rows."""
    monkeypatch.setenv("FIRST_URL", "sqlite:///first.db")
    first = "first: {type: sql, connection_url_env: FIRST_URL, table_name: f, mode: replace}"
    text = snapshot(steps="write: first, ").replace("      bad: {", f"      {first}\n      bad: {{")
    earlier = sa.create_engine("sqlite:///first.db", poolclass=sa.NullPool)

    def first_is_loaded_after_a_kill_at(point):
        rows("1,1", "2,2")
        ok(text)
        rows("1,5", bad)
        faults.run_with_fault("kill", point, "run", "p.yaml")
        return table(earlier, "SELECT n FROM f") == [(5,)]

    between = bisect.bisect(range(128), False, key=first_is_loaded_after_a_kill_at, lo=1)
    assert first_is_loaded_after_a_kill_at(between)
    assert table(engine) == [(1, 1), (2, 2)]
    ok(text)
    assert table(engine) == [(1, 5), (2, 2)]


def skip_odd_rows(engine, *events):
    execute(engine, "CREATE TABLE t (id INTEGER, n INTEGER)", "INSERT INTO t VALUES (5, 0), (6, 0)")
    if engine.name == "postgresql":
        body = "BEGIN RETURN CASE WHEN mod(NEW.id, 2) = 0 THEN NEW END; END"
        execute(engine, f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS '{body}'")
    for event in events:
        action = {
            "postgresql": "FOR EACH ROW EXECUTE FUNCTION f()",
            "sqlite": "WHEN NEW.id & 1 BEGIN SELECT RAISE(IGNORE); END",
        }[engine.name]
        execute(engine, f"CREATE TRIGGER on_{event} BEFORE {event} ON t {action}")
    write_jsonl("in.jsonl", [{"id": one, "n": 1} for one in (1, 2, 5, 6)])


@on("sqlite", "postgres")
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("append", {"inserted": 2}),
        ("replace", {"inserted": 2, "deleted": 2}),
        ("upsert, key: id", {"inserted": 1, "updated": 1}),
    ],
)
@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_rows_that_a_trigger_skips_are_not_written(
    flow, ok, engine, database_url, monkeypatch, mode, expected, driver
):
    monkeypatch.setenv("DB_URL", database_url.replace("+psycopg:", f"+{driver}:"))
    skip_odd_rows(engine, "INSERT", "UPDATE")
    result = flow(loading(f"mode: {mode}, min_rows: 3"))
    assert (result.status, "got 2 rows, below its min_rows" in result.err) == (4, True)
    assert table(engine) == [(5, 0), (6, 0)]
    result = ok(loading(f"mode: {mode}"), "run", "--json")
    assert counts(result) == {"written": 2, "skipped": 2, **expected}
    assert "skipped 2 rows without an error" in result.err


@on("sqlite")
def test_a_conflict_clause_skips_rows_too(ok, engine):
    execute(engine, "CREATE TABLE t (id INTEGER UNIQUE ON CONFLICT IGNORE)")
    write_jsonl("in.jsonl", [{"id": 1}, {"id": 1}])
    assert counts(ok(loading(), "run", "--json")) == {"written": 1, "inserted": 1, "skipped": 1}


@pytest.mark.parametrize("mode", ["upsert", "scd2"])
def test_a_refused_row_and_an_unchanged_one_count_as_no_change(ok, engine, mode):
    text = loading(f"mode: {mode}, key: id, delete_when: gone")
    write_jsonl("in.jsonl", [{"id": one, "n": one, "gone": False} for one in (1, 2, 3)])
    assert counts(ok(text, "run", "--json")) == {"written": 3, "inserted": 3}
    execute(engine, "CREATE UNIQUE INDEX once ON t (n)")
    changes = [(1, 1, False), (2, 7, False), (3, 3, True), (4, 1, False), (5, 5, False)]
    write_jsonl("in.jsonl", [dict(zip(("id", "n", "gone"), one, strict=True)) for one in changes])
    expected = {"written": 4, "inserted": 1, "updated": 1, "deleted": 1}
    assert counts(ok(text, "run", "--json")) == expected


@on(*SERVERS)
@pytest.mark.parametrize("mode", ["append", "upsert, key: id"])
@pytest.mark.parametrize(
    ("links", "bad"),
    [
        ({1: 2, 2: None, 3: 99}, [3]),
        ({1: 2, 2: 3, 3: 4, 4: 4}, []),
        ({1: 2, 2: 99, 3: 4, 4: None}, [1, 2]),
    ],
    ids=str,
)
def test_a_row_may_come_before_the_one_that_it_refers_to(ok, engine, mode, links, bad):
    link = "FOREIGN KEY (boss) REFERENCES t (id)"
    execute(engine, f"CREATE TABLE t (id INTEGER PRIMARY KEY, boss INTEGER, {link})")
    write_jsonl("in.jsonl", [{"id": one, "boss": boss} for one, boss in links.items()])
    ok(loading(f"mode: {mode}", routed=bool(bad)))
    assert table(engine) == [pair for pair in links.items() if pair[0] not in bad]
    assert not bad or [row["id"] for row in jsonl("bad.jsonl")] == bad


@on("postgres")
def test_rows_that_refer_to_each_other_load_beside_a_bad_one(ok, engine):
    execute(engine, "CREATE TABLE t (id int PRIMARY KEY, partner int REFERENCES t)")
    write_jsonl("in.jsonl", [{"id": a, "partner": b} for a, b in [(1, 2), (3, 99), (2, 1)]])
    ok(loading())
    assert table(engine) == [(1, 2), (2, 1)]


@pytest.mark.parametrize(
    ("database_url", "declared", "value"),
    [
        ("postgres", "inet", "10.0.0.1"),
        ("postgres", "macaddr", "08-00-2B-01-02-03"),
        ("postgres", "interval", "24 hours"),
        ("postgres", "char(4)", "ab "),
        ("postgres", "uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"),
        ("mariadb", "inet6", "2001:DB8:0::1"),
    ],
    indirect=["database_url"],
)
def test_a_slice_is_found_in_the_type_of_its_column(ok, engine, declared, value):
    execute(engine, f"CREATE TABLE t (id INTEGER, v {declared})", "INSERT INTO t VALUES (0, NULL)")
    for run in (1, 2):
        write_jsonl("in.jsonl", [{"id": run, "v": value}])
        ok(loading(f"mode: replace, replace_where: {{v: '{value}'}}"))
    assert table(engine, "SELECT id FROM t") == [(0,), (2,)]


@on("postgres")
def test_an_upsert_beside_a_column_that_is_generated_always(ok, engine):
    execute(engine, "CREATE TABLE t (n int GENERATED ALWAYS AS IDENTITY, id text UNIQUE, v int)")
    for given in (
        [{"id": "a", "v": 1}],
        [{"n": 1, "id": "a", "v": 2}, {"n": 9, "id": "b", "v": 3}],
    ):
        write_jsonl("in.jsonl", given)
        ok(loading("mode: upsert, key: id"))
    write_jsonl("in.jsonl", [{"n": 5, "id": "a", "v": 4}, {"n": 9, "id": "b", "v": 4}])
    ok(loading("mode: upsert, key: id"))
    assert table(engine) == [(1, "a", 2), (9, "b", 4)]
    assert "GENERATED ALWAYS" in jsonl("bad.jsonl")[0]["reason"]


@on(*MYSQLS)
def test_history_is_not_rewritten_by_on_update(flow, ok, engine):
    stamped = "datetime(6) NULL ON UPDATE current_timestamp(6)"
    history = "valid_from datetime(6), valid_to datetime(6)"
    execute(engine, f"CREATE TABLE t (id INTEGER, at {stamped}, {history})")
    text = loading("mode: scd2, key: id", contract="{id: int, at: timestamp}")
    for day in (1, 2):
        write_jsonl("in.jsonl", [{"id": 1, "at": f"2026-01-0{day} 00:00"}])
        ok(text)
    assert table(engine, "SELECT at FROM t") == [(datetime(2026, 1, 1),), (datetime(2026, 1, 2),)]
    execute(engine, f"ALTER TABLE t MODIFY valid_from {stamped}")
    result = flow(text)
    assert (result.status, '"valid_from" has ON UPDATE' in result.err) == (3, True)


COPY = """
    datasets:
      t: {{type: sql, connection_url_env: SOURCE_URL, table_name: source, cursor: id}}
      copy: {{type: sql, connection_url_env: DB_URL, table_name: copy, mode: {mode}, key: id}}
      folder: {{type: file, path: out/, format: parquet, mode: append}}
    flows:
      a: [read: t, derive: {{twice: amount * 2}}, write: copy, write: folder]
"""


@pytest.mark.parametrize("source", ["postgres", "sqlite"])
@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_a_numeric_of_no_declared_size_may_gain_digits(
    ok, engine, request, monkeypatch, source, mode
):
    with ExitStack() as stack:
        url = "sqlite:///source.db"
        if source == "postgres":
            url = stack.enter_context(scratch_database(request.getfixturevalue("postgres_server")))
        monkeypatch.setenv("SOURCE_URL", url)
        theirs = sa.create_engine(url, poolclass=sa.NullPool)
        execute(theirs, "CREATE TABLE source (id int, amount numeric)")
        amounts = ["10", "19.99", "123456.125", "7"]
        for number, amount in enumerate(amounts):
            execute(theirs, f"INSERT INTO source VALUES ({number}, {amount})")
            ok(COPY.format(mode=mode))
    expected = [(Decimal(one), Decimal(one) * 2) for one in amounts]
    in_table = execute(engine, "SELECT amount, twice FROM copy ORDER BY id")
    in_folder = [
        (row["amount"], row["twice"]) for row in sorted(parquet("out"), key=lambda row: row["id"])
    ]
    for found in (in_table, in_folder):
        assert [tuple(Decimal(str(one)) for one in row) for row in found] == expected


@pytest.mark.parametrize("how", ["table_name: t", "query: SELECT * FROM t"])
def test_a_row_that_changes_twice_in_one_second_arrives_twice(ok, engine, how):
    ts = "'2026-01-01 10:00:00'"
    execute(engine, "CREATE TABLE t (id INTEGER, n INTEGER, ts TIMESTAMP NULL)")
    execute(engine, f"INSERT INTO t VALUES (1, 1, {ts}), (2, 5, {ts})")
    cursor = "key: id, cursor: {column: ts, lookback: 1m}"
    text = reading(f"{how}, {cursor}", out="out.jsonl, mode: append")
    ok(text)
    execute(engine, f"UPDATE t SET n = 2, ts = {ts} WHERE id = 1")
    ok(text)
    for change in ("ADD extra INTEGER", "DROP COLUMN extra"):
        execute(engine, f"ALTER TABLE t {change}")
        ok(text)
    assert sorted((row["id"], row["n"]) for row in jsonl("out.jsonl")) == [(1, 1), (1, 2), (2, 5)]


@on("postgres")
def test_a_query_that_adds_the_time_gives_each_row_once(ok, engine):
    execute(engine, "CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
    for _ in range(2):
        ok(
            reading(
                "query: 'SELECT id, now() FROM t', key: id, cursor: id",
                out="out.jsonl, mode: append",
            )
        )
    assert len(jsonl("out.jsonl")) == 1
