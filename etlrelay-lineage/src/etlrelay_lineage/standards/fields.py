"""A field's type and constraints as plain values."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from etlrelay.contracts import Contract, Field
from etlrelay.types import is_list, is_sensitive


def limits_of(field: Field) -> dict[str, Any]:
    """The field's constraints as YAML values. Decimals and times are text, to stay exact."""
    return {
        key: list(map(_plain, limit)) if key == "enum" else _plain(limit)  # type: ignore[call-overload]
        for key, limit in field.constraints.items()
    }


def _plain(limit: Any) -> Any:
    value = limit.as_py() if isinstance(limit, pa.Scalar) else limit
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value if isinstance(value, bool | int | float | str) else format(value, "f")


def contract_for(name: str, schema: pa.Schema | None) -> Contract:
    """A contract for a dataset that declares none: its columns and types, if they are known."""
    fields = (
        replace(Field.of(field.name, _plain_type(field.type)), sensitive=is_sensitive(field))
        for field in schema or ()
    )
    return Contract(name, tuple(fields))


def _plain_type(dtype: pa.DataType) -> pa.DataType:
    return pa.list_(dtype.value_type) if is_list(dtype) else dtype
