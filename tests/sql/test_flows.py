from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support.flows import jsonl, write_jsonl
from tests.support.servers import execute

LOAD = """
    contracts:
      Row:
        id: int
        name: optional text
        ok: optional bool
        price: optional decimal(12,6)
        day: optional date
        at: optional timestamp
        tags: optional list<text>
    datasets:
      in: {type: file, path: in.jsonl, contract: Row}
      table: {type: sql, connection_url_env: DB_URL, table_name: my table, contract: Row}
      out: {type: file, path: out.jsonl}
    flows: {a: [read: in, write: table]}
"""
ROWS = [
    {
        "id": 2**62 + 1,
        "name": "😀",
        "ok": True,
        "price": 81.654329,
        "day": "2026-01-31",
        "at": "2026-01-31T03:04:05.678912",
        "tags": ["a"],
    },
    {"id": 2, "name": "", **dict.fromkeys(("ok", "price", "day", "at", "tags"))},
]


@pytest.fixture(autouse=True)
def _url(database_url, monkeypatch):
    monkeypatch.setenv("DB_URL", database_url)


def test_a_missing_table_is_created_and_reads_back_the_same(flow):
    write_jsonl("in.jsonl", ROWS)
    assert flow(LOAD).status == 0
    assert flow(LOAD.replace("read: in, write: table", "read: table, write: out")).status == 0
    assert jsonl("out.jsonl") == ROWS


def test_a_failed_run_leaves_no_rows(flow, engine):
    write_jsonl("in.jsonl", ROWS)
    assert flow(LOAD.replace("my table,", "t, min_rows: 3,")).status == 4
    assert not sa.inspect(engine).has_table("t") or execute(engine, "SELECT * FROM t") == []


def test_a_query_with_parameters_feeds_its_own_database_and_nothing_is_rounded(flow, engine):
    execute(engine, "CREATE TABLE t (n INTEGER)", "INSERT INTO t VALUES (1), (2), (3)")
    text = """
        params: {low: int}
        datasets:
          in:
            type: sql
            connection_url_env: DB_URL
            query: SELECT n FROM t WHERE n > ${low} AND n < :high
            parameters: {high: 9}
          out: {type: sql, connection_url_env: DB_URL, table_name: t}
          bad: {type: file, path: bad.jsonl}
        flows:
          a: [read: in, derive: {n: n * 2.5}, {id: w, write: out}]
          b: [from: w.rejected, write: bad]
    """
    assert flow(text, "run", "--param", "low=1").status == 0
    assert execute(engine, "SELECT n FROM t ORDER BY n") == [(1,), (2,), (3,), (5,)]
    assert [row["n"] for row in jsonl("bad.jsonl")] == [7.5]
    assert "127.0.0.1" not in "".join(
        file.read_text() for file in Path(".etlrelay").rglob("*.json")
    )
