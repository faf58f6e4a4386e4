"""JSON Schema for the options of the installed components."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from etlrelay.installed import PluginError
from etlrelay.plugins.discovery import Plugins
from etlrelay.plugins.options import Options
from etlrelay.plugins.reference import options_schema

Schema = dict[str, Any]
"""A JSON Schema."""


class Schemas:
    """Builds the schemas of one document, and collects the shared ones in `definitions`."""

    def __init__(self, plugins: Plugins, version: int, definitions: Schema) -> None:
        self.plugins, self.version, self.definitions = plugins, version, definitions

    def models(self, kind: str) -> Iterator[tuple[str, Any]]:
        """The name and class of each component of `kind`, except the broken ones."""
        for name in self.plugins.names(kind):
            with suppress(PluginError):
                yield name, self.plugins.model(kind, name)

    def options(self, model: type[Options]) -> Schema:
        """The schema of a mapping that has the model's options and no other keys."""
        scope = f"{self.version}.{model.__module__}.{model.__qualname__}."
        schema = options_schema(model, f"#/$defs/{quote(scope)}{{model}}")
        for name, nested in schema.pop("$defs", {}).items():
            self.definitions[scope + name] = self._with_parameters(nested)
        schema = self._with_parameters(schema)
        for key, version in getattr(model, "only_in_version", {}).items():
            if version != self.version:
                del schema["properties"][key]
        required = getattr(model, "required_in_version_1", ()) if self.version == 1 else ()
        schema["required"] = [*schema.get("required", ()), *required]
        schema["description"] = inspect.cleandoc(model.__doc__ or "")
        model.refine_schema(schema, self)
        return schema

    def block(self, kind: str) -> Schema:
        """The schema of a `{type: ..., ...}` block for any component of `kind`."""
        choices = {
            name: self.options(model)
            for name, model in self.models(kind)
            if self.version > 1 or not getattr(model, "needs_whole_input", False)
        }
        return by_type(choices, {"enum": list(choices)})

    def _with_parameters(self, schema: Schema) -> Schema:
        """In a flow, `${name}` may stand for an option that is not text."""
        for key, option in schema.get("properties", {}).items() if self.version > 1 else ():
            if option.get("type") != "string" or "enum" in option:
                about = {k: option.pop(k) for k in ("description", "default") if k in option}
                parameter = {"type": "string", "pattern": r"\$\{.*\}"}
                schema["properties"][key] = {**about, "anyOf": [option, parameter]}
        return schema


def by_type(choices: Mapping[str, Schema], names: Schema) -> Schema:
    """The schema of a mapping whose `type` matches `names`, and selects one of `choices`."""
    cases = (
        when("type", {"const": name}, {**case, "properties": {"type": True, **case["properties"]}})
        for name, case in choices.items()
    )
    return {"type": "object", "required": ["type"], "properties": {"type": names}, **all_of(*cases)}


def when(key: str, value: Schema, then: Schema) -> Schema:
    """A schema that applies `then` to a mapping whose `key` matches `value`."""
    return {"if": {"required": [key], "properties": {key: value}}, "then": then}


def all_of(*schemas: Schema) -> Schema:
    """An `allOf` of `schemas`, or `{}` if there are none, since `allOf` may not be empty."""
    return {"allOf": list(schemas)} if schemas else {}


def closed(properties: Mapping[str, Any], *required: str) -> Schema:
    """The schema of a mapping that allows no keys but `properties`."""
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(required),
        "additionalProperties": False,
    }
