"""The step `partition`."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field

from etlrelay.plugins import MAIN, Names, Operator, Setting, Shape, Step
from etlrelay.types import is_list


class Partition(Step):
    """Says that rows with equal keys belong together. Whole-input steps then run once per key."""

    keeps_columns = True
    copies_values = True
    row_by_row = True

    columns: Names = Field(min_length=1)
    """The key, in place of that of any earlier partition. Nulls equal each other."""

    def prepare(self, inputs: Mapping[str, Shape], setting: Setting) -> Operator:
        shape = inputs[MAIN]
        for index, name in enumerate(self.columns):
            found = setting.column(shape, name, "columns", index)
            single = not (found.type.num_fields or is_list(found.type))
            setting.expect(found, single, "a single value", "columns", index)
        window = [name for name in shape.groups if name not in shape.keys]
        window = [name for name in window if name in shape.schema.names or not shape.regrouped]
        present = (name for name in self.columns if name in shape.schema.names)
        keys = tuple(name for name in present if name not in window)
        return Operator({MAIN: replace(shape, groups=(*window, *keys), regrouped=False, keys=keys)})
