import sqlite3
from decimal import Decimal
from unittest.mock import Mock

import pyarrow as pa
import pytest
import sqlalchemy as sa
from etlrelay.sources import SqlSource

from tests.support.doubles import joined
from tests.support.servers import execute

ROWS = [(1, None, None), (2, None, None), (3, "x", 1.5), (4, "", None)]


@pytest.fixture(autouse=True)
def _table(engine):
    execute(
        engine,
        "CREATE TABLE t (id INTEGER, name TEXT, price DOUBLE PRECISION)",
        "INSERT INTO t VALUES (1, NULL, NULL), (2, NULL, NULL), (3, 'x', 1.5), (4, '', NULL)",
    )


def test_the_result_is_one_batch_and_the_engine_is_only_borrowed(engine):
    pool = engine.pool
    [only] = SqlSource(engine=engine, query="SELECT * FROM t ORDER BY id").read()
    assert [tuple(row.values()) for row in only.table.to_pylist()] == ROWS
    assert (engine.pool, pool.checkedout(), pool.checkedin()) == (pool, 0, 1)


@pytest.mark.parametrize("size", [None, 2])
def test_parameters_are_bound_and_no_rows_give_no_batch(engine, size):
    def names(name):
        query = "SELECT name FROM t WHERE name = :name"
        source = SqlSource(engine, query, parameters={"name": name}, batch_size=size)
        return [one.table["name"].to_pylist() for one in source.read()]

    assert (names("x"), names("' OR '1' = '1")) == ([["x"]], [])


@pytest.mark.parametrize("size", [1, 2, 3, 9])
def test_batches_have_the_types_of_the_whole_result_and_hold_no_connection(engine, size):
    query = "SELECT * FROM t ORDER BY id"
    batches = iter(SqlSource(engine, query, batch_size=size).read())
    first = next(batches)
    assert (first.table.num_rows, engine.pool.checkedout()) == (min(size, 4), 0)
    assert joined([first, *batches]) == joined(SqlSource(engine, query).read())


def test_numbers_that_widen_in_a_later_batch(engine):
    query = "SELECT 1 AS n UNION ALL SELECT 1.5 UNION ALL SELECT 1234.125 ORDER BY 1"
    values = joined(SqlSource(engine, query, batch_size=1).read())["n"].to_pylist()
    assert values == [1, Decimal("1.5"), Decimal("1234.125")]


@pytest.mark.parametrize("size", [None, 2])
@pytest.mark.parametrize(
    ("query", "error"),
    [
        ("SELECT id, id FROM t", ValueError),
        ("SELECT id, id FROM t WHERE id < 0", ValueError),
        ("SELECT * FROM nowhere", sa.exc.DBAPIError),
        ("SELEC 1", sa.exc.DBAPIError),
    ],
)
def test_failures_give_the_connection_back(engine, query, error, size):
    with pytest.raises(error):
        list(SqlSource(engine, query, batch_size=size).read())
    assert engine.pool.checkedout() == 0


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_column_of_mixed_values_is_named(engine, size):
    with pytest.raises(pa.ArrowInvalid, match=r'column "n" .* CAST'):
        list(SqlSource(engine, "SELECT 1 AS n UNION ALL SELECT 'n/a'", batch_size=size).read())


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize("database_url", ["mariadb", "mysql"], indirect=True)
def test_unsigned_integers(engine, size):
    execute(
        engine, "CREATE TABLE u (n BIGINT UNSIGNED)", f"INSERT INTO u VALUES (1), ({2**64 - 1})"
    )
    table = joined(SqlSource(engine, "SELECT n FROM u", batch_size=size).read())
    assert table["n"].to_pylist() == [1, 2**64 - 1]


@pytest.mark.parametrize("level", [None, "AUTOCOMMIT"])
@pytest.mark.parametrize(
    "query",
    [
        "DROP TABLE t",
        "DELETE FROM t RETURNING id",
        "TRUNCATE TABLE t",
        "CREATE TABLE other (id INTEGER)",
        "WITH gone AS (DELETE FROM t RETURNING id) SELECT * FROM gone",
        "COMMIT; DROP TABLE t",
        "SELECT 1; COMMIT; DROP TABLE t; COMMIT",
        "SET STATEMENT tx_read_only = 0 FOR DROP TABLE t",
        "/* copy */ VACUUM INTO 'copy.db'",
        "PRAGMA journal_mode(wal)",
        "ATTACH 'copy.db' AS other",
    ],
)
def test_a_source_cannot_write_and_leaves_its_connection_as_it_was(
    database_url, query, level, folder
):
    if level and database_url.startswith("duckdb"):
        pytest.skip("its driver has no autocommit")
    engine = sa.create_engine(database_url, isolation_level=level, pool_size=1, max_overflow=0)
    with pytest.raises(sa.exc.SQLAlchemyError):
        list(SqlSource(engine, query).read())
    assert len(SqlSource(engine, "SELECT * FROM t").read()[0].table) == 4
    with engine.connect() as connection:
        connection.exec_driver_sql("DELETE FROM t WHERE id = 1")
    assert execute(engine, "SELECT count(*) FROM t") == [(3 if level else 4,)]
    assert (sa.inspect(engine).get_table_names(), list(folder.iterdir())) == (["t"], [])
    engine.dispose()


def test_semicolons_in_text_and_comments_are_not_statements(engine):
    query = "-- a; b\nSELECT 'x; set' AS s /* c; d */;\n"
    assert joined(SqlSource(engine, query).read()).to_pydict() == {"s": ["x; set"]}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_missing_sqlite_file_is_not_created(folder):
    with pytest.raises(sa.exc.OperationalError, match="does not exist"):
        SqlSource(sa.create_engine("sqlite:///typo.db"), "SELECT 1").read()
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_engines_of_the_users_own_making(folder):
    engine = sa.create_engine("sqlite:///label.db", creator=lambda: sqlite3.connect(":memory:"))
    assert joined(SqlSource(engine, "SELECT 1 AS n").read()).to_pydict() == {"n": [1]}
    engine.dispose()
    with pytest.raises(OSError, match="mine"):
        SqlSource(Mock(sa.Engine, connect=Mock(side_effect=OSError("mine"))), "SELECT 1").read()


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
@pytest.mark.parametrize("size", [None, 1])
def test_copy_gives_what_the_driver_would(engine, size):
    query = """
        SELECT 1::int2 AS n, 1.1::real AS r, 1.5::numeric(2,1) AS d, true AS b, 'x'::char(2) AS c,
               '\\xff'::bytea AS y, now()::date AS day, to_timestamp(0) AS at, :text AS p,
               '5%' AS s, current_query() LIKE 'COPY%' AS copied
    """
    bulk, plain = (
        joined(SqlSource(engine, query, parameters={"text": "'", **more}, batch_size=size).read())
        for more in ({}, {"unplain": 1.5})
    )
    assert (bulk["copied"].to_pylist(), plain["copied"].to_pylist()) == ([True], [False])
    assert bulk.drop_columns("copied") == plain.drop_columns("copied")
