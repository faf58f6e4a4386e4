"""The step `flatten`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

import pyarrow as pa
from pydantic import BeforeValidator

from etlrelay.columns import as_array
from etlrelay.diagnostics import quoted
from etlrelay.plugins import MAIN, Names, Operator, Origin, Output, Setting, Shape, Step, Transform
from etlrelay.types import is_sensitive, sensitive

_SEPARATOR = "__"


def _every(given: object) -> object:
    return [] if given is True else given


class Flatten(Step):
    """Makes each field of a record a column, named `parent__field`. Lists stay as they are."""

    repeatable = True
    row_by_row = True

    columns: Annotated[Names, BeforeValidator(_every, json_schema_input_type=Literal[True] | Names)]
    """The columns of records, or `true` for all of them."""

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin:
        for field in inputs[MAIN].schema:
            if column != field.name and column in (part.name for part in self._fields(field)):
                return Origin.computed([field.name], "a field of the record")
        return Origin.copy(column)

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        shape = inputs[MAIN]
        for number, name in enumerate(self.columns):
            found = setting.column(shape, name, "columns", number)
            setting.expect(found, pa.types.is_struct(found.type), "a record", "columns", number)
        schema = pa.schema(part for field in shape.schema for part in self._fields(field))
        for name, count in Counter(schema.names).items():
            if count > 1:
                message = f"there would be two columns {quoted(name)}; rename one first"
                setting.report((), message, "invalid-option")

        def flatten(table: pa.Table) -> Iterator[Output]:
            columns = (
                part
                for field, values in zip(table.schema, table.columns, strict=True)
                for part in (_leaves(as_array(values)) if self._applies(field) else [values])
            )
            yield Output(pa.Table.from_arrays(list(columns), schema=schema))

        return Transform({MAIN: shape.having(schema)}, flatten)

    def _applies(self, field: pa.Field) -> bool:
        return not self.columns or field.name in self.columns

    def _fields(self, field: pa.Field) -> list[pa.Field]:
        return _flat(field) if self._applies(field) else [field]


def _has_fields(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_struct(dtype) and dtype.num_fields)


def _flat(field: pa.Field) -> list[pa.Field]:
    if not _has_fields(field.type):
        return [field]
    parts = (pa.field(field.name + _SEPARATOR + part.name, part.type) for part in field.type)
    marked = map(sensitive, parts) if is_sensitive(field) else parts
    return [leaf for part in marked for leaf in _flat(part)]


def _leaves(values: pa.Array) -> list[pa.Array]:
    if not _has_fields(values.type):
        return [values]
    return [leaf for part in values.flatten() for leaf in _leaves(part)]
