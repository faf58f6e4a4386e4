"""A source with no contract whose later batches have other columns than its first.

The steps and the outputs are prepared for the first batch. A later one that fits its columns is
brought to them. For one that does not, the run starts again with columns that hold both.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa

from etlrelay.columns import common_type, require_distinct
from etlrelay.contracts import widened
from etlrelay.diagnostics import plural, quoted
from etlrelay.plugins import Chunk
from etlrelay.types import is_binary, type_name, value_type

_MOST_AHEAD = 100
"""How many batches a failed check waits for the columns that it misses."""


@dataclass(frozen=True)
class Seen:
    """What a reading of the source has shown, earlier in this run."""

    schema: pa.Schema
    rows: int


class ColumnsGrew(BaseException):
    """The run has to start again. That is no failure, so no `except Exception` may catch it."""

    def __init__(self, dataset: str, seen: Seen) -> None:
        super().__init__(dataset)
        self.dataset, self.seen = dataset, seen


@dataclass
class Drift:
    """Keeps the chunks of one reading to one schema."""

    dataset: str
    notify: Callable[[str], None]
    can_restart: bool = False
    seen: Seen | None = None

    def aligned(self, chunks: Iterator[Chunk], schema: pa.Schema) -> Iterator[Chunk]:
        """`chunks` under `schema`; ColumnsGrew, or else ValueError, at one that needs more."""
        rows = 0
        for number, chunk in enumerate(chunks, 1):
            rows += chunk.table.num_rows
            if not chunk.table.num_rows or chunk.table.schema.equals(schema):
                yield chunk
                continue
            require_distinct(chunk.table.column_names, f"batch {number}", "give each its own")
            if (wider := _holding(schema, chunk.table)).equals(schema):
                table, unfit = widened(chunk.table, schema)
                yield replace(chunk, table=table, violations=[*chunk.violations, *unfit])
                continue
            change = f"batch {number} has {_first_change(schema, wider)}"
            if not self.can_restart:
                raise ValueError(f"{change}; declare it in a contract")
            self.notify(f"{change}, so it is read again from the start; a contract avoids that")
            # Looking as far ahead again keeps the restarts few, however many columns are to come.
            for ahead in islice(chunks, number):
                wider, rows = _holding(wider, ahead.table), rows + ahead.table.num_rows
            raise ColumnsGrew(self.dataset, Seen(wider, rows))
        if self.seen and rows < self.seen.rows:
            raise ValueError(
                f"it gave {plural(self.seen.rows, 'row')}, and only {rows:,} when it was read "
                "again; give it a contract, so that it is read once"
            )

    def look_ahead(self, chunks: Iterator[Chunk], schema: pa.Schema) -> None:
        """ColumnsGrew if the first `chunks`, which are used up, need more than `schema`."""
        if self.can_restart and self.seen is None:
            wider, rows = schema, 0
            for chunk in islice(chunks, _MOST_AHEAD):
                wider, rows = _holding(wider, chunk.table), rows + chunk.table.num_rows
            if not wider.equals(schema):
                raise ColumnsGrew(self.dataset, Seen(wider, rows))


def _holding(schema: pa.Schema, table: pa.Table) -> pa.Schema:
    """`schema`, with the columns and the types that the values of `table` need."""
    fields = {field.name: field for field in schema}
    for index, new in enumerate(table.schema):
        if (old := fields.setdefault(new.name, new)).type != new.type:
            fields[new.name] = _wider(old, table.select([index]))
    return pa.schema(fields.values())


def _wider(field: pa.Field, column: pa.Table) -> pa.Field:
    """Where no other type holds them all, single values are text."""
    types = value_type(field.type), value_type(column.field(0).type)
    if (common := common_type(*types)) is not None:
        wider = field.with_type(common)
        if not widened(column, pa.schema([wider]))[1]:
            return wider
    if not any(pa.types.is_nested(dtype) or is_binary(dtype) for dtype in types):
        return field.with_type(pa.string())
    raise ValueError(
        f"column {quoted(field.name)} is {type_name(types[0])} in one batch and "
        f"{type_name(types[1])} in another, and no type holds both; have the source give one"
    )


def _first_change(old: pa.Schema, new: pa.Schema) -> str:
    field = next(one for one in new if one not in old)
    if field.name not in old.names:
        return f"a new column {quoted(field.name)}"
    before = old.field(field.name).type
    was = "had no values" if before == pa.null() else f"was {type_name(before)}"
    return f"values that need {type_name(field.type)} in column {quoted(field.name)}, which {was}"
