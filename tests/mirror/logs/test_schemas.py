"""What the log has no word of: DDL, new tables and partitions."""

import pytest

from tests.support.logs import EVERY_TARGET, ORDERS, TO_POSTGRES, write_log

ALTER = "ALTER TABLE orders"
SWAP = f"{ALTER} RENAME total TO x; {ALTER} RENAME code TO total; {ALTER} RENAME x TO code"


@TO_POSTGRES
@pytest.mark.parametrize(
    ("change", "load"),
    [
        (f"{ALTER} ADD note text DEFAULT 'old'", "whole"),
        (f"{ALTER} ALTER total TYPE bigint", "whole"),
        (f"{ALTER} ALTER total TYPE int USING total * 100", "whole"),
        (f"{ALTER} RENAME total TO x; UPDATE orders SET x = 7; {ALTER} RENAME x TO total", "whole"),
        (f"{ALTER} DROP code; {ALTER} ADD code varchar(3)", "whole"),
        (f"{ALTER} DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, total)", "whole"),
        ("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'", "whole"),
        ("ALTER TYPE pair ADD ATTRIBUTE more int", "whole"),
        ("ALTER TYPE deep RENAME VALUE 'a' TO 'b'", "whole"),
        (f"{SWAP}; UPDATE orders SET id = id; {SWAP}", "whole"),
        (f"{ALTER} RENAME TO n; CREATE TABLE orders (LIKE n INCLUDING ALL); DROP TABLE n", "whole"),
        (f"{ALTER} ALTER code TYPE varchar(9); UPDATE orders SET code = 'longer'", "log"),
        (f"{ALTER} ALTER total DROP NOT NULL; UPDATE orders SET total = NULL", "log"),
        (f"{ALTER} DROP code", "log"),
        ("ALTER TYPE mood ADD VALUE 'bad'", "log"),
        ("CLUSTER orders USING orders_pkey", "log"),
    ],
)  # fmt: skip
def test_the_mirror_follows_ddl_between_two_changes(shop, catch_up, verify, change, load):
    shop.run(*ORDERS, "CREATE TYPE mood AS ENUM ('ok')", "CREATE TABLE other (id int PRIMARY KEY)")
    shop.run(f"{ALTER} ADD code varchar(3) DEFAULT 'a', ADD mood mood DEFAULT 'ok'")
    shop.run("CREATE TYPE deep AS ENUM ('a')", "CREATE TYPE pair AS (first deep[])")
    shop.run(f"{ALTER} ADD pair pair DEFAULT '({{a}})'")
    shop.run("CLUSTER orders USING orders_pkey")  # The first one alters those three columns.
    write_log()
    catch_up()
    shop.run("UPDATE orders SET total = 11 WHERE id = 1", "INSERT INTO other VALUES (1)")
    shop.run(change)
    shop.run("INSERT INTO orders VALUES (4, 40)")
    assert catch_up().loads() == {"orders": load, "other": "log"}
    verify()
    shop.run("DELETE FROM orders WHERE id = 4")
    assert catch_up().loads() == {"orders": "log", "other": "log"}
    verify()


@EVERY_TARGET
def test_new_and_retyped_tables_reach_every_database(shop, warehouse, catch_up, verify):
    shop.run(*ORDERS, "CREATE TABLE a (id int PRIMARY KEY)", "CREATE TABLE z (id int PRIMARY KEY)")
    write_log()
    catch_up()
    shop.run(f"{ALTER} ALTER total TYPE text", "ALTER TABLE z ADD more int DEFAULT 5")
    shop.run(
        "CREATE TABLE new (id int PRIMARY KEY)", *(f"INSERT INTO {t} VALUES (1)" for t in "az")
    )
    assert catch_up().loads() == {"a": "log", "new": "whole", "orders": "whole", "z": "whole"}
    shop.run("INSERT INTO new VALUES (1)", "DROP TABLE a")
    after = catch_up()
    assert (set(after.loads().values()), '"a" is no longer read' in after.err) == ({"log"}, True)
    assert warehouse.rows("a") == warehouse.rows("new") == [(1,)]
    verify()


@pytest.mark.parametrize("change", ["ADD note text", "DROP total"])
def test_a_table_that_may_not_change_stops_alone_and_loses_nothing(
    shop, warehouse, catch_up, verify, change
):
    shop.run(*ORDERS, "CREATE TABLE other (id int PRIMARY KEY)")
    write_log(warehouse="on_schema_change: fail")
    catch_up()
    shop.run("DELETE FROM orders WHERE id = 1", f"{ALTER} {change}", "INSERT INTO other VALUES (1)")
    for _ in range(2):
        assert catch_up(status=4).tables["orders"]["status"] == "failed"
    assert (len(warehouse.rows("orders")), warehouse.rows("other")) == (3, [(1,)])
    write_log()
    catch_up()
    verify()


def test_one_table_is_loaded_anew_while_the_others_keep_their_place(
    shop, warehouse, catch_up, verify
):
    shop.run(*ORDERS, "CREATE TABLE other (id int PRIMARY KEY)")
    write_log()
    catch_up()
    warehouse.run("UPDATE orders SET total = 0")
    shop.run("INSERT INTO other VALUES (1)", "UPDATE orders SET id = id + 10")
    assert catch_up("--only", "orders", "--full-refresh").loads() == {"orders": "whole"}
    after = catch_up()
    assert after.loads() == {"orders": "log", "other": "log"}
    assert [entry["rows_read"] for entry in after.tables.values()] == [0, 1]
    verify()


def test_a_table_that_was_left_out_for_a_while_is_loaded_anew(shop, catch_up, verify):
    shop.run(*ORDERS, "CREATE TABLE other (id int PRIMARY KEY)")
    write_log()
    catch_up()
    write_log(tables="[other]")
    catch_up()
    assert shop.published() == ["other"]
    shop.run("DELETE FROM orders WHERE id = 1")
    write_log()
    assert catch_up().loads() == {"orders": "whole", "other": "log"}
    verify()


def test_one_table_can_do_without_the_log(shop, catch_up, verify):
    shop.run(*ORDERS, "CREATE TABLE other (id int PRIMARY KEY)")
    write_log("per_table: {other: {cdc: false}}")
    catch_up()
    assert (catch_up().loads(), shop.published()) == (
        {"orders": "log", "other": "whole"},
        ["orders"],
    )
    verify()


PARTITIONED = (
    "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id)",
    "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)",
    "CREATE TABLE high (v text, id int NOT NULL)",
    "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
    "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c')",
)
NEXT = "FOR VALUES FROM (20) TO (30)"
FILLED = "CREATE TABLE n (LIKE t); INSERT INTO n VALUES (21, 'n')"


@pytest.mark.parametrize(
    ("change", "load"),
    [
        ("UPDATE t SET id = 12 WHERE id = 1; UPDATE t SET id = 1, v = 'z' WHERE id = 12", "log"),
        ("TRUNCATE t", "log"),
        (f"CREATE TABLE n PARTITION OF t {NEXT}; INSERT INTO t VALUES (21, 'n')", "log"),
        (f"{FILLED}; ALTER TABLE t ATTACH PARTITION n {NEXT}", "whole"),
        ("TRUNCATE high", "whole"),
        ("DROP TABLE high", "whole"),
        ("ALTER TABLE t DETACH PARTITION high; ALTER TABLE high RENAME TO gone", "whole"),
        (
            "ALTER TABLE t DETACH PARTITION high; UPDATE high SET v = 'z';"
            "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
            "whole",
        ),
    ],
)
def test_partitions_are_one_table(shop, warehouse, catch_up, change, load):
    shop.run(*PARTITIONED)
    write_log(tables="[t]")
    catch_up()
    shop.run(change, "INSERT INTO t VALUES (3, 'd')")
    assert catch_up().loads() == {"t": load}
    assert warehouse.rows("t") == shop.rows("t")
