"""A mirror follows its source's schema, and other modes can evolve with it."""

from pathlib import Path

import pytest

from tests.support.mirrors import KINDS, SOME_PAIRS, between, write_mirror

INTO_EACH = [("postgres", kind) for kind in KINDS]
AS_TEXT = {"mariadb": "CHAR", "mysql": "CHAR"}


@pytest.fixture(autouse=True)
def _mirrored(shop, night):
    shop.run(
        "CREATE TABLE t (id INT NOT NULL PRIMARY KEY, price DECIMAL(6,2), n INT NOT NULL, v INT)",
        "INSERT INTO t VALUES (1, 1.25, 10, 1), (2, 2.5, 20, 2)",
        "CREATE TABLE other (id INT PRIMARY KEY)",
    )
    write_mirror("cursor: v")
    night()


@between(*SOME_PAIRS)
def test_a_new_column_has_the_sources_values_in_old_rows(shop, warehouse, night):
    shop.run("ALTER TABLE t ADD extra INT NOT NULL DEFAULT 7")
    pending = night("--connect", command="check").tables["t"]
    assert (pending["load"], pending["changes"]) == ("whole", ['warehouse gains column "extra"'])
    assert "extra" not in warehouse.columns("t")
    assert 'gains column "extra"' in night().err
    assert warehouse.rows("t", "id, extra") == [(1, 7), (2, 7)]
    assert "notice" not in night().err


@between(*SOME_PAIRS)
def test_a_wider_type_is_widened_in_place(shop, warehouse, night):
    shop.retype("t", "price", "DECIMAL(10,4)")
    shop.run("INSERT INTO t VALUES (3, 1.2345, 30, 3)")
    after = night()
    assert 'widens column "price"' in after.err
    assert after.tables["t"]["rows_read"] < 3
    prices = [float(price) for _, price in warehouse.rows("t", "id, price")]
    assert prices == [1.25, 2.5, 1.2345]
    assert "notice" not in night().err
    night(command="verify")


@between(*SOME_PAIRS)
def test_another_type_loads_the_table_anew(shop, warehouse, night):
    shop.retype("t", "n", "VARCHAR(9)")
    assert "loaded anew" in night().err
    assert (warehouse.rows("t", "id, n"), warehouse.key("t")) == ([(1, "10"), (2, "20")], ["id"])
    assert warehouse.tables() == ["other", "t"]
    assert night().loads()["t"] == "incremental"


@between(*INTO_EACH)
@pytest.mark.parametrize("key", [["id", "n"], []])
def test_another_key_loads_the_table_anew(shop, warehouse, night, key):
    shop.run(
        "ALTER TABLE t DROP CONSTRAINT t_pkey",
        *["ALTER TABLE t ADD PRIMARY KEY (id, n)"] * bool(key),
        "INSERT INTO t VALUES (1, 0, 11, 0)",
    )
    assert "changes its key" in night().err
    assert (warehouse.key("t"), len(warehouse.rows("t"))) == (key, 3)
    assert "notice" not in night().err


@between(*INTO_EACH)
def test_a_table_that_fails_to_load_anew_keeps_its_old_rows(shop, warehouse, night):
    shop.retype("t", "n", "VARCHAR(9)")
    write_mirror("cursor: v, per_table: {t: {min_rows: 5}}")
    night(status=4)
    assert warehouse.rows("t", "id, n") == [(1, 10), (2, 20)]
    assert warehouse.tables() == ["other", "t"]


@between(*INTO_EACH)
def test_a_table_with_kept_rows_is_not_emptied(shop, warehouse, night):
    shop.retype("t", "n", "VARCHAR(9)")
    write_mirror("cursor: v", "deletes: keep")
    assert "would drop the deleted rows that it keeps" in night(status=4).err
    assert len(warehouse.rows("t")) == 2


@between(("postgres", "postgres"))
def test_a_view_in_the_way_fails_only_its_table(shop, warehouse, night):
    warehouse.run("CREATE VIEW report AS SELECT n FROM t")
    shop.retype("t", "n", "VARCHAR(9)")
    shop.run("INSERT INTO other VALUES (1)")
    after = night(status=4)
    assert 'view report depends on column "n"' in after.tables["t"]["error"]
    assert (warehouse.rows("report"), warehouse.rows("other")) == ([(10,), (20,)], [(1,)])


@between(*SOME_PAIRS)
@pytest.mark.parametrize("cursor", ["cursor: v", ""])
def test_a_lost_column_is_kept_and_null_in_rows_written_since(shop, warehouse, night, cursor):
    write_mirror(cursor)
    shop.run(
        "ALTER TABLE t DROP COLUMN n",
        "UPDATE t SET v = 3 WHERE id = 2",
        "INSERT INTO t VALUES (3, 3, 4)",
    )
    assert 'keeps column "n"' in night().err
    assert warehouse.rows("t", "id, COALESCE(n, -1)") == [(1, 10), (2, -1), (3, -1)]
    night(command="verify")
    shop.run("ALTER TABLE t ADD n INT DEFAULT 5")
    night()
    assert warehouse.rows("t", "id, n") == [(1, 5), (2, 5), (3, 5)]


@between(*SOME_PAIRS)
def test_a_column_that_is_dropped_and_added_between_two_runs(shop, warehouse, night):
    shop.run("ALTER TABLE t DROP COLUMN n", "ALTER TABLE t ADD n INT DEFAULT 5")
    night()
    assert warehouse.rows("t", "id, n") == [(1, 5), (2, 5)]


@between(*INTO_EACH)
def test_a_column_that_may_now_be_null(shop, warehouse, night):
    shop.run("ALTER TABLE t ALTER n DROP NOT NULL", "INSERT INTO t VALUES (3, 3, NULL, 3)")
    assert 'allows nulls in column "n"' in night().err
    assert warehouse.ask("SELECT id FROM t WHERE n IS NULL") == [(3,)]


@between(*INTO_EACH)
def test_what_was_added_to_a_mirror_by_hand_stays(shop, warehouse, night):
    warehouse.run("ALTER TABLE t ADD seen INT DEFAULT 1", "CREATE INDEX by_price ON t (price)")
    shop.retype("t", "price", "DECIMAL(10,4)")
    shop.run("UPDATE t SET v = 3 WHERE id = 1")
    assert "seen" not in night().err
    warehouse.run("UPDATE t SET seen = 5")
    night("--full-refresh")
    assert warehouse.rows("t", "id, seen") == [(1, 5), (2, 5)]
    warehouse.run("DROP INDEX by_price" + " ON t" * (warehouse.kind in AS_TEXT))


def test_tables_come_and_go(shop, warehouse, night):
    shop.run("DROP TABLE t", "CREATE TABLE new (a INT NOT NULL, b INT, PRIMARY KEY (b))")
    after = night()
    assert 'table "t" is no longer read' in after.err
    assert "(table new): it is created" in after.err
    assert (len(warehouse.rows("t")), warehouse.key("new")) == (2, ["b"])


@pytest.mark.parametrize(
    "change", ["ALTER TABLE t ADD extra INT", "ALTER TABLE t DROP COLUMN price"]
)
def test_on_schema_change_fail_stops_that_table(shop, warehouse, night, change):
    write_mirror("cursor: v", "on_schema_change: fail")
    shop.run(change, "DELETE FROM t", "INSERT INTO other VALUES (1)")
    assert "on_schema_change is fail" in night(status=4).tables["t"]["error"]
    assert (len(warehouse.rows("t")), warehouse.rows("other")) == (2, [(1,)])


@between(*INTO_EACH)
@pytest.mark.parametrize("mode", ["append", "upsert", "replace"])
def test_other_modes_can_evolve(shop, warehouse, night, mode):
    warehouse.run(
        "DROP TABLE t",
        "CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(6,2) NOT NULL DEFAULT 9, n INT, v INT)",
    )
    shop.retype("t", "price", "DECIMAL(10,4)")
    shop.run("ALTER TABLE t ADD extra INT DEFAULT 7", "UPDATE t SET price = 1.2345")
    write_mirror(tables="[t]", mode=mode)
    night(status=4)
    write_mirror(warehouse="on_schema_change: evolve", tables="[t]", mode=mode)
    assert 'widens column "price"' in night().err
    assert [(float(price), n) for price, n in warehouse.rows("t", "price, extra")] == [
        (1.2345, 7)
    ] * 2
    price = warehouse.columns("t")["price"]
    assert (price["nullable"], "9" in price["default"]) == (False, True)


@between(("sqlite", "postgres"))
def test_a_missing_schema_is_created_by_whichever_table_is_first(shop, warehouse, night):
    shop.run(*(f"CREATE TABLE racer{number} (x INT)" for number in range(4)))
    for number in range(6):
        write_mirror(warehouse=f"schema: raw{number}")
        night("--jobs", "6")
        assert warehouse.ask(f"SELECT id FROM raw{number}.t") == [(1,), (2,)]


@between(("sqlite", "postgres"), ("sqlite", "mysql"))
def test_a_column_with_no_type_follows_its_values(shop, warehouse, night):
    shop.run("CREATE TABLE open (id INTEGER PRIMARY KEY, x, v INT)")
    for number, value in enumerate(["NULL", "1", "1.5", "'one'", "2"]):
        shop.run(f"INSERT INTO open VALUES ({number}, {value}, {number})")
        night()
        night(command="verify")
    assert len(warehouse.rows("open")) == 5


def test_an_excluded_column_is_not_copied(shop, warehouse, night):
    shop.run("CREATE TABLE users (id INT PRIMARY KEY, password_hash TEXT, Token TEXT)")
    write_mirror("exclude_columns: [token], per_table: {users: {exclude_columns: [pasword_hash]}}")
    assert 'did you mean "password_hash"' in night(status=4).err
    Path("p.yaml").write_text(Path("p.yaml").read_text().replace("pasword", "password"))
    night()
    assert list(warehouse.columns("users")) == ["id"]
    write_mirror("exclude_columns: [token, pasword_hash]")
    said = night().err
    assert ('no table has a column "pasword_hash"' in said, 'a column "token"' in said) == (
        True,
        False,
    )
