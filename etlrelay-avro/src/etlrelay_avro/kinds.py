"""What every Avro type has in common, and those types that have no parts.

fastavro is given a plainer schema with the same encoding, so that it makes no dates, decimals or
text. Arrow converts whole columns from and to those plain values, and checks each.
"""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import null_where
from etlrelay.types import MAX_PRECISION, is_text, type_name, value_type
from etlrelay_arrow.contracts import assignable, convert
from etlrelay_arrow.values import PLAIN, WIDEST_PRECISION, text_of, unchanged_as

_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_TEMPORAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    **{("long", f"timestamp-{name}"): pa.timestamp(unit, "UTC") for name, unit in _UNITS.items()},
    **{("long", f"local-timestamp-{name}"): pa.timestamp(unit) for name, unit in _UNITS.items()},
}
_DURATION = pa.struct(dict.fromkeys(("months", "days", "milliseconds"), pa.uint32()))
SIMPLE = {*_PRIMITIVES, "enum", "fixed"}


@dataclass
class Kind:
    """A type. In both directions, a value that would change becomes null."""

    name: str
    """What a union calls it."""
    type: pa.DataType
    plain_schema: Any
    plain_type: pa.DataType

    @property
    def nullable(self) -> bool:
        return bool(self.type == pa.null())

    def decode(self, plain: pa.Array) -> pa.Array:
        return convert(plain, self.type, PLAIN)

    def takes(self, dtype: pa.DataType) -> bool:
        """Whether values of `dtype` may be written as this, if each of them fits."""
        if self.nullable:
            return bool(dtype == pa.null())
        return assignable(dtype, self.type)

    def encode(self, values: pa.Array) -> pa.Array:
        """Plain values, for values of a type that it `takes`."""
        if values.null_count == len(values):
            return pa.nulls(len(values), self.plain_type)
        return self._encode(values.cast(value_type(values.type)))

    def _encode(self, values: pa.Array) -> pa.Array:
        return self._to_plain(unchanged_as(values, self.type))

    def _to_plain(self, values: pa.Array) -> pa.Array:
        return values.cast(self.plain_type)

    def plain_default(self, given: Any) -> Any:
        """The plain value for a default, as a schema writes it."""
        if self.plain_type != pa.binary():
            return given
        return given.encode("utf-8" if self.name == "string" else "latin-1")

    def __str__(self) -> str:
        return type_name(self.type)


class _Temporal(Kind):
    def decode(self, plain: pa.Array) -> pa.Array:
        if pa.types.is_time(self.type):
            day = 86_400_000 * (1 if self.type.unit == "ms" else 1000)
            plain = null_where(plain, pc.or_(pc.less(plain, 0), pc.greater_equal(plain, day)))
        return convert(plain, self._ticks, PLAIN).cast(self.type)

    def _to_plain(self, values: pa.Array) -> pa.Array:
        return values.cast(self._ticks).cast(self.plain_type)

    @property
    def _ticks(self) -> pa.DataType:
        return pa.int32() if self.type.bit_width == 32 else pa.int64()


class _Enum(Kind):
    def _to_plain(self, values: pa.Array) -> pa.Array:
        symbols = pa.array(self.plain_schema["symbols"], pa.string())
        return null_where(values, pc.invert(pc.is_in(values, symbols)))

    def __str__(self) -> str:
        return f"enum {self.name}"


class _Fixed(Kind):
    def _to_plain(self, values: pa.Array) -> pa.Array:
        return null_where(values, pc.not_equal(pc.binary_length(values), self.plain_schema["size"]))

    def __str__(self) -> str:
        return f"{self.plain_schema['size']} bytes"


class _Uuid(Kind):
    """It is read as text, which keeps its spelling, and which Arrow can nest."""

    def decode(self, plain: pa.Array) -> pa.Array:
        if self.name == "string":
            return super().decode(plain)
        return text_of(plain.cast(pa.binary(16)).cast(pa.uuid()))

    def _to_plain(self, values: pa.Array) -> pa.Array:
        parsed = convert(values, pa.uuid(), PLAIN)
        plain = null_where(values, parsed.is_null()) if self.name == "string" else parsed.storage
        return plain.cast(pa.binary())

    def __str__(self) -> str:
        return "uuid"


class _Decimal(Kind):
    def decode(self, plain: pa.Array) -> pa.Array:
        width, limit = self.type.byte_width, 10**self.type.precision

        def stored(value: bytes) -> bytes | None:
            number = int.from_bytes(value, signed=True)
            return number.to_bytes(width, "little", signed=True) if abs(number) < limit else None

        return _each(plain, stored, pa.binary(width)).view(self.type)

    def _to_plain(self, values: pa.Array) -> pa.Array:
        size = None if self.plain_schema == "bytes" else self.plain_schema["size"]

        def written(value: bytes) -> bytes | None:
            number = int.from_bytes(value, "little", signed=True)
            needed = max(number, ~number).bit_length() // 8 + 1
            return (
                number.to_bytes(size or needed, signed=True) if needed <= (size or needed) else None
            )

        return _each(values.view(pa.binary(self.type.byte_width)), written, pa.binary())


class _Duration(Kind):
    def decode(self, plain: pa.Array) -> pa.Array:
        return _each(plain, lambda value: struct.unpack("<3I", value), _DURATION)

    def takes(self, dtype: pa.DataType) -> bool:
        return dtype in (_DURATION, pa.null())

    def _to_plain(self, values: pa.Array) -> pa.Array:
        def written(parts: dict[str, int | None]) -> bytes | None:
            return None if None in parts.values() else struct.pack("<3I", *parts.values())

        return _each(values, written, pa.binary())


def _each(values: pa.Array, work: Callable[[Any], Any], dtype: pa.DataType) -> pa.Array:
    return pa.array([None if value is None else work(value) for value in values.to_pylist()], dtype)


def simple_kind(schema: Mapping[str, Any], unique: str) -> Kind:
    """The kind of a schema in `SIMPLE`. A logical type that is unknown or invalid is ignored."""
    base, logical = schema["type"], schema.get("logicalType", "")
    name = schema["name"].rpartition(".")[2] if base in ("enum", "fixed") else base
    if base == "enum":
        symbols = {"type": base, "name": unique, "symbols": schema["symbols"]}
        return _Enum(name, pa.string(), symbols, pa.string())
    dtype, size = _PRIMITIVES.get(base, pa.binary()), schema.get("size")
    plain: Any = ("bytes", pa.binary()) if is_text(dtype) else (base, dtype)
    if base == "int":  # It is encoded as a long is, so a careless writer may have put one there.
        plain = base, pa.int64()
    if base == "fixed":
        plain = {"type": base, "name": unique, "size": size}, dtype
    if (base, logical) in _TEMPORAL:
        return _Temporal(name, _TEMPORAL[base, logical], *plain)
    if logical == "uuid" and (base == "string" or size == 16):
        return _Uuid(name, pa.string(), *plain)
    if logical == "duration" and size == 12:
        return _Duration(name, _DURATION, *plain)
    precision, scale = schema.get("precision", 0), schema.get("scale", 0)
    is_decimal = logical == "decimal" and dtype == pa.binary() and precision
    if is_decimal and 0 <= scale <= precision <= WIDEST_PRECISION:
        decimal = pa.decimal128 if precision <= MAX_PRECISION else pa.decimal256
        return _Decimal(name, decimal(precision, scale), *plain)
    return (_Fixed if base == "fixed" else Kind)(name, dtype, *plain)
