"""DuckDB's types, and Arrow's."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import pyarrow as pa

from etlrelay.types import MAX_PRECISION, is_binary, is_list, value_type
from etlrelay_arrow.values import NAIVE, UTC
from etlrelay_sql.dialects.duckdb.files import in_memory
from etlrelay_sql.tables import Column

_TYPES = {
    "BOOLEAN": pa.bool_(),
    "TINYINT": pa.int8(),
    "SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "UTINYINT": pa.uint8(),
    "USMALLINT": pa.uint16(),
    "UINTEGER": pa.uint32(),
    "UBIGINT": pa.uint64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "VARCHAR": pa.string(),
    "BLOB": pa.binary(),
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    "TIME_NS": pa.time64("ns"),
    "TIMESTAMP": NAIVE,
    "TIMESTAMP_NS": pa.timestamp("ns"),
    "TIMESTAMP WITH TIME ZONE": UTC,
    "TIMESTAMPTZ_NS": pa.timestamp("ns", "UTC"),
    "UUID": pa.uuid(),
    "JSON": pa.json_(),
}
_SECOND_DIGITS = {"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3}
_WHOLE = pa.decimal128(MAX_PRECISION, 0)
_NEAREST = {"HUGEINT": _WHOLE, "UHUGEINT": _WHOLE, "VARIANT": pa.json_(), '"NULL"': pa.null()}
"""Those that Arrow has no type for, and that are not read as text."""


@lru_cache(4096)
def column_of(name: str, declared: str) -> Column:
    """A column whose type is as DuckDB spells it."""
    column = Column(name, declared)
    if (dtype := _TYPES.get(declared, _NEAREST.get(declared))) is not None:
        return replace(column, type=dtype)
    if declared in _SECOND_DIGITS:
        return replace(column, type=NAIVE, digits=_SECOND_DIGITS[declared])
    with in_memory() as parser:
        return _composite(column, parser.sqltype(declared))


def _composite(column: Column, kind: Any) -> Column:
    if kind.id == "decimal":
        return replace(column, type=pa.decimal128(*dict(kind.children).values()))
    if kind.id == "union":  # As text, it would lose which of its members it is.
        return replace(column, type=pa.json_())
    if kind.id not in ("list", "array", "struct", "map"):
        return replace(column, type=pa.string(), opaque=True)
    length = dict(kind.children)["size"] if kind.id == "array" else None
    parts = [_part(name, str(part)) for name, part in kind.children[: 1 if length else None]]
    if kind.id == "struct":
        dtype = pa.struct((part.name, part.type) for part in parts)
    else:
        dtype = (pa.map_ if kind.id == "map" else pa.list_)(*(part.type for part in parts))
    return replace(column, type=dtype, length=length, parts=tuple(parts))


def _part(name: str, declared: str) -> Column:
    """Few of Arrow's functions take a UUID within another value."""
    column = column_of(name, declared)
    return replace(column, type=pa.string()) if column.type == pa.uuid() else column


def declaration_of(dtype: pa.DataType) -> str:
    """The type that holds `dtype`. Where DuckDB has none, that is text or JSON."""
    dtype = value_type(dtype)
    if is_list(dtype):
        return f"{declaration_of(dtype.value_type)}[]"
    if pa.types.is_map(dtype):
        return f"MAP({declaration_of(dtype.key_type)}, {declaration_of(dtype.item_type)})"
    if pa.types.is_struct(dtype):
        names = {field.name.lower() for field in dtype if field.name}
        if names and len(names) == dtype.num_fields:
            return _record([(field.name, declaration_of(field.type)) for field in dtype])
    if pa.types.is_nested(dtype):
        return "JSON"
    if pa.types.is_decimal(dtype) and 0 <= dtype.scale <= dtype.precision <= MAX_PRECISION:
        return f"DECIMAL({dtype.precision},{dtype.scale})"
    return next((name for name, known in _TYPES.items() if known == _usual(dtype)), "VARCHAR")


def _usual(dtype: pa.DataType) -> pa.DataType:
    unit = "ns" if getattr(dtype, "unit", None) == "ns" else "us"
    if pa.types.is_timestamp(dtype):
        return pa.timestamp(unit, "UTC" if dtype.tz else None)
    if pa.types.is_time(dtype):
        return pa.time64(unit)
    if is_binary(dtype):
        return pa.binary()
    return {pa.date64(): pa.date32(), pa.float16(): pa.float32()}.get(dtype, dtype)


def sent_as(column: Column) -> str:
    """The type to select `column` in. Left to itself, DuckDB's Arrow loses some values."""
    parts = [(part.name, sent_as(part)) for part in column.parts]
    if pa.types.is_struct(column.type):
        return _record(parts)
    if parts:
        return "MAP({}, {})".format(*dict(parts).values()) if parts[1:] else f"{parts[0][1]}[]"
    if column.declared in ("HUGEINT", "UHUGEINT"):
        return "VARCHAR"  # They may have 39 digits.
    return declaration_of(column.type)


def _record(fields: list[tuple[str, str]]) -> str:
    quoted = ('"' + name.replace('"', '""') + f'" {declared}' for name, declared in fields)
    return f"STRUCT({', '.join(quoted)})"
