"""A component's documentation, taken from its options model."""

import ast
import inspect
import json
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

from etlrelay.plugins.options import Options

_JSON_TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false"}


def describe(model: type[Options]) -> str:
    """The model's docstring, then each option with its type, default and description."""
    schema, documented = model.model_json_schema(), descriptions(model)
    lines = [inspect.cleandoc(model.__doc__ or "No description."), ""]
    lines.append("Options:" if schema["properties"] else "It has no options.")
    for key, option in schema["properties"].items():
        if key in schema.get("required", ()):
            need = "required"
        elif option.get("default") is None:
            need = "optional"
        else:
            need = f"default {json.dumps(option['default'])}"
        lines.append(f"  {key} ({_kind(option)}; {need})")
        description = " ".join(option.get("description", documented.get(key, "")).split())
        lines += textwrap.wrap(description, 80, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)


def descriptions(model: type[Options]) -> dict[str, str]:
    """The docstring under each option. Pydantic can collect these, but would at every start."""
    found = {}
    for base in reversed(model.__mro__[: model.__mro__.index(Options)]):
        with suppress(OSError, TypeError, SyntaxError):
            [definition] = ast.parse(textwrap.dedent(inspect.getsource(base))).body
            for one, below in pairwise(getattr(definition, "body", ())):
                match one, below:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = text
    fields = model.model_fields.items()
    return {field.alias or name: found[name] for name, field in fields if name in found}


def _kind(option: Mapping[str, Any]) -> str:
    if "anyOf" in option:
        return " or ".join(_kind(one) for one in option["anyOf"] if one.get("type") != "null")
    if "enum" in option:
        return f"one of {', '.join(map(str, option['enum']))}"
    if option.get("type") == "array":
        return f"list of {_kind(option.get('items', {}))}"
    if option.get("type") == "object" or "$ref" in option:
        return "mapping"
    kind = str(option.get("type", "any value"))
    return _JSON_TYPES.get(kind, kind)
