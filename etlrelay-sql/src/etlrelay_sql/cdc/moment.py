"""One view of the source, and the position in the log that goes with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay_sql.dialects import Dialect, dialect_for
from etlrelay_sql.read_only import read_only

_XIDS = 2**32
_NOW = """
    SELECT CAST(pg_current_snapshot() AS text), CAST(pg_current_wal_insert_lsn() - '0/0' AS bigint),
           pg_current_wal_flush_lsn() < pg_current_wal_insert_lsn()
"""
_CLOCK = """SELECT to_char(clock_timestamp() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')"""


@dataclass(frozen=True)
class Moment:
    """Every transaction that the `snapshot` sees has its commit before `lsn`."""

    dialect: Dialect
    """A connection in the snapshot."""
    snapshot: str
    lsn: int
    time: str
    in_progress: str | None = None
    """Unless it sees all those: the snapshot as the server spells it, `xmin:xmax:xip,...`."""

    @property
    def is_exact(self) -> bool:
        return self.in_progress is None

    def sees(self, xids: pa.Array) -> pa.Array:
        """The mask of the transactions before `lsn` that are in the snapshot."""
        if self.in_progress is None:
            return pa.repeat(True, len(xids))
        _, limit, listed = self.in_progress.split(":")
        running = pa.array([int(xid) % _XIDS for xid in listed.split(",") if xid], pa.int64())
        ahead = pc.bit_wise_and(pc.subtract(xids, int(limit) % _XIDS), _XIDS - 1)  # Ids wrap.
        return pc.and_not(pc.greater_equal(ahead, _XIDS // 2), pc.is_in(xids, running))


def clock(dialect: Dialect) -> str:
    """The server's time, in ISO 8601."""
    return str(dialect.run(_CLOCK).scalar_one())


def fix_spelling(dialect: Dialect) -> None:
    """Have times within other values, such as ranges, spelt as they are in the log."""
    dialect.run("SELECT set_config('TimeZone', 'UTC', true)")


@contextmanager
def now(engine: sa.Engine) -> Iterator[Moment]:
    """A moment that waits for nothing."""
    with read_only(engine, "") as connection:
        snapshot = _begun(dialect := dialect_for(connection))
        in_progress, lsn, is_unflushed = dialect.row(_NOW)
        if is_unflushed:  # Only flushed log is sent, and a commit has it flushed.
            with engine.begin() as other:
                other.exec_driver_sql("SET TRANSACTION READ WRITE")
                other.exec_driver_sql("SELECT pg_current_xact_id()")
        yield Moment(dialect, snapshot, lsn, clock(dialect), in_progress)


@contextmanager
def of_slot(engine: sa.Engine, lsn: int, exported: str, time: str) -> Iterator[Moment]:
    """The moment at which a slot starts. Once it is entered, it no longer needs the slot."""
    with read_only(engine, "") as connection:
        dialect = dialect_for(connection)
        dialect.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        dialect.run(f"SET TRANSACTION SNAPSHOT '{exported}'")
        yield Moment(dialect, _begun(dialect), lsn, time)


def _begun(dialect: Dialect) -> str:
    snapshot = str(dialect.export_snapshot())
    dialect.prepare_to_read()
    fix_spelling(dialect)
    return snapshot
