"""A database whose log is followed, and a run that follows it."""

import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from tests.support.commands import ETLRELAY, wait_for
from tests.support.mirrors import KINDS, Database, between, write_mirror

SETTINGS = {"wal_level": "logical", "wal_writer_delay": "10ms"}
EVERY_TARGET = between(*(("postgres", kind) for kind in KINDS))
TO_POSTGRES = between(("postgres", "postgres"))
ORDERS = (
    "CREATE TABLE orders (id int PRIMARY KEY, total int NOT NULL)",
    "INSERT INTO orders VALUES (1, 10), (2, 20), (3, 30)",
)
AS_CHANGES = "metadata: {op: operation, lsn: lsn, place: sequence}"


def large(seed):
    """SQL for a text that is too long, and too random, to be stored within its row."""
    return f"(SELECT string_agg(md5({seed} || '-' || n), '') FROM generate_series(1, 150) n)"


def write_log(shop="", cdc="true", more="", **options):
    """As `write_mirror`, with `cdc` and quick checkpoints."""
    write_mirror(f"cdc: {cdc}, {shop}", more=f"{more}\ncheckpoint_every: 100ms\n", **options)


def changes(warehouse, table, columns):
    """The rows of a table that was written with `AS_CHANGES`, in order."""
    return [
        row[2:] for row in sorted(warehouse.rows(table, f"lsn, place, op, {columns}"), key=_place)
    ]


def _place(row):
    return row[:2]


class Source(Database):
    def __init__(self, url):
        super().__init__("postgres", url)

    def one(self, query):
        [(value,)] = self.ask(query)
        return value

    def slots(self, column="slot_name"):
        where = "WHERE database = current_database()"
        return [
            value for (value,) in self.ask(f"SELECT {column} FROM pg_replication_slots {where}")
        ]

    def published(self):
        return [name for (name,) in self.ask("SELECT tablename FROM pg_publication_tables")]

    def lsn(self):
        return self.one("SELECT pg_current_wal_lsn() - '0/0'")

    def confirmed(self):
        [lsn] = self.slots("confirmed_flush_lsn - '0/0'")
        return lsn

    def outside_a_transaction(self, statement):
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(statement)

    def drop_slots(self):
        def dropped():
            with suppress(sa.exc.DBAPIError):
                self.slots("pg_terminate_backend(active_pid)")
                self.slots("pg_drop_replication_slot(slot_name)")
            return not self.slots()

        wait_for(dropped)

    @contextmanager
    def transaction(self, *statements):
        """They are committed when the block ends."""
        with self.engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)
            yield connection


class Stream:
    def __init__(self, *arguments):
        self._said = Path("stream.txt")
        with self._said.open("w") as said:
            command = [*ETLRELAY, "run", "p.yaml", *arguments]
            self.process = subprocess.Popen(command, stdout=said, stderr=said)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def said(self):
        return self._said.read_text()

    def until(self, condition):
        """A table that is yet to be made, or is locked, does not meet it."""

        def is_met():
            assert self.process.poll() is None, self.said
            with suppress(Exception):
                return condition()
            return False

        wait_for(is_met)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)
