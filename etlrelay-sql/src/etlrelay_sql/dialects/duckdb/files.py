"""Opening a DuckDB file, which one process may write or else several may read.

All of a process's connections to a file share one instance. It is opened for writing only when
something is to be written, and closed once it is idle, so that other programs can have their turn.
"""

import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import duckdb
import tenacity

_IDLE_SECONDS = 0.5
_HELD = "Could not set lock on file"
_CONFIG = {
    "autoinstall_known_extensions": "false",
    # Otherwise a variable of the calling function could stand in for a table that is missing.
    "python_enable_replacements": "false",
}


@dataclass(frozen=True)
class Settings:
    """What a URL says of opening its file."""

    timeout: float
    """How many seconds to wait for the file."""
    config: Mapping[str, str]
    """DuckDB's own settings."""


class DatabaseFile:
    """Lends connections to the file at `path`; or with None, to a database in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._changed = threading.Condition()
        self._instance: duckdb.DuckDBPyConnection | None = None
        self._is_writable = False
        self._lent = 0
        self._closing: threading.Timer | None = None

    def borrow(self, settings: Settings, *, to_write: bool) -> duckdb.DuckDBPyConnection:
        """A connection, which goes to `give_back`."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._can_lend(to_write), settings.timeout):
                raise duckdb.IOException("the file cannot be written while this run is reading it")
            if self._instance is None or (to_write and not self._is_writable):
                self.close_if_idle()
                self._instance, self._is_writable = self._open(settings, to_write), to_write
            connection = self._instance.cursor()
            self._lent += 1
            return connection

    def give_back(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Close `connection`, which rolls back its transaction and drops its temporary tables."""
        connection.close()
        with self._changed:
            self._lent -= 1
            self._changed.notify_all()
            self._cancel_closing()
            if not self._lent:
                self._closing = threading.Timer(_IDLE_SECONDS, self.close_if_idle)
                self._closing.start()

    def close_if_idle(self) -> None:
        with self._changed:
            if self._instance is not None and not self._lent:
                self._cancel_closing()
                instance, self._instance = self._instance, None
                instance.close()

    def _cancel_closing(self) -> None:
        if self._closing is not None:
            self._closing.cancel()

    def _can_lend(self, to_write: bool) -> bool:
        return self._is_writable or not (to_write and self._lent)

    def _open(self, settings: Settings, to_write: bool) -> duckdb.DuckDBPyConnection:
        if not (to_write or self._path is None or self._path.exists()):
            raise duckdb.IOException("unable to open database file: it does not exist")
        waiting = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: _HELD in str(error)),
            stop=tenacity.stop_after_delay(settings.timeout),
            wait=tenacity.wait_fixed(0.05),
            reraise=True,
        )
        # Without the prefix, DuckDB would open a CSV file as a view in memory, and lose any load.
        name = f"duckdb:{self._path}" if self._path else ":memory:"
        read_only, config = bool(self._path and not to_write), {**_CONFIG, **settings.config}
        try:
            instance = waiting(duckdb.connect, name, read_only, config)
        except (duckdb.IOException, duckdb.ConnectionException) as error:
            raise duckdb.IOException(_in_words(error, self._path)) from None
        instance.execute("SET GLOBAL TimeZone = 'UTC'")
        return instance


_files: dict[Path | None, DatabaseFile] = {}


def file_at(path: Path | None) -> DatabaseFile:
    """The same object for every name of one file."""
    real = path.resolve() if path else None
    return _files.setdefault(real, DatabaseFile(real))


def in_memory() -> duckdb.DuckDBPyConnection:
    """A connection for parsing. DuckDB's default one is the user's, and is for one thread."""
    return _empty().cursor()


@cache
def _empty() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={**_CONFIG, "threads": 1})


def _in_words(error: duckdb.Error, path: Path | None) -> str:
    """DuckDB's messages quote the path, which is part of the URL."""
    message = str(error)
    if _HELD in message:
        holder = re.search(r"([^/\\ ]+) \(PID (\d+)\)", message)
        who = f"{holder[1]} (process {holder[2]})" if holder else "another process"
        return f"{who} has the file open; close it there, or wait with ?timeout=60 in the URL"
    if "different configuration" in message:
        return "this process has another connection to the file; close that first"
    if "not a valid DuckDB database" in message:
        return "file is not a database"
    return "unable to open database: " + message.replace(str(path), "...")
