"""A database that is mirrored to Delta tables."""

from decimal import Decimal

import pytest

from tests.support.lakes import lake, rows_in, write_lake_mirror
from tests.support.mirrors import between


@pytest.fixture(autouse=True)
def _orders(shop):
    shop.run(
        "CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9), price DECIMAL(6,2), v INT)",
        "INSERT INTO t VALUES (1, 'a', 1.5, 1), (2, 'b', 2, 1), (3, 'c', NULL, 2)",
        "CREATE TABLE log (line TEXT)",
        "INSERT INTO log VALUES ('x'), ('x')",
    )


@between(("sqlite", "sqlite"), ("postgres", "sqlite"))
def test_changes_are_merged_and_verified(shop, night):
    write_lake_mirror("cursor: v")
    night()
    shop.run("UPDATE t SET s = 'new', v = 3 WHERE id = 1", "DELETE FROM t WHERE id = 2")
    assert night().tables["t"]["load"] == "incremental"
    assert rows_in("lake/t") == [(1, "new", Decimal("1.5"), 3), (3, "c", None, 2)]
    night(command="verify")
    lake("lake/t").update({"s": "'by hand'"}, predicate="id = 3")
    night(command="verify", status=4)


def test_a_row_that_changed_behind_the_cursor_is_found(shop, night):
    write_lake_mirror("cursor: v")
    night()
    shop.run("INSERT INTO t VALUES (4, 'late', 1, 0)")
    assert night().tables["t"]["load"] == "whole"
    night(command="verify")


@between(("postgres", "sqlite"))
def test_the_columns_follow(shop, night):
    write_lake_mirror("cursor: v")
    night()
    changes = {
        "ADD seen timestamp DEFAULT '2026-01-02'": 'gains column "seen"',
        "ALTER price TYPE numeric(10,4)": 'widens column "price"',
        "ALTER price TYPE text": 'changes column "price"',
        "ADD n numeric DEFAULT 1.5": 'gains column "n"',
        "DROP s": 'keeps column "s"',
    }
    for change, said in changes.items():
        shop.run(f"ALTER TABLE t {change}")
        assert said in night().err
        night(command="verify")
    shop.run("UPDATE t SET n = 12345.678, v = 9 WHERE id = 1")
    assert night().tables["t"]["load"] == "incremental"
    night(command="verify")


def test_a_column_that_is_dropped_keeps_its_values(shop, night):
    write_lake_mirror(tables="[t]")
    night()
    shop.run("ALTER TABLE t DROP s", "DELETE FROM t WHERE id = 2", "INSERT INTO t (id) VALUES (4)")
    assert "and its old values" in night().err
    assert [row[:2] for row in rows_in("lake/t")] == [(1, "a"), (3, "c"), (4, None)]


def test_deleted_rows_can_be_kept(shop, night):
    write_lake_mirror(lake="deletes: keep", tables="[t]")
    night()
    shop.run("DELETE FROM t WHERE id < 3", "UPDATE t SET s = 'new'")
    night()
    assert [row[:2] for row in rows_in("lake/t")] == [(1, "a"), (2, "b"), (3, "new")]


def test_a_change_can_be_refused(shop, night):
    write_lake_mirror(lake="on_schema_change: fail", tables="[t]")
    night()
    shop.run("ALTER TABLE t ADD extra INT")
    assert 'gains column "extra"' in night(status=4).err
    assert lake("lake/t").version() == 0
