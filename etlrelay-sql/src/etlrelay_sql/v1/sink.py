"""The sink `sql`, in version 1 and in `Pipeline`."""

import logging
from collections.abc import Iterable

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.columns import require_distinct
from etlrelay.diagnostics import no_such, plural
from etlrelay.plugins import Batch
from etlrelay_arrow.contracts import assignable
from etlrelay_sql.dialects import Dialect, dialect_for
from etlrelay_sql.errors import dialect_of, existing_database, explain
from etlrelay_sql.fitting import fit, mismatch
from etlrelay_sql.retries import DEFAULT_RETRIES, retrying
from etlrelay_sql.tables import Column, Table
from etlrelay_sql.v1.reflected import columns_of, for_sqlite, insert, reflect

logger = logging.getLogger("etlrelay.sinks.sql")

_WITH_BULK_PATH = ("sqlite", "postgresql", "mysql", "mariadb")


class SqlSink:
    """Appends to an existing table through a borrowed engine, in one transaction per batch.

    When a batch fails, none of it is stored, and the batches before it stay.
    """

    def __init__(
        self,
        engine: sa.Engine,
        table_name: str,
        *,
        schema: str | None = None,
        retries: int = DEFAULT_RETRIES,
    ) -> None:
        self.retries = retries
        self.engine = engine
        self.table_name = table_name
        self.schema = schema

    def write(self, batches: Iterable[Batch]) -> None:
        """Insert the rows. A batch with none does not touch the database.

        Raises:
            ValueError: A batch has a column twice, or one that the table lacks.
            sqlalchemy.exc.SQLAlchemyError: There is no such table, or a row was refused.
        """
        table: tuple[sa.Table, Table | None] | None = None
        committed = 0
        try:
            for rows in (batch.table for batch in batches if batch.table.num_rows):
                require_distinct(rows.column_names, "the batch", "rename or drop one")
                table = table or retrying(self._reflect, self.retries)
                self._append(*table, rows)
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
        return "table " + ".".join(filter(None, [self.schema, self.table_name]))

    def explain(self, error: BaseException) -> str | None:
        """Word SQLAlchemy's errors without the statement and its values."""
        return explain(error)

    def _reflect(self) -> tuple[sa.Table, Table | None]:
        """The table as SQLAlchemy reflects it, and as our dialect does if it has a bulk path."""
        try:
            with existing_database(self.engine):
                reflected = reflect(self.engine, self.table_name, self.schema)
        except sa.exc.NoSuchTableError as error:
            tables = sa.inspect(self.engine).get_table_names(self.schema)
            message = f"this sink creates no tables: {no_such('table', self.table_name, tables)}"
            raise sa.exc.NoSuchTableError(message) from error
        if dialect_of(self.engine) not in _WITH_BULK_PATH and self.engine.driver != "etlrelay":
            return reflected, None
        with self.engine.connect() as connection:
            return reflected, dialect_for(connection).describe(self.table_name, self.schema)

    def _append(self, reflected: sa.Table, described: Table | None, rows: pa.Table) -> None:
        columns_of(reflected, rows.column_names)
        untouched = True

        def attempt() -> None:
            nonlocal untouched
            with self.engine.begin() as connection:
                # From the commit on, or where each statement is one, the rows may have landed.
                untouched = not _autocommits(connection)
                if described is None or not _in_bulk(dialect_for(connection), described, rows):
                    lite = dialect_of(self.engine) == "sqlite"
                    adapted, converted = for_sqlite(reflected, rows) if lite else (rows, None)
                    insert(connection, reflected, adapted, converted)
                untouched = False

        rolls_back = bool(described and described.transactional)
        retrying(attempt, self.retries, lambda: untouched and rolls_back)


def _autocommits(connection: sa.Connection) -> bool:
    driver = getattr(connection, "connection", None)
    setting = getattr(getattr(driver, "dbapi_connection", None), "autocommit", False)
    return getattr(driver, "autocommit_mode", setting) is not False


def _in_bulk(dialect: Dialect, table: Table, rows: pa.Table) -> bool:
    """Insert the rows if they fit as they are. Others are left to the database's own rules."""
    if dialect.speaks_arrow:
        dialect.insert(table, _unchanged(dialect, table, rows))
        return True
    for field in rows.schema:
        column = table.by_name.get(field.name)
        if column is None or not _is_plain(field.type, column, dialect):
            return False
    fitted, violations = fit(table, rows, dialect)
    if not violations:
        dialect.insert(table, fitted)
    return not violations


def _unchanged(dialect: Dialect, table: Table, rows: pa.Table) -> pa.Table:
    """The rows in the table's types; ValueError if that would change a value."""
    for field in rows.schema:
        if reason := mismatch(table.by_name[field.name], field.type, dialect):
            raise ValueError(reason)
    fitted, violations = fit(table, rows, dialect)
    if violations:
        raise ValueError(violations[0].message)
    return fitted


def _is_plain(dtype: pa.DataType, column: Column, dialect: Dialect) -> bool:
    """Whether the column holds the same kind of value, so that either path stores the same."""
    held = dialect.holding(column, dtype)
    zoned = pa.types.is_timestamp(dtype) and dtype.tz
    if zoned and dialect.connection.dialect.name != "postgresql":
        return False  # Those drivers store the local time and drop the zone.
    alike = assignable(dtype, held) and (held != pa.json_() or dtype == held)
    return alike and not (pa.types.is_nested(dtype) or mismatch(column, dtype, dialect))
