"""Connections on which a query cannot write.

The database does the refusing. This guards against mistakes; against a hostile query, use an
account that has no right to write.
"""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa

from etlrelay_sql.errors import dialect_of, existing_database


class NotAQueryError(sa.exc.InvalidRequestError):
    """A source was given SQL that could get around the database's read-only mode."""


@contextmanager
def read_only(engine: sa.Engine, query: str) -> Iterator[sa.Connection]:
    """A connection for `query`, which goes back to the pool as it came."""
    guard = _GUARDS.get(dialect_of(engine))
    if guard is not None:
        _refuse_escapes(query, dialect_of(engine))
    with (
        existing_database(engine),
        engine.connect() as connection,
        guard(connection) if guard else nullcontext(),
    ):
        yield connection


@contextmanager
def _sqlite(connection: sa.Connection) -> Iterator[None]:
    before = connection.exec_driver_sql("PRAGMA query_only").scalar_one()
    with _setting(connection, "PRAGMA query_only = 1", f"PRAGMA query_only = {before}"):
        yield


@contextmanager
def _duckdb(connection: sa.Connection) -> Iterator[None]:
    driver: Any = connection.connection.driver_connection
    if connection.dialect.driver == "etlrelay":
        driver.is_read_only = True
    yield


@contextmanager
def _postgresql(connection: sa.Connection) -> Iterator[None]:
    if getattr(connection.connection.dbapi_connection, "autocommit", False):
        # The pool puts the engine's own level back when the connection returns.
        connection.execution_options(isolation_level="READ COMMITTED")
    connection.exec_driver_sql("SET TRANSACTION READ ONLY")
    yield


@contextmanager
def _mysql(connection: sa.Connection) -> Iterator[None]:
    # For the session, because DDL ends the transaction that it is in. The variable has two names.
    names = "('tx_read_only', 'transaction_read_only')"
    show = sa.text(f"SHOW SESSION VARIABLES WHERE Variable_name IN {names}")
    before = "ONLY" if connection.execute(show).all()[0][1] == "ON" else "WRITE"
    change = "SET SESSION TRANSACTION READ"
    with _setting(connection, f"{change} ONLY", f"{change} {before}"):
        yield


@contextmanager
def _setting(connection: sa.Connection, apply: str, restore: str) -> Iterator[None]:
    connection.exec_driver_sql(apply)
    try:
        yield
    finally:
        if not connection.invalidated:
            try:
                connection.rollback()
                connection.exec_driver_sql(restore)
            except sa.exc.SQLAlchemyError:
                connection.invalidate()  # Better to discard it than to pool it read-only.


_GUARDS: dict[str, Callable[[sa.Connection], AbstractContextManager[None]]] = {
    "sqlite": _sqlite,
    "duckdb": _duckdb,
    "postgresql": _postgresql,
    "mysql": _mysql,
    "mariadb": _mysql,
}

_STANDARD = r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/"""
_MYSQL = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|(?:--\s|#)[^\n]*|/\*(?!M?!).*?\*/"""
_POSTGRES = rf"\b[eE]'(?:\\.|''|[^'\\])*'|(?<![\w$])(\$\w*\$).*?\1|{_STANDARD}"
_LITERALS_AND_COMMENTS = {
    "sqlite": rf"{_STANDARD}|`[^`]*`|\[[^\]]*\]",
    "duckdb": _POSTGRES,
    "postgresql": _POSTGRES,
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
}
_PARAMETER = re.compile(r"(?<![:\w$\\]):([\w$]+)(?![:\w$])")
"""As SQLAlchemy finds them."""
_ESCAPES = re.compile(
    r"""^[\s;]*(attach|detach|vacuum|set|copy|do|begin|execute)\b
      | ^[\s;]*pragma\b(?![^=]*(_info|_xinfo|_list|_check)\s*\()[^=(]*[=(]
      | \binto\s+(outfile|dumpfile)\b""",
    re.IGNORECASE | re.VERBOSE,
)


def embeddable(query: str, engine: sa.Engine) -> str:
    """`query` without its final semicolon, and safe from its last comment, to go in brackets."""
    pattern = _LITERALS_AND_COMMENTS.get(dialect_of(engine), _STANDARD)
    if dialect_of(engine) in _GUARDS:  # Where the one statement has no semicolon of its own.
        query = re.sub(f"{pattern}|;", lambda m: m[0] * (m[0] != ";"), query, flags=re.DOTALL)
    return query.rstrip("; \t\r\n") + "\n"


def as_statement(query: str, engine: sa.Engine, parameters: Collection[str]) -> sa.TextClause:
    """`query`, in whose literals and comments `:name` is text unless it is one of `parameters`."""

    def escaped(literal: re.Match[str]) -> str:
        return _PARAMETER.sub(lambda m: m[0] if m[1] in parameters else f"\\{m[0]}", literal[0])

    pattern = _LITERALS_AND_COMMENTS.get(dialect_of(engine), _STANDARD)
    return sa.text(re.sub(pattern, escaped, query, flags=re.DOTALL))


def _refuse_escapes(query: str, dialect: str) -> None:
    """Refuse what a read-only mode lets through: a COMMIT and more, settings, and files."""
    bare = re.sub(_LITERALS_AND_COMMENTS[dialect], " ", query, flags=re.DOTALL)
    if re.search(r"[^\s;]\s*;[\s;]*[^\s;]", bare):
        raise NotAQueryError("a source runs one statement, and this query has several")
    if _ESCAPES.search(bare):
        raise NotAQueryError("a source is read-only, and this statement could write; use SELECT")
