"""DuckDB as a driver of the kind that PEP 249 describes.

DuckDB's own cursors are separate connections, start no transaction, and count no rows.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import duckdb
import pyarrow as pa

from etlrelay_arrow.concurrency import Pump
from etlrelay_sql.dialects.duckdb.files import DatabaseFile, Settings, in_memory

Error = duckdb.Error
paramstyle = "qmark"
ROWS = "_etlrelay_rows"
"""The name under which a statement finds the Arrow table that it is given."""

_ROW_GROUP, _WIDE_BYTES = 122_880, 32 * 1024 * 1024
_SELECT = duckdb.StatementType.SELECT
_READ_ONLY = "that cannot be done in a read-only transaction"
_STILL_REFERENCED = (
    "a foreign key refers to a row that has to be deleted or changed. DuckDB refuses that even if "
    "the same run deletes the referring rows, so declare those tables without the foreign key"
)
_COUNTED = (duckdb.StatementType.INSERT, duckdb.StatementType.UPDATE, duckdb.StatementType.DELETE)


class Connection:
    """Has the file only while it is in a transaction."""

    def __init__(self, file: DatabaseFile, settings: Settings) -> None:
        self._file, self._settings = file, settings
        self._borrowed: duckdb.DuckDBPyConnection | None = None
        self._writes = self._has_failed = False
        self._appending: tuple[str, pa.Schema, Pump[pa.Table]] | None = None
        self.is_read_only = False
        """Whether to refuse anything but a query, until the transaction ends."""

    def cursor(self) -> "Cursor":
        return Cursor(self)

    @contextmanager
    def using(self, *, to_write: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
        """DuckDB's own connection. A transaction that has only read starts anew, `to_write`."""
        if to_write and self.is_read_only:
            raise duckdb.InvalidInputException(_READ_ONLY)
        if self._borrowed is None or (to_write and not self._writes):
            self._give_back()
            self._borrowed = self._file.borrow(self._settings, to_write=to_write)
            self._writes = to_write
            self._borrowed.execute("BEGIN" if to_write else "BEGIN TRANSACTION READ ONLY")
        with self._watching():
            self._finish_appending()
            yield self._borrowed

    def run(self, sql: str, rows: pa.Table) -> pa.Table:
        """Run a statement that reads `rows` as `ROWS`, and return its result."""
        with self.using(to_write=True) as own:
            return _run(own, sql, rows.to_reader())

    def append(self, insert: str, rows: pa.Table) -> None:
        """As `run`, without waiting. A failure may not show until the next statement.

        Calls that follow each other feed one statement, which DuckDB runs twice as fast as several.
        """
        if self._appending is None or self._appending[:2] != (insert, rows.schema):
            with self.using(to_write=True) as own:
                pump = Pump[pa.Table](partial(_run_on_all, own, insert, rows.schema))
                self._appending = insert, rows.schema, pump
        with self._watching():
            self._appending[2].put(rows)

    def commit(self) -> None:
        """After an error, DuckDB's COMMIT would roll back, and report success."""
        try:
            if self._has_failed:
                raise duckdb.TransactionException("an earlier error has ended the transaction")
            if self._borrowed is not None:
                with self.using() as own:
                    own.execute("COMMIT")
        finally:
            self.rollback()

    def rollback(self) -> None:
        self._give_back()
        self.is_read_only = self._has_failed = False

    close = rollback

    def _give_back(self) -> None:
        if self._appending is not None:
            self._appending[2].cancel()
        borrowed, self._borrowed, self._appending = self._borrowed, None, None
        if borrowed is not None:
            self._file.give_back(borrowed)

    def _finish_appending(self) -> None:
        if self._appending is not None:
            self._appending[2].finish()
            self._appending = None

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            self._has_failed = True
            raise type(error)(_without_values(error)) from None


class Cursor:
    """Holds a whole result. Rows in bulk go past it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._rows: Iterator[tuple[Any, ...]] = iter(())
        self.description: list[tuple[Any, ...]] | None = None
        self.rowcount = -1

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        for statement in _statements_in(sql):
            with self._connection.using(to_write=statement.type != _SELECT) as own:
                if statement.type != _SELECT:
                    counts = own.execute(statement, parameters).fetchall()
                    self.rowcount = counts[0][0] if statement.type in _COUNTED else -1
                    continue
                # Through Arrow, since DuckDB itself needs pytz for a timestamp with a zone.
                table = own.sql(statement, params=parameters).to_arrow_table()
            self.description = [(name, *[None] * 6) for name in table.column_names]
            self._rows = zip(*(column.to_pylist() for column in table.columns), strict=True)

    def executemany(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        for row in rows:
            self.execute(sql, row)

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(self._rows, None)

    def fetchmany(self, size: int = 1) -> list[tuple[Any, ...]]:
        return list(islice(self._rows, size))

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(self._rows)

    def close(self) -> None:
        self._rows = iter(())


def require_query(sql: str) -> None:
    """Raise unless it only reads."""
    if any(statement.type != _SELECT for statement in _statements_in(sql)):
        raise duckdb.InvalidInputException(_READ_ONLY)


def _statements_in(sql: str) -> list[duckdb.Statement]:
    with in_memory() as parser:
        return parser.extract_statements(sql)


def _run(own: duckdb.DuckDBPyConnection, sql: str, rows: pa.RecordBatchReader) -> pa.Table:
    """Given the reader itself, DuckDB would scan it on Arrow's threads, and far ahead."""
    own.register(ROWS, rows.__arrow_c_stream__())
    result = own.sql(sql)
    table = pa.table({}) if result is None else result.to_arrow_table()
    own.unregister(ROWS)
    return table


def _run_on_all(
    own: duckdb.DuckDBPyConnection, sql: str, schema: pa.Schema, tables: Iterator[pa.Table]
) -> None:
    _run(own, sql, pa.RecordBatchReader.from_batches(schema, _row_groups(tables)))


def _row_groups(tables: Iterator[pa.Table]) -> Iterator[pa.RecordBatch]:
    """DuckDB writes a batch of this size at once. Smaller ones it holds, and copies together."""
    held: pa.Table | None = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while held.num_rows >= _ROW_GROUP or held.nbytes > _WIDE_BYTES:
            yield from held.slice(0, _ROW_GROUP).combine_chunks().to_batches()
            held = held.slice(_ROW_GROUP)
    yield from () if held is None else held.to_batches()


def _without_values(error: duckdb.Error) -> str:
    message = re.sub(r"^[\w ]+ Error: ", "", str(error))
    if "is still referenced by a foreign key" in message:
        return _STILL_REFERENCED
    if isinstance(error, duckdb.ConstraintException):
        return re.sub(r'(?s)(?<=key) ".*"', "", message)
    return message
