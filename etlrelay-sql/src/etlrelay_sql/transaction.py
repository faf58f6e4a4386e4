"""The one transaction that all of a run's tables in a database share."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import sqlalchemy as sa

from etlrelay.core.staging import Publication
from etlrelay_sql.dialects import Dialect, dialect_for
from etlrelay_sql.errors import missing_file
from etlrelay_sql.retries import is_passing, retrying
from etlrelay_sql.state import StateTable
from etlrelay_sql.tables import Table


def database_of(engine: sa.Engine) -> Hashable:
    """Equal for two engines that reach one database in the same way."""
    if engine.dialect.name == "sqlite" and engine.url.database:
        return Path(engine.url.database).resolve()
    return engine.url


def is_marked(engine: sa.Engine, schema: str | None, publication: Publication) -> bool:
    """Whether the transaction of `publication` was committed."""
    if missing_file(engine):
        return False
    with engine.connect() as connection:
        state = StateTable(connection, schema)
        if not state.exists():
            return False
        dialect_for(connection).limit_waiting()
        try:
            # Unlike a SELECT, this waits for a commit that the server is still carrying out.
            state.mark(publication)
        except sa.exc.IntegrityError:
            return True
        return False


class Transaction:
    """Open from the first stage until the first of them commits or closes."""

    def __init__(self, engine: sa.Engine, publication: Publication, retries: int) -> None:
        self._engine, self._publication, self._retries = engine, publication, retries
        self._marked: dict[str | None, str | None] = {}
        self._numbers = count()
        self._left_on_failure: list[Table] = []
        self.unemptied: dict[tuple[str | None, str], Callable[[], None]] = {}
        """By schema and name, how to empty each table that is replaced whole. It acts once."""
        self.dialect = retrying(self._connect, retries)

    def _connect(self) -> Dialect:
        dialect = dialect_for(self._engine.connect())
        try:
            dialect.begin()
        except BaseException:
            dialect.connection.close()
            raise
        return dialect

    def state(self, schema: str | None) -> StateTable:
        """The state table of `schema`, with this run's marker in it."""
        state = StateTable(self.dialect.connection, schema)
        named = schema or self._engine.dialect.default_schema_name
        if named not in self._marked:
            if not state.exists():
                self._create_state(state, schema)
            state.mark(self._publication)
            self._marked[named] = schema
        return state

    def _create_state(self, state: StateTable, schema: str | None) -> None:
        if self._engine.dialect.name == "sqlite":
            return state.create()
        # Committed at once, or every other run would wait for this one.
        try:
            with self._engine.begin() as connection:
                return StateTable(connection, schema).create()
        except sa.exc.DBAPIError:
            if not state.exists():  # Another run may have been quicker.
                raise
        return None

    def scratch_name(self) -> str:
        """For a temporary table."""
        return f"_etlrelay_scratch_{next(self._numbers)}"

    @contextmanager
    def altering(self, created: Table | None = None) -> Iterator[Dialect]:
        """Where to run DDL: in the transaction if it can be, and otherwise beside it."""
        if not self.dialect.ddl_commits:
            yield self.dialect
            return
        with self._engine.begin() as connection:
            beside = dialect_for(connection)
            beside.limit_waiting()
            yield beside
        self._left_on_failure += [created] if created else []

    def commit(self) -> None:
        """Publish. If the answer is lost with the connection, ask the marker."""
        self._left_on_failure.clear()
        try:
            self.dialect.connection.commit()
        except sa.exc.DBAPIError as error:
            self.close()
            schema = next(iter(self._marked.values()))
            if not is_passing(error) or not retrying(
                lambda: is_marked(self._engine, schema, self._publication), self._retries
            ):
                raise

    def close(self) -> None:
        """Drop whatever was not committed."""
        if self.dialect.connection.closed:
            return
        # Not back to the pool, with its settings and locks; or on SQLite, a commit that failed.
        self.dialect.connection.invalidate()
        self.dialect.connection.close()
        with suppress(sa.exc.SQLAlchemyError):
            for table in self._left_on_failure[:]:
                with self.altering() as beside:
                    if not beside.has_rows(table.sql):
                        table.sql.drop(beside.connection)
