"""The processor `rename_columns`."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
from pydantic import field_validator

from etlrelay.columns import column_index, require_distinct
from etlrelay.plugins import (
    MAIN,
    Batch,
    Context,
    Operator,
    Origin,
    Output,
    Setting,
    Shape,
    Step,
    Transform,
)


class RenameColumns:
    """Renames by `mapping`, from old to new. All change at once, so two can swap."""

    repeatable = True

    def __init__(self, mapping: Mapping[str, str]) -> None:
        self.mapping = dict(mapping)

    def process(self, batch: Batch) -> Batch:
        """ValueError if an old name is not in `batch`, or two columns would share a name."""
        schema = batch.table.schema
        fields = list(schema)
        for old, new in self.mapping.items():
            index = column_index(schema, old)
            fields[index] = fields[index].with_name(new)
        renamed = pa.schema(fields, schema.metadata)
        require_distinct(renamed.names, "the result", "rename or drop the other column too")
        return Batch(pa.Table.from_arrays(batch.table.columns, schema=renamed))


class RenameColumnsOptions(Step):
    """Renames columns."""

    repeatable = True
    row_by_row = True

    mapping: Mapping[str, str]
    """The new name for each old one."""

    @field_validator("mapping")
    @classmethod
    def _distinct(cls, mapping: Mapping[str, str]) -> Mapping[str, str]:
        require_distinct(mapping.values(), "the new names", "give each column its own")
        return mapping

    def needs(self, wanted: frozenset[str] | None) -> frozenset[str] | None:
        return None if wanted is None else wanted - {*self.mapping.values()} | {*self.mapping}

    def origin(self, inputs: Mapping[str, Shape], output: str, column: str) -> Origin:
        return Origin.copy({new: old for old, new in self.mapping.items()}.get(column, column))

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        shape, fields = inputs[MAIN], {}
        for field in shape.schema:
            name = self.mapping.get(field.name, field.name)
            if name in fields:
                message = f'two columns would be named "{name}"'
                setting.report(("mapping",), message, "invalid-option")
            fields[name] = field.with_name(name)
        for old, new in self.mapping.items():
            fields.setdefault(new, setting.column(shape, old, "mapping", old).with_name(new))
        groups = tuple(self.mapping.get(name, name) for name in shape.groups)
        keys = tuple(self.mapping.get(name, name) for name in shape.keys)
        renamed = replace(shape.having(fields.values()), groups=groups, keys=keys)
        return Transform({MAIN: renamed}, lambda rows: [Output(rows.rename_columns(list(fields)))])

    def build(self, context: Context) -> RenameColumns:
        return RenameColumns(self.mapping)
