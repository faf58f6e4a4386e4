"""A contract in the Open Data Contract Standard."""

import math
from contextlib import suppress
from typing import Any

import pyarrow as pa

from etlrelay.contracts import Contract, Field
from etlrelay.types import is_number, type_name
from etlrelay_arrow.contracts import survives_as_float
from etlrelay_lineage.standards.fields import limits_of

LIMITS_PROPERTY = "etlrelayConstraints"
"""The custom property for constraints that the standard cannot hold, or not exactly."""
VALIDATORS_PROPERTY = "etlrelayValidators"
INFERRED = "etlrelay-inferred"
"""The tag of an output that has no contract of its own, and so passes on whatever it is given."""

_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
OPTIONS = {
    "string": {"min_length": "minLength", "max_length": "maxLength", "pattern": "pattern"},
    "array": {"min_length": "minItems", "max_length": "maxItems"},
    **dict.fromkeys(("integer", "number", "date", "time", "timestamp"), _BOUNDS),
}
"""For each logical type, the standard's names for our constraints."""


def odcs(contract: Contract) -> dict[str, Any]:
    """The ODCS document for `contract`."""
    table: dict[str, Any] = {"name": contract.name, "logicalType": "object"}
    if contract.judge is not None:
        note = "Its Python class has validators, which this file does not hold."
        table["customProperties"] = [{"property": VALIDATORS_PROPERTY, "value": note}]
    if contract.fields:
        table["properties"] = [{"name": field.name} | _property(field) for field in contract.fields]
    return {
        "apiVersion": "v3.2.0",
        "kind": "DataContract",
        "id": contract.name,
        "name": contract.name,
        "version": contract.version,
        "status": "active",
        **({"description": {"purpose": contract.description}} if contract.description else {}),
        "schema": [table],
    }


def logical_type(dtype: pa.DataType) -> str:
    """The ODCS logical type of `dtype`."""
    kinds = {
        "boolean": pa.types.is_boolean,
        "integer": pa.types.is_integer,
        "number": is_number,
        "date": pa.types.is_date,
        "time": pa.types.is_time,
        "timestamp": pa.types.is_timestamp,
        "array": pa.types.is_list,
        "object": lambda other: pa.types.is_struct(other) or other == pa.json_(),
    }
    return next((kind for kind, matches in kinds.items() if matches(dtype)), "string")


def _property(field: Field) -> dict[str, Any]:
    kind, limits = logical_type(field.type), limits_of(field)
    options: dict[str, Any] = {}
    if kind == "integer":
        options["format"] = f"{'u' if str(field.type)[0] == 'u' else 'i'}{field.type.bit_width}"
    elif kind == "timestamp":
        options["timezone"] = bool(field.type.tz)
    for ours, theirs in OPTIONS.get(kind, {}).items():
        if ours in limits and (kind != "number" or _is_exact(limits[ours])):
            limit = limits.pop(ours)
            options[theirs] = float(limit) if kind == "number" else limit
    described = {
        "physicalName": field.physical_name,
        "logicalType": kind,
        "physicalType": None if field.parts else type_name(field.type),
        "description": field.description,
        "required": not field.optional,
        "unique": field.unique or None,
        "classification": "restricted" if field.sensitive else None,
        "logicalTypeOptions": options,
        "enum": [{"value": name} for name in dict.fromkeys(limits.pop("enum", ()))],
        "customProperties": limits and [{"property": LIMITS_PROPERTY, "value": limits}],
    }
    if kind == "array":
        described["items"] = _property(field.parts[0])
    elif field.parts:
        described["properties"] = [{"name": part.name} | _property(part) for part in field.parts]
    return {key: value for key, value in described.items() if value or value is False}


def _is_exact(number: object) -> bool:
    with suppress(ValueError):
        return math.isfinite(float(str(number))) and survives_as_float(str(number))
    return False
