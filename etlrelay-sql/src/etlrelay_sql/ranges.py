"""A table, cut into ranges of its key."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import pyarrow as pa
import sqlalchemy as sa

from etlrelay.plugins import Chunk
from etlrelay_sql.tables import Table

_ROWS_IN_A_PART = 2_000_000


@dataclass(frozen=True)
class KeyRange:
    """The rows with `start` <= key < `end`. The first range also has the null keys."""

    column: str
    start: int | None
    end: int | None
    before: int = 0
    """The rows in the ranges before it."""

    def condition(self, table: Table) -> sa.ColumnElement[bool]:
        """The WHERE condition. The bounds are our own integers, so they are safe to inline."""
        key = table.c[self.column]
        start, end = (sa.literal_column(str(n), sa.Integer) for n in (self.start, self.end))
        if self.start is None:
            return sa.or_(key < end, key.is_(None))
        return key >= start if self.end is None else sa.and_(key >= start, key < end)

    def numbered(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Give the chunks row positions that count from the start of the table."""
        rows = self.before
        for chunk in chunks:
            numbers = range(rows + 1, (rows := rows + chunk.table.num_rows) + 1)
            yield replace(chunk, origin={**chunk.origin, "position": partial(_positions, numbers)})


def _positions(numbers: range) -> pa.Array:
    return pa.array([f"row {number}" for number in numbers], pa.string())


def key_ranges(
    connection: sa.Connection, table: Table, key: Sequence[str], wanted: int
) -> list[KeyRange]:
    """Equally wide ranges of `key`, or else of the primary key; none if that holds no integers."""
    primary = sa.inspect(connection).get_pk_constraint(table.name, table.schema)
    name = next(iter(key or primary["constrained_columns"]), "")
    if name not in table.by_name:
        return []
    column = table.c[name]
    extent = sa.select(sa.func.min(column), sa.func.max(column), sa.func.count())
    least, most, rows = connection.execute(extent).one()
    if not (isinstance(least, int) and isinstance(most, int)) or isinstance(least, bool):
        return []
    count = min(max(wanted, rows // _ROWS_IN_A_PART), most - least + 1)
    cuts = [least + (most - least + 1) * index // count for index in range(1, count)]
    ranges, before = [], 0
    for start, end in pairwise([None, *cuts, None]) if cuts else ():
        ranges.append(part := KeyRange(name, start, end, before))
        counting = sa.select(sa.func.count()).select_from(table.sql).where(part.condition(table))
        before += connection.execute(counting).scalar_one()
    return ranges
