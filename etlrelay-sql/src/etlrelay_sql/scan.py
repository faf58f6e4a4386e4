"""The source `sql`, in flows."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.columns import empty_table
from etlrelay.contracts import match_names
from etlrelay.diagnostics import Problem, no_such, quoted
from etlrelay.plugins import Chunk, Identity, Mark, OptionsError, ReadRequest
from etlrelay.types import type_name
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_arrow.cursors import Cursor, Progress
from etlrelay_arrow.spool import Spool
from etlrelay_sql import identity
from etlrelay_sql.decoding import MIXED, decode, infer_types, schema_of
from etlrelay_sql.dialects import Dialect, dialect_for
from etlrelay_sql.dialects.generic import Expression, Statement
from etlrelay_sql.errors import explain
from etlrelay_sql.ranges import KeyRange, key_ranges
from etlrelay_sql.read_only import as_statement, embeddable, read_only
from etlrelay_sql.retries import resumed, retrying
from etlrelay_sql.shaping import schema_hint
from etlrelay_sql.tables import Column, Table, require_distinct_result


@dataclass(frozen=True)
class TableScan:
    """Reads a table, or else `query`, in bounded memory."""

    engine: sa.Engine
    table_name: str | None
    schema: str | None
    query: str | None
    parameters: Mapping[str, pa.Scalar]
    cursor: Cursor | None
    batch_size: int | None
    retries: int
    key: Sequence[str] = ()

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        """Yield the columns, then the rows. A read is retried only until it has yielded a row."""
        return resumed(partial(self._chunks, request), self.retries, _has_rows)

    def parts(self, request: ReadRequest, wanted: int) -> Sequence[KeyRange | None]:
        """Ranges of a table's key, if its first column is an integer; otherwise a single part."""
        if self.table_name is None or self.cursor is not None:
            return [None]
        with read_only(self.engine, "") as connection:
            dialect = dialect_for(connection)
            table = self._table(dialect, self.table_name)
            # Inferred types could differ from part to part.
            if request.contract is None and any(column.guess for column in table.columns):
                return [None]
            return key_ranges(connection, table, self.key, wanted) or [None]

    def identity(self) -> Identity:
        """The database, and the table or the parameters of the query."""
        values, wording = (self.cursor.values, self.cursor.wording) if self.cursor else ((), "")

        def ask() -> Identity:
            with read_only(self.engine, "") as connection:
                schema = self.schema or identity.schema_of(connection, self.table_name)
                name = identity.hashed(schema, self.table_name, values)
                return replace(identity.system_of(connection), name=name, selection=wording)

        return retrying(ask, self.retries)

    def adopt(self, positions: Sequence[Any]) -> Any:
        """Drop the hash of the database's name, which older positions have."""
        return {key: value for key, value in positions[0].items() if key != "source"}

    def explain(self, error: BaseException) -> str | None:
        return explain(error)

    def _chunks(self, request: ReadRequest) -> Generator[Chunk, None, None]:
        progress = Progress(self.cursor, request.position) if self.cursor else None
        if progress is not None and progress.reworded:
            request.warn("its query has changed, but the cursor stays; see --full-refresh")
        with closing(Spool()) as spool, ExitStack() as connected:
            dialect = dialect_for(connected.enter_context(read_only(self.engine, self.query or "")))
            dialect.prepare_to_read()
            table = None if self.table_name is None else self._table(dialect, self.table_name)
            statement = self._statement(dialect, table, request, progress)
            if progress is not None:
                statement = self._resuming(statement, progress, dialect, table)
            if request.part is not None and table and isinstance(statement, sa.Select):
                statement = statement.where(request.part.condition(table))
            result = connected.enter_context(dialect.select(statement))
            columns, tables = self._typed(result.columns, table, request, dialect), result.tables
            if request.at_once or any(column.guess for column in columns):
                columns, tables = infer_types(columns, tables, spool), spool.drain()
                connected.close()
            self._report_types(columns, request, dialect)

            schema = schema_of(columns)
            left_out = [name for name in table.by_name if name not in schema.names] if table else []
            yield Chunk(empty_table(schema), skipped=left_out if request.contract else ())
            decoding = partial(decode, schema=schema, decoder=dialect.decode)
            with closing(ordered_map(decoding, _sliced(tables, self.batch_size))) as chunks:
                for chunk in request.part.numbered(chunks) if request.part else chunks:
                    yield chunk if progress is None else chunk.only(progress.fresh(chunk.table))
        if progress is not None:
            if shortfall := progress.shortfall():
                request.warn(shortfall)
            yield Chunk(empty_table(schema), mark=Mark(progress.position()))

    def _table(self, dialect: Dialect, name: str) -> Table:
        if (table := dialect.describe(name, self.schema)) is None:
            if self.schema is not None and self.schema not in (schemas := dialect.schemas()):
                missing = no_such("schema", self.schema, schemas, "this account finds no")
                raise sa.exc.NoSuchTableError(missing)
            missing = no_such("table", name, dialect.table_names(self.schema), "there is no")
            raise sa.exc.NoSuchTableError(missing + ("" if self.schema else schema_hint(name)))
        return table

    def _statement(
        self, dialect: Dialect, table: Table | None, request: ReadRequest, progress: Progress | None
    ) -> Statement:
        if table is None:
            text = embeddable(str(self.query), self.engine)
            query = as_statement(text, self.engine, self.parameters)
            used = query.compile().params.keys() & self.parameters.keys()
            return query.bindparams(*(dialect.parameter(self.parameters[n], n) for n in used))
        names = request.needed(list(table.by_name))
        if self.cursor and progress:  # With no key, a cursor tells rows apart by all columns.
            wanted = {*(names or table.by_name), self.cursor.column}
            wanted.update(self.cursor.key, progress.compared)
            names = [name for name in table.by_name if name in wanted or not self.cursor.key]
        columns = (table.by_name[name] for name in names or table.by_name)
        return sa.select(*(dialect.readable(table, column) for column in columns))

    def _resuming(
        self, statement: Statement, progress: Progress, dialect: Dialect, table: Table | None
    ) -> Statement:
        """The rows from where the last run left off, in order."""
        assert self.cursor is not None
        whole = statement.columns() if isinstance(statement, sa.TextClause) else statement
        rows = sa.select(sa.text("*")).select_from(whole.subquery("q"))
        if table is None:
            with dialect.select(rows.where(sa.literal_column("1 = 0"))) as result:
                table = Table("q", None, result.columns)
                list(result.tables)  # No rows, but the connection is busy until they are read.
        if unknown := [n for n in (self.cursor.column, *self.cursor.key) if n not in table.by_name]:
            message = f"cursor: {no_such('column', unknown[0], table.by_name, 'no')}"
            raise OptionsError([Problem((), message, "unknown-name")])
        column = table.by_name[self.cursor.column]
        if column.opaque:
            message = f"cursor: {quoted(column.name)} is {column.declared}; use a number or a time"
            raise ValueError(message)
        if isinstance(self.cursor.lookback, timedelta) and not pa.types.is_temporal(column.type):
            column = dialect.as_timestamps(column)
        stored: Expression = sa.column(sa.quoted_name(column.name, True))
        value = dialect.ordered(stored, column)
        if progress.since is not None:
            since = dialect.ordered(dialect.parameter(_scalar(progress.since)), column)
            rows = rows.where(sa.or_(value >= since, value.is_(None)))
        return rows.order_by(value)

    def _typed(
        self, found: Sequence[Column], table: Table | None, request: ReadRequest, dialect: Dialect
    ) -> list[Column]:
        names = [column.name for column in found]
        require_distinct_result(names)
        columns = {c.name: dialect.merged(c, table.by_name[c.name]) if table else c for c in found}
        wanted = request.contract.schema if request.contract else pa.schema([])
        for ours, theirs in match_names(wanted.names, names).items():
            column = dialect.as_wanted(columns[theirs], wanted.field(ours).type)
            # A cursor has to sort here as it does in the database.
            is_cursor = self.cursor and self.cursor.column == theirs
            if not is_cursor or pa.types.is_timestamp(column.type):
                columns[theirs] = column
        return list(columns.values())

    def _report_types(
        self, columns: Sequence[Column], request: ReadRequest, dialect: Dialect
    ) -> None:
        for column in columns:
            name = quoted(column.name)
            if column.type == MIXED and self.cursor and self.cursor.column == column.name:
                message = f"cursor: {name} holds values of several types; CAST it in a query"
                raise ValueError(message)
            if column.type == MIXED:
                request.notify(f"no one type holds every value of {name}, so it is read as text")
            elif column.guess and pa.types.is_decimal(column.type):
                request.notify(
                    f"{name} has no declared size, so it is read as {type_name(column.type)}, "
                    "which may differ between runs; a contract fixes it"
                )
            elif column.type == pa.float32() and self.query and dialect.shortens_floats:
                request.notify(f"the server sends only six digits of {name}; CAST it AS DOUBLE")


def _has_rows(chunk: Chunk) -> bool:
    return bool(chunk.table.num_rows)


def _scalar(value: Any) -> pa.Scalar:
    if isinstance(value, Decimal) and value == int(value) and abs(value) < 2**63:
        return pa.scalar(int(value))  # A decimal would keep an index on integers from being used.
    return pa.scalar(value)


def _sliced(tables: Iterator[pa.Table], most: int | None) -> Iterator[pa.Table]:
    for table in tables:
        size = most or table.num_rows
        yield from (table.slice(start, size) for start in range(0, table.num_rows, size))
