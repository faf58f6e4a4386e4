"""Flows onto a table, and a second opinion on what the table holds."""

import json
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
import sqlalchemy as sa

from tests.support.flows import write_jsonl
from tests.support.servers import execute

MYSQLS = ["mariadb", "mysql"]
SERVERS = ["postgres", *MYSQLS]


def on(*kinds):
    """Run a test on only these databases."""
    return pytest.mark.parametrize("database_url", kinds, indirect=True)


def other_driver(url):
    """The same server, through a driver that ETLRelay has no bulk path for."""
    return url.replace("+psycopg:", "+psycopg2:").replace("+pymysql:", "+mysqlconnector:")


def read_back(url, query):
    """The rows, through another client than the one that wrote them."""
    if url.startswith("sqlite"):
        from adbc_driver_sqlite import dbapi

        with dbapi.connect(sa.make_url(url).database) as db, db.cursor() as cursor:
            cursor.execute(query)
            return cursor.fetchall()
    if url.startswith("duckdb"):
        with duckdb.connect(sa.make_url(url).database, read_only=True) as db:
            columns = db.sql(query).to_arrow_table().columns
            return list(zip(*(column.to_pylist() for column in columns), strict=True))
    engine = sa.create_engine(other_driver(url), poolclass=sa.NullPool)
    with closing(engine.raw_connection()) as db, closing(db.cursor()) as cursor:
        cursor.execute(query)
        return cursor.fetchall()


def loading(options="", *, source="in.jsonl", contract=None, routed=True):
    """From a file into the table t. What is refused goes to bad.jsonl."""
    return f"""
        contracts: {{Row: {contract or "{id: int}"}}}
        datasets:
          in: {{type: file, path: {source}{", contract: Row" if contract else ""}}}
          t: {{type: sql, connection_url_env: DB_URL, table_name: t, {options}}}
          bad: {{type: file, path: bad.jsonl}}
        flows:
          a: [read: in, {{id: w, write: t}}]
          {"b: [from: w.rejected, write: bad]" if routed else ""}
    """


def reading(options="table_name: t", *, out="out.parquet", contract=None):
    """From the database into a file. What cannot be read goes to bad.jsonl."""
    options += ", contract: Row" if contract else ""
    return f"""
        contracts: {{Row: {contract or "{id: int}"}}}
        datasets:
          t: {{type: sql, connection_url_env: DB_URL, {options}}}
          out: {{type: file, path: {out}}}
          bad: {{type: file, path: bad.jsonl, mode: append}}
        flows:
          a: [{{id: r, read: t}}, write: out]
          b: [from: r.rejected, write: bad]
    """


def write_batches(names, rows, *, apart):
    """The input of `loading(source="in/*.jsonl")`: one batch, or if `apart` one for each row."""
    Path("in").mkdir(exist_ok=True)
    for old in Path("in").iterdir():
        old.unlink()
    records = [dict(zip(names, row, strict=True)) for row in rows]
    for index, part in enumerate([[one] for one in records] if apart and rows else [records]):
        write_jsonl(f"in/{index:03}.jsonl", part)


def counts(result, dataset="t"):
    """Of a run with --json: what it says of the rows of an output, without the zeros."""
    outcome = json.loads(result.out)["datasets"][dataset]
    return {key[5:]: rows for key, rows in outcome.items() if key.startswith("rows_") and rows}


def table(engine, query="SELECT * FROM t"):
    return sorted(execute(engine, query), key=repr)
