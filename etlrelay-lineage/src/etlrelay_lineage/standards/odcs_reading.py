"""An ODCS file, as a contract that flows enforce."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from etlrelay.contracts import Contract, Field
from etlrelay.diagnostics import no_such
from etlrelay.types import TYPES, parse_type
from etlrelay_arrow.contracts import constrain
from etlrelay_flow.plans import Findings, Place
from etlrelay_lineage.standards.odcs_writing import (
    LIMITS_PROPERTY,
    OPTIONS,
    VALIDATORS_PROPERTY,
    logical_type,
)

_PLAIN = {"string": "text", "integer": "int", "number": "float", "boolean": "bool"}
_PLAIN |= {"object": "json", "date": "date", "time": "time", "timestamp": "timestamp"}
_WIDTHS = {"i8": "int8", "i16": "int16", "i32": "int32", "i64": "int"}
_ZONED = re.compile(r"timestamp_?[tl]+z|timestamp.* with time zone|datetimeoffset")
_NOT_SENSITIVE = ("public", "internal")
_DEEPEST = 32


def read_contract(root: Place, table: str | None, findings: Findings) -> Contract | None:
    """Read the schema object `table`, or the only one. Warn of each rule that is not enforced."""
    assert root.document is not None
    data, before = root.document.data, len(findings.errors())
    if data.get("kind") != "DataContract" or not str(data.get("apiVersion")).startswith("v3"):
        message = "this is no ODCS 3 file, which has kind: DataContract and apiVersion: v3..."
        findings.add(root, message)
        return None
    schema = _items(data, "schema", root, findings)
    objects = {str(item.get("name")): (item, at) for item, at in schema}
    if table is None and len(objects) == 1:
        [table] = objects
    if table is None or table not in objects:
        choose = f"name one of its tables after a #: {', '.join(objects) or 'it has none'}"
        findings.add(root.at("schema"), no_such("table", table, objects, "no") if table else choose)
        return None
    chosen, place = objects[table]
    fields = _Reader(findings).fields(chosen, place, 0)
    properties = _items(chosen, "properties", place, findings)
    keys = [item for item, _ in properties if item.get("primaryKey")]
    if len(keys) == 1:
        fields = tuple(replace(f, unique=f.unique or f.name == keys[0]["name"]) for f in fields)
    elif keys:
        _unenforced(place, "that a primary key of several columns is unique", findings)
    for _, at in _items(chosen, "quality", place, findings):
        _unenforced(at, "this quality rule", findings)
    if chosen.get("relationships"):
        _unenforced(place.at("relationships"), "relationships", findings)
    if VALIDATORS_PROPERTY in _custom(chosen, place, findings):
        _unenforced(place, "what the validators of its Python class check", findings)
    if len(findings.errors()) > before:
        return None
    about = data.get("description")
    purpose = about.get("purpose", "") if isinstance(about, Mapping) else ""
    return Contract(table, fields, str(data.get("version", "1.0.0")), str(purpose))


class _Reader:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def fields(self, owner: Mapping[str, Any], place: Place, depth: int) -> tuple[Field, ...]:
        fields: dict[str, Field] = {}
        stored: set[str] = set()
        if not owner.get("properties"):
            self._findings.add(place, "it has no properties, so rows cannot be checked against it")
        for item, at in _items(owner, "properties", place, self._findings):
            if not isinstance(name := item.get("name"), str) or name in fields:
                self._findings.add(at, "each property needs a name of its own, as text")
            else:
                field = self._field(name, item, at, depth)
                physical = item.get("physicalName") or name
                if not isinstance(physical, str) or physical in stored:
                    self._findings.add(at, "each property needs a physicalName of its own, as text")
                elif physical != name:
                    field = replace(field, physical_name=physical)
                fields[name] = field
                stored.add(str(physical))
        return tuple(fields.values())

    def _field(self, name: str, given: Mapping[str, Any], place: Place, depth: int) -> Field:
        try:
            if not isinstance(options := given.get("logicalTypeOptions") or {}, Mapping):
                raise ValueError("logicalTypeOptions must be a mapping")
            options = dict(options)
            field = self._typed(name, given, options, place, depth)
            if depth and given.get("unique"):
                _unenforced(place.at("unique"), "that a nested value is unique", self._findings)
            limits = dict(self._limits(given, options, field, place))
            field = constrain(field, limits | {"unique": bool(given.get("unique")) and not depth})
        except ValueError as error:
            self._findings.add(place, f"{name}: {error}")
            return Field(name, pa.null())
        return replace(
            field,
            optional=not (given.get("required") or given.get("primaryKey")),
            sensitive=str(given.get("classification", "public")).lower() not in _NOT_SENSITIVE,
            description=str(given.get("description", "")),
        )

    def _typed(
        self, name: str, given: Mapping[str, Any], options: dict[str, Any], place: Place, depth: int
    ) -> Field:
        """A field with only its type. Options that decide the type are removed from `options`."""
        kind, physical = given.get("logicalType"), str(given.get("physicalType", "")).lower()
        if depth > _DEEPEST:
            raise ValueError(f"more than {_DEEPEST} levels; flatten it, or leave out the deepest")
        if kind == "array":
            if not isinstance(items := given.get("items"), Mapping):
                raise ValueError("an array needs items, with their logicalType")
            item = self._field("item", items, place.at("items"), depth + 1)
            return Field(name, pa.list_(item.type), parts=(item,))
        if kind == "object" and given.get("properties"):
            needed = options.pop("required", None) or ()
            nested = self.fields(given, place, depth + 1)
            parts = tuple(replace(f, optional=False) if f.name in needed else f for f in nested)
            return Field(name, pa.struct((part.name, part.type) for part in parts), parts=parts)
        if kind == "integer" and str(options.get("format")) in _WIDTHS:
            return Field(name, TYPES[_WIDTHS[options.pop("format")]])
        if kind == "number" and options.get("format") == "f64":
            del options["format"]
        if kind in ("timestamp", "date") and _ZONED.match(physical):
            options.setdefault("timezone", True)
        if options.pop("timezone", False) and kind != "time":
            return Field(name, TYPES["timestamptz"])
        if kind == "string" and (size := re.fullmatch(r"n?(?:var)?char2?\((\d{1,9})\)", physical)):
            options.setdefault("maxLength", int(size[1]))
        if digits := re.fullmatch(r"(?:numeric|number|decimal) ?\((\d+)(, *\d+)?\)", physical):
            return Field(name, parse_type(f"decimal({digits[1]}{digits[2] or ',0'})"))
        with suppress(ValueError):
            dtype = parse_type("int16" if physical == "smallint" else physical)
            # Before version 3.1, a timestamp's logical type was date.
            fits = kind in (None, logical_type(dtype)) or (kind, physical) == ("date", "timestamp")
            if fits and physical != "int8":  # In PostgreSQL, that has 8 bytes.
                return Field(name, dtype)
        if not isinstance(kind, str) or kind not in _PLAIN:
            raise ValueError(no_such("logicalType", kind, [*_PLAIN, "array"], "cannot enforce"))
        return Field(name, TYPES[_PLAIN[kind]])

    def _limits(
        self, given: Mapping[str, Any], options: Mapping[str, Any], field: Field, place: Place
    ) -> Iterator[tuple[str, Any]]:
        ours = {theirs: key for key, theirs in OPTIONS.get(logical_type(field.type), {}).items()}
        for key, value in options.items():
            if key in ours and isinstance(value, bool):  # As in version 3.0.
                raise ValueError(f"give {key} as the bound itself")
            if key in ours:
                yield ours[key], value
            elif value is not False:
                _unenforced(place.at("logicalTypeOptions", key), str(key), self._findings)
        lists = [[item.get("value") for item, _ in _items(given, "enum", place, self._findings)]]
        if given.get("relationships"):
            _unenforced(place.at("relationships"), "relationships", self._findings)
        for rule, at in _items(given, "quality", place, self._findings):
            arguments = rule.get("arguments")
            allowed = arguments.get("validValues") if isinstance(arguments, Mapping) else None
            if rule.get("metric") != "invalidValues" or rule.get("mustBe") != 0:
                allowed = rule.get("validValues") if rule.get("rule") == "validValues" else None
            if isinstance(allowed, list) and allowed:
                lists.append(allowed)
            else:
                _unenforced(at, "this quality rule", self._findings)
        if lists := list(filter(None, lists)):
            yield "enum", [v for v in lists[0] if v is not None and all(v in vs for vs in lists)]
        if isinstance(own := _custom(given, place, self._findings).get(LIMITS_PROPERTY), Mapping):
            yield from own.items()


def _items(
    owner: Mapping[str, Any], key: str, place: Place, findings: Findings
) -> list[tuple[Mapping[str, Any], Place]]:
    items = owner.get(key) or []
    if not (isinstance(items, list) and all(isinstance(item, Mapping) for item in items)):
        findings.add(place.at(key), f"{key}: must be a list of mappings")
        return []
    return [(item, place.at(key, index)) for index, item in enumerate(items)]


def _custom(owner: Mapping[str, Any], place: Place, findings: Findings) -> dict[str, Any]:
    items = _items(owner, "customProperties", place, findings)
    return {str(item.get("property")): item.get("value") for item, _ in items}


def _unenforced(place: Place, what: str, findings: Findings) -> None:
    findings.add(place, f"ETLRelay does not enforce {what}", "unchecked", "warning")
