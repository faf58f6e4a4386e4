"""Killed processes, dropped connections and servers that cannot be reached."""

import itertools
import json
import shutil
import signal
import socket
import sys
import textwrap
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
from etlrelay.sinks import SqlSink

from tests.support import faults
from tests.support.databases import SERVERS, loading, on, reading, write_batches
from tests.support.doubles import batch
from tests.support.flows import errors, jsonl, write_parquet
from tests.support.proxy import proxy_to
from tests.support.servers import execute, free_port

EVERY_MODE = """
    datasets:
      in: {type: file, path: in/*.jsonl}
      a: {type: sql, connection_url_env: DB_URL, table_name: a}
      r: {type: sql, connection_url_env: DB_URL, table_name: r, mode: replace}
      u: {type: sql, connection_url_env: DB_URL, table_name: u, mode: upsert, key: id}
      bad: {type: file, path: bad.jsonl}
    flows:
      all: [read: in, {id: w, write: a}, write: r, write: u]
      refused: [from: w.rejected, select_columns: [id], write: bad]
"""
OLD = {"a": [0], "r": [0], "u": [0]}
NEW = {"a": [0, 1, 2], "r": [1, 2], "u": [0, 1, 2]}
LOADS = rb"(COPY|INSERT INTO) .r. "
COMMITS = (LOADS, rb"COMMIT\b")


def reset(engine):
    shutil.rmtree(".etlrelay", ignore_errors=True)
    Path("bad.jsonl").unlink(missing_ok=True)
    Path("p.yaml").write_text("version: 2" + textwrap.dedent(EVERY_MODE))
    write_batches(["id"], [[1], [-1], [2]], apart=True)
    for name in OLD:
        create = f"CREATE TABLE IF NOT EXISTS {name} (id INT CHECK (id >= 0))"
        execute(engine, create, f"DELETE FROM {name}", f"INSERT INTO {name} VALUES (0)")


def contents(engine):
    return {
        name: sorted(key for (key,) in execute(engine, f"SELECT id FROM {name}")) for name in OLD
    }


def assert_right_after_a_rerun(cli, engine):
    result = cli("run", "p.yaml")
    assert (result.status, contents(engine), jsonl("bad.jsonl")) == (0, NEW, [{"id": -1}]), (
        result.err
    )


@pytest.fixture
def proxy(database_url, monkeypatch):
    with proxy_to(database_url) as proxy:
        monkeypatch.setenv("DB_URL", proxy.url)
        yield proxy


@pytest.mark.slow
def test_a_kill_anywhere_leaves_all_old_or_all_new_and_a_rerun_gets_it_right(cli, engine):
    outcomes = []
    for point in itertools.count(1):
        reset(engine)
        status = faults.run_with_fault("kill", point, "run", "p.yaml", statements=True)
        if status == faults.NO_FAULT_LEFT:
            break
        outcomes.append([OLD, NEW].index(contents(engine)))
        states = [json.loads(one.read_text()) for one in Path(".etlrelay").rglob("state.json")]
        if all(state["delivered"] for state in states):  # Otherwise the run had ended.
            assert_right_after_a_rerun(cli, engine)
    assert set(outcomes) == {0, 1}


MOMENTS = {
    "load": ((LOADS, LOADS), False, OLD),
    "commit unsent": (COMMITS, False, OLD),
    "commit unanswered": (COMMITS, True, NEW),
}


@on(*SERVERS)
@pytest.mark.parametrize("moment", MOMENTS)
def test_the_process_is_killed(cli, engine, proxy, moment):
    patterns, deliver, expected = MOMENTS[moment]
    reset(engine)
    proxy.cut(*patterns, deliver=deliver, then=lambda: child.kill())
    child = faults.start("run", "p.yaml")
    child.join()
    assert (child.exitcode, contents(engine)) == (-signal.SIGKILL, expected)
    assert_right_after_a_rerun(cli, engine)


@on(*SERVERS)
@pytest.mark.parametrize("moment", MOMENTS)
def test_the_connection_is_dropped(cli, engine, proxy, moment):
    patterns, deliver, expected = MOMENTS[moment]
    reset(engine)
    proxy.cut(*patterns, deliver=deliver)
    result = cli("run", "p.yaml")
    assert (proxy.cuts, contents(engine)) == (1, expected)
    if expected == NEW:
        assert (result.status, jsonl("bad.jsonl")) == (0, [{"id": -1}])
    else:
        assert (result.status, "connection was lost" in errors(result)[0]) == (4, True)
        assert_right_after_a_rerun(cli, engine)


@on("postgres")
def test_new_input_after_an_interrupted_run_has_its_refused_rows_routed(cli, engine, proxy):
    reset(engine)
    proxy.cut(*COMMITS, deliver=True, then=lambda: child.kill())
    child = faults.start("run", "p.yaml")
    child.join()
    write_batches(["id"], [[-2], [3]], apart=False)
    assert cli("run", "p.yaml").status == 0
    assert (contents(engine)["a"], jsonl("bad.jsonl")) == ([0, 1, 2, 3], [{"id": -2}])


@on(*SERVERS)
@pytest.mark.parametrize("deliver", [False, True])
def test_a_cursor_survives_a_kill_at_the_commit_and_the_loss_of_the_disk(
    cli, engine, proxy, deliver
):
    reset(engine)
    Path("p.yaml").write_text("""version: 2
datasets:
  a: {type: sql, connection_url_env: DB_URL, table_name: a, cursor: id}
  r: {type: sql, connection_url_env: DB_URL, table_name: r}
flows: {a: [read: a, write: r]}""")
    proxy.cut(*COMMITS, deliver=deliver, then=lambda: child.kill())
    child = faults.start("run", "p.yaml")
    child.join()
    shutil.rmtree(".etlrelay")
    assert (child.exitcode, cli("run", "p.yaml").status) == (-signal.SIGKILL, 0)
    assert contents(engine)["r"] == [0, 0]


@on(*SERVERS)
@pytest.mark.parametrize(("retries", "status", "attempts"), [(2, 0, None), (1, 4, 2)])
def test_connecting_is_retried_so_many_times(flow, engine, proxy, retries, status, attempts):
    execute(engine, "CREATE TABLE t (id INT)")
    proxy.turn_away = 2
    assert flow(reading(f"table_name: t, retries: {retries}")).status == status
    assert attempts in (None, proxy.connections)


@pytest.mark.slow
@on(*SERVERS)
@pytest.mark.parametrize(("at", "status"), [(0, 0), (199_000, 4)])
def test_a_read_is_retried_only_until_it_has_given_a_row(flow, ok, proxy, at, status):
    texts = ["x" * 60] * 200_000
    texts[at] = "here" * 3
    write_parquet("in.parquet", s=texts)
    ok(loading(source="in.parquet"))
    proxy.cut(b"herehere", answer=True)
    assert (flow(reading()).status, proxy.cuts) == (status, 1)
    assert (
        not Path("out.parquet").exists()
        if status
        else pq.read_table("out.parquet")["s"].to_pylist() == texts
    )


@on(*SERVERS)
@pytest.mark.parametrize("moment", ["load", "commit unanswered"])
def test_version_1_repeats_a_batch_only_if_it_cannot_have_landed(engine, proxy, moment):
    reset(engine)
    patterns, deliver, _ = MOMENTS[moment]
    proxy.cut(*patterns, deliver=deliver)
    borrowed = sa.create_engine(proxy.url)
    try:
        SqlSink(borrowed, "r").write([batch(id=[1]), batch(id=[2])])
        outcome = "loaded"
    except sa.exc.OperationalError:
        outcome = "failed"
    borrowed.dispose()
    expected = ("loaded", [0, 1, 2]) if moment == "load" else ("failed", [0, 1])
    assert (outcome, contents(engine)["r"]) == expected


@on(*SERVERS)
@pytest.mark.parametrize("fault", ["password", "refused", "silent"])
def test_a_server_that_cannot_be_used_gives_one_line_with_no_secret(
    flow, engine, monkeypatch, fault
):
    write_parquet("in.parquet", id=[1])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = {
            "password": engine.url.port,
            "refused": free_port(),
            "silent": silent.getsockname()[1],
        }
        url = engine.url.set(username="guarded", password="hunter2", port=port[fault])
        url = url.update_query_dict({"connect_timeout": "1"})
        monkeypatch.setenv("DB_URL", url.render_as_string(hide_password=False))
        result = flow(loading("retries: 0" if fault != "password" else "", source="in.parquet"))
    [line] = result.err.splitlines()
    assert (result.status, "check the URL" in line, "hunter2" in line) == (4, True, False), line
    assert (fault == "password") == ("password" in line)
    assert "hunter2" not in "".join(one.read_text() for one in Path(".etlrelay").rglob("*.json"))


@pytest.mark.parametrize(
    ("database_url", "scheme", "module", "extra"),
    [
        ("postgres", "postgres", "psycopg", "postgres"),
        ("postgres", "postgresql", "psycopg", "postgres"),
        ("mariadb", "mysql", "pymysql", "mysql"),
        ("mariadb", "mariadb", "pymysql", "mysql"),
    ],
    indirect=["database_url"],
)
def test_a_url_needs_no_driver_and_a_missing_one_is_named(
    flow, ok, database_url, monkeypatch, scheme, module, extra
):
    monkeypatch.setenv("DB_URL", f"{scheme}://{database_url.partition('://')[2]}")
    ok(reading("query: SELECT 1 AS n"))
    with monkeypatch.context() as without:
        for name in (module, "psycopg2", "MySQLdb"):
            without.setitem(sys.modules, name, None)
        result = flow(reading("query: SELECT 1 AS n"))
    assert (result.status, f"etlrelay-sql[{extra}]" in result.err) == (3, True)


@pytest.mark.parametrize(
    "query", ["DELETE FROM a RETURNING id", "DROP TABLE a", "SELECT 1; DROP TABLE a"]
)
def test_a_source_of_a_flow_cannot_write(flow, engine, query):
    reset(engine)
    assert (flow(reading(f"query: '{query}'")).status, contents(engine)) == (4, OLD)


@pytest.mark.slow
def test_a_read_that_is_cut_short_by_a_limit_lets_go(ok):
    write_parquet("in.parquet", id=range(300_000))
    ok(loading(source="in.parquet"))
    ok(reading().replace("write: out", "limit: 3, write: out"))
    assert pq.read_table("out.parquet").num_rows == 3


@on("postgres")
@pytest.mark.parametrize("row", [1, 3, 100_000])
def test_a_query_that_fails_partway_is_not_taken_for_complete(flow, row):
    result = flow(
        reading(f"query: 'SELECT 1 / ({row} - n) AS x FROM generate_series(1, 200000) n'")
    )
    assert (result.status, "division by zero" in result.err) == (4, True)
    assert not Path("out.parquet").exists()
