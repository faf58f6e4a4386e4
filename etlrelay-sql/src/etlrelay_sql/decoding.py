"""Decoding the values that a database sent into columns of one type each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from etlrelay.columns import as_array, common_type
from etlrelay.plugins import Chunk, Violation
from etlrelay.types import MAX_PRECISION, is_binary, is_text, provisional, type_name
from etlrelay_arrow.contracts import convert, readable
from etlrelay_arrow.spool import Spool
from etlrelay_arrow.values import PLAIN, lost, text_of
from etlrelay_sql.tables import Column

MIXED = pa.large_string()
"""The type of a column whose values have no common type, and so were converted to text."""


def as_sent(values: Sequence[Any]) -> pa.Array:
    """A driver's values for one column as an array, in text or bytes if their types are mixed."""
    try:
        return pa.array(values)
    except (pa.ArrowTypeError, pa.ArrowInvalid, OverflowError):
        written = [v if v is None or isinstance(v, bytes) else str(v) for v in values]
    try:
        return pa.array(written, MIXED)
    except pa.ArrowInvalid:
        return pa.array(written, pa.binary())


def by_values(so_far: pa.DataType, values: pa.Array) -> pa.DataType:
    """The `Guess` for a column that may hold anything: the common type of its values."""
    common = common_type(so_far, values.type)
    if common is None:
        return pa.binary() if is_binary(so_far) or is_binary(values.type) else MIXED
    return common


def infer_types(
    columns: Sequence[Column], tables: Iterable[pa.Table], spool: Spool | None = None
) -> list[Column]:
    """Infer the type of each column that has a `guess`, and put all of `tables` in any `spool`."""
    types = {column.name: pa.null() for column in columns}
    for table in tables:
        for column in columns:
            if column.guess is not None:
                types[column.name] = column.guess(types[column.name], as_array(table[column.name]))
        if spool is not None:
            spool.add(table)
    return [_with_type(column, types[column.name]) for column in columns]


def _with_type(column: Column, dtype: pa.DataType) -> Column:
    if pa.types.is_decimal128(dtype):  # So that the next run's larger numbers fit too.
        dtype = pa.decimal128(MAX_PRECISION, dtype.scale)
    return column if pa.types.is_null(dtype) else replace(column, type=dtype)


def schema_of(columns: Sequence[Column]) -> pa.Schema:
    """The schema of the decoded rows."""
    return pa.schema(map(_field, columns))


def _field(column: Column) -> pa.Field:
    field = pa.field(column.name, pa.string() if column.type == MIXED else column.type)
    declared_a_decimal = column.declared.lower().startswith(("numeric", "decimal"))
    is_open = column.guess and (pa.types.is_decimal(field.type) or declared_a_decimal)
    return provisional(field) if is_open else field


def decode(
    sent: pa.Table,
    schema: pa.Schema,
    decoder: Callable[[pa.Array, pa.DataType], pa.Array],
    legible: Callable[[pa.Array], pa.Array] = lambda sent: sent,
) -> Chunk:
    """The rows in `schema`, and a violation for each value that its column's type cannot hold."""
    columns, shown, violations = [], [], list[Violation]()
    for field, column in zip(schema, sent.columns, strict=True):
        given = as_array(column)
        columns.append(decoder(given, field.type))
        violations += (invalid := list(_type_violations(field, given, columns[-1])))
        shown.append(legible(given) if invalid else column)
    undecoded = pa.Table.from_arrays(shown, sent.column_names)
    return Chunk(pa.table(columns, schema=schema), violations, undecoded=undecoded)


def _type_violations(field: pa.Field, given: pa.Array, decoded: pa.Array) -> Iterator[Violation]:
    if decoded.null_count > given.null_count:
        message = f"{field.name} is not a valid {type_name(field.type)}"
        yield Violation(lost(given, decoded), "type", message, field.name, (field.name,))


def decode_values(sent: pa.Array, dtype: pa.DataType) -> pa.Array:
    """Convert `sent` to `dtype`, with null for each value that is invalid."""
    if sent.type == dtype or pa.types.is_null(sent.type):
        return convert(sent, dtype, PLAIN)
    if is_text(dtype) or not readable(sent.type, dtype):
        sent = text_of(sent)  # Arrow would take a number for a date.
    return convert(sent, dtype, PLAIN)
