"""Turning a schema into its kind."""

import json
from collections.abc import Sequence
from itertools import count
from typing import Any

import fastavro
from fastavro.schema import SchemaParseException, UnknownType

from etlrelay.diagnostics import quoted
from etlrelay_avro.composites import Array, Map, Optional, Record, Union
from etlrelay_avro.kinds import SIMPLE, Kind, simple_kind

_MOST_PARTS = 100_000
"""A named type counts each time that it is used, so a short schema can have very many."""


def parse(text: str, references: Sequence[str]) -> tuple[Kind, Any]:
    """The kind, and the schema with its names in full; ValueError if it cannot be used."""
    named: dict[str, Any] = {}
    try:
        for one in (*references, text):
            schema = fastavro.parse_schema(json.loads(one), named, _ignore_default_error=True)
        return _Parser(named).kind(schema, ()), schema
    except (
        SchemaParseException,
        UnknownType,
        json.JSONDecodeError,
        LookupError,
        TypeError,
    ) as error:
        raise ValueError(f"its schema is not valid: {error}") from None
    except RecursionError:
        raise ValueError("its schema is nested too deeply") from None


class _Parser:
    def __init__(self, named: dict[str, Any]) -> None:
        self._named, self._numbers = named, count()

    def kind(self, schema: Any, within: tuple[str, ...]) -> Kind:
        if (number := next(self._numbers)) > _MOST_PARTS:
            raise ValueError(f"its schema has more than {_MOST_PARTS:,} parts")
        unique = f"t{number}"
        if isinstance(schema, list):
            branches = [self.kind(branch, within) for branch in schema]
            several = sum(not kind.nullable for kind in branches) > 1
            return Union(unique, branches) if several else Optional(branches)
        if isinstance(schema, str):
            return self.kind(self._named.get(schema, {"type": schema}), within)
        if schema["type"] in SIMPLE:
            return simple_kind(schema, unique)
        if schema["type"] == "array":
            return Array(self.kind(schema["items"], within))
        if schema["type"] == "map":
            return Map(unique, self.kind(schema["values"], within))
        return self._record(schema, unique, within)

    def _record(self, schema: Any, unique: str, within: tuple[str, ...]) -> Record:
        if (name := schema["name"]) in within:
            raise ValueError(f"the record {quoted(name)} contains itself, which no column can")
        fields = {f["name"]: self.kind(f["type"], (*within, name)) for f in schema["fields"]}
        defaults = {f["name"]: f["default"] for f in schema["fields"] if "default" in f}
        return Record(name.rpartition(".")[2], unique, fields, defaults)
