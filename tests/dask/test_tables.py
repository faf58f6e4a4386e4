"""Databases, read and written by workers."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from tests.support.databases import SERVERS, on
from tests.support.flows import errors, jsonl, parquet
from tests.support.nights import CURSOR, held, insert, write_flow
from tests.support.servers import execute

COPYING = """
datasets:
  in: {type: sql, connection_url_env: THEIRS, table_name: t}
  files: {type: file, path: out/, format: parquet}
  table: {type: sql, connection_url_env: BOTH, table_name: u, mode: replace, new_columns: add}
flows:
  a: [read: in, write: files, {id: w, write: table}]
"""
ROWS = [(n, f"é{n % 90}") for n in range(-5, 95)]


@pytest.fixture
def copy(flow, on_dask, engine, database_url, tell_workers, monkeypatch):
    execute(engine, "create table t (id int primary key, s varchar(9))")
    execute(engine, f"insert into t values {str(ROWS)[1:-1]}")
    monkeypatch.setenv("BOTH", database_url)
    tell_workers(THEIRS=database_url, BOTH=database_url)

    def run(text=COPYING):
        result = flow(text, "run", *on_dask)
        assert [name for name in sa.inspect(engine).get_table_names() if "piece" in name] == []
        return result

    return run


@pytest.mark.slow
def test_workers_read_ranges_and_stage_tables_with_their_own_secrets(copy, engine, database_url):
    result = copy()
    assert result.status == 0, result.err
    assert ("the coordinator does" in result.err) == database_url.startswith("sqlite")
    assert execute(engine, "select id, s from u order by id") == ROWS
    assert (len(list(Path("out").glob("part-*"))), len(parquet("out"))) == (4, 100)

    execute(engine, "alter table u drop column s")
    assert copy().status == 0
    assert execute(engine, "select id, s from u order by id") == ROWS
    assert pq.read_table("out").num_rows == 100


@pytest.mark.slow
@on(*SERVERS)
def test_a_refused_row_fails_the_run_or_is_routed(copy, engine):
    execute(engine, "create table u (id int, s varchar(9) unique)", "insert into u values (0, '')")
    [error] = errors(copy())
    assert "the database refused a row" in error
    assert (execute(engine, "select * from u"), Path("out").exists()) == ([(0, "")], False)

    bad = COPYING.replace("flows:", "  bad: {type: file, path: bad.jsonl}\nflows:")
    assert copy(bad + "  b: [from: w.rejected, write: bad]").status == 0
    assert execute(engine, "select id, s from u order by id") == ROWS[:90]
    assert [row["id"] for row in jsonl("bad.jsonl")] == list(range(85, 95))


@on("postgres")
def test_a_value_is_not_cut_to_fit_and_the_last_row_of_a_key_wins(copy, engine):
    execute(engine, "create table u (id int, s varchar(2))")
    assert "does not fit the table's character varying(2)" in errors(copy())[0]
    execute(engine, "update t set s = s where id < 0")  # They now come last.
    assert copy(COPYING.replace("u, mode: replace", "v, mode: upsert, key: s")).status == 0
    assert execute(engine, "select id, s from v order by id") == [
        *ROWS[:5],
        *ROWS[10:90],
        *ROWS[95:],
    ]


def test_a_variable_that_workers_lack_is_reported_first(flow, on_dask, monkeypatch):
    monkeypatch.setenv("BOTH", "sqlite:///never.db")
    theirs, both = errors(flow(COPYING, "run", *on_dask))
    assert ("on tcp://" in theirs, "THEIRS, which" in theirs, "BOTH, which" in both) == (True,) * 3
    assert not Path("never.db").exists()


@on("postgres")
def test_a_parent_and_its_child_are_replaced_together(copy, engine):
    child = "create table child (id int references u, s text)"
    execute(engine, "create table u (id int primary key, s text)", child)
    both = (
        "  child: {type: sql, connection_url_env: BOTH, table_name: child, mode: replace}\nflows:"
    )
    for _ in range(2):
        result = copy(COPYING.replace("flows:", both) + "  b: [from: a, write: child]")
        assert result.status == 0, result.err
    assert execute(engine, "select id, s from child order by id") == ROWS


def test_workers_tell_which_source_it_is(cli, on_dask, tell_workers, folder):
    for name in ("eu.db", "us.db"):
        insert(name, 1)
    write_flow("p.yaml", CURSOR, ["log"])
    statuses = []
    for name in ("eu.db", "eu.db", "us.db"):
        tell_workers(SOURCE_URL=f"sqlite:///{folder / name}")
        statuses.append((result := cli("run", "p.yaml", *on_dask)).status)
    assert (statuses, held("log"), "in another system" in result.err) == ([0, 0, 4], [1], True)
