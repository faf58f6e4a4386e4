"""Following a log while the application writes, and while either end is killed."""

import itertools
import os
import random
import signal
import threading
from collections import Counter
from contextlib import contextmanager, suppress

import pytest
import sqlalchemy as sa

from tests.mirror.test_nights import STOPPING
from tests.support import faults
from tests.support.commands import run_process, wait_for
from tests.support.logs import AS_CHANGES, EVERY_TARGET, ORDERS, changes, large, write_log
from tests.support.mirrors import between
from tests.support.servers import execute

pytestmark = pytest.mark.slow

BANK = (
    "CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL, terms text)",
    "CREATE TABLE entries (id serial PRIMARY KEY, amount int NOT NULL)",
    f"INSERT INTO accounts SELECT id, 0, {large('id')} FROM generate_series(1, 20) id",
)
IMBALANCE = """
    SELECT (SELECT sum(balance) FROM accounts) - (SELECT COALESCE(sum(amount), 0) FROM entries)
"""
RUN = ("run", "p.yaml", "--until-caught-up")


def transaction(chance):
    """Random work after which the balances add up to the entries."""
    one = f"id = (SELECT id FROM accounts ORDER BY id OFFSET {chance.randrange(20)} LIMIT 1)"
    amount = chance.randrange(1, 100)
    entry = f"""
        WITH paid AS (UPDATE accounts SET balance = balance + {amount} WHERE {one} RETURNING 1)
        INSERT INTO entries (amount) SELECT {amount} FROM paid"""
    undo = """
        WITH gone AS (DELETE FROM entries WHERE id = (SELECT min(id) FROM entries) RETURNING amount)
        UPDATE accounts SET balance = balance - amount FROM gone WHERE id = 1"""
    rare = [
        f"UPDATE accounts SET id = -id WHERE id <> 1 AND {one}",
        f"UPDATE accounts SET terms = {large(amount)} WHERE {one}",
        f"SAVEPOINT s; DELETE FROM entries; ROLLBACK TO s; {entry}",
        f"SET LOCAL synchronous_commit = off; {entry}",
    ]
    return [chance.choice([entry] * 5 + [undo] * 2 + rare) for _ in range(chance.randrange(1, 4))]


@contextmanager
def meanwhile(*jobs):
    """Do each job again and again, on a thread of its own."""
    done = threading.Event()

    def repeat(job):
        while not done.wait(0.01):
            with suppress(sa.exc.OperationalError):  # A deadlock, or a server that is restarting.
                job()

    threads = [threading.Thread(target=repeat, args=[job]) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def writers(shop, seed):
    chances = [random.Random(f"{seed} {number}") for number in range(2)]
    return [lambda chance=chance: shop.run(*transaction(chance)) for chance in chances]


@EVERY_TARGET
def test_a_reader_never_sees_half_of_a_transaction(shop, warehouse, catch_up, verify, kinds):
    shop.run(*BANK)
    write_log()
    chance, seen = random.Random(str(kinds)), Counter()

    def look():
        seen.update(execute(warehouse.engine, IMBALANCE))

    with meanwhile(*writers(shop, kinds)):
        for point in range(60, 400, 80):
            faults.run_with_fault("kill", point, *RUN, statements=True)
        catch_up()
        # No other process can read a DuckDB file while it is written.
        with meanwhile(*[look] * (warehouse.kind != "duckdb")):
            for number in range(12):
                if number == 5:
                    shop.run("ALTER TABLE entries ADD note text DEFAULT 'old'")
                lost = ["--state-dir", f"lost{number}"] * (chance.random() < 0.2)
                point = chance.randrange(60, 500)
                status = faults.run_with_fault(
                    "kill", point, "run", "p.yaml", *lost, statements=True
                )
                assert status == -9
                look()
    catch_up()
    assert (set(seen), len(shop.slots())) == ({(0,)}, 1)
    assert warehouse.rows("accounts") == shop.rows("accounts")
    verify()


@between(("postgres", "postgres"))
def test_a_kill_anywhere_in_a_round_loses_and_doubles_nothing(shop, warehouse, catch_up):
    shop.run(*(f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in "ab"))
    write_log(AS_CHANGES, mode="append")
    catch_up()
    for point in itertools.count(1):
        shop.run(f"INSERT INTO a VALUES ({point})", f"INSERT INTO b VALUES ({point})")
        status = faults.run_with_fault("kill", point, *RUN, "--state-dir", f"s{point // 4}")
        assert warehouse.rows("a", "id") == warehouse.rows("b", "id"), point
        if not point % 2 or status == faults.NO_FAULT_LEFT:
            catch_up("--state-dir", f"s{(point + 1) // 4}")
            assert warehouse.rows("a", "id") == warehouse.rows("b", "id") == shop.rows("a"), point
        if status == faults.NO_FAULT_LEFT:
            break
    assert point > 20


def test_a_snapshot_that_is_cut_short_anywhere_joins_the_log(shop, warehouse, catch_up, cli):
    shop.run(*(f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in "ab"))
    write_log(mode="append")
    for point in itertools.count(1, 5):
        status = faults.run_with_fault("kill", point, *RUN, "--jobs=1")
        shop.run(f"INSERT INTO a VALUES ({point})", f"INSERT INTO b VALUES ({point})")
        catch_up()
        assert warehouse.rows("a") == warehouse.rows("b") == shop.rows("a"), point
        assert (len(shop.slots()), cli("state", "reset", "p.yaml").status) == (1, 0)
        warehouse.run("DROP TABLE a", "DROP TABLE b")
        if status == faults.NO_FAULT_LEFT:
            break
    assert point > 20


def test_a_stream_outlasts_restarts_and_crashes_of_the_source(own_server, warehouse, stream):
    cluster, shop = own_server(wal_sender_timeout="2s")
    shop.run("CREATE TABLE t (id serial PRIMARY KEY)")
    write_log(mode="append")
    run = stream()
    with meanwhile(lambda: shop.run("INSERT INTO t DEFAULT VALUES")):
        for crash in (False, True, True):
            for _ in range(2):
                least = len(shop.rows("t"))
                run.until(lambda least=least: len(warehouse.rows("t")) > least)
            cluster.restart(crash=crash)
    run.until(lambda: len(warehouse.rows("t")) >= len(shop.rows("t")))
    assert (run.stop(), warehouse.rows("t")) == (0, shop.rows("t"))


def test_a_slot_that_has_gone_back_repeats_nothing(shop, warehouse, catch_up):
    shop.run(*ORDERS)
    write_log(AS_CHANGES, mode="append", cdc="{slot: s}")
    catch_up()
    shop.run("SELECT pg_copy_logical_replication_slot('s', 'earlier')")
    shop.run("DELETE FROM orders WHERE id = 1")
    catch_up()
    shop.run("SELECT pg_drop_replication_slot('s')")
    shop.run("SELECT pg_copy_logical_replication_slot('earlier', 's')")
    shop.run("DELETE FROM orders WHERE id = 2")
    catch_up()
    assert changes(warehouse, "orders", "id")[3:] == [("delete", 1), ("delete", 2)]


def test_a_stream_takes_up_new_tables_and_columns(shop, warehouse, stream, verify, cli):
    shop.run(*ORDERS)
    write_log()
    run = stream()
    run.until(lambda: warehouse.rows("orders"))
    shop.run("CREATE TABLE new (id int PRIMARY KEY)", "INSERT INTO new VALUES (1)")
    shop.run("ALTER TABLE orders ADD note text DEFAULT 'old'")
    run.until(lambda: warehouse.rows("new") and warehouse.rows("orders") == shop.rows("orders"))
    assert "in progress" in cli("state", "reset", "p.yaml").err
    shop.run("DROP TABLE orders", "CREATE TABLE idle ()", "DROP TABLE idle")
    written = shop.lsn()
    run.until(lambda: shop.confirmed() >= written)
    shop.run("INSERT INTO new VALUES (2)")
    assert (run.stop(), warehouse.rows("new")) == (0, [(1,), (2,)])
    verify()


def test_a_transaction_that_began_earlier_is_waited_for(shop, warehouse, stream, catch_up):
    shop.run(*ORDERS)
    write_log(AS_CHANGES, mode="append")
    with shop.transaction("INSERT INTO orders VALUES (4, 40)"):
        run = stream()
        run.until(shop.slots)
    run.until(lambda: warehouse.rows("orders"))
    with shop.transaction("INSERT INTO orders VALUES (5, 50)"):
        shop.run("INSERT INTO orders VALUES (6, 60)")
        run.until(lambda: len(warehouse.rows("orders")) == 5)
        assert run.stop() == 0
    catch_up()
    assert changes(warehouse, "orders", "id")[3:] == [("snapshot", 4), ("insert", 6), ("insert", 5)]


def test_a_second_run_cannot_take_the_slot(shop, warehouse, stream, catch_up):
    shop.run(*ORDERS)
    write_log()
    run = stream()
    wait_for(lambda: shop.slots("active") == [True] and warehouse.tables())
    assert "is in use" in catch_up("--state-dir", "other", status=4).err
    assert run.stop() == 0


def test_a_stream_never_passes_for_a_synchronous_standby(own_server, warehouse, stream):
    _, shop = own_server(synchronous_standby_names="*", synchronous_commit="local")
    shop.run(*ORDERS)
    write_log()
    run = stream()
    run.until(lambda: warehouse.rows("orders"))
    work = "SET synchronous_commit = on", "DELETE FROM orders"
    (waiting := threading.Thread(target=shop.run, args=work)).start()
    unconfirmed = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    run.until(lambda: shop.one(f"SELECT count(*) {unconfirmed}"))
    written = shop.lsn()
    run.until(lambda: shop.confirmed() >= written)
    cancelled = shop.ask(f"SELECT pg_cancel_backend(pid) {unconfirmed}")
    waiting.join()
    assert (cancelled, run.stop()) == ([(True,)], 0)


def test_a_snapshot_that_is_stopped_keeps_its_slot(shop, install_plugin, catch_up):
    shop.run(*(f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in "abc"))
    install_plugin("stopper", "[etlrelay.hooks]\nstopper = stopper", STOPPING)
    write_log()
    stop = os.environ | {"STOP_AT": "b", "SIGNAL": str(int(signal.SIGTERM))}
    assert run_process("run", "p.yaml", "--jobs=1", env=stop).status == 130
    assert catch_up().loads() == {"a": "log", "b": "whole", "c": "whole"}
