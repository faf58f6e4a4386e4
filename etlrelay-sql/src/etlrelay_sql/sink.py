"""The sink `sql`."""

import logging
from collections.abc import Iterable
from itertools import count
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from pydantic import Field

from etlrelay.columns import require_distinct
from etlrelay.core import Batch
from etlrelay.diagnostics import no_such
from etlrelay.plugins import Component, Context, Text, VariableName
from etlrelay_sql.errors import explain, require_database

logger = logging.getLogger("etlrelay.sinks.sql")

_ROWS_AT_A_TIME = 10_000


class SqlSink:
    """Appends to an existing table through a borrowed engine, in one transaction per batch.

    When a batch fails, none of it is stored, and the batches before it stay.
    """

    def __init__(self, engine: sa.Engine, table_name: str, *, schema: str | None = None) -> None:
        self.engine = engine
        self.table_name = table_name
        self.schema = schema

    def write(self, batches: Iterable[Batch]) -> None:
        """Insert the rows. A batch with none does not touch the database.

        Raises:
            ValueError: A batch has a column twice, or one that the table lacks.
            sqlalchemy.exc.SQLAlchemyError: There is no such table, or a row was refused.
        """
        table: sa.Table | None = None
        for batch in batches:
            if not batch.table.num_rows:
                continue
            require_distinct(batch.table.column_names, "the batch", "rename or drop one")
            if table is None:
                table = self._reflect()
            rows = batch.table.rename_columns(_keys(table, batch.table.column_names))
            with self.engine.begin() as connection:
                for part in rows.to_batches(_ROWS_AT_A_TIME):
                    _insert(connection, table, part)
            logger.debug("Committed %d row(s)", rows.num_rows)

    def describe(self) -> str:
        """The table."""
        return "table " + ".".join(filter(None, [self.schema, self.table_name]))

    def explain(self, error: BaseException) -> str | None:
        """Word SQLAlchemy's errors without the statement and its values."""
        return explain(error)

    def _reflect(self) -> sa.Table:
        require_database(self.engine)
        numbers = count()

        # SQLAlchemy would make bind names from the columns' own, where "a b" and "a_b" collide.
        def give_plain_key(_inspector: object, _table: object, column: dict[str, Any]) -> None:
            column["key"] = f"c{next(numbers)}"

        try:
            return sa.Table(
                self.table_name,
                sa.MetaData(),
                schema=self.schema,
                autoload_with=self.engine,
                resolve_fks=False,
                listeners=[("column_reflect", give_plain_key)],
            )
        except sa.exc.NoSuchTableError as error:
            tables = sa.inspect(self.engine).get_table_names(self.schema)
            message = f"this sink creates no tables: {no_such('table', self.table_name, tables)}"
            raise sa.exc.NoSuchTableError(message) from error


def _keys(table: sa.Table, names: list[str]) -> list[str]:
    keys = {column.name: column.key for column in table.columns}
    if unknown := [no_such("column", name, keys) for name in names if name not in keys]:
        raise ValueError(f"the batch has columns that the table does not: {'. '.join(unknown)}")
    return [keys[name] for name in names]


def _insert(connection: sa.Connection, table: sa.Table, rows: pa.RecordBatch) -> None:
    # Given an empty list, SQLAlchemy would insert one row of defaults.
    if rows.num_rows:
        connection.execute(table.insert(), rows.to_pylist())


class SqlSinkOptions(Component):
    """Appends to an existing table, in one transaction per batch."""

    connection_url_env: VariableName
    """The environment variable that holds the SQLAlchemy URL."""
    table_name: Text
    """The table."""
    schema_name: Text | None = Field(default=None, alias="schema")
    """The schema that the table is in, if it is not the default one."""

    def build(self, context: Context) -> SqlSink:
        """Make the sink."""
        engine = context.sql_engines.create(self.connection_url_env)
        return SqlSink(engine, self.table_name, schema=self.schema_name)
