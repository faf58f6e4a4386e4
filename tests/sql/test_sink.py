import logging
from datetime import date, datetime, time
from decimal import Decimal
from unittest.mock import Mock

import pyarrow as pa
import pytest
import sqlalchemy as sa
from etlrelay.sinks import SqlSink
from etlrelay.sources import SqlSource

from etlrelay.core import Batch
from etlrelay.pipeline import Pipeline
from tests.support.databases import on
from tests.support.doubles import batch
from tests.support.servers import execute


@pytest.fixture
def sink(engine):
    execute(
        engine, "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, kind VARCHAR(9) DEFAULT 'new')"
    )
    return SqlSink(engine=engine, table_name="t")


def test_rows_are_appended_by_name_with_defaults_for_the_rest(sink, engine):
    pool = engine.pool
    sink.write([batch(name=["a", None], id=[1, 2])])
    sink.write([batch(id=[3])])
    assert (engine.pool, pool.checkedout()) == (pool, 0)
    rows = execute(engine, "SELECT * FROM t ORDER BY id")
    assert rows == [(1, "a", "new"), (2, None, "new"), (3, None, "new")]


def test_a_failed_batch_is_rolled_back_whole_and_earlier_ones_stay(sink, engine):
    with pytest.raises(sa.exc.IntegrityError):
        sink.write([batch(id=[1]), batch(id=[*range(2, 10_005), 1]), batch(id=[-1])])
    assert execute(engine, "SELECT id FROM t") == [(1,)]


def test_empty_batches_do_not_touch_the_database():
    engine = Mock()
    SqlSink(engine, "t").write([batch(unknown=pa.array([], pa.int64()))])
    assert engine.mock_calls == []


def test_an_empty_chunk_inserts_no_row_of_defaults(sink, engine):
    sink.write([batch(id=pa.chunked_array([[], [1], []], pa.int64()))])
    assert execute(engine, "SELECT id FROM t") == [(1,)]


def test_unknown_and_repeated_columns_are_value_errors(sink, engine):
    with pytest.raises(ValueError, match='"nme"; did you mean "name"'):
        sink.write([batch(id=[1], nme=["a"])])
    with pytest.raises(ValueError, match="duplicate"):
        sink.write([Batch(pa.table([[1], [2]], names=["id", "id"]))])
    assert execute(engine, "SELECT id FROM t") == []


def test_a_missing_table_is_not_created(sink, engine):
    with pytest.raises(sa.exc.NoSuchTableError, match='did you mean "t"'):
        SqlSink(engine, "tt").write([batch(id=[1])])
    assert sa.inspect(engine).get_table_names() == ["t"]


def test_the_schema_is_used(sink, engine):
    SqlSink(engine, "t", schema=sa.inspect(engine).default_schema_name).write([batch(id=[1])])
    with pytest.raises(sa.exc.SQLAlchemyError):
        SqlSink(engine, "t", schema="elsewhere").write([batch(id=[2])])
    assert execute(engine, "SELECT id FROM t") == [(1,)]


def test_names_stay_text(engine):
    names = ["order", 'a"b', "50%", "x:y", "a b", "a_b", "Mass (g)", "c1"]
    columns = (sa.Column(name, sa.Integer) for name in names)
    table = sa.Table("t; DROP TABLE t", sa.MetaData(), *columns)
    table.create(engine)
    SqlSink(engine, table.name).write([batch(**{name: [n] for n, name in enumerate(names)})])
    with engine.connect() as connection:
        assert connection.execute(table.select()).all() == [tuple(range(len(names)))]


def test_one_database_can_be_source_and_sink_and_the_logs_hold_nothing_of_it(sink, engine, caplog):
    caplog.set_level(logging.DEBUG, "etlrelay")
    sink.write([batch(id=[1, 2, 3], name=["s3cr3t"] * 3)])
    query = "SELECT id + 10 AS id, name FROM t WHERE name = :name"
    Pipeline(SqlSource(engine, query, parameters={"name": "s3cr3t"}, batch_size=1), [], sink).run()
    assert execute(engine, "SELECT sum(id) FROM t") == [(42,)]
    assert "etlrelay.sinks.sql" in caplog.text
    assert not any(word in caplog.text for word in ("s3cr3t", "SELECT", "://"))


def test_a_failure_says_how_many_rows_stay(sink, caplog):
    with pytest.raises(sa.exc.IntegrityError):
        sink.write([batch(id=[1, 2]), batch(id=[1])])
    assert "keeps the 2 rows committed" in caplog.text


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("declared", "value", "stored"),
    [
        ("NUMERIC", 2**53 + 1, 2**53 + 1),
        ("UUID", "abc", "abc"),
        ("JSON", '{"a":1}', '{"a":1}'),
        ("JSON", [1], "[1]"),
        ("DATE", "2026-01-02", "2026-01-02"),
        ("DATE", datetime(2026, 1, 2), "2026-01-02"),
        ("DATETIME", datetime(2026, 1, 2, 3), "2026-01-02 03:00:00.000000"),
        ("TEXT", time(12, 30), "12:30:00.000000"),
        ("TEXT", Decimal("1.10"), "1.10"),
    ],
)
def test_sqlite_gets_values_unchanged_whatever_the_column_is_declared_as(
    engine, declared, value, stored
):
    execute(engine, f"CREATE TABLE v (v {declared})")
    SqlSink(engine, "v").write([batch(v=[value])])
    assert execute(engine, "SELECT v FROM v") == [(stored,)]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_time_of_day_is_not_dropped(engine):
    execute(engine, "CREATE TABLE v (v DATE)")
    with pytest.raises(ValueError, match="times of day"):
        SqlSink(engine, "v").write([batch(v=[datetime(2026, 1, 2, 3)])])


@on("postgres")
def test_postgresql_is_loaded_with_copy_and_other_values_by_its_own_rules(engine):
    execute(engine, "CREATE TABLE v (n int, j json, how text DEFAULT left(current_query(), 4))")
    SqlSink(engine, "v").write([batch(n=[1]), batch(n=[2.0]), batch(n=[3], j=[{"a": 1}])])
    found = execute(engine, "SELECT * FROM v")
    assert found == [(1, None, "COPY"), (2, None, "COPY"), (3, {"a": 1}, "INSE")]


def test_a_batch_of_plain_values_arrives_exactly(engine):
    declared = "n DECIMAL(12,6), s TEXT, day DATE, ok BOOLEAN, f DOUBLE PRECISION"
    execute(engine, f"CREATE TABLE v ({declared})")
    row = {"n": Decimal("81.654329"), "s": "\\.'\n%s", "day": date(1, 2, 3), "ok": True, "f": 0.5}
    SqlSink(engine, "v").write([Batch(pa.Table.from_pylist([row]))])
    with engine.connect() as connection:
        table = sa.Table("v", sa.MetaData(), autoload_with=connection)
        assert connection.execute(table.select()).one()._asdict() == row
