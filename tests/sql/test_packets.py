"""MySQL's rows, taken apart by Arrow, are those that PyMySQL gives."""

import random

import pyarrow as pa
import pytest
import sqlalchemy as sa

from etlrelay_sql.dialects import dialect_for
from tests.support.databases import MYSQLS, on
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
