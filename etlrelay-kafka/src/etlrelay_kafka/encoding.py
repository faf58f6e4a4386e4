"""Writing rows as the values of messages."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Protocol

import pyarrow as pa

from etlrelay.columns import as_array
from etlrelay.plugins import Violation
from etlrelay.types import is_list, is_number, value_type
from etlrelay_arrow.jsontext import encode_rows
from etlrelay_arrow.messages import HasMessageSchemas, MessageSchema
from etlrelay_arrow.values import concat
from etlrelay_kafka.finite import not_finite
from etlrelay_kafka.registry import Registered, Registry, frame

Encoded = tuple[pa.Array, Sequence[Violation]]


class Encoder(Protocol):
    """A topic's format."""

    def encode(self, rows: pa.Table, *, to_send: bool) -> Encoded:
        """A value for each row; ValueError if rows with these columns cannot have one.

        Unless they are `to_send`, nothing is registered, and only their sizes are right.
        """


@dataclass(frozen=True)
class RawEncoder:
    """Sends one column as it is."""

    column: str

    def encode(self, rows: pa.Table, *, to_send: bool) -> Encoded:
        values = as_array(rows[self.column])
        return getattr(values, "storage", values).cast(pa.binary()), ()


class JsonEncoder:
    """With a `registry`, messages are framed, and the columns are registered as a JSON Schema."""

    def __init__(self, registry: Registry | None) -> None:
        self._registry, self._frame = registry, cache(self._register)

    def encode(self, rows: pa.Table, *, to_send: bool) -> Encoded:
        values, violations = encode_rows(rows, strict=to_send).cast(pa.binary()), []
        for name, column in zip(rows.column_names, rows.columns, strict=True):
            if not to_send and (unfit := not_finite(as_array(column))) is not None:
                nested = pa.types.is_nested(column.type)
                what = "holds NaN or infinity, which is" if nested else "is"
                message = f"{name} {what} no JSON number"
                violations.append(Violation(unfit, "type", message, name, (name,)))
        if self._registry is not None:
            values = concat(self._frame(pa.struct(rows.schema)) if to_send else frame(0), values)
        return values, violations

    def _register(self, row: pa.DataType) -> bytes:
        assert self._registry is not None
        text = json.dumps(_json_schema(row) | {"type": "object"})
        return frame(self._registry.register(Registered(text, "JSON", [], None)))


def _json_schema(dtype: pa.DataType) -> dict[str, Any]:
    """Objects are closed, since a registry lets only those gain properties."""
    if (dtype := value_type(dtype)) in (pa.json_(), pa.null()):
        return {}
    if pa.types.is_struct(dtype):
        properties = {part.name: _json_schema(part.type) for part in dtype}
        return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}
    if is_list(dtype):
        return {"type": ["array", "null"], "items": _json_schema(dtype.value_type)}
    kinds = {
        "object": pa.types.is_map(dtype),
        "boolean": pa.types.is_boolean(dtype),
        "integer": pa.types.is_integer(dtype) or pa.types.is_duration(dtype),
        "number": is_number(dtype),
    }
    return {"type": [next((name for name, applies in kinds.items() if applies), "string"), "null"]}


class RegisteredEncoder:
    """Writes with the subject's latest schema, which gains a field for any column that it lacks."""

    def __init__(self, registry: Registry, file_format: HasMessageSchemas) -> None:
        self._registry, self._format = registry, file_format
        self._schema, self._frame = cache(self._schema_for), cache(self._register)

    def encode(self, rows: pa.Table, *, to_send: bool) -> Encoded:
        row = pa.struct(rows.schema)
        values, violations = self._schema(row)[1].encode(rows)
        return concat(self._frame(row) if to_send else frame(0), values), violations

    def _schema_for(self, row: pa.DataType) -> tuple[Registered, MessageSchema]:
        latest, kind = self._registry.latest(), self._format.schema_type
        if latest is not None and latest.type != kind:
            raise ValueError(f"the subject {self._registry.subject} is {latest.type}, not {kind}")
        text = self._format.schema_for(pa.schema(row), latest.text if latest else None)
        if latest is None or text != latest.text:
            latest = (
                replace(latest, text=text, id=None) if latest else Registered(text, kind, [], None)
            )
        return latest, self._format.message_schema(text, self._registry.referred_to(latest))

    def _register(self, row: pa.DataType) -> bytes:
        schema = self._schema(row)[0]
        return frame(self._registry.register(schema) if schema.id is None else schema.id)
