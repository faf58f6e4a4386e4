"""Mapping between the types of MariaDB or MySQL and those of Arrow."""

from dataclasses import replace

import pyarrow as pa

from etlrelay.types import is_binary
from etlrelay_arrow.values import NAIVE, UTC
from etlrelay_sql.tables import Column, decimal_type, split_declaration

IN_UTC = "UTC"
"""The comment that marks a DATETIME as UTC. TIMESTAMP only covers 1970 to 2038."""

_MAX_DIGITS, _KEY_BYTES = 65, 3000
_MAX_SCALE_IN_MARIADB, _MAX_SCALE_IN_MYSQL = 38, 30
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 32, "int": 32, "bigint": 64}
_TIMES = {"datetime": NAIVE, "timestamp": UTC, "time": pa.time64("us")}
_OTHERS = {
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "year": pa.int16(),
    "bit": pa.uint64(),
    "json": pa.json_(),
    "uuid": pa.uuid(),
}
_SHAPES = ("geometry", "point", "linestring", "polygon", "geometrycollection", "geomcollection")


def column_of(name: str, declared: str) -> Column:
    """A column whose type is as `information_schema` gives it."""
    words, numbers = split_declaration(declared)
    kind, column = words.partition(" ")[0], Column(name, declared)
    if kind in _INTEGER_BITS:
        sign = "u" * ("unsigned" in words)
        return replace(column, type=pa.type_for_alias(f"{sign}int{_INTEGER_BITS[kind]}"))
    if kind == "decimal":
        return replace(column, type=decimal_type(*numbers))
    if kind in _TIMES:
        return replace(column, type=_TIMES[kind], digits=numbers[0] if numbers else 0)
    if kind in _OTHERS:
        return replace(column, type=_OTHERS[kind])
    length = numbers[0] if kind.endswith(("char", "binary")) and numbers else None
    is_bytes = kind.endswith(("blob", "binary", *_SHAPES))
    return replace(column, type=pa.binary() if is_bytes else pa.string(), length=length)


def declaration(dtype: pa.DataType, key_columns: int, *, is_mariadb: bool) -> str:
    """The SQL type of a new column. The columns of a key share an index's size limit."""
    if pa.types.is_integer(dtype):
        kind = {bits: name for name, bits in _INTEGER_BITS.items()}[dtype.bit_width]
        return f"{kind} unsigned" if pa.types.is_unsigned_integer(dtype) else kind
    most_scale = _MAX_SCALE_IN_MARIADB if is_mariadb else _MAX_SCALE_IN_MYSQL
    if pa.types.is_decimal(dtype) and dtype.precision <= _MAX_DIGITS and dtype.scale <= most_scale:
        return f"decimal({dtype.precision},{dtype.scale})"
    if pa.types.is_timestamp(dtype):
        return "datetime(6)" + f" COMMENT '{IN_UTC}'" * bool(dtype.tz)
    if is_binary(dtype):
        return f"varbinary({_KEY_BYTES // key_columns})" if key_columns else "longblob"
    if dtype == pa.uuid():  # MariaDB's own type refuses some, and is missing before 10.7.
        return "char(36)"
    kinds = {
        pa.types.is_boolean: "boolean",
        pa.types.is_floating: "double",
        pa.types.is_date: "date",
        pa.types.is_time: "time(6)",
        pa.types.is_nested: "json",
        pa.json_().equals: "json",
    }
    collation = "utf8mb4_nopad_bin" if is_mariadb else "utf8mb4_0900_bin"
    text = f"varchar({_KEY_BYTES // 4 // key_columns})" if key_columns else "longtext"
    text += f" COLLATE {collation}"
    return next((kind for applies, kind in kinds.items() if applies(dtype)), text)
