"""Datasets with `tables`: choosing them, their options, and what one's failure does to the rest."""

import json
from pathlib import Path

import pytest

from tests.support.mirrors import between, write_mirror


@pytest.fixture(autouse=True)
def _three_tables(shop):
    for name in ("orders", "items", "audit_log"):
        shop.run(
            f"CREATE TABLE {name} (id INT PRIMARY KEY, v INT)",
            f"INSERT INTO {name} VALUES (1, 1), (2, 2)",
        )


@pytest.mark.parametrize(
    ("tables", "chosen"),
    [
        ('["*", "!audit_*"]', ["items", "orders"]),
        ('["!audit_*"]', ["items", "orders"]),
        ('["*", "!*s", items]', ["audit_log", "items"]),
        ("orders", ["orders"]),
    ],
)
def test_patterns(warehouse, night, tables, chosen):
    write_mirror(tables=tables)
    assert list(night().tables) == warehouse.tables() == chosen


def test_no_tables_or_none_that_match_is_an_error(shop, night):
    write_mirror(tables='["x*"]')
    assert "none of its tables matches" in night(status=4).err
    write_mirror()
    night()
    shop.run("DROP TABLE orders", "DROP TABLE items", "DROP TABLE audit_log")
    assert "it has no tables" in night(status=4).err


def test_a_named_table_fails_unless_it_has_been_there(shop, warehouse, night):
    write_mirror(tables="[orders, itms]")
    assert 'did you mean "items"' in night(status=4).tables["itms"]["error"]
    assert warehouse.tables() == ["orders"]
    write_mirror(tables="[orders, items]")
    shop.run("DROP TABLE orders")
    assert 'table "orders" is no longer read' in night().err


def test_options_for_a_misspelt_table_stop_the_run(warehouse, night):
    write_mirror("per_table: {ordrs: {exclude_columns: [v]}}")
    assert 'did you mean "orders"' in night(status=3).err
    assert warehouse.tables() == []


def test_each_dataset_can_have_options_for_a_table(shop, warehouse, night):
    write_mirror(
        "cursor: v, per_table: {items: {cursor: id}}", "per_table: {orders: {table_name: sales}}"
    )
    night()
    assert warehouse.tables() == ["audit_log", "items", "sales"]
    assert night().tables["items"]["reason"] == 'it resumes by "id"'
    write_mirror("per_table: {items: {cursor: nope}}")
    assert 'no column "nope"' in night(status=4).tables["items"]["error"]


def test_a_table_that_fails_stops_no_other(shop, warehouse, cli):
    shop.run("INSERT INTO items VALUES (3, 'three')")
    write_mirror()
    result = cli("run", "p.yaml")
    assert (result.status, warehouse.tables()) == (4, ["audit_log", "orders"])
    assert 'table "items": ' in result.err
    assert "v is not a valid int" in result.err
    assert "1 of 3 tables failed: items" in result.err
    [record] = json.loads(cli("runs", "--json").out)
    assert (record["status"], record["datasets"]["warehouse"]["rows_written"]) == ("failed", 4)


def test_only(warehouse, night, cli):
    write_mirror("cursor: v")
    assert list(night("--only", "orders,items").tables) == ["items", "orders"]
    assert 'did you mean "orders"' in night("--only", "ordrs", status=3).err
    assert len(night("--only", "nightly").tables) == 3
    assert list(night("--connect", "--only", "items", command="check").tables) == ["items"]
    assert night("--full-refresh", "--only", "items").tables["items"]["rows_read"] == 2
    assert cli("state", "reset", "p.yaml", "--only", "orders").status == 0
    shown = json.loads(cli("state", "show", "p.yaml", "--json", "--only", "orders,items").out)
    assert {one["table"]: one["position"] for one in shown} == {"items": "v = 2", "orders": None}
    assert night().loads() == {
        "audit_log": "incremental",
        "items": "incremental",
        "orders": "whole",
    }


FLOWS = """
    datasets:
      a: {type: sql, connection_url_env: SHOP_URL, table_name: orders, cursor: v}
      b: {type: sql, connection_url_env: SHOP_URL, table_name: items, cursor: v}
      many: {type: sql, connection_url_env: SHOP_URL, tables: [audit_log]}
      to_a: {type: file, path: a.csv, mode: append}
      to_b: {type: file, path: b.csv, mode: append}
      bad: {type: file, path: bad.csv, mode: append}
      each: {type: file, path: "${table}.csv"}
    flows:
      first: [read: a, {id: ok, validate: {rules: [{code: LOW, require: v > 1}]}}, write: to_a]
      rejects: [from: ok.rejected, write: bad]
      second: [read: b, write: to_b]
"""


@pytest.mark.parametrize("more", ["", "      third: [read: many, write: each]"])
def test_only_some_flows(flow, more):
    def lines():
        return {file.name: len(file.read_text().splitlines()) - 1 for file in Path().glob("*.csv")}

    assert flow(FLOWS + more, "run", "--only", "first").status == 0
    assert lines() == {"a.csv": 1, "bad.csv": 1}
    assert flow(FLOWS + more, "run", "--only", "second").status == 0
    assert flow(FLOWS + more).status == 0
    assert lines() == {"a.csv": 1, "bad.csv": 1, "b.csv": 2} | (
        {"audit_log.csv": 2} if more else {}
    )
    assert 'did you mean "second"' in flow(FLOWS + more, "run", "--only", "secnd").err


@between(("postgres", "sqlite"))
def test_names_that_collide_stop_the_run_before_any_row_moves(shop, warehouse, night):
    shop.run('CREATE TABLE "Orders" (x INT)')
    write_mirror()
    assert 'tables "Orders" and "orders" both go to' in night(status=3).err
    assert warehouse.tables() == []


def test_a_mirror_is_not_read_as_a_source(shop, flow):
    text = """
        datasets:
          in: {type: sql, connection_url_env: SHOP_URL, tables: ["*"]}
          out: {type: sql, connection_url_env: SHOP_URL, table_name: "copy_${table}", mode: mirror}
        flows: {main: [read: in, write: out]}
    """
    assert flow(text).status == 0
    assert 'table "copy_items" is where "items" is written' in flow(text).err
    assert flow(text.replace('["*"]', '["!copy_*"]')).status == 0
    assert len(shop.tables()) == 6


def test_tables_can_append_to_one_output_and_a_rerun_doubles_nothing(shop, warehouse, flow):
    text = """
        datasets:
          in: {type: sql, connection_url_env: SHOP_URL, tables: ["*"]}
          out: {type: sql, connection_url_env: WAREHOUSE_URL, table_name: everything}
        flows: {main: [read: in, derive: {origin: "${table}"}, write: out]}
    """
    shop.run("INSERT INTO items VALUES (3, 'three')")
    assert flow(text).status == 4
    shop.run("DELETE FROM items WHERE id = 3")
    assert flow(text).status == 0
    assert warehouse.ask("SELECT origin, count(*) FROM everything GROUP BY 1") == [
        *(("audit_log", 2), ("items", 2), ("orders", 2))
    ]
    assert flow(text).status == 0
    assert len(warehouse.rows("everything")) == 12


def test_appending_a_table_that_lacks_the_cursor_warns(shop, night):
    shop.run("CREATE TABLE plain (x INT)")
    write_mirror("cursor: v", mode="append")
    assert 'it has no column "v", so dataset "warehouse" (table plain) gets all' in night().err


def test_an_upsert_takes_each_tables_key(shop, warehouse, night):
    write_mirror("cursor: v", mode="upsert")
    night()
    shop.run("UPDATE orders SET v = 3 WHERE id = 1", "CREATE TABLE keyless (v INT)")
    assert "upsert needs a key" in night(status=4).tables["keyless"]["error"]
    assert warehouse.rows("orders") == [(1, 3), (2, 2)]


@between(("sqlite", "sqlite"), ("postgres", "sqlite"), ("mariadb", "sqlite"))
def test_the_table_in_a_query(shop, warehouse, night):
    shop.run('CREATE TABLE "a%b\' c" (id INT)', 'INSERT INTO "a%b\' c" VALUES (2)')
    write_mirror('query: "SELECT id, ${table} AS origin FROM ${table} WHERE id > 1"')
    night()
    assert [warehouse.rows(name) for name in ("orders", "a%b' c")] == [
        [(2, "orders")],
        [(2, "a%b' c")],
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shop": "table_name: orders"}, "cannot go with tables"),
        ({"tables": "[]"}, "tables:"),
        ({"shop": "per_table: {orders: {cursr: v}}"}, 'did you mean "cursor"'),
        ({"shop": "per_table: {orders: {contract: Nope}}"}, 'no contract "Nope"'),
        ({"warehouse": "deletes: keep", "mode": "replace"}, "needs mode: mirror"),
        ({"shop": "cursor: v", "steps": "write: bad"}, "would get its rows again"),
        ({"more": "params: {table: text}"}, "give the parameter another name"),
        (
            {
                "shop": "per_table: {orders: {contract: C}}",
                "steps": "where: nope > 1",
                "more": "contracts: {C: {id: int}}",
            },
            "nope",
        ),
    ],
)
def test_mistakes_are_found_offline(cli, monkeypatch, change, message):
    monkeypatch.delenv("SHOP_URL")
    write_mirror(**change)
    result = cli("check", "p.yaml")
    assert (result.status, message in result.err) == (3, True), result.err


def test_one_destination_for_every_mirror_is_found_offline(cli):
    write_mirror()
    Path("p.yaml").write_text(Path("p.yaml").read_text().replace('name: "${table}"', "name: t"))
    assert "each table would replace the one before" in cli("check", "p.yaml").err


def test_check_and_plan_stay_offline_and_show_the_flow_once(cli, monkeypatch):
    monkeypatch.delenv("SHOP_URL")
    write_mirror("cursor: v", tables='["*", "!audit_*"]')
    assert cli("check", "p.yaml").status == 0
    assert cli("plan", "p.yaml").out.count("Flow nightly, for each of the tables *, !audit_*") == 1
    assert "${table}" in cli("plan", "p.yaml", "--format", "html").out


def test_check_connect_says_how_each_table_loads(shop, warehouse, night, cli):
    shop.run("CREATE TABLE keyless (v INT)", "CREATE TABLE still (id INT PRIMARY KEY)")
    write_mirror("cursor: v")
    assert "this is its first load" in cli("check", "p.yaml", "--connect").out
    assert (warehouse.tables(), Path(".etlrelay").exists()) == ([], False)
    night()
    lines = [
        " ".join(line.split()) for line in cli("check", "p.yaml", "--connect").out.splitlines()
    ]
    assert {
        'orders incremental it resumes by "v"',
        "keyless whole it has no key",
        'still whole it has no column "v"',
    } <= set(lines)


def test_preview_and_infer_take_one_table(cli, shop):
    shop.run("INSERT INTO orders VALUES (77, 1)")
    write_mirror()
    assert 'this is table "audit_log", of 3' in cli("preview", "p.yaml").err
    assert "77" in cli("preview", "p.yaml", "nightly", "--only", "orders").out
    assert "id: int" in cli("infer", "p.yaml", "shop", "--only", "orders").out


def test_a_plugin_can_list_tables_and_another_keeps_its_own_option(flow, install_plugin):
    code = """
        from contextlib import nullcontext
        import pyarrow as pa
        from etlrelay.plugins import Batch, Component
        from etlrelay_arrow.tables import ListedTable

        class Counting(Component):
            any_table = {"size": 0}
            size: int

            def tables(self):
                return nullcontext([ListedTable(f"n{n}", {"size": n}) for n in (1, 2)])

            def read(self):
                yield Batch(pa.table({"n": range(self.size)}))

        class Old(Component):
            tables: list[str]

            def read(self):
                yield Batch(pa.table({"name": self.tables}))
    """
    install_plugin("lists", "[etlrelay.sources]\ncounting = lists:Counting\nold = lists:Old", code)
    result = flow("""
        datasets:
          new: {type: counting, tables: ["*"]}
          old: {type: old, tables: [x]}
          each: {type: file, path: "${table}.csv"}
          once: {type: file, path: old.csv}
        flows: {a: [read: new, write: each], b: [read: old, write: once]}
    """)
    assert result.status == 0, result.err
    assert {file.name: file.read_text().split() for file in Path().glob("*.csv")} == {
        "n1.csv": ['"n"', "0"],
        "n2.csv": ['"n"', "0", "1"],
        "old.csv": ['"name"', '"x"'],
    }


def test_a_terminal_shows_how_far_the_tables_are(warehouse, cli, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    write_mirror()
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "3 of 3 tables" in cli("run", "p.yaml").err
