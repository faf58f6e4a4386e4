"""The sink `sql`, in flows: all of a run's tables in one database share one transaction."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlrelay.core.staging import Publication
from etlrelay.core.violations import Violation, bad_rows
from etlrelay.jsontext import flatten
from etlrelay_sql.errors import explain, missing_file
from etlrelay_sql.fitting import fit, mismatch
from etlrelay_sql.tables import define, for_sqlite, insert, reflect, unknown_columns

FORMAT_VERSION = 1

# A journal cannot tell whether a commit went through before a crash. A row in this table, written
# in the same transaction, can. It is deleted once the run is over.
_STATE = sa.Table(
    "_etlrelay_state",
    sa.MetaData(),
    sa.Column("name", sa.String(255), primary_key=True),
    sa.Column("pipeline", sa.Text, nullable=False),
    sa.Column("format_version", sa.Integer, nullable=False),
    sa.Column("value", sa.Text),
)


def _marker(publication: Publication) -> str:
    return f"published:{publication.id}"


class TableSink:
    """Appends to a table, which is created if it is missing."""

    def __init__(self, engine: sa.Engine, table_name: str, schema: str | None) -> None:
        self.engine, self.table_name, self.schema = engine, table_name, schema

    def stage(self, publication: Publication) -> "_TableStage":
        """Join this database's transaction, starting it if need be."""
        key = _database(self.engine)
        if key not in publication.shared:
            publication.shared[key] = _Transaction(self.engine, publication)
        return _TableStage(self, publication.shared[key])

    def published(self, publication: Publication) -> bool:
        """Whether the marker was committed."""
        if missing_file(self.engine):
            return False
        with self.engine.connect() as connection:
            if not sa.inspect(connection).has_table(_STATE.name):
                return False
            # Unlike a SELECT, this waits for a commit that the server is still carrying out.
            try:
                _mark(connection, publication)
            except sa.exc.IntegrityError:
                return True
            return False

    def complete(self, publication: Publication) -> None:
        """Nothing: a transaction does not outlive its process, so the runner writes again."""

    def forget(self, publication: Publication) -> None:
        """Delete the marker."""
        if not missing_file(self.engine):
            with self.engine.begin() as connection:
                if sa.inspect(connection).has_table(_STATE.name):
                    connection.execute(_STATE.delete().where(_STATE.c.name == _marker(publication)))

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """Compare the columns with those of the table, if it exists."""
        if missing_file(self.engine):
            return []
        try:
            table = reflect(self.engine, self.table_name, self.schema)
        except sa.exc.NoSuchTableError:
            return []
        shared = (column for column in table.columns if column.name in schema.names)
        mismatches = filter(None, (mismatch(one, schema.field(one.name).type) for one in shared))
        unfilled = [
            f'the table requires column "{column.name}", which has no default'
            for column in table.columns
            if column.name not in schema.names
            and not (column.nullable or column.server_default or column.primary_key)
        ]
        return [
            *(f"the table has an {one}" for one in unknown_columns(table, schema.names)),
            *mismatches,
            *unfilled,
        ]

    def explain(self, error: BaseException) -> str | None:
        """Word SQLAlchemy's errors without the statement and its values."""
        return explain(error)


def _database(engine: sa.Engine) -> Hashable:
    """Equal for two engines that reach one database in the same way."""
    if engine.dialect.name == "sqlite" and engine.url.database:
        return Path(engine.url.database).resolve()
    return engine.url


def _mark(connection: sa.Connection, publication: Publication) -> None:
    row = {"name": _marker(publication), "pipeline": publication.pipeline}
    connection.execute(_STATE.insert(), row | {"format_version": FORMAT_VERSION})


class _Transaction:
    def __init__(self, engine: sa.Engine, publication: Publication) -> None:
        self.connection, self.dialect = engine.connect(), engine.dialect.name
        try:
            if self.dialect == "sqlite":
                # Its driver would leave CREATE TABLE outside the transaction.
                self.connection.exec_driver_sql("BEGIN IMMEDIATE")
            self.create(_STATE)
            _mark(self.connection, publication)
        except BaseException:
            self.connection.close()
            raise

    def create(self, table: sa.Table) -> None:
        if self.dialect in ("sqlite", "postgresql"):
            table.create(self.connection, checkfirst=True)
        else:  # Elsewhere DDL may commit whatever came before it.
            table.create(self.connection.engine, checkfirst=True)


class _TableStage:
    def __init__(self, sink: TableSink, transaction: _Transaction) -> None:
        self._sink, self.transaction = sink, transaction
        self._connection, self._dialect = transaction.connection, transaction.dialect

    def begin(self, schema: pa.Schema) -> None:
        name, within = self._sink.table_name, self._sink.schema
        self.transaction.create(define(name, within, schema, self._dialect))
        self._table = reflect(self._connection, name, within)

    def write(self, table: pa.Table) -> Sequence[Violation]:
        rows, violations = fit(self._table, flatten(table), self._dialect)
        if (bad := bad_rows(violations)) is not None:
            rows = rows.filter(pc.invert(bad))
        if self._dialect == "sqlite":
            rows = pa.table(list(map(for_sqlite, rows.columns)), names=rows.column_names)
        insert(self._connection, self._table, rows, converted=set())
        return violations

    def prepare(self) -> None:
        if self._dialect == "postgresql":
            self._connection.exec_driver_sql("SET CONSTRAINTS ALL IMMEDIATE")

    def commit(self) -> None:
        self._connection.commit()

    def close(self) -> None:
        # After a failed commit SQLite's transaction is still open, and the pool would keep it so.
        if not self._connection.closed:
            self._connection.invalidate()
            self._connection.close()
