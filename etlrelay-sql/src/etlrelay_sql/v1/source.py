"""The source `sql`, in version 1 and in `Pipeline`."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.plugins import Batch
from etlrelay_sql.errors import explain
from etlrelay_sql.read_only import as_statement, read_only
from etlrelay_sql.retries import DEFAULT_RETRIES, retrying
from etlrelay_sql.tables import require_distinct_result
from etlrelay_sql.v1.results import TypedSpool, in_bulk, regrouped, to_table

logger = logging.getLogger("etlrelay.sources.sql")


class SqlSource:
    """Runs `query` on a borrowed engine, binding each `:name` in it from `parameters`.

    The query cannot write on SQLite, PostgreSQL or MariaDB. The result is one batch, or with
    `batch_size` several that are never all in memory. No rows give no batch.
    """

    def __init__(
        self,
        engine: sa.Engine,
        query: str,
        *,
        parameters: Mapping[str, Any] | None = None,
        batch_size: int | None = None,
        retries: int = DEFAULT_RETRIES,
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise ValueError("batch_size must be at least 1")
        self.engine = engine
        self.query = query
        self.parameters = dict(parameters or {})
        self.batch_size = batch_size
        self.retries = retries

    def read(self) -> Iterable[Batch]:
        """The connection is given back before the first batch, so the sink may use the database.

        Raises:
            ValueError: Two columns of the result have one name.
            sqlalchemy.exc.SQLAlchemyError: The database refused the query.
        """
        if self.batch_size is not None:
            return self._read_in_batches(self.batch_size)
        tables = retrying(self._read_whole, self.retries)
        logger.debug("The query gave %d row(s)", sum(map(len, tables)))
        return [Batch(pa.concat_tables(tables))] if tables else []

    def explain(self, error: BaseException) -> str | None:
        """Word SQLAlchemy's errors without the statement and its values."""
        return explain(error)

    def _read_whole(self) -> list[pa.Table]:
        with read_only(self.engine, self.query) as connection:
            with in_bulk(connection, self.query, self.parameters) as tables:
                if tables is not None:
                    return list(tables)
            with self._execute(connection, streaming=False) as (names, result):
                rows = result.fetchall()
        return [to_table(names, rows)] if rows else []

    def _read_in_batches(self, size: int) -> Iterator[Batch]:
        with closing(retrying(lambda: self._spool(size), self.retries)) as spool:
            yield from map(Batch, spool.tables())

    def _spool(self, size: int) -> TypedSpool:
        spool = TypedSpool()
        try:
            with (
                read_only(self.engine, self.query) as connection,
                in_bulk(connection, self.query, self.parameters) as tables,
            ):
                if tables is not None:
                    for table in regrouped(tables, size):
                        spool.add(table)
                    return spool
                with self._execute(connection, streaming=True) as (names, result):
                    while rows := result.fetchmany(size):
                        spool.add(to_table(names, rows))
        except BaseException:
            spool.close()
            raise
        return spool

    @contextmanager
    def _execute(
        self, connection: sa.Connection, *, streaming: bool
    ) -> Iterator[tuple[list[str], sa.CursorResult[Any]]]:
        statement = as_statement(self.query, self.engine, self.parameters)
        if streaming:
            statement = statement.execution_options(stream_results=True)
        with closing(connection.execute(statement, self.parameters)) as result:
            names = list(result.keys())
            require_distinct_result(names)
            yield names, result
