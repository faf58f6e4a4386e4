"""Outputs that keep what happened: audit logs, and `scd2`."""

import json
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.logs import AS_CHANGES, EVERY_TARGET, ORDERS, changes, large, write_log

WORK = (
    "UPDATE orders SET total = 11 WHERE id = 1",
    "UPDATE orders SET id = 4 WHERE id = 2",
    "DELETE FROM orders WHERE id = 3",
    "TRUNCATE orders",
    "INSERT INTO orders VALUES (1, 12)",
)
LOGGED = [
    *(("update", 1, 11), ("delete", 2, None), ("insert", 4, 20), ("delete", 3, None)),
    *(("truncate", None, None), ("insert", 1, 12)),
]
SNAPSHOT = [("snapshot", 1, 10), ("snapshot", 2, 20), ("snapshot", 3, 30)]
AUDIT = """
    datasets:
      shop: {type: sql, connection_url_env: SHOP_URL, tables: ["*"], cdc: true,
             metadata: {op: operation, at: committed_at}%s}
      out: %s
    flows: {f: [read: shop, write: out]}
"""


@EVERY_TARGET
def test_a_table_gets_every_change_once(shop, warehouse, catch_up):
    shop.run(*ORDERS)
    write_log(AS_CHANGES, mode="append")
    catch_up()
    shop.run(*WORK)
    for arguments in ([], [], ["--state-dir", "lost"]):
        catch_up(*arguments)
        assert changes(warehouse, "orders", "id, total") == SNAPSHOT + LOGGED


def test_a_folder_gets_them_in_order_under_a_contract(shop, flow):
    shop.run(*ORDERS)
    text = AUDIT % (
        ", contract: Order",
        "{type: file, path: 'log/${table}/', format: jsonl, mode: append}",
    )
    text += "    contracts: {Order: {id: int, total: int}}\n"
    for work in ([], WORK, []):
        for statement in work:
            shop.run(statement)
        result = flow(text, "run", "--until-caught-up")
        assert result.status == 0, result.err
    files = sorted(Path("log/orders").glob("*.jsonl"))
    rows = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert [(row["op"], row["id"], row["total"]) for row in rows] == SNAPSHOT + LOGGED
    times = [datetime.fromisoformat(row["at"]) for row in rows]
    assert (len(files), len(set(times)), sorted(times)) == (2, 6, times)


@pytest.mark.slow
def test_a_topic_gets_the_changes_of_all_tables(shop, flow, new_topic):
    shop.run(*ORDERS, "CREATE TABLE empty (id int PRIMARY KEY)")
    topic = new_topic()
    for work in ([], WORK, []):
        shop.run("SELECT", *work)
        result = flow(AUDIT % ("", topic.dataset()), "run", "--until-caught-up")
        assert result.status == 0, result.err
    assert [(row["op"], row["id"], row["total"]) for row in topic.rows()] == SNAPSHOT + LOGGED


def test_tables_can_share_one_audit_table(shop, warehouse, flow):
    shop.run(*ORDERS, "CREATE TABLE more (LIKE orders INCLUDING ALL)")
    text = AUDIT % ("", "{type: sql, connection_url_env: WAREHOUSE_URL, table_name: audit}")
    for work in (["SELECT"], [*WORK, "INSERT INTO more VALUES (7, 70)"], ["SELECT"]):
        shop.run(*work)
        result = flow(text, "run", "--until-caught-up")
        assert result.status == 0, result.err
    expected = sorted([*SNAPSHOT, *LOGGED, ("insert", 7, 70)], key=repr)
    assert warehouse.rows("audit", "op, id, total") == expected


def test_tables_cannot_share_one_history(shop, flow, warehouse):
    shop.run(*ORDERS, "CREATE TABLE more (LIKE orders INCLUDING ALL)")
    sink = "{type: sql, connection_url_env: WAREHOUSE_URL, table_name: all, mode: scd2}"
    result = flow(AUDIT % ("", sink), "run", "--until-caught-up")
    assert (result.status, "both go to" in result.err, shop.slots()) == (3, True, [])


def write_both():
    write_log(
        AS_CHANGES, steps="select_columns: [id, total]", more="  audit: [read: shop, write: bad]"
    )


def audited():
    rows = map(json.loads, Path("bad/orders.jsonl").read_text().splitlines())
    return [(row["op"], row["id"], row["total"]) for row in rows]


def test_a_mirror_is_loaded_anew_while_the_audit_log_goes_on(shop, warehouse, catch_up, verify):
    shop.run(*ORDERS)
    write_both()
    catch_up()
    shop.run(*WORK)
    assert catch_up("--full-refresh").loads() == {"orders": "whole", "orders+changes": "log"}
    assert (audited(), len(shop.slots())) == (SNAPSHOT + LOGGED, 1)
    verify()
    catch_up("--full-refresh", "--replace")
    assert audited() == [("snapshot", 1, 12)]


def test_an_audit_log_keeps_the_values_of_a_column_that_is_gone(shop, warehouse, catch_up):
    shop.run(*ORDERS)
    write_log(AS_CHANGES, mode="append", warehouse="on_schema_change: evolve")
    catch_up()
    shop.run(
        WORK[0], "ALTER TABLE orders RENAME total TO sum", "UPDATE orders SET sum = 0 WHERE id = 1"
    )
    catch_up()
    found = changes(warehouse, "orders", "total, sum")
    assert found[3:] == [("update", 11, None), ("update", None, 0)]
    shop.run("ALTER TABLE orders ALTER sum TYPE int USING sum + 1")
    assert "the log does not say" in catch_up().err


def test_an_audit_log_never_goes_on_over_a_gap(shop, warehouse, catch_up, cli):
    shop.run(*ORDERS)
    write_log(AS_CHANGES, mode="append")
    catch_up()
    shop.run("DROP TABLE orders", *ORDERS)
    assert "dropped and created again" in catch_up(status=4).err
    assert cli("state", "reset", "p.yaml", "--only", "orders").status == 0
    catch_up()
    assert changes(warehouse, "orders", "id, total") == SNAPSHOT * 2


def test_the_last_changes_of_a_dropped_table_are_warned_of(shop, catch_up):
    shop.run(*ORDERS, "CREATE TABLE other (id int PRIMARY KEY)")
    write_log(mode="append")
    catch_up()
    shop.run(WORK[0])
    shop.run("DROP TABLE orders")
    assert 'table "orders" was dropped before its last changes' in catch_up().err


def versions(warehouse, number):
    found = warehouse.ask(f"SELECT valid_from, valid_to, total FROM orders WHERE id = {number}")
    found.sort(key=lambda row: row[0])
    return (
        [row[2] for row in found],
        [a[1] == b[0] for a, b in pairwise(found)],
        found[-1][1] is None,
    )


@EVERY_TARGET
@pytest.mark.parametrize("steps", ["", "where: total < 100"])
def test_scd2_has_a_version_for_each_commit(shop, warehouse, catch_up, steps):
    shop.run(*ORDERS)
    write_log(mode="scd2", steps=steps)
    catch_up()
    for total in (11, 12, 12):
        shop.run(*(f"UPDATE orders SET total = {value} WHERE id = 1" for value in (99, total)))
    shop.run("DELETE FROM orders WHERE id = 2")
    shop.run("INSERT INTO orders VALUES (2, 21)", "UPDATE orders SET id = 4 WHERE id = 3")
    for _ in range(2):
        catch_up()
        assert versions(warehouse, 1) == ([10, 11, 12], [True, True], True)
    assert versions(warehouse, 2) == ([20, 21], [False], True)
    assert (versions(warehouse, 3), versions(warehouse, 4)) == (([30], [], False), ([30], [], True))

    shop.run("UPDATE orders SET total = 0", "TRUNCATE orders", "INSERT INTO orders VALUES (1, 12)")
    catch_up()
    assert versions(warehouse, 1) == ([10, 11, 12], [True, True], True)
    assert versions(warehouse, 2) == ([20, 21], [False], False)
    shop.run("UPDATE orders SET id = 5")
    catch_up("--full-refresh")
    assert warehouse.ask("SELECT id FROM orders WHERE valid_to IS NULL") == [(5,)]


def test_scd2_never_has_a_version_without_its_large_value(shop, warehouse, catch_up):
    shop.run(*ORDERS, "ALTER TABLE orders ADD body text", f"UPDATE orders SET body = {large(1)}")
    write_log(mode="scd2")
    catch_up()
    shop.run("UPDATE orders SET total = 0")
    shop.run("DELETE FROM orders WHERE id = 1")
    assert "is not kept" in catch_up().err
    assert (versions(warehouse, 1)[0], versions(warehouse, 2)[0]) == ([10], [20, 0])
    assert set(warehouse.rows("orders", "length(body)")) == {(4800,)}


def test_scd2_keeps_its_versions_when_a_column_is_added(shop, warehouse, catch_up):
    shop.run(*ORDERS)
    write_log(mode="scd2", warehouse="on_schema_change: evolve")
    catch_up()
    shop.run(WORK[0])
    shop.run(
        "ALTER TABLE orders ADD note text DEFAULT 'old'",
        "UPDATE orders SET total = 12 WHERE id = 1",
    )
    assert "warning" not in catch_up().err
    assert versions(warehouse, 1) == ([10, 11, 12], [True, True], True)
    assert warehouse.ask("SELECT DISTINCT note FROM orders WHERE valid_to IS NULL") == [("old",)]
    shop.run(WORK[0], "ALTER TABLE orders ALTER total TYPE int USING 0")
    assert "are not kept" in catch_up().err


def test_two_versions_of_a_row_are_not_duplicates(shop, warehouse, flow):
    shop.run(*ORDERS)
    text = """
        contracts: {Order: {id: {type: int, unique: true}, total: int}}
        datasets:
          shop: {type: sql, connection_url_env: SHOP_URL, table_name: orders, cdc: true,
                 contract: Order}
          out: {type: sql, connection_url_env: WAREHOUSE_URL, table_name: orders, mode: scd2,
                contract: Order}
        flows: {f: [read: shop, write: out]}
    """
    for totals in ([], [11, 12]):
        for total in totals:
            shop.run(f"UPDATE orders SET total = {total} WHERE id = 1")
        result = flow(text, "run", "--until-caught-up")
        assert result.status == 0, result.err
    assert versions(warehouse, 1)[0] == [10, 11, 12]


def test_scd2_warns_when_a_load_skips_versions(shop, warehouse, catch_up):
    shop.run(*ORDERS)
    write_log(mode="scd2")
    catch_up()
    shop.run(WORK[0])
    shop.run("UPDATE orders SET total = 12 WHERE id = 1")
    write_log(mode="scd2", warehouse="key: [id, total]")
    assert "are not kept" in catch_up().err
    assert versions(warehouse, 1)[0] == [10, 12]
