"""After each run a mirror has the rows of its source."""

from pathlib import Path

import pytest

from tests.support.flows import jsonl
from tests.support.mirrors import EVERY_PAIR, KINDS, SOME_PAIRS, between, write_mirror

ORDERS = (
    "CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(20), v INT NOT NULL)",
    "INSERT INTO orders VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)",
)
pytestmark = pytest.mark.usefixtures("shop")


def assert_equal(shop, warehouse):
    assert warehouse.tables() == shop.tables()
    for name in shop.tables():
        assert warehouse.rows(name) == shop.rows(name), name


@between(*EVERY_PAIR)
def test_inserts_updates_and_deletions_arrive(shop, warehouse, night):
    shop.run(
        *ORDERS,
        "CREATE TABLE items (o INT, sku VARCHAR(9), n INT, v INT, PRIMARY KEY (o, sku))",
        "INSERT INTO items VALUES (1, 'x', 1, 1), (1, 'y', 2, 1), (2, 'x', 3, 2)",
        "CREATE TABLE log (line VARCHAR(9), v INT)",
        "INSERT INTO log VALUES ('same', 1), ('same', 1), (NULL, NULL)",
        "CREATE TABLE tags (id INT PRIMARY KEY)",
        "INSERT INTO tags VALUES (1), (2)",
        "CREATE TABLE unused (id INT PRIMARY KEY, v INT)",
    )
    write_mirror("cursor: v")
    night()
    assert_equal(shop, warehouse)
    assert (warehouse.key("items"), warehouse.key("log")) == (["o", "sku"], [])
    assert [one["nullable"] for one in warehouse.columns("orders").values()] == [False, True, False]

    shop.run(
        "INSERT INTO orders VALUES (4, 'd', 4)",
        "UPDATE orders SET note = NULL, v = 5 WHERE id = 1",
        "DELETE FROM orders WHERE id = 2",
        "UPDATE items SET sku = 'X', v = 3 WHERE o = 2",
        "DELETE FROM items WHERE sku = 'y'",
        "DELETE FROM log WHERE line IS NULL",
        "DELETE FROM tags",
    )
    second = night()
    assert_equal(shop, warehouse)
    loads = second.loads()
    assert [loads[name] for name in ("orders", "items", "log", "tags")] == [
        *("incremental", "incremental", "whole", "whole")
    ]
    assert (second.tables["orders"]["rows_read"], second.tables["orders"]["rows_deleted"]) == (2, 1)
    assert night().tables["orders"]["rows_read"] == 0
    assert {one["status"] for one in night(command="verify").tables.values()} == {"equal"}


@between(*SOME_PAIRS)
@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO orders VALUES (0, 'late', 0)",
        "UPDATE orders SET note = 'late', v = 2 WHERE id = 1",
    ],
)
def test_a_row_that_commits_behind_the_cursor_is_not_missed(shop, warehouse, night, change):
    shop.run(*ORDERS)
    write_mirror("cursor: v")
    night()
    shop.run(change)
    assert "some rows changed behind the cursor" in night().err
    assert_equal(shop, warehouse)
    assert night().loads() == {"orders": "incremental"}


@pytest.mark.parametrize(
    "harm", ["DELETE FROM orders WHERE id = 1", "DELETE FROM orders", "DROP TABLE orders"]
)
def test_a_mirror_that_has_lost_rows_gets_them_back(shop, warehouse, night, harm):
    shop.run(*ORDERS)
    write_mirror("cursor: v")
    night()
    warehouse.run(harm)
    night()
    assert_equal(shop, warehouse)


@pytest.mark.parametrize("steps", ["", "where: id > 0"])
def test_deleting_the_newest_rows_is_no_surprise(shop, warehouse, night, steps):
    shop.run(*ORDERS)
    write_mirror("cursor: v", steps=steps)
    night()
    shop.run("DELETE FROM orders WHERE id > 1")
    assert "warning" not in night().err
    shop.run("INSERT INTO orders VALUES (2, 'again', 2)")
    night()
    assert_equal(shop, warehouse)


@between(*SOME_PAIRS)
def test_odd_names(shop, warehouse, night):
    names = ["Order Lines", "select", "a.b", "100%", "é:x", "it's", "${table}", "../up", "a,b"]
    for name in names:
        shop.run(
            f'CREATE TABLE "{name}" ("the key" INT PRIMARY KEY, "a%s :b" INT, "From" INT)',
            f'INSERT INTO "{name}" VALUES (1, 2, 3), (2, 3, 4)',
        )
    write_mirror("cursor: From")
    night()
    for name in names:
        shop.run(
            f'DELETE FROM "{name}" WHERE "the key" = 1', f'INSERT INTO "{name}" VALUES (5, 5, 5)'
        )
    assert set(night().loads().values()) == {"incremental"}
    assert_equal(shop, warehouse)
    assert list(night("--only", "a,b", command="verify").tables) == ["a,b"]


@between(*SOME_PAIRS)
@pytest.mark.parametrize("cursor", ["cursor: v", ""])
def test_deleted_rows_can_be_kept(shop, warehouse, night, cursor):
    shop.run(*ORDERS)
    write_mirror(cursor, "deletes: keep")
    night()
    shop.run("DELETE FROM orders WHERE id = 1", "UPDATE orders SET note = 'B', v = 9 WHERE id = 2")
    night()
    assert warehouse.rows("orders") == [(1, "a", 1), (2, "B", 9), (3, "c", 3)]
    night(command="verify")


def test_deleted_rows_cannot_be_kept_without_a_key(shop, night):
    shop.run("CREATE TABLE log (line TEXT)")
    write_mirror(warehouse="deletes: keep")
    assert "deletes: keep needs a key" in night(status=4).err


@between(("sqlite", "sqlite"), ("postgres", "postgres"))
def test_steps_work_for_each_table_and_a_row_that_no_longer_passes_goes(shop, warehouse, night):
    shop.run(*ORDERS)
    steps = "where: note <> 'gone', rename_columns: {id: n}, derive: {origin: \"${table}\"}"
    write_mirror("cursor: v", steps=steps)
    night()
    shop.run(
        "UPDATE orders SET note = 'gone', v = 4 WHERE id = 1", "DELETE FROM orders WHERE id = 2"
    )
    assert night().loads() == {"orders": "incremental"}
    assert (warehouse.rows("orders"), warehouse.key("orders")) == ([(3, "c", 3, "orders")], ["n"])
    night(command="verify")


def test_a_changed_step_reaches_the_old_rows(shop, warehouse, night):
    shop.run(*ORDERS)
    write_mirror("cursor: v", steps="derive: {note: upper(note)}")
    night()
    write_mirror("cursor: v", steps="derive: {note: note || '!'}")
    assert "its steps" in night().err
    assert warehouse.rows("orders", "note") == [("a!",), ("b!",), ("c!",)]


def test_a_position_from_before_a_load_without_one_is_not_used(shop, warehouse, night):
    shop.run(*ORDERS)
    for options, steps in [
        ("cursor: v", ""),
        ("", "derive: {note: upper(note)}"),
        ("cursor: v", ""),
    ]:
        write_mirror(options, steps=steps)
        night()
    assert_equal(shop, warehouse)


@pytest.mark.parametrize(
    ("steps", "rows"),
    [
        ("aggregate: {columns: {n: count(*)}}", [(3,)]),
        ("where: current_date > '2020-01-01', select_columns: [id, v]", [(1, 1), (3, 3), (4, 4)]),
        ("derive: {id: id * 2}, select_columns: [id]", [(2,), (6,), (8,)]),
    ],
)
def test_steps_that_lose_the_key_or_read_the_clock_get_all_rows(
    shop, warehouse, night, steps, rows
):
    shop.run(*ORDERS)
    write_mirror("cursor: v", steps=steps)
    night()
    shop.run("DELETE FROM orders WHERE id = 2", "INSERT INTO orders VALUES (4, 'd', 4)")
    assert night().loads() == {"orders": "whole"}
    assert warehouse.rows("orders") == rows


@between(("sqlite", "sqlite"), ("mariadb", "postgres"))
def test_a_rejected_row_keeps_its_last_good_version(shop, warehouse, night):
    shop.run(*ORDERS, "CREATE TABLE other (x INT)")
    more = "  rejects: [from: r.rejected, write: bad]\n"
    more += "contracts: {Order: {id: int, note: {type: text, max_length: 3}, v: int}}\n"
    write_mirror("cursor: v, per_table: {orders: {contract: Order}}", more=more)
    night()
    shop.run(
        "UPDATE orders SET note = 'too long', v = 4 WHERE id = 1", "DELETE FROM orders WHERE id = 2"
    )
    assert night().tables["orders"]["rows_rejected"] == 1
    assert night().loads()["orders"] == "incremental"
    assert warehouse.rows("orders") == [(1, "a", 1), (3, "c", 3)]
    assert len(jsonl("bad/orders.jsonl")) == 1
    assert night(command="verify").tables["orders"]["rejected"] == 1
    refreshed = night("--full-refresh")
    assert "some of these rows before" in refreshed.err
    assert (refreshed.loads()["orders"], len(warehouse.rows("orders"))) == ("whole", 2)


def test_a_source_at_another_address_is_read_whole(shop, warehouse, night, database):
    shop.run(*ORDERS)
    write_mirror("cursor: v")
    night()
    other = database("sqlite", "OTHER_URL")
    other.run(ORDERS[0], ORDERS[1].replace("'a'", "'other'"))
    Path("p.yaml").write_text(Path("p.yaml").read_text().replace("SHOP_URL", "OTHER_URL"))
    night()
    assert_equal(other, warehouse)


def test_a_renamed_pipeline_with_no_state_folder_goes_on(shop, warehouse, night, cli):
    shop.run(*ORDERS)
    write_mirror("cursor: v")
    night("--state-dir", "first")
    shop.run("DELETE FROM orders WHERE id = 1")
    assert night("--state-dir", "second").loads() == {"orders": "incremental"}
    shop.run("DELETE FROM orders WHERE id = 2")
    assert cli("run", Path("p.yaml").rename("q.yaml")).status == 0
    assert_equal(shop, warehouse)


@between(*SOME_PAIRS)
@pytest.mark.parametrize("source", ["table_name: orders", "query: SELECT * FROM orders, key: id"])
def test_one_table_or_a_query_can_be_mirrored(shop, warehouse, flow, source):
    shop.run(*ORDERS)
    text = f"""
        datasets:
          in: {{type: sql, connection_url_env: SHOP_URL, {source}, cursor: v}}
          out: {{type: sql, connection_url_env: WAREHOUSE_URL, table_name: orders, mode: mirror}}
        flows: {{main: [read: in, write: out]}}
    """
    assert flow(text).status == 0
    shop.run("DELETE FROM orders WHERE id = 1", "UPDATE orders SET v = 4 WHERE id = 2")
    assert flow(text, "verify").status == 4
    assert '"load": "incremental"' in flow(text, "run", "--json").out
    assert_equal(shop, warehouse)
    assert flow(text, "verify").status == 0


def test_a_key_that_is_not_unique_stops_the_table(shop, warehouse, night):
    shop.run(*ORDERS)
    write_mirror(warehouse="key: note", steps="where: id > 0")
    night()
    shop.run("UPDATE orders SET note = 'a'")
    assert "several rows have the same key" in night(status=4).err
    assert len(warehouse.rows("orders")) == 3


def test_a_primary_key_with_nulls_in_it_is_no_key(shop, warehouse, night):
    shop.run("CREATE TABLE t (k TEXT PRIMARY KEY)", "INSERT INTO t VALUES (NULL), (NULL), ('a')")
    write_mirror()
    night()
    assert_equal(shop, warehouse)


@between(*((kind, "sqlite") for kind in KINDS))
def test_a_table_is_not_mirrored_onto_itself(shop, night, monkeypatch):
    shop.run(*ORDERS)
    monkeypatch.setenv("WAREHOUSE_URL", shop.url.replace("127.0.0.1", "localhost"))
    write_mirror(steps="where: id > 1")
    assert "this is the table that it mirrors" in night("--connect", command="check", status=3).err
    assert "this is the table that it mirrors" in night(status=4).err
    assert len(shop.rows("orders")) == 3


def test_taking_a_mirror_over_from_another_pipeline_warns(shop, night, cli):
    shop.run(*ORDERS)
    write_mirror()
    night()
    assert "warning" not in night().err
    Path("q.yaml").write_text(Path("p.yaml").read_text())
    assert "it was last loaded by p.yaml" in cli("run", "q.yaml").err


def test_a_cursor_that_is_in_the_future_or_in_no_table_warns(shop, night):
    shop.run(
        "CREATE TABLE t (id INT PRIMARY KEY, at DATE)", "INSERT INTO t VALUES (1, '2999-01-01')"
    )
    write_mirror("cursor: at")
    assert "at = 2999-01-01, in the future" in night().err
    write_mirror("cursor: att")
    assert 'cursor: no table has a column "att"' in night().err


def test_the_index_of_a_virtual_table_is_left_out(shop, night):
    shop.run("CREATE VIRTUAL TABLE notes USING fts5(body)")
    write_mirror()
    assert list(night().tables) == ["notes"]


@pytest.mark.parametrize("options", [{"steps": "where: id > 0"}, {"warehouse": "deletes: keep"}])
def test_a_cursor_that_could_miss_a_late_row_warns(shop, night, options):
    shop.run(*ORDERS)
    write_mirror("cursor: v", **options)
    night()
    assert "give the cursor a lookback" in night().err
    write_mirror("cursor: {column: v, lookback: 1}", **options)
    assert "warning" not in night().err
