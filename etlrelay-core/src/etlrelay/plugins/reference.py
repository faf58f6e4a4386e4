"""A component's documentation, taken from its options model."""

import ast
import copy
import inspect
import json
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from etlrelay.plugins.options import Options

_JSON_TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false"}


def describe(model: type[Options]) -> str:
    """The model's docstring, then each option with its type, default and description."""
    lines = [inspect.cleandoc(model.__doc__ or "No description."), ""]
    lines.append("Options:" if model.model_fields else "It has no options.")
    for key, kind, need, description in option_rows(model):
        lines.append(f"  {key} ({kind}; {need})")
        lines += textwrap.wrap(description, 80, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)


def options_schema(model: type[Options], references: str = "#/$defs/{model}") -> dict[str, Any]:
    """The model's JSON Schema, with the description of each option."""
    schema = model.model_json_schema(ref_template=references, schema_generator=_Lenient)
    if "$ref" in schema:  # The model contains itself.
        schema |= copy.deepcopy(schema["$defs"][model.__name__])
        del schema["$ref"]
    for key, text in descriptions(model).items():
        schema["properties"][key].setdefault("description", " ".join(text.split()))
    return schema


class _Lenient(GenerateJsonSchema):
    """Accepts any value for a type that JSON Schema cannot express."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def option_rows(model: type[Options]) -> Iterator[tuple[str, str, str, str]]:
    """Yield each option's key, type, need (required, optional or default) and description."""
    schema = options_schema(model)
    for key, option in schema["properties"].items():
        if key in schema.get("required", ()):
            need = "required"
        elif option.get("default") is None:
            need = "optional"
        else:
            need = f"default {json.dumps(option['default'])}"
        yield key, _kind(option), need, option.get("description", "")


def descriptions(model: type[Options]) -> dict[str, str]:
    """The docstring under each option. Pydantic could collect these, but would slow start-up."""
    found = {}
    for base in reversed(model.__mro__[: model.__mro__.index(Options)]):
        with suppress(OSError, TypeError, SyntaxError):
            [definition] = ast.parse(textwrap.dedent(inspect.getsource(base))).body
            for statement, below in pairwise(getattr(definition, "body", ())):
                match statement, below:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = text
    fields = model.model_fields.items()
    return {field.alias or name: found[name] for name, field in fields if name in found}


def _kind(option: Mapping[str, Any]) -> str:
    if "anyOf" in option:
        return " or ".join(_kind(case) for case in option["anyOf"] if case.get("type") != "null")
    if "enum" in option:
        return f"one of {', '.join(map(str, option['enum']))}"
    if option.get("type") == "array":
        return f"list of {_kind(option.get('items', {}))}"
    if option.get("type") == "object" or "$ref" in option:
        return "mapping"
    kind = str(option.get("type", "any value"))
    return _JSON_TYPES.get(kind, kind)
