"""The processor `rename_columns`."""

from collections.abc import Mapping

import pyarrow as pa
from pydantic import field_validator

from etlrelay.columns import column_index, require_distinct
from etlrelay.core import Batch
from etlrelay.plugins import Component, Context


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


class RenameColumnsOptions(Component):
    """Renames columns."""

    mapping: Mapping[str, str]
    """The new name for each old one."""

    @field_validator("mapping")
    @classmethod
    def _distinct(cls, mapping: Mapping[str, str]) -> Mapping[str, str]:
        require_distinct(mapping.values(), "the new names", "give each column its own")
        return mapping

    def build(self, context: Context) -> RenameColumns:
        """Make the processor."""
        return RenameColumns(self.mapping)
