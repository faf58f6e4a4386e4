"""Servers as they are really run: behind pools, with other settings, and with other users."""

import json
import threading
import time
import uuid
from contextlib import contextmanager
from decimal import Decimal

import pyarrow as pa
import pytest
import sqlalchemy as sa
from etlrelay.sources import SqlSource

from tests.support.commands import wait_for
from tests.support.databases import MYSQLS, SERVERS, loading, on, reading, table, write_batches
from tests.support.flows import jsonl, parquet, write_jsonl, write_parquet
from tests.support.servers import execute

MODES = ["append", "replace", "upsert, key: id, delete_missing: true", "scd2, key: id"]
WAITING = """
    import pyarrow as pa
    from etlrelay.plugins import Batch, Component

    between = [lambda: None]

    class Waiting(Component):
        def read(self):
            for n in range(8):  # More than are read ahead.
                yield Batch(pa.table({"id": [n], "n": [n]}))
            between[0]()
            yield Batch(pa.table({"id": [8], "n": [8]}))
"""


@pytest.fixture
def load_while(flow, install_plugin):
    """Run a load, and in the middle of it a function."""
    install_plugin("waiting", "[etlrelay.sources]\nwaiting = waiting:Waiting", WAITING)

    def run(options, function):
        __import__("waiting").between[0] = function
        return flow(loading(options).replace("type: file, path: in.jsonl", "type: waiting"))

    return run


@on("pgbouncer")
@pytest.mark.parametrize("mode", MODES)
def test_every_mode_works_through_a_pool(ok, engine, mode):
    for run in range(3):
        write_batches(["id", "n"], [(n, run) for n in range(8)], apart=True)
        ok(loading(f"mode: {mode}", source="in/*.jsonl"))
    assert len(table(engine)) == (24 if mode.startswith(("append", "scd2")) else 8)
    left = "SELECT relname FROM pg_class WHERE relpersistence = 't'"
    assert execute(engine, left) == execute(engine, "SELECT name FROM pg_prepared_statements") == []


@on("pgbouncer")
def test_a_cursor_works_through_a_pool(ok, engine):
    execute(engine, "CREATE TABLE t (id int)")
    for run in range(3):
        execute(engine, f"INSERT INTO t VALUES ({run})")
        ok(reading("table_name: t, cursor: id", out="out.jsonl, mode: append"))
    assert jsonl("out.jsonl") == [{"id": run} for run in range(3)]
    assert execute(engine, "SHOW transaction_read_only") == [("off",)]


@on("postgres")
@pytest.mark.parametrize("mode", ["upsert, key: id", "replace"])
def test_others_read_and_write_during_a_load(load_while, engine, mode):
    execute(engine, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (0)")
    seen = []

    def use_the_table():
        impatient = "SET LOCAL lock_timeout = '5s'"
        seen.extend(execute(engine, impatient, "INSERT INTO t VALUES (99)", "SELECT id FROM t"))

    result = load_while(f"mode: {mode}, new_columns: add", use_the_table)
    assert (result.status, sorted(seen)) == (0, [(0,), (99,)]), result.err
    assert len(table(engine)) == 10


@on("postgres")
def test_a_new_column_is_dropped_again_if_its_load_fails(load_while, engine):
    execute(engine, "CREATE TABLE t (id int)", "INSERT INTO t VALUES (0)")
    assert load_while("new_columns: add", lambda: 1 / 0).status == 4
    assert table(engine) == [(0,)]


@pytest.mark.slow
@on("postgres")
def test_a_new_column_that_waits_for_a_reader_does_not_keep_others_out(ok, engine):
    execute(engine, "CREATE TABLE t (id int)")
    write_jsonl("in.jsonl", [{"id": 1, "n": 1}])
    reader, seen = engine.connect(), []
    reader.exec_driver_sql("SELECT * FROM t")

    def read_too():
        with reader:
            wait_for(lambda: execute(engine, "SELECT 1 FROM pg_locks WHERE NOT granted"))
            seen.append(execute(engine, "SET LOCAL lock_timeout = '20s'", "SELECT * FROM t"))

    (thread := threading.Thread(target=read_too)).start()
    ok(loading("new_columns: add"))
    thread.join()
    assert (seen, table(engine)) == ([[]], [(1, 1)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("database_url", "setting"),
    [
        ("postgres", "options=-c idle_in_transaction_session_timeout%3D1000"),
        ("mariadb", "init_command=SET idle_write_transaction_timeout %3D 1"),
        ("mysql", "init_command=SET wait_timeout %3D 1"),
    ],
    indirect=["database_url"],
)
def test_a_slow_source_outlasts_the_limit_on_idling(
    load_while, engine, database_url, monkeypatch, setting
):
    monkeypatch.setenv("DB_URL", f"{database_url}?{setting}")
    result = load_while("mode: append", lambda: time.sleep(2))
    assert (result.status, len(table(engine))) == (0, 9), result.err


@on("postgres")
@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_in_another_encoding(ok, engine, monkeypatch, encoding):
    name, admin = f"test_{uuid.uuid4().hex}", engine.execution_options(isolation_level="AUTOCOMMIT")
    execute(admin, f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    try:
        monkeypatch.setenv("DB_URL", engine.url.set(database=name).render_as_string(False))
        write_jsonl("in.jsonl", [{"id": 1, "café": "é"}])
        ok(loading("mode: upsert, key: id"))
        ok(reading())
    finally:
        execute(admin, f"DROP DATABASE {name} WITH (FORCE)")
    assert parquet("out.parquet") == jsonl("in.jsonl")


def test_a_colon_in_a_literal_is_text(ok, engine):
    query = """SELECT '{"a":1}' AS j, ' \\:b' AS e, :n AS n /* :c */"""
    ok(reading(f"query: {json.dumps(query)}, parameters: {{n: x}}"))
    expected = [{"j": '{"a":1}', "e": " :b", "n": "x"}]
    [batch] = SqlSource(engine, query, parameters={"n": "x"}).read()
    assert parquet("out.parquet") == batch.table.to_pylist() == expected


@contextmanager
def setting(engine, name):
    execute(engine, f"SET GLOBAL {name} = ON")
    try:
        yield
    finally:
        execute(engine, f"SET GLOBAL {name} = DEFAULT")


@pytest.mark.parametrize(
    ("database_url", "name"),
    [("mysql", "sql_require_primary_key"), ("mariadb", "innodb_force_primary_key")],
    indirect=["database_url"],
)
@pytest.mark.parametrize("mode", MODES)
def test_a_server_that_requires_primary_keys(ok, engine, name, mode):
    write_jsonl("in.jsonl", [{"id": 1, "n": 2}])
    with setting(engine, name):
        ok(loading(f"mode: {mode}"))
        ok(loading(f"mode: {mode}"))
    ok(reading())
    assert [name for name in parquet("out.parquet")[0] if "valid" not in name] == ["id", "n"]


@on(*MYSQLS)
def test_a_decimal_of_a_large_scale_keeps_its_digits(ok, engine):
    value = Decimal("0." + "1" * 35)
    write_parquet("in.parquet", v=pa.array([value], pa.decimal128(38, 35)))
    ok(loading(source="in.parquet"))
    assert Decimal(table(engine)[0][0]) == value


@on("mysql")
def test_an_account_that_cannot_have_300_text_columns_is_told_why(flow, engine, account):
    write_jsonl("in.jsonl", [{f"c{n}": "x" for n in range(300)}])
    user = account(f"ALL ON {engine.url.database}.*")
    assert "SESSION_VARIABLES_ADMIN" in flow(loading()).err
    execute(engine, f"GRANT SESSION_VARIABLES_ADMIN ON *.* TO {user}")
    assert (flow(loading()).status, table(engine)) == (0, [("x",) * 300])


@on(*MYSQLS)
def test_a_view_over_a_table_that_cannot_roll_back_is_refused(flow, ok, engine):
    views = "CREATE VIEW v AS SELECT * FROM `a``b`", "CREATE VIEW t AS SELECT * FROM v"
    execute(engine, "CREATE TABLE `a``b` (id INTEGER) ENGINE = MyISAM", *views)
    write_jsonl("in.jsonl", [{"id": 1}])
    result = flow(loading())
    assert (result.status, "a table under this view cannot roll back" in result.err) == (3, True)
    execute(engine, "ALTER TABLE `a``b` ENGINE = InnoDB")
    assert ("warning" in ok(loading()).err, table(engine)) == (False, [(1,)])


def naming(options):
    write_jsonl("in.jsonl", [{"id": 1}])
    return loading().replace("table_name: t", options)


def test_a_schema_in_the_name_of_a_table(flow, ok, engine):
    for text in (naming("table_name: st.t"), reading("table_name: st.t")):
        assert "write schema: st and table_name: t" in flow(text).err
    assert sa.inspect(engine).get_table_names() == []
    name = engine.dialect.identifier_preparer.quote_identifier("st.t")
    execute(engine, f"CREATE TABLE {name} (id INTEGER)")
    ok(naming("table_name: st.t"))
    ok(naming(f"table_name: a.b, schema: {sa.inspect(engine).default_schema_name}"))
    assert table(engine, f"SELECT * FROM {name}") == [(1,)]


@on(*SERVERS)
def test_a_table_is_not_given_a_twin_in_another_case(flow, engine):
    execute(engine, "CREATE TABLE orders (id INTEGER)")
    result = flow(naming("table_name: Orders"))
    assert (result.status, 'did you mean "orders"?' in result.err) == (3, True)
    assert sa.inspect(engine).get_table_names() == ["orders"]


def test_a_schema_that_is_missing_is_named(flow):
    for text in (
        naming("table_name: t, schema: nowhere"),
        reading("table_name: t, schema: nowhere"),
    ):
        result = flow(text)
        assert (result.status > 0, 'finds no schema "nowhere"' in result.err) == (True, True), (
            result.err
        )


@on("sqlite")
@pytest.mark.parametrize(
    ("start", "words"),
    [
        ("snowflake", "no driver is installed for URLs that start with snowflake://"),
        ("postgresql+nothing", "that start with postgresql+nothing://"),
        ("mssql+pymssql", "pymssql is not installed"),
    ],
)
def test_a_driver_that_is_missing_is_named(flow, monkeypatch, start, words):
    monkeypatch.setenv("DB_URL", f"{start}://ada:hunter2@127.0.0.1:1/db")
    result = flow(reading())
    assert (result.status, words in result.err, "hunter2" in result.err) == (3, True, False)
