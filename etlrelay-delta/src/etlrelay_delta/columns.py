"""The types that Delta has, and converting values to them without changing any."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from etlrelay.columns import as_array, without_views
from etlrelay.diagnostics import no_such, quoted
from etlrelay.plugins import Violation
from etlrelay.types import (
    MAX_PRECISION,
    is_binary,
    is_list,
    is_provisional,
    is_text,
    type_name,
    value_type,
)
from etlrelay_arrow.contracts import assignable
from etlrelay_arrow.values import NAIVE, UTC, lost, text_of, unchanged_as, with_parts

_UNTYPED = {b"etlrelay.untyped": b"true"}
"""Marks a column that is text only because it had no values, and may yet get another type."""
_ROOMY_SCALE = 18
_SIGNED = [pa.int8(), pa.int16(), pa.int32(), pa.int64()]
_TYPES = {
    **{dtype: dtype for dtype in (*_SIGNED, pa.bool_(), pa.float32(), pa.float64(), pa.date32())},
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}
_PARTITION_TYPES = [*_SIGNED, pa.bool_(), pa.date32(), pa.string()]


def stored_type(dtype: pa.DataType) -> pa.DataType:
    """The type that holds `dtype`, which is text where Delta has none; ValueError if none does."""
    dtype = value_type(dtype)
    if is_list(dtype):
        return pa.list_(stored_type(dtype.value_type))
    if pa.types.is_map(dtype):
        return pa.map_(stored_type(dtype.key_type), stored_type(dtype.item_type))
    if pa.types.is_struct(dtype) and len({*map(str.lower, dtype.names)}) == dtype.num_fields > 0:
        return pa.struct((part.name, stored_type(part.type)) for part in dtype)
    if pa.types.is_nested(dtype) or pa.types.is_duration(dtype):
        raise ValueError(f"Delta has no type for {type_name(dtype)}")
    if pa.types.is_timestamp(dtype):
        return UTC if dtype.tz else NAIVE
    if pa.types.is_decimal(dtype) and 0 <= dtype.scale <= dtype.precision <= MAX_PRECISION:
        return pa.decimal128(dtype.precision, dtype.scale)
    return pa.binary() if is_binary(dtype) else _TYPES.get(dtype, pa.string())


def stored_field(field: pa.Field) -> pa.Field:
    """A new column for `field`. A decimal whose size follows its values gets room to spare."""
    dtype = stored_type(field.type)
    if is_provisional(field) and (pa.types.is_decimal(dtype) or pa.types.is_integer(dtype)):
        dtype = pa.decimal128(MAX_PRECISION, max(getattr(dtype, "scale", 0), _ROOMY_SCALE))
    return pa.field(field.name, dtype, metadata=_UNTYPED if is_blank(field) else None)


def is_blank(field: pa.Field) -> bool:
    """Whether an incoming column's values tell nothing of its type."""
    return pa.types.is_null(field.type) or (is_provisional(field) and is_text(field.type))


def is_untyped(column: pa.Field) -> bool:
    """Whether a table's column was made for a blank one."""
    return bool(_UNTYPED.items() <= (column.metadata or {}).items())


def refusals(schema: pa.Schema, partition_by: Sequence[str]) -> Iterator[str]:
    """Why no Delta table can have these columns and partitions."""
    first: dict[str, str] = {}
    for field in schema:
        name = quoted(field.name)
        if (twin := first.setdefault(field.name.lower(), field.name)) != field.name:
            yield f"Delta takes {quoted(twin)} and {name} for one column; rename one"
        try:
            if stored_type(field.type) not in _PARTITION_TYPES and field.name in partition_by:
                fix = "for a new table, derive a date, a whole number or text from it"
                yield f"partitions by {name}, a {type_name(field.type)}, cannot be written; {fix}"
        except ValueError as error:
            yield f"column {name}: {error}; cast it with derive, or leave it out"
    for name in (name for name in partition_by if name not in schema.names):
        yield f"partition_by: {no_such('column', name, schema.names, 'no')}"
    if partition_by and {*schema.names} <= {*partition_by}:
        yield "partition_by has to leave a column for the files"


def takes(held: pa.DataType, dtype: pa.DataType) -> bool:
    """Whether a column of the type `held` may take values of `dtype`, if each of them fits."""
    dtype = value_type(dtype)
    if is_list(held) and is_list(dtype):
        return takes(held.value_type, dtype.value_type)
    if pa.types.is_map(held) and pa.types.is_map(dtype):
        return takes(held.key_type, dtype.key_type) and takes(held.item_type, dtype.item_type)
    if pa.types.is_struct(held) and pa.types.is_struct(dtype):
        return all(p.name in held.names and takes(held.field(p.name).type, p.type) for p in dtype)
    return held == stored_type(dtype) or assignable(dtype, held)


def fit(rows: pa.Table, schema: pa.Schema) -> tuple[pa.Table, list[Violation]]:
    """The rows as `schema`, and a violation for each value that would change. Those are null."""
    rows, columns, violations = without_views(rows), [], []
    for field in schema:
        name = field.name
        given = as_array(rows[name]) if name in rows.schema.names else pa.nulls(rows.num_rows)
        columns.append(fitted := _fitted(given, field.type))
        if fitted.null_count > given.null_count:
            message = f"{name} does not fit the table's {type_name(field.type)} without change"
            fix = "Widen the column, or make the value fit with derive"
            violations.append(Violation(lost(given, fitted), "type", message, name, (name,), fix))
        if given.null_count and not field.nullable:
            violations.append(Violation(given.is_null(), "required", f"{name} is null", name))
    return pa.Table.from_arrays(columns, schema=schema), violations


def _fitted(values: pa.Array, dtype: pa.DataType, _: int = 0) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if values.type == dtype:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), dtype)
    if pa.types.is_nested(dtype):
        return with_parts(values, dtype, _fitted).cast(dtype)
    return text_of(values) if is_text(dtype) else unchanged_as(values, dtype)
