"""The unit of data that components pass to each other."""

import pyarrow as pa


class Batch:
    """Some rows of a table. A batch of no rows still says what the columns are."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    @property
    def table(self) -> pa.Table:
        """The rows, as they were given."""
        return self._table

    def __repr__(self) -> str:
        return f"<Batch of {self._table.num_rows} rows, {self._table.num_columns} columns>"
