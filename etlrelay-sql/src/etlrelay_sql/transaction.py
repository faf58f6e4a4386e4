"""The one transaction that all of a run's tables in a database share."""

import secrets
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

import sqlalchemy as sa

from etlrelay.plugins import Publication
from etlrelay_sql.dialects import Dialect, dialect_for
from etlrelay_sql.errors import first_line, is_embedded, missing_file
from etlrelay_sql.retries import is_transient, retrying
from etlrelay_sql.state import NAME, StateTable
from etlrelay_sql.tables import Column, Table

Place = tuple[str | None, str]
"""A table's schema and name."""


def database_of(engine: sa.Engine) -> Hashable:
    """Equal for two engines that reach one database in the same way."""
    if is_embedded(engine) and engine.url.database:
        return Path(engine.url.database).resolve()
    return engine.url


_locking = WeakValueDictionary[Hashable, "Transaction"]()


def locking(engine: sa.Engine) -> Dialect | None:
    """The connection by which this thread is writing a file, and locking out any other."""
    found = _locking.get((threading.get_ident(), database_of(engine)))
    return found.dialect if found and found.dialect.connection.in_transaction() else None


def is_marked(engine: sa.Engine, place: Place, publication: Publication) -> bool:
    """Whether `publication` was committed to that table."""
    if missing_file(engine):
        return False
    with engine.connect() as connection:
        state = StateTable(connection, *place)
        if not state.exists():
            return False
        dialect_for(connection).limit_waiting()
        try:
            # Unlike a SELECT, this waits for a commit that the server is still carrying out.
            state.mark(publication)
        except sa.exc.IntegrityError:
            return True
        return False


def connect(engine: sa.Engine) -> Dialect:
    """A connection on which a transaction for writing has begun."""
    dialect = dialect_for(engine.connect())
    try:
        dialect.begin()
    except BaseException:
        dialect.connection.close()
        raise
    return dialect


class Transaction:
    """Opened by the first stage, and ended by the first stage that commits or closes."""

    def __init__(self, engine: sa.Engine, retries: int) -> None:
        self._engine, self._retries = engine, retries
        self._reusable = False
        self._claimed: dict[Place, tuple[Place, Publication]] = {}
        self._undo: list[Callable[[Dialect], None]] = []
        """How to undo the DDL that was committed outside the transaction."""
        self.unemptied: dict[Place, Callable[[], int]] = {}
        """For each table that is replaced whole, a function that empties it, at most once."""
        self.unfinished: dict[Place, Callable[[], None]] = {}
        """For each merged table, a function that deletes its missing keys, at most once."""
        self.dialect = retrying(lambda: connect(engine), retries)
        if is_embedded(engine):
            _locking[threading.get_ident(), database_of(engine)] = self

    def qualified(self, place: Place) -> Place:
        """`place`, with the default schema filled in."""
        return place[0] or self._engine.dialect.default_schema_name, place[1]

    @property
    def has_one_table(self) -> bool:
        return len(self._claimed) == 1

    def claim(self, place: Place, publication: Publication) -> StateTable:
        """Add the publication's marker for the table at `place`, and return the table's state."""
        if self.qualified(place) in self._claimed:
            raise ValueError("another dataset is this same table; merge them with from: [a, b]")
        self._claimed[self.qualified(place)] = place, publication
        state = StateTable(self.dialect.connection, *place)
        if not state.exists():
            self._create_state(state, place)
        state.mark(publication)
        return state

    def _create_state(self, state: StateTable, place: Place) -> None:
        if is_embedded(self._engine):
            state.create()
            return
        try:  # Committed at once, or every other run would wait for this one.
            with self.separately() as separate:
                StateTable(separate.connection, *place).create()
        except sa.exc.DBAPIError as error:
            # Another run may have been quicker, which this transaction may be slow to see.
            with self.separately() as separate:
                exists = StateTable(separate.connection, *place).exists()
            if not exists:
                fix = "grant CREATE, or create it and grant its use as docs/databases.md shows"
                raise OSError(f"cannot create {NAME}: {first_line(error)}; {fix}") from error

    def scratch(
        self, like: Table, names: Sequence[str], key: Sequence[str], *, unique: bool = False
    ) -> Table:
        """Make a temporary table of some of the columns of `like`, with an index on `key`."""
        scratch = Table(self.scratch_name(), None, [like.by_name[name] for name in names])
        self.dialect.create_scratch(scratch, like, key, unique)
        return scratch

    def scratch_name(self) -> str:
        return f"_etlrelay_scratch_{secrets.token_hex(4)}"

    def create(self, table: Table, key: Sequence[str]) -> None:
        """Create a table: in the transaction if possible, and otherwise on another connection."""
        apart = self.dialect.ddl_commits
        with self.separately() if apart else nullcontext(self.dialect) as dialect:
            StateTable(dialect.connection, table.schema, table.name).forget()
            dialect.create(table, key)
        if apart:
            self._undo.append(partial(_drop_if_empty, table))

    def add_columns(self, table: Table, columns: Sequence[Column]) -> None:
        """Add columns, without locking the table's readers out for the whole load."""
        apart = self.dialect.alters_separately(table)
        with self.separately() if apart else nullcontext(self.dialect) as dialect:
            for column in columns:
                dialect.add_column(table, column)
        if apart:
            wider = replace(table, columns=[*table.columns, *columns])
            self._undo.append(lambda separate: separate.drop_added(wider, columns))

    def redefine(self, table: Table, columns: Sequence[Column]) -> None:
        """Widen columns, or let them be null. That changes no value, so it is never undone."""
        apart = columns and self.dialect.alters_separately(table)
        with self.separately() if apart else nullcontext(self.dialect) as dialect:
            for column in columns:
                dialect.redefine(table, column)

    def require_schema(self, name: str | None) -> None:
        """Create a schema if it is missing."""
        if name is None or name in self.dialect.schemas():
            return
        try:
            # A DuckDB transaction would not see what another connection creates.
            apart = not is_embedded(self._engine)
            with self.separately() if apart else nullcontext(self.dialect) as dialect:
                dialect.create_schema(name)
        except sa.exc.DBAPIError:
            if name not in self.dialect.schemas():  # Another table's load may have been quicker.
                raise

    @contextmanager
    def separately(self) -> Iterator[Dialect]:
        """Another connection, whose work is committed when the block ends."""
        with self._engine.begin() as connection:
            separate = dialect_for(connection)
            separate.limit_waiting()
            yield separate

    def commit(self) -> None:
        """Commit. If the connection is lost before the reply, check for the marker."""
        self._undo.clear()
        try:
            self.dialect.connection.commit()
            self._reusable = self.dialect.resets_session
        except sa.exc.DBAPIError as error:
            self.close()
            committed = partial(is_marked, self._engine, *next(iter(self._claimed.values())))
            if not (is_transient(error) and retrying(committed, self._retries)):
                raise

    def close(self) -> None:
        """Roll back whatever was not committed."""
        if self.dialect.connection.closed:
            return
        # The pool must not get its settings and locks, or on SQLite a commit that failed.
        if not self._reusable:
            self.dialect.connection.invalidate()
        self.dialect.connection.close()
        for undo in self._undo:
            with suppress(sa.exc.SQLAlchemyError), self.separately() as separate:
                undo(separate)


def _drop_if_empty(table: Table, dialect: Dialect) -> None:
    if not dialect.has_rows(table.sql):
        table.sql.drop(dialect.connection)
