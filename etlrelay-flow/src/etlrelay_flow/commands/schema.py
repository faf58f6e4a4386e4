"""The command `schema`: one JSON Schema for pipeline files of both versions, and project files."""

from collections.abc import Mapping
from typing import Any

from etlrelay.plugins import Plugins
from etlrelay.plugins.json_schema import Schema, Schemas, by_type, closed
from etlrelay_arrow.contracts import FieldSpec
from etlrelay_flow.flow_tests.spec import TestSpec
from etlrelay_flow.loading.datasets import Common
from etlrelay_flow.loading.parameters import ParameterSpec
from etlrelay_flow.loading.steps import main_option
from etlrelay_flow.scheduling.jobs import Job

_TEXT: Schema = {"type": "string"}
_STEPS: Schema = {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/step"}}


def json_schema(plugins: Plugins) -> Schema:
    """The schema, with the options of every plugin that is installed."""
    definitions: Schema = {}
    old, new = (Schemas(plugins, version, definitions) for version in (1, 2))
    version_1 = {
        "version": {"const": 1},
        "source": old.block("source"),
        "processors": {"type": "array", "items": old.block("processor")},
        "sink": old.block("sink"),
    }
    shared = _shared(new, definitions)
    pipeline = {
        "version": {"const": 2},
        "name": _TEXT,
        "memory_limit": _TEXT,
        "checkpoint_every": _TEXT,
        "checkpoint_rows": {"type": "integer", "minimum": 1},
        "flows": _named(_STEPS),
        "tests": _named(new.options(TestSpec)) | {"type": ["object", "null"]},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "An ETLRelay pipeline or project file",
        "if": {"required": ["version"], "properties": {"version": {"const": 1}}},
        "then": closed(version_1, *version_1),
        "else": {
            "if": {"required": ["flows"]},
            "then": closed(pipeline | shared, "version"),
            "else": closed({"version": {"const": 2}, "jobs": _named(new.options(Job)), **shared}),
        },
        "$defs": definitions,
    }


def _shared(schemas: Schemas, definitions: Schema) -> Schema:
    """The sections that may stand in a pipeline or in its project file."""
    types = _dataset_types(schemas)
    # Any type is allowed, since a dataset that a profile replaces needs no plugin.
    definitions["dataset"] = by_type(types, _TEXT | {"examples": list(types)})
    definitions["step"] = _step(schemas)
    dataset = {"$ref": "#/$defs/dataset"}
    every_key = {key: True for schema in types.values() for key in schema["properties"]}
    override = {"if": {"required": ["type"]}, "then": dataset, "else": closed(every_key)}
    backend = {"type": ["string", "object"]}
    profile = {"datasets": _named(override), "backend": backend, "dataframe_engine": _TEXT}
    profile["params"] = _named({"type": ["string", "number", "boolean"]})
    sections: dict[str, dict[str, Any]] = {
        "params": {"anyOf": [_TEXT, schemas.options(ParameterSpec)]},
        "contracts": {"anyOf": [_TEXT, _named({"anyOf": [_TEXT, schemas.options(FieldSpec)]})]},
        "datasets": dataset,
        "profiles": closed(profile),
        "steps": _STEPS,
    }
    return {key: _named(item) | {"type": ["object", "null"]} for key, item in sections.items()}


def _dataset_types(schemas: Schemas) -> dict[str, Schema]:
    """One declaration serves for reading and for writing, so it may have the keys of either."""
    common, sides = schemas.options(Common)["properties"], dict[str, list[Schema]]()
    for kind in ("source", "sink"):
        for name, model in schemas.models(kind):
            sides.setdefault(name, []).append(schemas.options(model))
    return {name: _either(options, common) for name, options in sides.items()}


def _either(sides: list[Schema], common: Mapping[str, Any]) -> Schema:
    first, last = sides[0], sides[-1]
    properties = {**common, **last["properties"], **first["properties"]}
    for key in first["properties"].keys() & last["properties"].keys():
        if (read := first["properties"][key]) != (write := last["properties"][key]):
            properties[key] = {"description": read.get("description", ""), "anyOf": [read, write]}
    required = [key for key in first["required"] if key in last["required"]]
    return last | first | closed(properties, *required)


def _step(schemas: Schemas) -> Schema:
    actions = {
        "read": _TEXT | {"description": "The id of the dataset to read."},
        "write": _TEXT | {"description": "The id of the dataset to write."},
        "use": _TEXT | {"description": "The name of a list under steps, which takes its place."},
        "from": {
            "description": "A flow, a side output such as STEP.rejected, or a list of them.",
            "anyOf": [_TEXT, {"type": "array", "items": _TEXT}],
        },
    }
    for name, model in schemas.models("processor"):
        options = schemas.options(model)
        forms = [options] if options["required"] else [options, {"type": "null"}]
        if (main := main_option(model)) is not None:
            forms.append(options["properties"][main])
        actions[name] = {"description": options["description"], "anyOf": forms}
    beside = {"id": _TEXT, "prefix": _TEXT, "max_rejected": {"type": ["integer", "string"]}}
    return closed(actions | beside) | {"oneOf": [{"required": [name]} for name in actions]}


def _named(item: Schema) -> Schema:
    return {"type": "object", "additionalProperties": item}
