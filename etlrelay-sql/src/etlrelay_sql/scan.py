"""The source `sql`, in flows."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.columns import empty_table
from etlrelay.contracts import match_names
from etlrelay.diagnostics import no_such, quoted
from etlrelay.plugins import Chunk, Identity, Mark, ReadRequest
from etlrelay.types import type_name
from etlrelay_arrow.concurrency import ordered_map
from etlrelay_arrow.cursors import Cursor, Progress
from etlrelay_arrow.spool import Spool
from etlrelay_arrow.tables import ListedTable, NeedsAllRows, SourceTable, TableRead
from etlrelay_sql import identity, layout, listing
from etlrelay_sql.decoding import MIXED, decode, infer_types, schema_of
from etlrelay_sql.dialects import Dialect, dialect_for
from etlrelay_sql.dialects.generic import Statement
from etlrelay_sql.errors import explain
from etlrelay_sql.ranges import KeyRange, key_ranges
from etlrelay_sql.read_only import as_statement, embeddable, read_only
from etlrelay_sql.resuming import require_columns, result_of, resuming, versioned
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
    how: TableRead = field(default_factory=TableRead)
    has_secrets: bool = False
    """Whether the query uses a secret parameter."""

    def scan(self, request: ReadRequest) -> Generator[Chunk, None, None]:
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

    def tables(self) -> AbstractContextManager[Sequence[ListedTable]]:
        return listing.listed(self.engine, self.schema, self.retries)

    def source_table(self) -> SourceTable:
        """A query has a key only if the options give one."""

        def ask() -> SourceTable:
            with read_only(self.engine, self.query or "") as connection:
                dialect, key = dialect_for(connection), list(self.key)
                if self.table_name is None:
                    dialect.prepare_to_read()
                    table = result_of(self._query(dialect), dialect)
                else:
                    table = self._table(dialect, self.table_name)
                    key = key or self._key_of(table, dialect)
                cursor = self.cursor.column if self.cursor else None
                found = listing.source_table(table, key, cursor, self.engine)
                if self.table_name is None:
                    return found
                location = identity.location_of(dialect, self.schema, self.table_name)
                return replace(found, location=location)

        return retrying(ask, self.retries)

    def reading(self, how: TableRead) -> Self:
        """A cursor with no key of its own takes the table's."""
        cursor = self.cursor
        if cursor and how.described and not cursor.key:
            cursor = replace(cursor, key=how.described.key)
        return replace(self, how=how, cursor=cursor)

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
        return explain(error, discreet=self.has_secrets)

    def _chunks(self, request: ReadRequest) -> Generator[Chunk, None, None]:
        how, progress = self.how, self._progress(request)
        with closing(Spool()) as spool, closing(Spool()) as unchanged, ExitStack() as connected:
            place = self.table_name, self.schema
            opened = listing.in_snapshot(self.engine, self.query or "", place, how, request.warn)
            dialect, table = connected.enter_context(opened)
            self._prepare(dialect)
            dialect.reads_plainly = request.plain
            if charset := dialect.narrow_charset():
                request.warn(
                    f"characters that {charset} lacks arrive as ?; drop charset from the URL"
                )
            if table is None and self.table_name is not None:
                table = self._table(dialect, self.table_name)
            if table is not None and table.hides_rows and how.described:
                request.warn("row security hides some rows from this account; grant it BYPASSRLS")
            statement, known = self._statement(dialect, table, request, progress)
            if progress is not None:
                assert known is not None
                assert self.cursor is not None
                storage = dialect.storage_of(table) if table and how.mirrored else {}
                if how.mirrored and request.position:
                    layout.require_same_columns(request.position, known.columns, dialect)
                    layout.require_same_storage(request.position, known.columns, storage)
                statement, earlier = resuming(
                    statement, progress.since, self.cursor, dialect, known
                )
                # Keys first: a row that changes between the queries is then in both, not neither.
                if how.lists_unchanged and earlier is not None:
                    self._spool_keys(earlier, table, request, dialect, unchanged)
            if request.part is not None and table and isinstance(statement, sa.Select):
                statement = statement.where(request.part.condition(table))
            result = connected.enter_context(dialect.select(statement))
            if self._has_changed(result.columns):
                raise ValueError("its columns were changed while it was being read; run again")
            columns, tables = self._typed(result.columns, table, request, dialect), result.tables
            if request.at_once or any(column.guess for column in columns):
                columns, tables = infer_types(columns, tables, spool), spool.drain()
                connected.close()
            self._report_types(columns, request, dialect)

            schema = schema_of(columns)
            names = (name for name in table.by_name if not how.excludes(name)) if table else ()
            left_out = [name for name in names if name not in schema.names]
            yield Chunk(empty_table(schema), skipped=left_out if request.contract else ())
            decoding = partial(
                decode, schema=schema, decoder=dialect.decode, legible=dialect.legible
            )
            with closing(ordered_map(decoding, _sliced(tables, self.batch_size))) as chunks:
                for chunk in request.part.numbered(chunks) if request.part else chunks:
                    yield chunk if progress is None else self._fresh(chunk, progress, request)
            yield from (Chunk(empty_table(schema), unchanged=keys) for keys in unchanged.drain())
        if progress is not None and known is not None:
            yield Chunk(empty_table(schema), mark=self._mark(progress, known, storage, request))

    def _key_of(self, table: Table, dialect: Dialect) -> list[str]:
        return dialect.unique_key(table)

    def _prepare(self, dialect: Dialect) -> None:
        dialect.prepare_to_read()
        if self.how.verbatim:
            dialect.read_verbatim(but=[self.cursor.column] if self.cursor else [])

    def _progress(self, request: ReadRequest) -> Progress | None:
        if self.cursor is None:
            return None
        if self.how.mirrored and request.position:
            layout.require_same_cursor(request.position, self.cursor)
        progress = Progress(self.cursor, request.position)
        if progress.reworded:
            request.warn("its query has changed, but the cursor stays; see --full-refresh")
        return progress

    def _has_changed(self, found: Sequence[Column]) -> bool:
        """Text that is spelt for a wider type would be rounded, without an error."""
        told = self.how.described.declared if self.how.described and self.how.verbatim else {}
        sized = (column for column in found if column.name in told and "(" in told[column.name][-1])
        return any(column.declared not in told[column.name] for column in sized)

    def _fresh(self, chunk: Chunk, progress: Progress, request: ReadRequest) -> Chunk:
        assert self.cursor is not None
        fresh = progress.fresh(chunk.table)
        if not (self.how.lists_unchanged and request.position and fresh.false_count):
            return chunk.only(fresh)
        keys = chunk.table.select(versioned(self.cursor)).filter(pc.invert(fresh))
        return replace(chunk.only(fresh), unchanged=keys)

    def _spool_keys(
        self,
        query: Statement,
        table: Table | None,
        request: ReadRequest,
        dialect: Dialect,
        to: Spool,
    ) -> None:
        with dialect.select(query) as result, closing(Spool()) as spool:
            columns, tables = self._typed(result.columns, table, request, dialect), result.tables
            if any(column.guess for column in columns):
                columns, tables = infer_types(columns, tables, spool), spool.drain()
            for sent in tables:
                to.add(decode(sent, schema_of(columns), dialect.decode).table)

    def _mark(
        self, progress: Progress, table: Table, storage: Mapping[str, Any], request: ReadRequest
    ) -> Mark:
        assert self.cursor is not None
        if (shortfall := progress.shortfall()) and not self.how.audited:
            if self.how.lists_unchanged:
                raise NeedsAllRows("it ends before the saved position")
            request.warn(shortfall)
        position = progress.position()
        if not self.how.mirrored:
            return Mark(position)
        if request.position and not (self.how.audited or self.cursor.lookback):
            request.warn(
                "a row that commits late would be missed, since rows are filtered, rejected or "
                "kept when deleted; give the cursor a lookback"
            )
        soon = str(datetime.now(UTC).date() + timedelta(days=2))
        if position.get("kind") in ("date", "timestamp", "timestamptz") and position["last"] > soon:
            request.warn(
                f"a row has {self.cursor.column} = {position['last']}, in the future, so other "
                "changes fall behind the cursor; correct that row, or leave the cursor out"
            )
        return Mark(position | layout.layout_of(table.columns, self.cursor) | {"storage": storage})

    def _table(self, dialect: Dialect, name: str) -> Table:
        if (table := dialect.describe(name, self.schema)) is None:
            listing.require_schema(dialect, self.schema)
            missing = no_such("table", name, dialect.table_names(self.schema), "there is no")
            raise sa.exc.NoSuchTableError(missing + ("" if self.schema else schema_hint(name)))
        return table

    def _query(self, dialect: Dialect) -> sa.TextClause:
        text = embeddable(str(self.query), self.engine)
        query = as_statement(text, self.engine, self.parameters)
        used = query.compile().params.keys() & self.parameters.keys()
        return query.bindparams(*(dialect.parameter(self.parameters[n], n) for n in used))

    def _statement(
        self, dialect: Dialect, table: Table | None, request: ReadRequest, progress: Progress | None
    ) -> tuple[Statement, Table | None]:
        """The query, and its columns if they are known or needed."""
        if table is None:
            query = self._query(dialect)
            if progress is None:
                return query, None
            found = result_of(query, dialect).columns
            return query, Table("q", None, [c for c in found if not self.how.excludes(c.name)])
        offered = [name for name in table.by_name if not self.how.excludes(name)]
        if not offered:
            raise ValueError("exclude_columns leaves no column")
        names = request.needed(offered) or offered
        if self.cursor and progress:  # With no key, a cursor tells rows apart by all columns.
            wanted = {*names, self.cursor.column, *self.cursor.key, *progress.compared}
            names = [name for name in offered if name in wanted or not self.cursor.key]
            require_columns(versioned(self.cursor), offered)
        columns = [table.by_name[name] for name in names]
        selected = sa.select(*(dialect.readable(table, column) for column in columns))
        return selected, replace(table, columns=columns)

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
    return bool(chunk.table.num_rows or chunk.unchanged)


def _sliced(tables: Iterator[pa.Table], most: int | None) -> Iterator[pa.Table]:
    for table in tables:
        size = most or table.num_rows
        yield from (table.slice(start, size) for start in range(0, table.num_rows, size))
