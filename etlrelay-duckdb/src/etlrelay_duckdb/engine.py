"""The engine `sql`, for transformations."""

from collections.abc import Iterator, Mapping
from typing import Any

import duckdb
import pyarrow as pa

from etlrelay.columns import empty_table
from etlrelay.plugins import FrameEngine, Setting
from etlrelay_duckdb.database import Database, brief_message, identifier
from etlrelay_duckdb.wide_decimals import narrowed


class SqlEngine(FrameEngine):
    """Each input is a DuckDB relation, and a table of its name. Outputs are relations or SELECTs.

    Each output is a query of its own. What they share is computed once if it is put in a table,
    with `relation.create(name)`.
    """

    returns = (duckdb.DuckDBPyRelation, str)

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._database = Database(setting, {}, stores=True)

    def frame(self, name: str, rows: pa.Table) -> duckdb.DuckDBPyRelation:
        """DuckDB reads the rows without copying them."""
        rows, unfit = narrowed(rows)
        if unfit:
            raise ValueError(f'input "{name}": {unfit[0].message}')
        self._database.show(name, rows)
        return self._database.relation(f"from {identifier(name)}").set_alias(name)

    def tables(self, outputs: Mapping[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        for name, query in outputs.items():
            try:
                relation = self._database.relation(query) if isinstance(query, str) else query
                reader = relation.to_arrow_reader(65_536)
                yield name, empty_table(reader.schema)
                yield from ((name, pa.Table.from_batches([batch])) for batch in reader)
            except (duckdb.Error, OSError) as error:
                raise ValueError(f'output "{name}": {brief_message(error)}') from None

    def close(self) -> None:
        self._database.close()
