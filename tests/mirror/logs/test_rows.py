"""Changes of rows, on their way to a mirror."""

from pathlib import Path

import pytest
from pyarrow import parquet

from tests.support.lakes import rows_in, write_lake_mirror
from tests.support.logs import EVERY_TARGET, ORDERS, TO_POSTGRES, write_log
from tests.support.mirrors import between, write_mirror


@EVERY_TARGET
def test_every_kind_of_change_arrives(shop, warehouse, catch_up, verify):
    shop.run(*ORDERS, "CREATE TABLE items (a int, b text, n int, PRIMARY KEY (a, b))")
    write_log()
    assert catch_up().loads() == {"items": "whole", "orders": "whole"}
    shop.run(
        "INSERT INTO orders VALUES (4, 40)",
        "UPDATE orders SET total = 11 WHERE id = 1",
        "UPDATE orders SET id = 5 WHERE id = 2",
        "DELETE FROM orders WHERE id = 3",
        "INSERT INTO items VALUES (1, 'a', 1), (1, '', NULL)",
    )
    after = catch_up()
    assert after.loads() == {"items": "log", "orders": "log"}
    counts = [after.tables["orders"][f"rows_{kind}"] for kind in ("read", "written", "deleted")]
    assert (counts, after.err.count("warning")) == ([3, 3, 2], 0)
    assert warehouse.rows("orders") == [(1, 11), (4, 40), (5, 20)]

    shop.run("UPDATE items SET b = 'A' WHERE b = 'a'", "INSERT INTO orders VALUES (6, 60)")
    shop.run("TRUNCATE orders", "INSERT INTO orders VALUES (1, 1), (2, 2)")
    shop.run("DELETE FROM orders WHERE id = 1", "UPDATE orders SET id = 1")
    assert catch_up().loads() == {"items": "log", "orders": "log"}
    assert (warehouse.rows("orders"), warehouse.rows("items")) == ([(1, 2)], shop.rows("items"))
    shop.run("TRUNCATE orders, items")
    catch_up()
    assert warehouse.rows("orders") == warehouse.rows("items") == []
    assert len(shop.slots()) == shop.one("SELECT count(*) FROM pg_publication") == 1
    verify()


def test_cdc_is_all_that_a_mirror_needs_and_can_be_taken_out_again(shop, night, catch_up, verify):
    shop.run(*ORDERS)
    write_mirror("cursor: id")
    night()
    write_log("cursor: id")
    assert catch_up().loads() == {"orders": "whole"}
    shop.run("UPDATE orders SET total = 0")
    assert catch_up().loads() == {"orders": "log"}
    verify()
    shop.run("UPDATE orders SET total = 1")
    write_mirror("cursor: id")
    after = night()
    assert after.loads() == {"orders": "whole"}
    assert f"pg_drop_replication_slot('{shop.slots()[0]}')" in after.err
    verify()


def test_one_table_is_followed_by_its_name(shop, warehouse, flow):
    shop.run(*ORDERS, "CREATE TABLE other (id int PRIMARY KEY)")
    text = """
        datasets:
          shop: {type: sql, connection_url_env: SHOP_URL, table_name: orders, cdc: true}
          copy: {type: sql, connection_url_env: WAREHOUSE_URL, table_name: copy, mode: mirror}
        flows: {f: [read: shop, write: copy]}
    """
    for change in ("SELECT", "DELETE FROM orders WHERE id < 3"):
        shop.run(change)
        assert flow(text, "run", "--until-caught-up").status == 0
    assert (warehouse.rows("copy"), shop.published()) == ([(3, 30)], ["orders"])
    assert flow(text, "verify").status == flow(text, "preview").status == 0


@TO_POSTGRES
def test_odd_names(shop, warehouse, catch_up, verify):
    name, key = '"it\'s ""%s"" :x"', '"old:$1 %"'
    shop.run('CREATE SCHEMA "A b"', f'CREATE TABLE "A b".{name} ({key} text PRIMARY KEY, lsn int)')
    write_log('schema: "A b"', cdc="""{slot: 1st, publication: "It's \\"%s\\", p"}""")
    catch_up()
    shop.run(f"""INSERT INTO "A b".{name} VALUES ('a', 1), ('b', 2)""")
    shop.run(f"""UPDATE "A b".{name} SET {key} = 'c' WHERE lsn = 1""")
    assert list(catch_up().loads().values()) == ["log"]
    assert warehouse.ask(f"TABLE {name}") == [("b", 2), ("c", 1)]
    verify()


@EVERY_TARGET
def test_a_row_that_no_longer_passes_the_steps_goes(shop, warehouse, catch_up, verify):
    shop.run(*ORDERS)
    steps = "where: total > 10, derive: {twice: total * 2}, rename_columns: {id: code}"
    write_log(steps=steps)
    catch_up()
    shop.run("UPDATE orders SET total = 40 - total", "DELETE FROM orders WHERE id = 2")
    assert catch_up().loads() == {"orders": "log"}
    assert warehouse.rows("orders") == [(1, 30, 60)]
    write_log(steps=steps.replace("10", "0"))
    assert "its steps" in catch_up().err
    verify()


def test_a_rejected_row_keeps_its_last_good_version(shop, warehouse, catch_up, verify):
    shop.run(*ORDERS)
    steps = "{id: ok, validate: {rules: [{code: LOW, require: total > 0}]}}"
    write_log(steps=steps, more="  rejects: [from: ok.rejected, write: bad]")
    catch_up()
    shop.run("UPDATE orders SET total = total - 15", "DELETE FROM orders WHERE id = 3")
    for _ in range(2):
        catch_up()
    assert warehouse.rows("orders") == [(1, 10), (2, 5)]
    assert Path("bad/orders.jsonl").read_text().count("LOW") == 2  # Its code, and its violations.
    verify()


@EVERY_TARGET
def test_a_bad_row_holds_back_all_of_its_transaction(shop, warehouse, catch_up):
    shop.run(*ORDERS, "CREATE TABLE a (LIKE orders INCLUDING ALL)")
    write_log(steps="validate: {rules: [{code: LOW, require: total > 0}]}")
    catch_up()
    before = shop.confirmed()
    shop.run("INSERT INTO a VALUES (1, 1)", "INSERT INTO orders VALUES (4, -1)")
    assert 'table "orders"' in catch_up(status=4).err
    assert (warehouse.rows("a"), shop.confirmed()) == ([], before)
    shop.run("UPDATE orders SET total = 1 WHERE id = 4")
    catch_up()
    assert (warehouse.rows("a"), warehouse.rows("orders")) == ([(1, 1)], shop.rows("orders"))


def test_deleted_rows_can_be_kept(shop, warehouse, catch_up):
    shop.run(*ORDERS)
    write_log(warehouse="deletes: keep")
    catch_up()
    shop.run(
        "DELETE FROM orders WHERE id = 1", "TRUNCATE orders", "INSERT INTO orders VALUES (2, 0)"
    )
    catch_up()
    assert warehouse.rows("orders") == [(1, 10), (2, 0), (3, 30)]


@pytest.mark.parametrize("deletes_missing", [False, True])
def test_an_upsert_deletes_only_the_keys_that_the_log_names(
    shop, warehouse, catch_up, deletes_missing
):
    shop.run(*ORDERS)
    write_log(mode="upsert", warehouse=f"delete_missing: {deletes_missing}")
    catch_up()
    shop.run("DELETE FROM orders WHERE id = 1", "UPDATE orders SET total = 0 WHERE id = 2")
    catch_up()
    assert warehouse.rows("orders") == [(2, 0), (3, 30)]
    shop.run("TRUNCATE orders")
    assert ("was truncated" in catch_up().err) != deletes_missing
    assert len(warehouse.rows("orders")) == (0 if deletes_missing else 2)


@pytest.mark.parametrize("harm", ["DELETE FROM orders", "DROP TABLE orders"])
def test_a_mirror_that_has_lost_its_rows_gets_them_back(shop, warehouse, catch_up, verify, harm):
    shop.run(*ORDERS)
    write_log()
    catch_up()
    warehouse.run(harm)
    assert catch_up().loads() == {"orders": "whole"}
    verify()


def test_a_mirror_that_cannot_merge_is_loaded_whole(shop, flow):
    shop.run(*ORDERS)
    text = """
        datasets:
          shop: {type: sql, connection_url_env: SHOP_URL, tables: ["*"], cdc: true}
          lake: {type: file, path: "${table}.parquet", mode: mirror}
        flows: {f: [read: shop, write: lake]}
    """
    for change in ("SELECT", "DELETE FROM orders WHERE id < 3"):
        shop.run(change)
        result = flow(text, "run", "--until-caught-up")
        assert (result.status, "can only be replaced" in result.err) == (0, True)
    assert parquet.read_table("orders.parquet").to_pylist() == [{"id": 3, "total": 30}]
    assert shop.slots() == []  # It has no use for one between runs.


def test_a_step_that_loses_the_key_gets_all_rows(shop, warehouse, catch_up, verify):
    shop.run(*ORDERS)
    write_log(steps="select_columns: [total]")
    catch_up()
    assert catch_up().loads() == {"orders": "log"}
    shop.run("DELETE FROM orders WHERE id = 1")
    assert catch_up().loads() == {"orders": "whole"}
    verify()


def test_verify_passes_over_metadata(shop, warehouse, catch_up, verify):
    shop.run(*ORDERS)
    write_log("metadata: {at: committed_at, op: operation}")
    catch_up()
    shop.run("UPDATE orders SET total = 0 WHERE id = 1")
    catch_up()
    assert warehouse.rows("orders", "id, op") == [(1, "update"), (2, "snapshot"), (3, "snapshot")]
    verify()
    warehouse.run("UPDATE orders SET total = 5")
    verify(status=4)


def test_an_excluded_column_goes_nowhere(shop, warehouse, catch_up):
    shop.run(*ORDERS)
    write_log("exclude_columns: [total]")
    catch_up()
    shop.run("INSERT INTO orders VALUES (4, 40)")
    assert (catch_up().loads(), warehouse.rows("orders")[-1]) == ({"orders": "log"}, (4,))
    write_log()
    catch_up()
    assert warehouse.rows("orders") == shop.rows("orders")


@between(("postgres", "sqlite"), ("postgres", "postgres"))
def test_a_large_transaction_of_interleaved_tables(shop, warehouse, catch_up, verify):
    shop.run(*(f"CREATE TABLE {name} (id int PRIMARY KEY, pad text)" for name in "ab"))
    write_log()
    catch_up()
    shop.run("""
        DO $$ BEGIN FOR n IN 1..12000 LOOP
            INSERT INTO a VALUES (n, repeat('x', 1500)); INSERT INTO b VALUES (n, 'b');
            UPDATE a SET id = -id WHERE id = n - 5000; DELETE FROM b WHERE id = n / 2;
        END LOOP; END $$
    """)
    assert catch_up().loads() == {"a": "log", "b": "log"}
    verify()


def test_every_kind_of_change_reaches_a_delta_table(shop, catch_up, verify):
    shop.run(
        "CREATE TABLE t (id int PRIMARY KEY, s text)", "INSERT INTO t VALUES (1, 'a'), (2, 'b')"
    )
    write_lake_mirror("cdc: true", tables="[t]")
    catch_up()
    nights = {
        "UPDATE t SET id = 3 WHERE id = 1; DELETE FROM t WHERE id = 2": [(3, "a")],
        "INSERT INTO t VALUES (4, 'd'); UPDATE t SET s = 'e'": [(3, "e"), (4, "e")],
        "INSERT INTO t VALUES (5); TRUNCATE t; INSERT INTO t VALUES (6, 'f')": [(6, "f")],
    }
    for changes, expected in nights.items():
        shop.run(changes)
        assert (catch_up().tables["t"]["load"], rows_in("lake/t")) == ("log", expected)
    verify()
