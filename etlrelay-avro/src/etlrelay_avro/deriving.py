"""Making a schema for some columns."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from etlrelay.diagnostics import quoted
from etlrelay.types import is_binary, is_list, is_text, type_name, value_type

_PRIMITIVES = {
    pa.null(): "null",
    pa.bool_(): "boolean",
    **dict.fromkeys((pa.int8(), pa.int16(), pa.int32(), pa.uint8(), pa.uint16()), "int"),
    **dict.fromkeys((pa.int64(), pa.uint32()), "long"),
    **dict.fromkeys((pa.float16(), pa.float32()), "float"),
    pa.float64(): "double",
}
_UNITS = {"s": "millis", "ms": "millis", "us": "micros", "ns": "nanos"}


def schema_for(columns: pa.Schema, latest: Any = None) -> Any:
    """A new record; or `latest`, with a field that may be null for each column that it lacks."""
    if latest is None:
        return _record(columns, "Row")
    if not (isinstance(latest, dict) and "fields" in latest):
        return latest
    known = {field["name"] for field in latest["fields"]}
    gained = (column.with_nullable(True) for column in columns if column.name not in known)
    return latest | {"fields": [*latest["fields"], *_record(gained, "Row")["fields"]]}


def _record(columns: Iterable[pa.Field], name: str) -> dict[str, Any]:
    """A nested record is named by its path, as `Row.items.Row`."""
    fields = []
    for column in columns:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", column.name):
            rule = "has only ASCII letters, digits and _, and starts with no digit"
            raise ValueError(f"rename {quoted(column.name)}: in Avro a name {rule}")
        try:
            kind = _type(column, f"{name}.{column.name}")
        except TypeError as error:
            raise ValueError(f"{quoted(column.name)}: {error}; cast it with derive") from None
        default = {"default": None} if column.nullable else {}
        fields.append({"name": column.name, "type": kind, **default})
    return {"type": "record", "name": name, "fields": fields}


def _type(column: pa.Field, path: str) -> Any:
    kind = _required(value_type(column.type), path)
    return ["null", kind] if column.nullable and kind != "null" else kind


def _required(dtype: pa.DataType, path: str) -> Any:
    if pa.types.is_struct(dtype):
        return _record(dtype, f"{path}.Row")
    if pa.types.is_map(dtype) and is_text(dtype.key_type):
        return {"type": "map", "values": _type(dtype.item_field, path)}
    if is_list(dtype) or pa.types.is_map(dtype):
        return {"type": "array", "items": _type(dtype.field(0), path)}
    if pa.types.is_timestamp(dtype):
        return _logical("long", f"{'' if dtype.tz else 'local-'}timestamp-{_UNITS[dtype.unit]}")
    if pa.types.is_date(dtype):
        return _logical("int", "date")
    if pa.types.is_time(dtype):
        return _logical("long", "time-micros")
    if pa.types.is_decimal(dtype) or dtype == pa.uint64():
        scale, precision = getattr(dtype, "scale", 0), getattr(dtype, "precision", 20)
        size = {"precision": max(precision - min(scale, 0), scale), "scale": max(scale, 0)}
        return _logical("bytes", "decimal") | size
    if dtype == pa.uuid():
        return _logical("string", "uuid")
    if is_text(dtype) or is_binary(dtype) or dtype == pa.json_():
        return "bytes" if is_binary(dtype) else "string"
    if dtype not in _PRIMITIVES:
        raise TypeError(f"Avro has no type for {type_name(dtype)}")
    return _PRIMITIVES[dtype]


def _logical(base: str, name: str) -> dict[str, Any]:
    return {"type": base, "logicalType": name}
