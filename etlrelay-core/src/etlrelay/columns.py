"""Helpers for Arrow columns: finding them by name, comparing schemas, and list layouts."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.diagnostics import no_such, quoted


def column_index(schema: pa.Schema, name: str) -> int:
    """The position of the one column called `name`; ValueError if there is none, or several."""
    found: list[int] = schema.get_all_field_indices(name)
    if not found:
        raise ValueError(no_such("column", name, schema.names))
    if len(found) > 1:
        positions = " and ".join(str(index + 1) for index in found)
        raise ValueError(f"column {quoted(name)} is ambiguous: columns {positions} have that name")
    return found[0]


def require_distinct(names: Iterable[str], where: str, fix: str) -> None:
    """Raise ValueError if a column name is repeated."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        listed = ", ".join(map(quoted, repeated))
        raise ValueError(f"duplicate column names in {where}: {listed}; {fix}")


def schema_difference(expected: pa.Schema, actual: pa.Schema) -> str | None:
    """The first difference in names, order, types or nullability. Metadata does not count."""
    if expected.equals(actual):
        return None
    if expected.names != actual.names:
        return f"its columns are {actual.names}, not {expected.names}"
    pairs = zip(expected, actual, strict=True)
    want, have = next((want, have) for want, have in pairs if not want.equals(have))
    return f"column {quoted(have.name)} is {_declared(have)}, not {_declared(want)}"


def _declared(field: pa.Field) -> str:
    return str(field.type) if field.nullable else f"{field.type} (never null)"


def as_array(column: pa.ChunkedArray) -> pa.Array:
    """`column` as a single array. A column with one chunk is not copied."""
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def empty_table(schema: pa.Schema) -> pa.Table:
    """A table with no rows. `Schema.empty_table` fails on nested json and UUID types."""
    return pa.Table.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def with_column(table: pa.Table, field: pa.Field, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Replace the column that has `field`'s name with `values`, or append it if there is none."""
    if field.name in table.column_names:
        return table.set_column(table.column_names.index(field.name), field, values)
    return table.append_column(field, values)


def null_where(values: pa.Array, mask: pa.Array) -> pa.Array:
    """`values`, of any type, with null wherever `mask` is true."""
    if not mask.true_count:
        return values
    kept = pc.if_else(mask.fill_null(False), pa.scalar(None, pa.int64()), pa.arange(0, len(values)))
    return values.take(kept)


def without_views(table: pa.Table) -> pa.Table:
    """Cast string and binary view columns to the plain types, since few kernels accept views."""
    plain = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}
    for index, field in enumerate(table.schema):
        if pa.types.is_string_view(field.type) or pa.types.is_binary_view(field.type):
            dtype = plain[field.type]
            table = table.set_column(index, field.with_type(dtype), table[index].cast(dtype))
    return table


def common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """The narrowest type that values of both may be cast to, or None if there is none."""
    if {one, other} == {pa.int64(), pa.uint64()}:
        return pa.decimal128(20, 0)
    if one != other and all(pa.types.is_timestamp(dtype) and dtype.tz for dtype in (one, other)):
        one, other = pa.timestamp(one.unit, "UTC"), pa.timestamp(other.unit, "UTC")
    try:
        schemas = [pa.schema({"": one}), pa.schema({"": other})]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return None


def joined(values: pa.Array, separator: str = "") -> memoryview:
    """Concatenate text or binary values, none of them null, into one buffer."""
    whole = pa.ListArray.from_arrays(pa.array([0, len(values)], pa.int32()), values)
    return memoryview(pc.binary_join(whole, pa.scalar(separator, values.type))[0].as_buffer())


def list_offsets(lengths: pa.Array) -> pa.Array:
    """The offsets of lists with these lengths. A null length counts as zero."""
    counts = lengths.cast(pa.int32()).fill_null(pa.scalar(0, pa.int32()))
    return pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(counts)])


def list_items(lists: pa.Array) -> pa.Array:
    """The items of all the lists. Unlike Arrow's `flatten`, it works on empty lists of json."""
    has_items = pc.max(pc.list_value_length(lists)).as_py()
    return lists.flatten() if has_items else pa.nulls(0, lists.type.value_type)
