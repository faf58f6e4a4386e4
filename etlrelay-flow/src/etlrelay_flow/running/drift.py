"""A source with no contract whose later batches have other columns than its first.

The steps and the outputs are prepared for the first batch. A later one that fits its columns is
brought to them. For one that does not, the run starts again with columns that hold both.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa

from etlrelay.columns import common_type, require_distinct
from etlrelay.diagnostics import plural, quoted
from etlrelay.plugins import Chunk
from etlrelay.types import is_binary, type_name, value_type
from etlrelay_arrow.contracts import merged_types, widened

_MOST_AHEAD = 100
"""After a failed check, how many batches are searched for the missing columns."""


@dataclass(frozen=True)
class Seen:
    """The columns and the number of rows that an earlier read in this run has found."""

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
            if (wider := _schema_for(schema, chunk.table)).equals(schema):
                table, unfit = widened(chunk.table, schema)
                yield replace(chunk, table=table, violations=[*chunk.violations, *unfit])
                continue
            change = f"batch {number} has {_first_change(schema, wider)}"
            if not self.can_restart:
                raise ValueError(f"{change}; declare it in a contract")
            self.notify(f"{change}, so it is read again from the start; a contract avoids that")
            # Looking as far ahead again keeps the restarts few, however many columns are to come.
            for ahead in islice(chunks, number):
                wider, rows = _schema_for(wider, ahead.table), rows + ahead.table.num_rows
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
                wider, rows = _schema_for(wider, chunk.table), rows + chunk.table.num_rows
            if not wider.equals(schema):
                raise ColumnsGrew(self.dataset, Seen(wider, rows))


def _schema_for(schema: pa.Schema, table: pa.Table) -> pa.Schema:
    """`schema`, with the columns and the types that the values of `table` need."""
    parts = (dict(zip(s.names, s.types, strict=True)) for s in (schema, table.schema))
    types = merged_types(parts, _as_text, lambda *pair: common_type(*map(value_type, pair)))
    fields = {field.name: field for field in (*table.schema, *schema)}
    for index, new in enumerate(table.schema):
        # The common type of whole numbers and floats does not hold every whole number.
        if widened(table.select([index]), pa.schema([new.with_type(types[new.name])]))[1]:
            types[new.name] = _as_text(new.name, fields[new.name].type, new.type)
    return pa.schema(fields[name].with_type(dtype) for name, dtype in types.items())


def _as_text(name: str, old: pa.DataType, new: pa.DataType) -> pa.DataType:
    """Where no other type holds them all, single values are text."""
    old, new = value_type(old), value_type(new)
    if not any(pa.types.is_nested(dtype) or is_binary(dtype) for dtype in (old, new)):
        return pa.string()
    raise ValueError(
        f"column {quoted(name)} is {type_name(old)} in one batch and {type_name(new)} in another, "
        "and no type holds both; have the source give one"
    )


def _first_change(old: pa.Schema, new: pa.Schema) -> str:
    field = next(column for column in new if column not in old)
    if field.name not in old.names:
        return f"a new column {quoted(field.name)}"
    before = old.field(field.name).type
    was = "had no values" if before == pa.null() else f"was {type_name(before)}"
    return f"values that need {type_name(field.type)} in column {quoted(field.name)}, which {was}"
