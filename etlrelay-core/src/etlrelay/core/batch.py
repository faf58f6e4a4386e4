"""The unit of data that components pass to each other."""

import pyarrow as pa


class Batch:
    """Some rows of a table. An empty batch still carries the schema."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    @property
    def table(self) -> pa.Table:
        """The Arrow table that the batch wraps."""
        return self._table

    def __repr__(self) -> str:
        return f"<Batch of {self._table.num_rows} rows, {self._table.num_columns} columns>"
