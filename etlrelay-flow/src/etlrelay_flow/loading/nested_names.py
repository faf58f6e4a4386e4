"""Records whose fields a system knows by other names than the contract does."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import list_items, list_offsets
from etlrelay.contracts import Field


def with_physical_parts(field: Field) -> Field:
    """`field`, with all that is nested in it under its physical name."""
    if not field.parts:
        return field
    parts = tuple(
        replace(with_physical_parts(part), name=part.physical_name or part.name)
        for part in field.parts
    )
    if pa.types.is_struct(field.type):
        return replace(field, type=pa.struct((part.name, part.type) for part in parts), parts=parts)
    return replace(field, type=pa.list_(parts[0].type), parts=parts)


def renamed(values: pa.Array, dtype: pa.DataType) -> pa.Array:
    """Rename the nested fields of `values` to those of `dtype`. A cast would match them by name."""
    if values.type == dtype:
        return values
    if pa.types.is_struct(dtype):
        pairs = zip(values.flatten(), dtype, strict=True)
        children = [renamed(child, field.type) for child, field in pairs]
        return pa.StructArray.from_arrays(children, fields=list(dtype), mask=values.is_null())
    items = renamed(list_items(values), dtype.value_type)
    offsets = list_offsets(pc.list_value_length(values))
    return pa.ListArray.from_arrays(offsets, items, dtype, mask=values.is_null())
