"""Reading and writing DuckDB."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.columns import as_array, null_where
from etlrelay.types import MAX_PRECISION, is_text
from etlrelay_arrow.values import with_parts
from etlrelay_sql.decoding import decode_values
from etlrelay_sql.dialects.duckdb import catalog
from etlrelay_sql.dialects.duckdb.columns import column_of, declaration_of, sent_as
from etlrelay_sql.dialects.duckdb.constraints import Constraints
from etlrelay_sql.dialects.duckdb.driver import ROWS, Connection, require_query
from etlrelay_sql.dialects.duckdb.files import in_memory
from etlrelay_sql.dialects.generic import Dialect, Expression, Statement
from etlrelay_sql.errors import driver_errors
from etlrelay_sql.tables import Column, Referrer, Result, Table

_BATCH_ROWS = 65_536
_ROOMY_SCALE = 18
"""It leaves room for any 64-bit integer."""
_ROUNDED = {
    "BIGNUM": r"\.\d*[1-9]|[eE]",
    "INTERVAL": r"\.\d{6}\d*[1-9]",
    "TIME WITH TIME ZONE": r"\.\d{6}\d*[1-9]",
}
"""The text that these types take, and round."""


class RefusedError(ValueError):
    """Rows would break a constraint. DuckDB has not been given them."""


class DuckDb(Dialect):
    """Rows go in and out as Arrow."""

    has_savepoints = speaks_arrow = True
    ddl_commits = False

    @property
    def _driver(self) -> Connection:
        driver: Any = self.connection.connection.driver_connection
        assert isinstance(driver, Connection)
        return driver

    def quote(self, *parts: str | None) -> str:
        *schemas, name = parts
        preparer = self.connection.dialect.identifier_preparer
        return ".".join([*map(preparer.quote_schema, filter(None, schemas)), super().quote(name)])

    # The catalogue

    def ask(self, query: sa.TextClause, table: Table) -> Sequence[sa.Row[Any]]:
        return catalog.ask(self.connection, query, table.schema, table.name).all()

    def describe(self, name: str, schema: str | None) -> Table | None:
        columns = [
            replace(
                column_of(row.name, row.declared),
                required=not (row.nullable or row.has_default),
                nullable=row.nullable,
                has_default=row.has_default,
                generated=row.generated,
            )
            for row in self.ask(catalog.COLUMNS, Table(name, schema, ()))
        ]
        return Table(name, schema, columns) if columns else None

    def referrers(self, table: Table) -> Sequence[Referrer]:
        """A foreign key stays within its schema, and cannot cascade."""
        found = self.ask(catalog.REFERRERS, table)
        return [Referrer(table.schema or "main", name, cascades=False) for (name,) in found]

    def foreign_keys(self, table: Table, to: Table) -> list[list[tuple[str, str]]]:
        keys = (row for row in self.ask(catalog.CONSTRAINTS, table) if row.parent == to.name)
        return [list(zip(key.columns, key.parent_columns, strict=True)) for key in keys]

    def column(self, name: str, declared: str) -> Column:
        return column_of(name, declared)

    # Reading

    @contextmanager
    def select(self, statement: Statement) -> Iterator[Result]:
        compiled = statement.compile(dialect=self.connection.dialect)
        values = [compiled.params[name] for name in compiled.positiontup or ()]
        with driver_errors(self.connection):
            require_query(str(compiled))
        described = self.connection.exec_driver_sql(f"DESCRIBE {compiled}", tuple(values))
        columns = [column_of(name, declared) for name, declared, *_ in described]
        casts = (f"CAST(#{n} AS {sent_as(column)})" for n, column in enumerate(columns, 1))
        query, names = f"SELECT {', '.join(casts)} FROM ({compiled})", [c.name for c in columns]

        def tables() -> Iterator[pa.Table]:
            with driver_errors(self.connection), self._driver.using() as own:
                try:
                    for batch in own.sql(query, params=values).to_arrow_reader(_BATCH_ROWS):
                        yield pa.Table.from_arrays(batch.columns, names)
                except OSError as error:  # Arrow's, for whatever DuckDB meets along the way.
                    raise duckdb.Error(str(error)) from None

        yield Result(columns, tables())

    def decode(self, sent: pa.Array, dtype: pa.DataType) -> pa.Array:
        """Infinity, and 24:00, arrive as numbers that Arrow would take at face value."""
        if pa.types.is_nested(dtype):
            return with_parts(sent, dtype, lambda part, held, _: self.decode(part, held))
        if pa.types.is_temporal(dtype):
            return _finite(sent.cast(dtype))
        return sent.cast(dtype) if dtype == pa.json_() else decode_values(sent, dtype)

    def legible(self, sent: pa.Array) -> pa.Array:
        with in_memory() as db:
            texts = db.from_arrow(pa.table({"v": sent})).select("CAST(v AS VARCHAR)")
            return as_array(texts.to_arrow_table()[0])

    def exact(self, value: Expression, column: Column) -> Expression:
        """As intervals, a month and 30 days are equal."""
        if is_text(column.type):
            return sa.collate(sa.cast(value, sa.String), "C")
        return value

    def equals(self, left: Expression, right: Expression, column: Column) -> Expression:
        return left == right if column.opaque else super().equals(left, right, column)

    # Writing

    def begin(self) -> None:
        with driver_errors(self.connection), self._driver.using(to_write=True):
            self.connection.begin()

    def declaration(self, dtype: pa.DataType, key_columns: int = 0) -> str:
        return declaration_of(dtype)

    def declaration_with_room(self, dtype: pa.DataType) -> str:
        if pa.types.is_decimal(dtype) and dtype.precision > MAX_PRECISION:
            return self.declaration(dtype)
        return f"DECIMAL({MAX_PRECISION},{max(getattr(dtype, 'scale', 0), _ROOMY_SCALE)})"

    def can_widen_key(self, old: Column, new: Column) -> bool:
        return False

    def add_column(self, table: Table, column: Column) -> None:
        name = self.quote(table.schema, table.name)
        self.run(f"ALTER TABLE {name} ADD COLUMN {self.quote(column.name)} {column.declared}")

    def redefine(self, table: Table, column: Column) -> None:
        old = table.by_name[column.name]
        with self._without_indexes(table):
            if column.nullable and not old.nullable:
                self._alter(table, old.name, "DROP NOT NULL")
            if column.declared != old.declared:
                self._alter(table, old.name, f"TYPE {column.declared}")

    def renew(self, old: Table, new: Table, key: Sequence[str]) -> None:
        """Drop the table and create it, with its defaults and indexes. Views go by name."""
        indexes, columns = self.ask(catalog.INDEXES, old), self.ask(catalog.COLUMNS, old)
        self.run(f"DROP TABLE {self.quote(old.schema, old.name)}")
        self.create(new, key)
        for column in (row for row in columns if row.has_default and not row.generated):
            self._alter(new, column.name, f"SET DEFAULT {column.default}")
        for index in indexes:
            self.run(index.sql)

    def _alter(self, table: Table, column: str, change: str) -> None:
        name = self.quote(table.schema, table.name)
        self.run(f"ALTER TABLE {name} ALTER {self.quote(column)} {change}")

    @contextmanager
    def _without_indexes(self, table: Table) -> Iterator[None]:
        """DuckDB alters no table that has one, and DROP INDEX takes effect only at the commit."""
        if not (indexes := self.ask(catalog.INDEXES, table)):
            yield
            return
        name = self.quote(table.schema, table.name)
        [(definition,)] = self.ask(catalog.DEFINITION, table)
        stored = self.listed(c.name for c in self.ask(catalog.COLUMNS, table) if not c.generated)
        self.run(f"CREATE TEMPORARY TABLE _etlrelay_aside AS SELECT {stored} FROM {name}")
        self.run(f"DROP TABLE {name}")
        self.run(definition)
        yield
        for index in indexes:
            self.run(index.sql)
        self.run(f"INSERT INTO {name} ({stored}) FROM _etlrelay_aside")
        self.run("DROP TABLE _etlrelay_aside")

    def create_scratch(self, scratch: Table, like: Table, key: Sequence[str], unique: bool) -> None:
        """With no index, since joins use none, and `screen` finds repeated keys."""
        query = self.no_rows(like, scratch.by_name)
        self.run(f"CREATE OR REPLACE TEMPORARY TABLE {self.quote(scratch.name)} AS {query}")

    def refill(self, scratch: Table, rows: pa.Table) -> None:
        """Deleted rows would take up memory until the transaction ends."""
        self.create_scratch(scratch, scratch, (), unique=False)
        self.insert(scratch, rows)

    def altered(self, column: Column, values: pa.Array) -> Iterator[pa.Array]:
        """What DuckDB parses or casts for itself, it may refuse or round."""
        if column.declared in _ROUNDED:
            yield pc.match_substring_regex(values, _ROUNDED[column.declared])
        cast = f"TRY_CAST(v AS {column.declared})"
        if column.declared.startswith(("VARIANT", "UNION(")):
            cast = f"TRY_CAST(json(v) AS {column.declared})"
            yield self._where(f"CAST({cast} AS JSON) IS DISTINCT FROM json(v)", values)
        elif column.opaque or column.declared == "UHUGEINT" or _is_spelt_uuid(column):
            yield self._where(f"{cast} IS NULL", values)

    def _where(self, condition: str, values: pa.Array) -> pa.Array:
        with driver_errors(self.connection):
            found = self._driver.run(f"SELECT {condition} FROM {ROWS}", pa.table({"v": values}))
        return as_array(found[0])

    def screen(
        self, table: Table, names: Sequence[str], key: Sequence[str], *, thorough: bool = True
    ) -> Callable[[pa.Table], None]:
        constraints = Constraints(self, table, names, key)

        def refuse(rows: pa.Table) -> None:
            if reason := constraints.null_in(rows) or (thorough and constraints.broken_by(rows)):
                raise sa.exc.IntegrityError(None, None, RefusedError(reason))

        return refuse

    def insert(self, table: Table, rows: pa.Table) -> int:
        target = f"{self.quote(table.schema, table.name)} ({self.listed(rows.column_names)})"
        plain = pa.table(rows.columns, names=[f"c{n}" for n in range(rows.num_columns)])
        with driver_errors(self.connection):
            self._driver.append(f"INSERT INTO {target} FROM {ROWS}", plain)
        return len(rows)

    def savepoint(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """There are none, but `screen` refuses rows before anything is done with them."""
        return nullcontext()

    def refusal(self, error: sa.exc.DBAPIError) -> str | None:
        return str(error.orig) if isinstance(error.orig, RefusedError) else None


def _is_spelt_uuid(column: Column) -> bool:
    return column.declared == "UUID" and is_text(column.type)


def _finite(values: pa.Array) -> pa.Array:
    numbers = values.view(pa.int32() if values.type == pa.date32() else pa.int64())
    limit = 2 ** (numbers.type.bit_width - 1) - 1
    if pa.types.is_time(values.type):
        limit = 86_400 * 10 ** (9 if values.type.unit == "ns" else 6)
    return null_where(values, pc.greater_equal(pc.abs(numbers), limit))
