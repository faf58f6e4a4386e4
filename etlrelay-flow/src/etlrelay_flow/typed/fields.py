"""A pydantic field, compiled to a contract's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from functools import reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from uuid import UUID

import annotated_types
import pyarrow as pa
import pydantic
from pydantic.fields import FieldInfo

from etlrelay.contracts import Field
from etlrelay.types import TYPES, parse_type, type_name
from etlrelay_arrow.contracts import assignable, constrain

_TYPE_NAMES: dict[Any, str] = {
    bool: "bool",
    int: "int",
    float: "float",
    str: "text",
    bytes: "bytes",
    date: "date",
    time: "time",
    datetime: "timestamp",
    pydantic.NaiveDatetime: "timestamp",
    pydantic.AwareDatetime: "timestamptz",
    pydantic.SecretStr: "text",
    pydantic.SecretBytes: "bytes",
    pydantic.JsonValue: "json",
    UUID: "text",
}
_UUID = "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
_LIMITS = {"gt", "ge", "lt", "le", "min_length", "max_length", "pattern"}
_OF_A_DECIMAL = {"max_digits", "decimal_places"}
# Types are always strict here, so these change nothing.
_NO_EFFECT = (pydantic.Strict, pydantic.PlainSerializer, pydantic.WrapSerializer, str)
_BEFORE_TYPES = (pydantic.BeforeValidator, pydantic.WrapValidator, pydantic.PlainValidator)
_CHANGES_TEXT = ("strip_whitespace", "to_lower", "to_upper")
BEFORE_TYPES = (
    "a validator that runs before the types are checked cannot be honoured, since rows are decoded "
    'first; use mode="after", or do that work in a transformation'
)


@dataclass(frozen=True)
class Column:
    """In `Annotated`: what a contract can say of a field and pydantic cannot."""

    type: str | None = None
    """A narrower type, as in YAML: `int32`, `decimal(12,2)`, `timestamptz`."""
    unique: bool = False
    """Whether no two rows may have the same value."""
    sensitive: bool = False
    """Keeps its values out of messages."""


def compile_field(name: str, info: FieldInfo) -> tuple[Field, bool]:
    """The contract's field, and whether it needs pydantic to check each row; or ValueError."""
    column = info.validation_alias or info.alias or name
    if not isinstance(column, str):
        raise ValueError("an alias has to be one name, which is then the column's")
    field, slow = _compile(column, info.annotation, [info])
    if field.optional and not info.is_required() and info.default is not None:
        raise ValueError("a default would not be filled in; do that in a transformation")
    return replace(field, description=info.description or ""), slow


def _compile(name: str, annotation: Any, marks: Sequence[Any]) -> tuple[Field, bool]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _compile(name, arguments[0], [*arguments[1:], *marks])
    if origin in (Union, UnionType) and NoneType in arguments:
        rest = reduce(or_, (argument for argument in arguments if argument is not NoneType))
        field, slow = _compile(name, rest, marks)
        return replace(field, optional=True), slow
    limits, slow = _limits(marks)
    slow = slow or ("type" in limits and bool(limits.keys() & _OF_A_DECIMAL))
    field, slow_type = _typed(name, annotation, limits)
    if (narrower := limits.pop("type", None)) is not None:
        dtype = parse_type(narrower)
        zoned = annotation is datetime and dtype == TYPES["timestamptz"]
        if field.parts or not (zoned or assignable(dtype, field.type)):
            raise ValueError(f"{narrower} is no kind of {type_name(field.type)}")
        field = replace(field, type=dtype)
    return constrain(field, limits), slow or slow_type


def _typed(name: str, annotation: Any, limits: dict[str, Any]) -> tuple[Field, bool]:
    """The field without constraints. Those that its type implies are added to `limits`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    digits, places = limits.pop("max_digits", None), limits.pop("decimal_places", None)
    if origin is Literal or (isinstance(annotation, type) and issubclass(annotation, Enum)):
        options = arguments or tuple(annotation)
        values = [option.value if isinstance(option, Enum) else option for option in options]
        limits["enum"] = [value for value in values if value is not None]
        if len(kinds := set(map(type, limits["enum"]))) != 1:
            raise ValueError("its allowed values have to be of one type")
        return replace(_typed(name, kinds.pop(), {})[0], optional=None in values), False
    if origin is list and arguments:
        item, slow = _compile("item", arguments[0], [])
        return Field(name, pa.list_(item.type), parts=(_nestable(item),)), slow
    if (contract := getattr(annotation, "__contract__", None)) is not None:
        parts = tuple(map(_nestable, contract.fields))
        record = pa.struct((part.name, part.type) for part in parts)
        return Field(name, record, parts=parts), contract.judge is not None
    if dict in (origin, annotation):
        return Field(name, pa.json_()), True
    if annotation is Decimal:
        if "type" not in limits and None in (digits, places):
            raise ValueError("a Decimal needs Field(max_digits=..., decimal_places=...)")
        return Field(name, parse_type(limits.get("type", f"decimal({digits},{places})"))), False
    if annotation not in _TYPE_NAMES:
        shown = getattr(annotation, "__name__", annotation) if origin is None else annotation
        raise ValueError(
            f"{shown} is no column type; use bool, int, float, Decimal, str, bytes, date, time, "
            "datetime, UUID, a Literal, an Enum, a list, a dict or a DataContract"
        )
    if annotation in (pydantic.SecretStr, pydantic.SecretBytes):
        limits["sensitive"] = True
    if annotation is UUID and limits.setdefault("pattern", _UUID) != _UUID:
        raise ValueError("a UUID takes no pattern; make it a str")
    return Field(name, TYPES[_TYPE_NAMES[annotation]]), False


def _nestable(field: Field) -> Field:
    if field.unique:
        raise ValueError("a nested value cannot be unique")
    return field


def _limits(marks: Sequence[Any]) -> tuple[dict[str, Any], bool]:
    """The constraints that compile, by their YAML names, and whether there are others."""
    limits: dict[str, Any] = {}
    slow = False
    for mark in _flattened(marks):
        if isinstance(mark, _BEFORE_TYPES):
            raise ValueError(BEFORE_TYPES)
        if isinstance(mark, _NO_EFFECT) or mark is None:
            continue
        if isinstance(mark, Column):
            limits |= {key: value for key, value in vars(mark).items() if value}
            continue
        said = _settings(mark)
        if changes := [key for key in _CHANGES_TEXT if said.get(key)]:
            raise ValueError(f"{changes[0]} would change values; do that in a transformation")
        for key, value in said.items():
            compiles = key in _OF_A_DECIMAL or (key in _LIMITS and key not in limits)
            if compiles and (key != "pattern" or isinstance(value, str)):
                limits[key] = value
            else:
                slow = True
        slow = slow or not said
    return limits, slow


def _flattened(marks: Sequence[Any]) -> Iterator[Any]:
    for mark in marks:
        if isinstance(mark, FieldInfo):
            yield from _flattened(mark.metadata)
            extra = mark.json_schema_extra if isinstance(mark.json_schema_extra, dict) else {}
            yield Column(None, bool(extra.get("unique")), bool(extra.get("sensitive")))
        elif isinstance(mark, annotated_types.GroupedMetadata):
            yield from _flattened(list(mark))
        else:
            yield mark


def _settings(mark: Any) -> dict[str, Any]:
    """What one of pydantic's or annotated-types' constraints says. For anything else, nothing."""
    if not isinstance(mark, annotated_types.BaseMetadata):
        return {}
    keys = getattr(mark, "__dataclass_fields__", None) or getattr(mark, "__dict__", ())
    return {key: getattr(mark, key) for key in keys if getattr(mark, key) is not None}
