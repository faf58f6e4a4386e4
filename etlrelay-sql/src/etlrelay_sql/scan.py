"""The source `sql`, in flows."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.columns import require_distinct
from etlrelay.contracts import Spelling
from etlrelay.core.scanning import Chunk, ReadRequest
from etlrelay_sql.errors import explain
from etlrelay_sql.read_only import read_only
from etlrelay_sql.results import TypedSpool

BATCH_ROWS = 50_000


class TableScan:
    """Reads the result of `statement` in bounded memory.

    The connection is given back before the first chunk, so the flow may write to the database.
    """

    def __init__(
        self,
        engine: sa.Engine,
        statement: sa.Executable,
        parameters: Mapping[str, Any],
        batch_size: int | None,
    ) -> None:
        self.engine, self.statement, self.parameters = engine, statement, parameters
        self.batch_size = batch_size or BATCH_ROWS

    def scan(self, request: ReadRequest) -> Iterator[Chunk]:
        """The rows, each column typed by all of its values."""
        streaming = self.statement.execution_options(stream_results=True)
        # SQLite lets any column hold anything. A contract then judges each value on its own.
        lenient = request.contract is not None and self.engine.dialect.name == "sqlite"
        with closing(TypedSpool(mixed_as_text=lenient)) as spool:
            with (
                read_only(self.engine, getattr(self.statement, "text", "")) as connection,
                closing(connection.execute(streaming, self.parameters)) as result,
            ):
                names = list(result.keys())
                require_distinct(names, "the query's result", "tell them apart with AS")
                while rows := result.fetchmany(self.batch_size):
                    spool.add_rows(names, rows)
            if not spool.rows:
                yield Chunk(pa.schema(dict.fromkeys(names, pa.null())).empty_table())
            yield from (
                Chunk(one, spelling=Spelling() if spool.mixed else None) for one in spool.tables()
            )

    def explain(self, error: BaseException) -> str | None:
        """Word SQLAlchemy's errors without the statement and its values."""
        return explain(error)
