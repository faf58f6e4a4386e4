"""The command `verify`."""

import pytest

from etlrelay_flow.running import comparing
from tests.support.mirrors import EVERY_PAIR, between, write_mirror

COLUMNS = {
    "sqlite": "b BOOLEAN, f REAL, d DECIMAL(9,3), at TIMESTAMP, j JSON, raw BLOB",
    "duckdb": 'b boolean, f real, d numeric(9,3), "at" timestamptz, j json, raw blob',
    "postgres": "b boolean, f real, d numeric(9,3), at timestamptz, j json, raw bytea",
    "mariadb": "b boolean, f float, d decimal(9,3), at datetime(6), j json, raw blob",
}
COLUMNS["mysql"] = COLUMNS["mariadb"]


@between(*EVERY_PAIR)
def test_equal_values_are_equal_in_any_database_and_no_others_are(shop, warehouse, night):
    raw = "'\\x00ff'" if shop.kind == "postgres" else "x'00ff'"
    raw = "'\\x00\\xFF'" if shop.kind == "duckdb" else raw
    json = """'{"b": [1.50, null], "a": "é"}'"""
    shop.run(f"CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9), day DATE, {COLUMNS[shop.kind]})")
    with shop.engine.begin() as connection:
        connection.exec_driver_sql(
            f"INSERT INTO t VALUES (1, 'a ', '2024-02-29', TRUE, 0.1, 100.5, "
            f"'2024-01-01 10:00:00.25', {json}, {raw})"
        )
    shop.run("INSERT INTO t (id) VALUES (2)")
    write_mirror()
    night()
    assert night(command="verify").tables["t"]["status"] == "equal"
    warehouse.run(
        "UPDATE t SET s = 'a', d = 100.501, f = 0.1000001, b = NULL, j = '{}' WHERE id = 1",
        "UPDATE t SET s = '' WHERE id = 2",
    )
    assert night(command="verify", status=4).tables["t"]["first"] == [
        {"key": {"id": "1"}, "kind": "changed", "columns": ["s", "b", "f", "d", "j"]},
        {"key": {"id": "2"}, "kind": "changed", "columns": ["s"]},
    ]


@pytest.mark.parametrize("pile", [None, 2000])
def test_equal_counts_do_not_fool_it(shop, warehouse, night, cli, monkeypatch, pile):
    if pile:
        monkeypatch.setattr(comparing, "_PILE_BYTES", pile)
    numbers = "WITH RECURSIVE n (x) AS (SELECT 1 UNION SELECT x + 1 FROM n WHERE x < 500) "
    shop.run(
        "CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT)",
        f"INSERT INTO t {numbers} SELECT x, x, 'b' FROM n",
        "CREATE TABLE log (line TEXT)",
        "INSERT INTO log VALUES ('x'), ('x'), ('y')",
    )
    write_mirror()
    night()
    warehouse.run(
        "UPDATE t SET id = 1000 WHERE id = 100",
        "UPDATE t SET a = 19 - id WHERE id IN (9, 10)",
        "UPDATE t SET a = '20b', b = '' WHERE id = 20",
        "UPDATE log SET line = 'y' WHERE rowid = 1",
    )
    found = night(command="verify", status=4).tables
    assert [
        found["t"][n] for n in ("rows_source", "rows_mirror", "missing", "extra", "changed")
    ] == [*(500, 500, 1, 1, 3)]
    assert [one["key"]["id"] for one in found["t"]["first"]] == ["9", "10", "20", "100", "1000"]
    assert (found["log"]["missing"], found["log"]["extra"]) == (1, 1)
    assert 'changed in a, b: id="20"' in cli("verify", "p.yaml").err
    night("--full-refresh")
    night(command="verify")


def test_a_mirror_that_is_missing_or_lacks_a_column_differs(shop, warehouse, night):
    shop.run("CREATE TABLE a (x INT)")
    write_mirror()
    night()
    shop.run("ALTER TABLE a ADD y INT", "CREATE TABLE b (x INT)")
    found = night(command="verify", status=4).tables
    assert [one["reason"] for one in found.values()] == [
        *('the mirror has no column "y"', "the mirror does not exist")
    ]
    assert warehouse.tables() == ["a"]


def test_sensitive_keys_are_not_shown(shop, night):
    shop.run("CREATE TABLE t (email TEXT PRIMARY KEY)")
    write_mirror("contract: C", more="contracts: {C: {email: {type: text, sensitive: true}}}")
    night()
    shop.run("INSERT INTO t VALUES ('ada@example.org')")
    found = night(command="verify", status=4)
    assert "ada" not in found.err + str(found.tables)


def test_a_pipeline_with_no_mirror_is_not_called_equal(shop, night):
    shop.run("CREATE TABLE t (x INT)")
    write_mirror(mode="replace")
    assert "nothing to verify" in night(command="verify", status=3).err
