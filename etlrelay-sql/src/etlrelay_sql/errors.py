"""Database errors, in words that hold no statement, row or URL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa


def explain(error: BaseException, *, discreet: bool = False) -> str | None:
    """One line for an error of SQLAlchemy's, or None for any other.

    If `discreet`, it has nothing that the server quotes, which could be computed from a secret.
    """
    if not isinstance(error, sa.exc.SQLAlchemyError):
        return None
    line = first_line(error)
    advice = next((fix for sign, fix in _ADVICE.items() if sign in line.lower()), None)
    line = re.sub(r"(['\"`]).*\1|(?<=: )\S*\d\S*", "***", line) if discreet else line
    if getattr(error, "connection_invalidated", False):
        line = f"the connection was lost: {line}"
    return f"{line}; {advice}" if advice else line


def first_line(error: sa.exc.SQLAlchemyError) -> str:
    """The first line of the driver's message. Later lines quote the statement or the row."""
    cause = getattr(error, "orig", None) or error
    # MySQL drivers give a number and then the text.
    text = next((part for part in cause.args if isinstance(part, str)), type(cause).__name__)
    return " ".join(text.strip().partition("\n")[0].partition(" with text '")[0].split())


@contextmanager
def driver_errors(connection: sa.Connection) -> Iterator[None]:
    """Raise SQLAlchemy's errors for work that is done on the driver's own connection."""
    dialect, driver = connection.dialect, connection.connection
    base = dialect.loaded_dbapi.Error
    try:
        yield
    except base as error:
        if gone := dialect.is_disconnect(error, driver, None):
            connection.invalidate()
        raise sa.exc.DBAPIError.instance(
            None, None, error, base, connection_invalidated=gone, dialect=dialect
        ) from error


_NO_WRITING = "a source can only read, so its query should be a SELECT"
_CHECK_URL = "check the URL in the variable that connection_url_env names"
_LOCKED = "another load or transaction has held the table for too long; run again once it has ended"
_ADVICE = {
    "in a read-only transaction": _NO_WRITING,
    "in a read only transaction": _NO_WRITING,
    "attempt to write a readonly": "a source can only read, and a sink needs a writable file",
    "required for bind parameter": "add it to parameters, or write a literal colon as \\:",
    "connection failed": _CHECK_URL,
    "can't connect": _CHECK_URL,
    "connection timeout expired": _CHECK_URL,
    "during query (timed out)": _CHECK_URL,
    "failed to resolve host": _CHECK_URL,
    "unknown database": _CHECK_URL,
    "database is locked": "another program is using the file; ?timeout=60 in the URL waits longer",
    "lock timeout": _LOCKED,
    "lock wait timeout": _LOCKED,
    'invalid byte sequence for encoding "utf8"': "select it with convert_from(), or as bytea",
    "could not decode to utf-8": "select it as CAST(... AS BLOB)",
    "(using password": _CHECK_URL,
    "_password' is not loaded": _CHECK_URL,  # MySQL says this of some unknown users, at random.
    "access denied": "check the URL's database; upsert and scd2 also need CREATE TEMPORARY TABLES",
    'at or near ":"': "write a parameter's cast as CAST(:name AS type)",
    "unable to open database": _CHECK_URL,
    "file is not a database": _CHECK_URL,
}


def dialect_of(engine: sa.Engine) -> str:
    """The name of the engine's dialect. A user's mock of an engine may have none."""
    return str(engine.dialect.name) if hasattr(engine, "dialect") else ""


def is_embedded(engine: sa.Engine) -> bool:
    """Whether the database is a file, which takes one writer at a time."""
    return dialect_of(engine) in ("sqlite", "duckdb")


def missing_file(engine: sa.Engine) -> bool:
    """Whether the engine's URL names a file that is not there."""
    if not is_embedded(engine) or "uri" in engine.url.query:
        return False
    file = engine.url.database
    return bool(file and file != ":memory:" and not Path(file).exists())


@contextmanager
def existing_database(engine: sa.Engine) -> Iterator[None]:
    """Make connecting fail where it would create an empty file."""
    if not missing_file(engine):
        yield
        return

    # An engine with a `creator` of its own ignores its URL, and never gets here.
    def refuse(*_: object) -> None:
        cause = FileNotFoundError("unable to open database file: it does not exist")
        raise sa.exc.OperationalError(None, None, cause)

    sa.event.listen(engine, "do_connect", refuse)
    try:
        yield
    finally:
        sa.event.remove(engine, "do_connect", refuse)
