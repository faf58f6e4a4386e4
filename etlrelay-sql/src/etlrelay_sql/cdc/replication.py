"""A replication connection: making slots, and streaming from one."""

import selectors
import struct
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg import pq

from etlrelay_sql.cdc.options import spelt_lsn

KEEPALIVE = ord("k")
HEADER = 25
"""The bytes of an XLogData message that come before the output plugin's."""

# As for a snapshot, so that each value is spelt the same. Making a slot may take long.
_SETTINGS = """
    SELECT set_config('DateStyle', 'ISO', false), set_config('bytea_output', 'hex', false),
           set_config('IntervalStyle', 'iso_8601', false), set_config('TimeZone', 'UTC', false),
           set_config('extra_float_digits', '3', false), set_config('lock_timeout', '0', false),
           set_config('idle_in_transaction_session_timeout', '0', false),
           set_config('statement_timeout', '0', false), set_config('client_encoding', 'UTF8', false)
"""
_POLL_SECONDS, _GATHER_SECONDS = 0.1, 0.002
_FEW_BYTES = 4096


class Replication:
    """One connection. Its errors are SQLAlchemy's, so they are explained and retried alike."""

    def __init__(self, engine: sa.Engine) -> None:
        with engine.connect() as connection:
            info = connection.connection.driver_connection.info  # type: ignore[union-attr]
            # The very server that the URL has led to, if it lists several.
            options = info.get_parameters() | {"host": info.host, "port": info.port}
            options |= {"password": info.password or None, "replication": "database"}
            options |= {"fallback_application_name": "etlrelay"}
        with self._errors(connected=False):
            self._connection = psycopg.connect(**options, autocommit=True)
        self._libpq = self._connection.pgconn
        self._command(_SETTINGS)

    def create_slot(
        self, name: str, waiting: Callable[[float], None], *, temporary: bool
    ) -> tuple[int, str]:
        """Where the new slot's log starts, and a snapshot of just that moment.

        The server first waits for the transactions in progress, and `waiting` hears for how long.
        The snapshot can be joined until this connection is used again.
        """
        kind = "TEMPORARY LOGICAL" if temporary else "LOGICAL"
        command = f'CREATE_REPLICATION_SLOT "{name}" {kind} pgoutput EXPORT_SNAPSHOT'
        found = self._command(command, waiting)
        start, snapshot = (bytes(found.get_value(0, index) or b"").decode() for index in (1, 2))
        high, low = (int(half, 16) for half in start.split("/"))
        return high << 32 | low, snapshot

    def drop_slot(self, name: str) -> None:
        self._command(f"DROP_REPLICATION_SLOT {name}")

    def start(self, slot: str, publication: str, lsn: int) -> None:
        """Stream the transactions whose commit is at `lsn` or later."""
        names = publication.replace('"', '""').replace("'", "''")
        options = f"proto_version '1', publication_names '\"{names}\"'"
        self._command(f'START_REPLICATION SLOT "{slot}" LOGICAL {spelt_lsn(lsn)} ({options})')

    def messages(self) -> Generator[memoryview | None, None, None]:
        """The stream, with a None whenever nothing has come for a moment."""
        take = self._libpq.get_copy_data
        with self._errors():
            while True:
                taken, (size, message) = 0, take(1)
                while size > 0:
                    yield message
                    taken += size
                    size, message = take(1)
                if size < 0:
                    self._result()
                    raise psycopg.OperationalError("the server has ended the stream")
                if not taken:
                    yield from [] if self._poll() else [None]
                    continue
                if taken < _FEW_BYTES:  # Waking for each message would slow both ends down.
                    time.sleep(_GATHER_SECONDS)
                self._libpq.consume_input()

    def report(self, received: int, *, flushed: int = 0, ask: bool = False) -> None:
        """Say how far we are, and perhaps `ask` the server. Only `flushed` moves the slot.

        A server that is shutting down waits until all that it sent is flushed or, with 0, received.
        """
        with self._errors():
            self._libpq.put_copy_data(struct.pack(">cQQQQ?", b"r", received, flushed, 0, 0, ask))
            self._libpq.flush()

    def close(self) -> None:
        self._connection.close()

    def _command(self, text: str, waiting: Callable[[float], None] = lambda _: None) -> Any:
        started = time.monotonic()
        with self._errors():
            self._libpq.send_query(text.encode())
            self._libpq.flush()
            try:
                while self._libpq.is_busy():
                    self._poll()
                    waiting(time.monotonic() - started)
            except KeyboardInterrupt:
                self._connection.cancel()
                raise
            return self._result()

    def _result(self) -> Any:
        result = self._libpq.get_result()
        if result is None or result.status == pq.ExecStatus.COPY_BOTH:
            return result
        if result.status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
        list(iter(self._libpq.get_result, None))
        return result

    def _poll(self) -> bool:
        with selectors.DefaultSelector() as waiter:
            waiter.register(self._libpq.socket, selectors.EVENT_READ)
            if ready := bool(waiter.select(_POLL_SECONDS)):
                self._libpq.consume_input()
        return ready

    @contextmanager
    def _errors(self, *, connected: bool = True) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            # With no state it is libpq's own error, and with 57P the server is going down.
            lost = connected and (error.sqlstate or "57P").startswith(("57P", "08"))
            raise sa.exc.DBAPIError.instance(
                None, None, error, psycopg.Error, connection_invalidated=lost
            ) from error
