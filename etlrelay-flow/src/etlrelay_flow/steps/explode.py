"""The step `explode`."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, list_items, list_offsets, with_column
from etlrelay.plugins import MAIN, Operator, Origin, Output, Setting, Shape, Step, Transform
from etlrelay.types import is_list

_ROWS_AT_A_TIME = 65_536


class Explode(Step):
    """Gives a row for each item of a list. An empty or null list gives one row, with null."""

    repeatable = True
    rows = "reshaped"
    row_by_row = True

    column: str
    """The column of lists, which becomes the column of items."""
    keep_empty: bool = True
    """Whether an empty or null list gives a row. Before a `replace_by`, the default is false."""

    def as_children(self) -> "Explode":
        chosen = "keep_empty" in self.model_fields_set
        return self if chosen else self.model_copy(update={"keep_empty": False})

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin:
        if column == self.column:
            return Origin.computed([column], "each item of the list")
        return Origin.copy(column)

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        shape = inputs[MAIN]
        found = setting.column(shape, self.column, "column")
        fits = setting.expect(found, is_list(found.type), "a list", "column")
        item = found.with_type(found.type.value_type if fits else pa.null())

        def explode(table: pa.Table) -> Iterator[Output]:
            lists = as_array(table[self.column]).cast(pa.list_(item.type))
            lengths = pc.list_value_length(lists).fill_null(0)
            # Each list as the numbers of its items, which unlike some items can be made null.
            items = list_items(lists)
            numbers = pa.ListArray.from_arrays(list_offsets(lengths), pa.arange(0, len(items)))
            if self.keep_empty:
                stand_in = pa.scalar([None], numbers.type)
                numbers = pc.if_else(pc.greater(lengths, 0), numbers, stand_in)
            items, owners = items.take(numbers.flatten()), pc.list_parent_indices(numbers)
            # Repeating each list for each of its items would take quadratic memory.
            others = with_column(table, pa.field(self.column, pa.null()), pa.nulls(len(table)))
            for start in range(0, len(items), _ROWS_AT_A_TIME):
                rows = others.take(owners.slice(start, _ROWS_AT_A_TIME))
                yield Output(with_column(rows, item, items.slice(start, _ROWS_AT_A_TIME)))

        fields = [item if field.name == self.column else field for field in shape.schema]
        return Transform({MAIN: shape.having(fields)}, explode)
