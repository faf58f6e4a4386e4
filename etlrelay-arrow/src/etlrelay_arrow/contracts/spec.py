"""Contracts as they are written in YAML."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator
from pydantic import Field as Option

from etlrelay.contracts import Contract, Field, Spelling
from etlrelay.diagnostics import Problem, no_such
from etlrelay.plugins import Options, OptionsError, must_be, single_value
from etlrelay.types import TYPES, is_number, is_text, parse_type, type_name
from etlrelay_arrow.contracts.conversion import convert

_DEEPEST_IN_ANY_ORDER = 200
_DEEPEST = 32
_MOST_PARTS = 10_000
Single = Annotated[Any, AfterValidator(single_value)]


class FieldSpec(Options):
    """A field's type and constraints."""

    type: str
    """Such as `int`, `optional text`, `list<date>` or the name of a contract."""
    gt: Single = None
    """A value has to be above this."""
    ge: Single = None
    """A value has to be at least this."""
    lt: Single = None
    """A value has to be below this."""
    le: Single = None
    """A value has to be at most this."""
    min_length: Annotated[int, Option(ge=0, lt=2**31)] | None = None
    """The least length of a value."""
    max_length: Annotated[int, Option(ge=0, lt=2**31)] | None = None
    """The greatest length of a value."""
    pattern: str | None = None
    """A regular expression, in RE2's syntax, that a text has to match."""
    enum: Annotated[list[Single], Option(min_length=1)] | None = None
    """The only values that are allowed."""
    unique: bool = False
    """Whether no two rows may have the same value."""
    sensitive: bool = False
    """Whether values are kept out of messages."""


def parse_contracts(specs: Mapping[str, object]) -> tuple[dict[str, Contract], list[Problem]]:
    """Parse the contracts, and list their problems by path. An invalid field gets the null type.

    A spec that is already a `Contract` is used as it is, and the others may nest it.
    """
    contracts = {name: spec for name, spec in specs.items() if isinstance(spec, Contract)}
    problems: list[Problem] = []

    def build(name: str, within: tuple[str, ...]) -> Contract:
        if name in contracts:
            return contracts[name]
        spec, fields = specs[name], []
        if not isinstance(spec, Mapping) or not spec:
            problems.append(Problem((name,), "a contract must map field names to types"))
            spec = {}

        def record(other: str) -> Contract:
            if other in (*within, name):
                raise _problem(f'contract "{other}" would contain itself', "cycle")
            if other not in specs:
                choices = [*TYPES, "decimal(p,s)", "list<T>", *specs]
                raise _problem(no_such("type or contract", other, choices, "no"), "unknown-name")
            if len(within) >= _DEEPEST or _too_large(build(other, (*within, name)).fields):
                limits = f"{_DEEPEST} levels or {_MOST_PARTS:,} nested fields"
                raise _problem(f"more than {limits}; declare the inner part as json")
            if contracts[other].judge is not None:
                raise _problem(f'"{other}" has validators, so only a class can nest it')
            return contracts[other]

        for key, value in spec.items():
            try:
                if not isinstance(key, str):
                    problem = Problem((), f"this key {must_be('text', key)}", in_key=True)
                    raise OptionsError([problem])
                fields.append(_field(key, value, record))
            except OptionsError as error:
                problems.extend(problem.under(name, key) for problem in error.problems)
                fields.append(Field(str(key), pa.null(), optional=True))
        contracts[name] = Contract(name, tuple(fields))
        return contracts[name]

    for name in specs:
        build(name, ())
    return contracts, problems


def _too_large(fields: tuple[Field, ...]) -> bool:
    """Contracts listed innermost first can nest past `_DEEPEST`; this protects Python's stack."""
    return _depth(fields) > _DEEPEST_IN_ANY_ORDER or _size(fields) > _MOST_PARTS


def _depth(fields: tuple[Field, ...]) -> int:
    return max((1 + _depth(field.parts) for field in fields), default=0)


def _size(fields: tuple[Field, ...]) -> int:
    return sum(1 + _size(field.parts) for field in fields)


def _problem(message: str, code: str = "invalid-option") -> OptionsError:
    return OptionsError([Problem(("type",), message, code)])


def _field(name: str, value: object, record: Callable[[str], Contract]) -> Field:
    spec = FieldSpec.parse(value if isinstance(value, Mapping) else {"type": value})
    return _constrained(_typed(name, spec.type, record), spec)


def constrain(field: Field, limits: Mapping[str, object]) -> Field:
    """Add the constraints in `limits`, written as in YAML; OptionsError if they are invalid."""
    return _constrained(field, FieldSpec.parse({"type": "", **limits}))


def _constrained(field: Field, spec: FieldSpec) -> Field:
    constraints, problems = {}, []
    for key, given in spec:
        if key not in ("type", "sensitive") and given is not None and (key != "unique" or given):
            try:
                constraints[key] = _constraint(key, given, field.type)
            except ValueError as error:
                problems.append(Problem((key,), str(error)))
    if problems:
        raise OptionsError(problems)
    constraints.pop("unique", None)
    return replace(field, constraints=constraints, unique=spec.unique, sensitive=spec.sensitive)


def _typed(name: str, text: str, record: Callable[[str], Contract]) -> Field:
    text = text.strip()
    if text.count("<") > _DEEPEST:
        raise _problem(f"more than {_DEEPEST} levels of lists")
    optional = re.match(r"optional\s+", text)
    text = text[optional.end() :] if optional else text
    if inner := re.fullmatch(r"list<(.+)>", text):
        item = replace(_typed("item", inner[1], record), optional=True)
        return Field(name, pa.list_(item.type), bool(optional), parts=(item,))
    try:
        return Field(name, parse_type(text), bool(optional))
    except ValueError as error:
        if text.startswith("decimal"):
            raise _problem(str(error)) from None
    parts = record(text).fields
    if any(part.unique for part in parts):
        raise _problem(f'"{text}" has a unique field, which a nested record cannot have')
    dtype = pa.struct((part.name, part.type) for part in parts)
    return Field(name, dtype, bool(optional), parts=parts)


def _constraint(key: str, given: Any, dtype: pa.DataType) -> object:
    if key in ("min_length", "max_length"):
        if is_text(dtype) or pa.types.is_binary(dtype) or pa.types.is_list(dtype):
            return pa.scalar(given, pa.int32())
    elif key == "pattern":
        if is_text(dtype):
            pc.match_substring_regex(pa.array([""], pa.string()), given)
            return given
    elif key in ("enum", "unique"):
        if not pa.types.is_nested(dtype) and dtype != pa.json_():
            return _values(given, dtype) if key == "enum" else given
    elif is_number(dtype) or pa.types.is_temporal(dtype) or is_text(dtype):
        return _values([given], dtype)[0]
    raise ValueError(f"does not apply to {type_name(dtype)}")


def _values(given: list[Any], dtype: pa.DataType) -> pa.Array:
    if is_text(dtype) and not all(isinstance(value, str) for value in given):
        raise ValueError("must be text, as the field is; put it in quotes")
    with suppress(pa.ArrowInvalid):
        values = convert(pa.array(map(str, given), pa.string()), dtype, Spelling())
        if not values.null_count:
            return values
    raise ValueError(f"must be a valid {type_name(dtype)}, as the field is")
