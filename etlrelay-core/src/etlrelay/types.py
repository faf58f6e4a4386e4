"""The names that column types go by in YAML and in messages."""

import re

import pyarrow as pa

from etlrelay.diagnostics import no_such, quoted

TYPES: dict[str, pa.DataType] = {
    "bool": pa.bool_(),
    "int": pa.int64(),
    "int8": pa.int8(),
    "int16": pa.int16(),
    "int32": pa.int32(),
    "float": pa.float64(),
    "text": pa.string(),
    "bytes": pa.binary(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "json": pa.json_(),
}
"""The Arrow type for each name that takes no parameters."""
_SYNONYMS = {
    "boolean": "bool",
    "integer": "int",
    "int64": "int",
    "double": "float",
    "float64": "float",
    "string": "text",
    "str": "text",
}
_DECIMAL = re.compile(r"decimal\(\s*(\d{1,9})\s*,\s*(\d{1,9})\s*\)")
MAX_PRECISION = 38
"""The most digits of a contract's decimal."""
_SENSITIVE, _MIXED, _PROVISIONAL = b"etlrelay.sensitive", b"etlrelay.mixed", b"etlrelay.provisional"


def parse_type(name: str) -> pa.DataType:
    """The Arrow type called `name`; ValueError if there is none."""
    if (known := TYPES.get(_SYNONYMS.get(name, name))) is not None:
        return known
    if not name.startswith("decimal"):
        raise ValueError(no_such("type", name, [*TYPES, "decimal(p,s)"]))
    match = _DECIMAL.fullmatch(name)
    if not match:
        raise ValueError(
            f'{quoted(name)} needs a precision and a scale, as in "decimal(12,2)"; '
            "inside {...} or [...], quote the value"
        )
    precision, scale = int(match[1]), int(match[2])
    if not 1 <= precision <= MAX_PRECISION or scale > precision:
        raise ValueError(f"{name}: the precision must be 1 to {MAX_PRECISION}, the scale no more")
    return pa.decimal128(precision, scale)


def type_name(dtype: pa.DataType) -> str:
    """What a user would call `dtype`. Time units and storage layouts are left out."""
    if pa.types.is_dictionary(dtype):
        return type_name(dtype.value_type)
    if pa.types.is_decimal(dtype):
        return f"decimal({dtype.precision},{dtype.scale})"
    if pa.types.is_timestamp(dtype):
        return "timestamptz" if dtype.tz else "timestamp"
    if dtype == pa.uuid():
        return "uuid"
    if pa.types.is_time(dtype):
        return "time"
    if is_text(dtype):
        return "text"
    if is_list(dtype):
        return f"list<{type_name(dtype.value_type)}>"
    if pa.types.is_struct(dtype):
        return "{" + ", ".join(f"{field.name}: {type_name(field.type)}" for field in dtype) + "}"
    return next((name for name, known in TYPES.items() if known == dtype), str(dtype))


def value_type(dtype: pa.DataType) -> pa.DataType:
    """The type of the values if `dtype` is a dictionary type, or else `dtype` itself."""
    return dtype.value_type if pa.types.is_dictionary(dtype) else dtype


def is_text(dtype: pa.DataType) -> bool:
    """Whether `dtype` is one of Arrow's string layouts."""
    return dtype in (pa.string(), pa.large_string(), pa.string_view())


def is_binary(dtype: pa.DataType) -> bool:
    """Whether `dtype` is one of Arrow's layouts of bytes."""
    layouts = (pa.binary(), pa.large_binary(), pa.binary_view())
    return dtype in layouts or pa.types.is_fixed_size_binary(dtype)


def is_number(dtype: pa.DataType) -> bool:
    """Whether `dtype` is an integer, a float or a decimal."""
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(is_a(dtype) for is_a in kinds)


def is_list(dtype: pa.DataType) -> bool:
    """Whether `dtype` is one of Arrow's list layouts."""
    layouts = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(is_a(dtype) for is_a in layouts)


def sensitive(field: pa.Field) -> pa.Field:
    """`field`, marked so that its values stay out of messages. The mark survives a rename."""
    return field.with_metadata((field.metadata or {}) | {_SENSITIVE: b"true"})


def is_sensitive(field: pa.Field) -> bool:
    """Whether `field` was marked by `sensitive`."""
    return _SENSITIVE in (field.metadata or {})


def mixed(field: pa.Field) -> pa.Field:
    """`field`, marked as `json` only because the column held values of several types."""
    return field.with_metadata((field.metadata or {}) | {_MIXED: b"true"})


def is_mixed(field: pa.Field) -> bool:
    """Whether `field` was marked by `mixed`."""
    return _MIXED in (field.metadata or {})


def provisional(field: pa.Field) -> pa.Field:
    """`field`, marked as having a type that may change in the next run.

    Examples are a number with no declared size, and a column that is text because it is all null.
    """
    return field.with_metadata((field.metadata or {}) | {_PROVISIONAL: b"true"})


def is_provisional(field: pa.Field) -> bool:
    """Whether `field` was marked by `provisional`."""
    return _PROVISIONAL in (field.metadata or {})


def inferred_like(field: pa.Field, other: pa.Field) -> pa.Field:
    """`field` with the marks `mixed` and `provisional` that `other` has."""
    field = mixed(field) if is_mixed(other) else field
    return provisional(field) if is_provisional(other) else field
