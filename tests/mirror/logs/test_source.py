"""What is made on the source, what it needs, and that it comes to no harm."""

import json
import shutil
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support.logs import ORDERS, write_log

UNFOLLOWABLE = {
    "no key": "CREATE TABLE t (id int, v int)",
    "deferrable": "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v int)",
    "no replica identity": (
        "CREATE TABLE t (id int PRIMARY KEY, v int); ALTER TABLE t REPLICA IDENTITY NOTHING"
    ),
    "unlogged": "CREATE UNLOGGED TABLE t (id int PRIMARY KEY, v int)",
    "inherit": "CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE heir () INHERITS (t)",
    "partitions": (
        "CREATE TABLE t (id int, v int) PARTITION BY LIST (id);"
        "CREATE TABLE p PARTITION OF t DEFAULT"
    ),
    "generated": "CREATE TABLE t (id int, v int, k int "
    "GENERATED ALWAYS AS (id) STORED PRIMARY KEY)",
}


@pytest.mark.parametrize("cause", UNFOLLOWABLE)
def test_a_table_that_cannot_be_followed_is_not_published(shop, catch_up, verify, cause):
    shop.run(*ORDERS, UNFOLLOWABLE[cause], "INSERT INTO t VALUES (1, 1), (2, 2)")
    write_log(tables="[orders, t]")
    assert cause in catch_up().err
    shop.run("UPDATE t SET v = 0", "DELETE FROM t WHERE id = 1")
    assert (catch_up().loads(), shop.published()) == ({"orders": "log", "t": "whole"}, ["orders"])
    verify()


def test_its_changes_cannot_be_appended_until_the_advice_is_taken(shop, warehouse, night, catch_up):
    shop.run(UNFOLLOWABLE["no key"], "INSERT INTO t VALUES (1, 1)")
    write_log("metadata: {op: operation}", mode="append")
    fix = "ALTER TABLE public.t REPLICA IDENTITY FULL"
    assert fix in night("--connect", command="check", status=3).err
    assert (fix in catch_up(status=4).err, shop.slots()) == (True, [])
    shop.run(fix)
    catch_up()
    shop.run("UPDATE t SET id = 2", "DELETE FROM t")
    catch_up()
    assert warehouse.rows("t") == [(1, 1, "snapshot"), (2, 1, "delete"), (2, 1, "update")]


@pytest.mark.parametrize(
    ("cause", "key", "loads"),
    [
        ("no key", "", ["log", "whole", "whole"]),
        ("no key", "key: id", ["log", "log", "whole"]),
        ("deferrable", "", ["log", "whole", "whole"]),
    ],
)
def test_a_table_that_logs_whole_rows(shop, catch_up, verify, cause, key, loads):
    shop.run(UNFOLLOWABLE[cause], "ALTER TABLE t REPLICA IDENTITY FULL")
    write_log(key)
    catch_up()
    work = "INSERT INTO t VALUES (1, 1), (2, 1)", "UPDATE t SET v = 2", "UPDATE t SET id = id + 1"
    for statement, load in zip(work, loads, strict=True):
        shop.run(statement)
        assert catch_up().loads() == {"t": load}
        verify()


@pytest.mark.parametrize(("primary", "load"), [("", "log"), ("PRIMARY KEY", "whole")])
def test_an_index_can_be_the_replica_identity(shop, catch_up, verify, primary, load):
    shop.run(
        f"CREATE TABLE t (id int {primary}, code text NOT NULL UNIQUE)",
        "ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b')",
    )
    write_log()
    catch_up()
    shop.run("UPDATE t SET id = 3 WHERE id = 1", "DELETE FROM t WHERE id = 2")
    assert catch_up().loads() == {"t": load}
    verify()


def test_a_table_that_loses_its_key_is_taken_out_of_the_publication(shop, catch_up, verify):
    shop.run(*ORDERS)
    write_log()
    catch_up()
    shop.run("ALTER TABLE orders DROP CONSTRAINT orders_pkey")
    catch_up()
    shop.run("UPDATE orders SET total = 0")
    catch_up()
    verify()


def advice(said):
    return [line.rpartition("run: ")[2] for line in said.splitlines() if "run: " in line]


def test_check_gives_the_statements_that_an_account_needs(shop, night, catch_up, monkeypatch, cli):
    account = f"guest_{uuid.uuid4().hex}"
    shop.run(*ORDERS, f"CREATE ROLE {account} LOGIN")
    monkeypatch.setenv("SHOP_URL", str(sa.make_url(shop.url).set(username=account)))
    write_log()
    taken = []
    while (result := cli("check", "p.yaml", "--connect")).status and len(taken) < 4:
        assert (shop.slots(), bool(advice(result.err))) == ([], True), result.err
        shop.run(*advice(result.err))
        taken += [statement.split()[0] for statement in advice(result.err)]
    assert taken == ["ALTER", "CREATE", "GRANT"]
    catch_up()
    shop.run("CREATE TABLE new (id int PRIMARY KEY)", f"GRANT SELECT ON new TO {account}")
    shop.run(*advice(catch_up(status=4).err))
    assert catch_up().loads() == {"new": "whole", "orders": "log"}
    assert cli("state", "reset", "p.yaml").status == 0
    assert (shop.slots(), shop.published()) == ([], ["new", "orders"])


@pytest.mark.slow
def test_check_gives_the_settings_that_a_server_needs(own_server, night, catch_up):
    cluster, shop = own_server(wal_level="replica", max_replication_slots=0, max_wal_senders=0)
    shop.run(*ORDERS)
    write_log()
    said = night("--connect", command="check", status=3).err
    assert (catch_up(status=4).err.count("ALTER SYSTEM"), shop.published()) == (3, [])
    for line in (line for line in said.splitlines() if "ALTER SYSTEM" in line):
        shop.outside_a_transaction(line[line.index("ALTER SYSTEM") :])
    cluster.restart()
    assert night("--connect", command="check").loads() == {"orders": "whole"}
    assert shop.slots() == shop.published() == []
    catch_up()
    assert night("--connect", command="check").loads() == {"orders": "log"}


@pytest.mark.parametrize(
    "publication",
    [
        "FOR TABLE orders WITH (publish = 'insert')",
        "FOR TABLE orders WHERE (id > 1)",
        "FOR TABLE orders (id)",
        "",
    ],
)
def test_a_publication_of_ones_own_has_to_be_complete(shop, catch_up, verify, publication):
    shop.run(*ORDERS, f"CREATE PUBLICATION mine {publication}")
    write_log(cdc="{publication: mine}")
    shop.run(*advice(catch_up(status=4).err))
    catch_up()
    shop.run("UPDATE orders SET total = 0")
    assert catch_up().loads() == {"orders": "log"}
    verify()


def test_a_slot_and_a_publication_that_were_there_are_used_and_left(shop, catch_up, verify, cli):
    shop.run("SELECT pg_create_logical_replication_slot('mine', 'pgoutput')")
    shop.run(*ORDERS, "CREATE TABLE other (id int PRIMARY KEY)")  # Before the publication exists.
    shop.run("CREATE PUBLICATION mine FOR ALL TABLES")
    write_log(cdc="{slot: mine, publication: mine}", tables="[orders]")
    assert "no other program reads it" in catch_up().err
    shop.run("DELETE FROM orders WHERE id = 1", "INSERT INTO other VALUES (1)")
    assert catch_up().loads() == {"orders": "log"}
    verify()
    assert "holds the log back" in cli("state", "reset", "p.yaml").err
    assert (shop.slots(), shop.published()) == (["mine"], ["orders", "other"])


@pytest.mark.parametrize("cdc", ["true", "{slot: ours, publication: Ours}"])
def test_state_shows_the_lag_and_reset_drops_what_was_made(shop, catch_up, cli, cdc):
    def status():
        return json.loads(cli("state", "show", "p.yaml", "--json").out)[0]["log"]

    shop.run(*ORDERS)
    write_log(cdc=cdc)
    assert status()["status"] == "not made yet"
    catch_up()
    shop.run("INSERT INTO orders SELECT generate_series(4, 20000), 1")
    shutil.rmtree(".etlrelay")
    behind = status()
    assert behind["retained_wal_bytes"] >= behind["lag_bytes"] > 1_000_000
    assert "RETAINED WAL" in cli("state", "show", "p.yaml").out
    shop.run("CHECKPOINT")
    catch_up()
    assert max(status()["lag_bytes"], status()["retained_wal_bytes"]) < 100_000
    assert "dropped the slot" in cli("state", "reset", "p.yaml").err
    assert (shop.slots(), shop.ask("TABLE pg_publication")) == ([], [])
    assert catch_up().loads() == {"orders": "whole"}


def test_the_slot_moves_while_only_other_databases_are_written(shop, catch_up, logical_server):
    shop.run(*ORDERS)
    write_log()
    catch_up()
    elsewhere = type(shop)(logical_server.url)
    elsewhere.run("CREATE TABLE noise AS SELECT generate_series(1, 1000)", "DROP TABLE noise")
    written = shop.lsn()
    catch_up()
    assert shop.confirmed() >= written


def test_a_first_run_that_loads_nothing_leaves_nothing(shop, catch_up):
    shop.run(*ORDERS)
    write_log(steps="where: missing > 0")
    catch_up(status=4)
    assert shop.slots() == shop.published() == []


HARM = {
    "is gone": ["SELECT pg_drop_replication_slot('s')"],
    "made anew": [
        "SELECT pg_drop_replication_slot('s')",
        "SELECT pg_create_logical_replication_slot('s', 'pgoutput')",
    ],
    "read by another": ["SELECT pg_replication_slot_advance('s', pg_current_wal_lsn())"],
}


@pytest.mark.parametrize("cause", HARM)
def test_a_slot_with_a_gap_stops_the_run(shop, warehouse, night, catch_up, verify, cause):
    shop.run(*ORDERS)
    write_log(cdc="{slot: s}")
    catch_up()
    for statement in ("DELETE FROM orders WHERE id = 1", *HARM[cause]):
        shop.run(statement)
    assert cause in night("--connect", command="check", status=3).err
    for arguments in ([], ["--state-dir", "lost"]):
        assert cause in catch_up(*arguments, status=4).err
    assert len(warehouse.rows("orders")) == 3
    catch_up("--full-refresh")
    verify()


@pytest.mark.slow
def test_an_invalid_slot_stops_the_run(own_server, catch_up, verify, cli):
    _, shop = own_server(max_slot_wal_keep_size=0)
    shop.run(*ORDERS)
    write_log()
    catch_up()
    for statement in (
        "UPDATE orders SET total = total + 1",
        "SELECT pg_switch_wal()",
        "CHECKPOINT",
    ) * 3:
        shop.run(statement)
    assert "is invalid" in catch_up(status=4).err
    assert "invalid" in cli("state", "show", "p.yaml").out
    catch_up("--full-refresh")
    verify()


def test_a_restored_mirror_stops_the_run(shop, catch_up, tmp_path):
    shop.run(*ORDERS)
    write_log()
    catch_up()
    backup = (file := tmp_path / "WAREHOUSE_URL.db").read_bytes()
    shop.run("DELETE FROM orders")
    catch_up()
    file.write_bytes(backup)
    assert "an output was restored" in catch_up(status=4).err


def test_a_dropped_publication_is_no_gap(shop, catch_up, verify):
    shop.run(*ORDERS)
    write_log(cdc="{publication: p}")
    catch_up()
    shop.run("DROP PUBLICATION p")
    shop.run("DELETE FROM orders WHERE id = 1")
    assert "has been out of it" in catch_up().err
    shop.run("DELETE FROM orders WHERE id = 2")
    assert catch_up().loads() == {"orders": "log"}
    verify()


def test_a_renamed_pipeline_takes_its_slot_along(shop, warehouse, catch_up, cli):
    shop.run(*ORDERS)
    write_log()
    catch_up()
    slots = shop.slots()
    shop.run("DELETE FROM orders WHERE id < 3")
    Path("p.yaml").rename("q.yaml")
    assert "state adopt" in cli("run", "q.yaml", "--until-caught-up").err
    assert cli("state", "adopt", "q.yaml").status == 0
    result = cli("run", "q.yaml", "--until-caught-up", "--json")
    assert json.loads(result.out)["tables"]["orders"]["load"] == "log"
    assert (warehouse.rows("orders"), shop.slots()) == ([(3, 30)], slots)


def test_one_file_has_a_slot_for_each_target(shop, warehouse, catch_up, database, monkeypatch):
    shop.run(*ORDERS)
    write_log()
    catch_up()
    second = database("sqlite", "SECOND_URL")
    monkeypatch.setenv("WAREHOUSE_URL", second.url)
    assert "holds the log back" in catch_up().err
    shop.run("DELETE FROM orders WHERE id < 3")
    for target in (second, warehouse):
        monkeypatch.setenv("WAREHOUSE_URL", target.url)
        assert (catch_up().loads(), target.rows("orders")) == ({"orders": "log"}, [(3, 30)])


def test_a_publication_that_has_left_out_deletions_is_no_gap(shop, catch_up, verify):
    shop.run(*ORDERS)
    write_log(cdc="{publication: p}")
    catch_up()
    shop.run("ALTER PUBLICATION p SET (publish = 'insert')")
    shop.run("DELETE FROM orders WHERE id = 1")
    shop.run(*advice(catch_up(status=4).err))
    assert catch_up().loads() == {"orders": "whole"}
    verify()


def test_a_renamed_pipeline_that_starts_over_drops_its_old_slot(shop, catch_up, cli):
    shop.run(*ORDERS)
    write_log()
    catch_up()
    Path("p.yaml").rename("q.yaml")
    assert (cli("state", "reset", "q.yaml").status, shop.slots(), shop.published()) == (0, [], [])


def test_what_other_names_leave_behind_is_warned_of(shop, catch_up, cli):
    shop.run(*ORDERS)
    write_log()
    catch_up()
    write_log(cdc="{slot: s}")
    assert "name that one again" in catch_up(status=4).err
    catch_up("--full-refresh")
    write_log(cdc="{slot: s, publication: p}")
    assert "is no longer used" in catch_up().err
    shop.run(*advice(cli("state", "reset", "p.yaml").err))
    assert (shop.slots(), shop.ask("TABLE pg_publication")) == ([], [])


@pytest.mark.slow
def test_with_no_slot_to_spare_only_a_new_table_fails(own_server, warehouse, catch_up):
    _, shop = own_server(max_replication_slots=1)
    shop.run(*ORDERS)
    write_log()
    catch_up()
    shop.run("CREATE TABLE new (id int PRIMARY KEY)", "DELETE FROM orders")
    after = catch_up(status=4)
    assert (after.loads(), warehouse.rows("orders")) == ({"new": "failed", "orders": "log"}, [])
    assert "SET max_replication_slots" in after.err


@pytest.mark.slow
def test_a_standby_is_refused(own_server, night):
    cluster, shop = own_server()
    shop.run(*ORDERS)
    (Path(shop.one("SHOW data_directory")) / "standby.signal").touch()
    cluster.restart()
    write_log()
    assert "connect to the primary" in night("--connect", command="check", status=3).err
