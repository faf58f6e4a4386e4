"""MySQL's rows, taken apart by Arrow, are those that PyMySQL gives."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from etlrelay_sql.dialects import dialect_for
from tests.support.databases import MYSQLS, on
from tests.support.flows import parquet
from tests.support.servers import execute


def selected(engine, query, *, plainly):
    with engine.connect() as connection:
        (dialect := dialect_for(connection)).reads_plainly = plainly
        with dialect.select(sa.text(query)) as result:
            rows = [row for table in result.tables for row in table.to_pylist()]
        assert connection.scalar(sa.text("SELECT 7")) == 7
        return rows


@on(*MYSQLS)
def test_values_of_every_length_and_kind(engine):
    columns = "id INT PRIMARY KEY, t LONGTEXT, b LONGBLOB, f BIT(9), d DECIMAL(9,2), j JSON, z INT"
    execute(engine, f"CREATE TABLE t ({columns}) CHARSET utf8mb4")
    choose = random.Random(1)

    def value(pieces):
        size = choose.choice([0, 1, 2, 9, 249, 250, 251, 252, 255, 256] * 40 + [65_535, 65_536])
        return choose.choice([None, *(piece * size for piece in pieces)])

    rows = [
        {"id": str(n), "t": value(["a", "é", "😀"]), "b": value([b"\xfb", b"\xfe", b"\xff", b"\0"])}
        for n in range(6000)
    ]
    with engine.begin() as connection:
        connection.execute(sa.text("INSERT INTO t (id, t, b) VALUES (:id, :t, :b)"), rows)
    execute(engine, "UPDATE t SET f = id % 512, d = id / 7, j = '[1]' WHERE id % 3")
    for query in (
        "SELECT * FROM t",
        "SELECT b FROM t",
        "SELECT t FROM t WHERE id < 0",
        "SELECT NULL, ''",
    ):
        assert selected(engine, query, plainly=False) == selected(engine, query, plainly=True)
    assert selected(engine, "SELECT id, t, b FROM t ORDER BY id", plainly=False) == rows


@on(*MYSQLS)
def test_a_row_of_several_packets(engine):
    large = "REPEAT('a', 9000000)"
    query = f"SELECT 'x' AS a, 'y' AS b UNION ALL SELECT {large}, {large} UNION ALL SELECT '', NULL"
    table = pa.Table.from_pylist(selected(engine, query, plainly=False))
    assert [len(value or "") for value in table["b"].to_pylist()] == [1, 9_000_000, 0]


@on(*MYSQLS)
def test_an_error_after_some_rows_is_raised(engine):
    execute(engine, "CREATE TABLE t (n BIGINT PRIMARY KEY)", "INSERT INTO t VALUES (0), (1), (2)")
    with pytest.raises(sa.exc.DBAPIError, match="out of range"):
        selected(engine, "SELECT n * 9223372036854775807 FROM t ORDER BY n", plainly=False)


def copied(flow, source):
    return flow(f"""
        datasets:
          t: {{type: sql, connection_url_env: DB_URL, {source}}}
          out: {{type: file, path: out.parquet}}
        flows: {{a: [read: t, write: out]}}
    """)


@on(*MYSQLS)
def test_a_computed_bit_is_right_or_stops_the_run(engine, flow):
    execute(
        engine,
        "CREATE TABLE t (id INT PRIMARY KEY, a BIT(1), m BIT(8), w BIT(64))",
        f"INSERT INTO t VALUES (5, 0, 5, 5), (53, 1, 53, 53), (200, 1, 200, {2**64 - 1})",
        "CREATE VIEW v AS SELECT id, coalesce(m, m) AS x, coalesce(w, w) AS w FROM t",
    )
    assert copied(flow, "table_name: v").status == 0
    assert pq.read_table("out.parquet").schema.types[1:] == [pa.uint64()] * 2
    assert [(row["x"], row["w"]) for row in parquet("out.parquet")] == [
        (5, 5),
        (53, 53),
        (200, 2**64 - 1),
    ]
    for query, wanted in {
        "SELECT m FROM t WHERE id = 53": [53],
        "SELECT min(a) FROM t": [0],
        "SELECT max(m) FROM t": [200],
        "SELECT max(w) FROM t": [2**64 - 1],
        "SELECT coalesce(m, m) FROM t": [5, 53, 200],
        "SELECT m FROM t UNION ALL SELECT m FROM t WHERE id = 5": [5, 53, 200, 5],
    }.items():
        assert copied(flow, f"query: '{query}'").status == 0
        assert pq.read_table("out.parquet")[0].to_pylist() == wanted, query
    unclear = copied(flow, "query: 'SELECT coalesce(m, m) FROM t WHERE id = 5'")
    assert (unclear.status, "AS UNSIGNED" in unclear.err) == (4, True)


@on(*MYSQLS)
def test_a_charset_in_the_url_loses_no_character_in_silence(engine, flow, monkeypatch):
    execute(engine, "CREATE TABLE t (s TEXT) CHARSET utf8mb4", "INSERT INTO t VALUES ('😀')")
    for charset, text in ("utf8", "😀"), ("latin1", "?"):
        url = engine.url.update_query_dict({"charset": charset})
        monkeypatch.setenv("DB_URL", url.render_as_string(hide_password=False))
        result = copied(flow, "table_name: t")
        assert (result.status, parquet("out.parquet")) == (0, [{"s": text}])
        assert ("warning" in result.err) == (text == "?")


@on("mariadb")
def test_text_that_is_not_utf8_is_found_by_its_column(engine, flow):
    execute(engine, "CREATE TABLE t (s TEXT) CHARSET utf8mb4", "INSERT INTO t VALUES (x'eda080')")
    result = copied(flow, "table_name: t")
    assert (result.status, 'column "s" has text that is not UTF-8' in result.err) == (4, True)
