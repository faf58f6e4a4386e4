"""The replication slot, and what the server needs in order to have one."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from etlrelay.diagnostics import quoted
from etlrelay_sql.cdc.options import spelt_lsn
from etlrelay_sql.cdc.replication import Replication
from etlrelay_sql.dialects import Dialect
from etlrelay_sql.errors import first_line

RELOAD = "to load the tables anew, use --full-refresh, and --replace if an output is appended to"

_OLDEST_SERVER = 13
_RELEASE_SECONDS = 10
_SLOT = sa.text("""
    SELECT plugin = 'pgoutput' AND database = current_database(), wal_status = 'lost', active_pid,
           CAST(confirmed_flush_lsn - '0/0' AS bigint), CAST(restart_lsn - '0/0' AS bigint),
           CAST(pg_current_wal_insert_lsn() - '0/0' AS bigint)
    FROM pg_replication_slots WHERE slot_name = :name
""")
_SERVER = """
    SELECT CAST(current_setting('server_version_num') AS int) / 10000,
           current_setting('wal_level'), quote_ident(current_user),
           CAST(current_setting('max_wal_senders') AS int),
           (SELECT count(*) FROM pg_stat_replication)
"""
_SLOTS = """
    SELECT CAST(current_setting('max_replication_slots') AS int), count(*) FROM pg_replication_slots
"""


@dataclass(frozen=True)
class Slot:
    """A slot that exists, as it is now."""

    name: str
    suits: bool
    is_invalid: bool
    holder: int | None
    """The server process that is using it."""
    confirmed: int | None
    """Transactions before this are no longer sent."""
    oldest: int | None
    """The server keeps its log from here on."""
    end: int
    """Where the server's log ends."""

    @classmethod
    def find(cls, dialect: Dialect, name: str) -> "Slot | None":
        row = dialect.connection.execute(_SLOT, {"name": name}).first()
        return None if row is None else cls(name, *row)

    @classmethod
    def released(cls, dialect: Dialect, name: str) -> "Slot | None":
        """As `find`, once no one uses it. The server is slow to notice that a reader left."""
        deadline = time.monotonic() + _RELEASE_SECONDS
        while (slot := cls.find(dialect, name)) and slot.holder is not None:
            if time.monotonic() > deadline:
                raise ValueError(
                    f"the slot {quoted(name)} is in use by process {slot.holder}; stop the other "
                    f"run, or if that is gone, run: SELECT pg_terminate_backend({slot.holder})"
                )
            time.sleep(0.02)
        return slot

    def advance(self, dialect: Dialect, lsn: int) -> None:
        """The first call confirms `lsn`. Only another lets go of all the log that is before it."""
        query = sa.text("SELECT pg_replication_slot_advance(:name, CAST(:lsn AS pg_lsn))")
        if self.confirmed is not None and not self.is_invalid and lsn >= self.confirmed:
            for _ in range(1 + (lsn > self.confirmed)):
                dialect.connection.execute(query, {"name": self.name, "lsn": spelt_lsn(lsn)})

    def drop(self, dialect: Dialect) -> None:
        query = sa.text("SELECT pg_drop_replication_slot(:name)")
        dialect.connection.execute(query, {"name": self.name})


def require_unbroken(slot: Slot | None, name: str, newest: int | None) -> None:
    """Raise ValueError unless the slot has every change since the position `newest`."""
    if slot is not None and not slot.suits:
        raise ValueError(
            f"the slot {quoted(name)} is of another database or plugin; choose another name"
        )
    if newest is None:
        return
    if slot is None:
        cause = "is gone, as after a failover or an upgrade"
    elif slot.is_invalid:
        cause = "is invalid, since the server has removed log that it needs"
    elif (slot.confirmed or 0) > newest:
        cause = "is past the saved position: it was made anew or read by another, or an output was "
        cause += "restored"
    elif slot.end < newest:
        cause = "is on a server whose log ends before the saved position, as after a restore"
    else:
        return
    raise ValueError(f"the slot {quoted(name)} {cause}, so changes may be lost; {RELOAD}")


def server_problems(dialect: Dialect) -> Iterator[str]:
    """What keeps this account from following the log, each with its fix."""
    version, level, account, senders, sending = dialect.row(_SERVER)
    if version < _OLDEST_SERVER:
        yield f"cdc needs PostgreSQL {_OLDEST_SERVER} or later, and this is {version}"
    if level != "logical":
        yield f"wal_level is {level}; {_set('wal_level', 'logical')}"
    try:
        Replication(dialect.connection.engine).close()
    except sa.exc.DBAPIError as error:
        if "max_wal_senders" in (said := first_line(error)):
            fix = _set("max_wal_senders", senders + 4)
            yield f"{sending} of {senders} WAL senders are in use; {fix}"
        elif "to start wal" in said.lower():
            yield f"this account may not replicate; run: ALTER ROLE {account} REPLICATION"
        else:
            yield f"a replication connection fails: {said}; connect to the server, not to a pool"


def lack_of_slots(dialect: Dialect) -> str | None:
    """A message if there is no room for one more."""
    most, used = dialect.row(_SLOTS)
    if used < most:
        return None
    more = _set("max_replication_slots", most + 2)
    return (
        f"all {most} replication slots are in use, and loading a table takes a free one; drop one "
        f"with SELECT pg_drop_replication_slot('NAME'), or {more}"
    )


def _set(setting: str, value: object) -> str:
    return f"run, and then restart the server: ALTER SYSTEM SET {setting} = {value}"
