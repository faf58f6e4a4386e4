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


def test_a_missing_table_is_created_and_reads_back_the_same(flow):
    write_jsonl("in.jsonl", ROWS)
    assert flow(LOAD).status == 0
    assert flow(LOAD.replace("read: in, write: table", "read: table, write: out")).status == 0
    assert jsonl("out.jsonl") == ROWS


def test_a_failed_run_leaves_no_rows(flow, engine):
    write_jsonl("in.jsonl", ROWS)
    assert flow(LOAD.replace("my table,", "t, min_rows: 3,")).status == 4
    assert not sa.inspect(engine).has_table("t")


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


def test_text_does_not_go_into_a_column_of_numbers(flow, engine):
    execute(
        engine, f"CREATE TABLE {engine.dialect.identifier_preparer.quote('my table')} (id INTEGER)"
    )
    write_jsonl("in.jsonl", [{"id": "007"}])
    result = flow(LOAD.replace(", contract: Row", ""))
    assert (result.status, 'column "id" is text, but int' in result.err.lower()) == (3, True)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("size", [1, 9])
def test_one_bad_value_in_sqlite_rejects_one_row(flow, engine, size):
    execute(engine, "CREATE TABLE t (n INTEGER)", "INSERT INTO t VALUES (1), ('n/a'), (3)")
    text = f"""
        contracts: {{N: {{n: int}}}}
        datasets:
          in: {{type: sql, connection_url_env: DB_URL, table_name: t,
               contract: N, batch_size: {size}}}
          out: {{type: file, path: out.jsonl}}
        flows: {{a: [{{id: r, read: in}}, write: out], b: [from: r.rejected]}}
    """
    assert flow(text).status == 0
    assert jsonl("out.jsonl") == [{"n": 1}, {"n": 3}]
