"""The sink `sql`, in version 1 and in `Pipeline`."""

import logging
from collections.abc import Iterable

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.columns import as_array, require_distinct
from etlrelay.core import Batch
from etlrelay.diagnostics import no_such, plural, quoted
from etlrelay_sql.errors import dialect_of, existing_database, explain
from etlrelay_sql.fitting import whole_days
from etlrelay_sql.tables import columns_of, for_sqlite, insert, reflect

logger = logging.getLogger("etlrelay.sinks.sql")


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
        committed = 0
        try:
            for rows in (batch.table for batch in batches if batch.table.num_rows):
                require_distinct(rows.column_names, "the batch", "rename or drop one")
                table = self._reflect() if table is None else table
                self._append(table, rows)
                committed += rows.num_rows
                logger.debug("Committed %d row(s)", rows.num_rows)
        except BaseException:
            if committed:
                logger.warning(
                    "the table keeps the %s committed so far; a rerun would append them again",
                    plural(committed, "row"),
                )
            raise

    def describe(self) -> str:
        """The table."""
        return "table " + ".".join(filter(None, [self.schema, self.table_name]))

    def explain(self, error: BaseException) -> str | None:
        """Word SQLAlchemy's errors without the statement and its values."""
        return explain(error)

    def _reflect(self) -> sa.Table:
        try:
            with existing_database(self.engine):
                return reflect(self.engine, self.table_name, self.schema)
        except sa.exc.NoSuchTableError as error:
            tables = sa.inspect(self.engine).get_table_names(self.schema)
            message = f"this sink creates no tables: {no_such('table', self.table_name, tables)}"
            raise sa.exc.NoSuchTableError(message) from error

    def _append(self, table: sa.Table, rows: pa.Table) -> None:
        converted = None
        columns_of(table, rows.column_names)
        if dialect_of(self.engine) == "sqlite":
            rows, converted = _for_sqlite(table, rows)
        with self.engine.begin() as connection:
            insert(connection, table, rows, converted)


def _for_sqlite(table: sa.Table, rows: pa.Table) -> tuple[pa.Table, set[str]]:
    """The rows as SQLite can take them, and the columns to leave to SQLAlchemy.

    Those are the ones whose values are just what the column is declared for. On any other it would
    take a number through a float, drop a time of day, or refuse a date that is written as text.
    """
    converted, adapted = set(), []
    for column, values in zip(columns_of(table, rows.column_names), rows.columns, strict=True):
        dtype, stored = values.type, column.type
        if isinstance(stored, sa.Date) and pa.types.is_timestamp(dtype):
            adapted.append(for_sqlite(whole_days(as_array(values))))
            if adapted[-1].null_count > values.null_count:
                raise ValueError(f"column {quoted(column.name)} has times of day, but is a DATE")
        elif (
            (
                isinstance(stored, sa.DateTime)
                and (pa.types.is_date(dtype) or _in_microseconds(values))
            )
            or (isinstance(stored, sa.Time) and pa.types.is_time(dtype))
            or (isinstance(stored, sa.JSON) and pa.types.is_nested(dtype))
        ):
            converted.add(column.name)
            adapted.append(values)
        else:
            adapted.append(for_sqlite(values))
    return pa.table(adapted, names=rows.column_names), converted


def _in_microseconds(values: pa.ChunkedArray) -> bool:
    """Whether these are timestamps that Python's datetime can hold."""
    try:
        return pa.types.is_timestamp(values.type) and values.cast(pa.timestamp("us")) is not None
    except pa.ArrowInvalid:
        return False
