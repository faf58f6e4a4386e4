"""Database errors, in words that hold no statement, row or URL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa


def explain(error: BaseException) -> str | None:
    """One line for an error of SQLAlchemy's, or None for any other."""
    if isinstance(error, sa.exc.StatementError) and error.orig is not None:
        cause = error.orig
    elif isinstance(error, sa.exc.SQLAlchemyError):
        cause = error
    else:
        return None
    # MySQL drivers give a number and then the text. Later lines quote the statement or the row.
    text = next((part for part in cause.args if isinstance(part, str)), type(cause).__name__)
    line = " ".join(text.strip().partition("\n")[0].split())
    advice = next((fix for sign, fix in _ADVICE.items() if sign in line.lower()), None)
    return f"{line}; {advice}" if advice else line


_NO_WRITING = "a source can only read, so its query should be a SELECT"
_CHECK_URL = "check the URL in the variable that connection_url_env names"
_ADVICE = {
    "in a read-only transaction": _NO_WRITING,
    "in a read only transaction": _NO_WRITING,
    "attempt to write a readonly": "a source can only read, and a sink needs a writable file",
    "required for bind parameter": "add it to parameters, or write a literal colon as \\:",
    "connection failed": _CHECK_URL,
    "can't connect": _CHECK_URL,
    "access denied": _CHECK_URL,
    "unable to open database": _CHECK_URL,
    "file is not a database": _CHECK_URL,
}


def dialect_of(engine: sa.Engine) -> str:
    """The name of the engine's dialect. A user's mock of an engine may have none."""
    return str(engine.dialect.name) if hasattr(engine, "dialect") else ""


def missing_file(engine: sa.Engine) -> bool:
    """Whether the engine's URL names a SQLite file that is not there."""
    if dialect_of(engine) != "sqlite" or "uri" in engine.url.query:
        return False
    file = engine.url.database
    return bool(file and file != ":memory:" and not Path(file).exists())


@contextmanager
def existing_database(engine: sa.Engine) -> Iterator[None]:
    """Make connecting fail where it would create an empty SQLite file."""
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
