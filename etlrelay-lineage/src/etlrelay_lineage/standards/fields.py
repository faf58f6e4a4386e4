"""A field's type and constraints as plain values."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from etlrelay.contracts import Contract, Field
from etlrelay.types import is_list, is_sensitive


def limits_of(field: Field) -> dict[str, Any]:
    """Its constraints as YAML would give them. Decimals and times are text, and so exact."""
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
    """What is known of a dataset with no contract: at most its columns and their types."""
    fields = (
        replace(Field.of(one.name, _plain_type(one.type)), sensitive=is_sensitive(one))
        for one in schema or ()
    )
    return Contract(name, tuple(fields))


def _plain_type(dtype: pa.DataType) -> pa.DataType:
    return pa.list_(dtype.value_type) if is_list(dtype) else dtype
