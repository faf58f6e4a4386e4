"""Inferring the type that holds all of a JSON field's values unchanged.

While values are being seen, a type is a name from `_TYPES`, a list of one type, or a dict of types.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.diagnostics import quoted
from etlrelay.plugins import ReaderError
from etlrelay.types import MAX_PRECISION
from etlrelay_arrow.contracts import LARGEST_EXACT_INTEGER, survives_as_float
from etlrelay_arrow.jsontext import Number
from etlrelay_arrow.layout import MAX_COLUMNS
from etlrelay_json.keys import has_few_keys
from etlrelay_json.parser import first_values, parse_quickly, parse_record
from etlrelay_json.records import Block

_TYPES = {
    "null": pa.string(),
    "bool": pa.bool_(),
    "int": pa.int64(),
    "long": pa.int64(),  # Too long for a float.
    "huge": pa.decimal128(MAX_PRECISION, 0),
    "float": pa.float64(),
    "text": pa.string(),
    "digits": pa.json_(),  # Numbers that no type keeps.
    "mixed": pa.json_(),  # Values of several kinds.
    "map": pa.json_(),  # Objects whose keys are data.
    "deep": pa.json_(),
}
_NUMBERS = {"int", "long", "huge", "float", "digits"}
_WIDER = {
    frozenset(pair): pair[1]
    for pair in (("int", "long"), ("int", "huge"), ("long", "huge"), ("int", "float"))
}
MAX_RECORD_KEYS = 1000
MAX_RECORD_FIELDS = 5000  # Counted over all levels, since nested maps multiply the fields.
# The deepest column that Arrow can exchange, and that Parquet can read back (a list takes two).
MAX_LEVELS, MAX_PARQUET_LEVELS = 62, 98
_NOTICES = {
    "mixed": "values of several kinds",
    "map": "objects with too many different keys for a record",
    "deep": "values nested too deeply for a list or a record",
}
_MAX_NAMED = 5
_MOST_SOUGHT_KEYS = 5
_RISKY_NUMBER = r"\s*-?([0-9.]{16}[-+0-9.eE]*|[0-9.]+[eE][-+]?\d{3,})\s*[,}\]]"


def survey_block(block: Block) -> tuple[dict[str, Any], pa.Table | None]:
    """The type of each field in `block`, and its rows too if Arrow has read them exactly.

    Malformed records are left for the reading to report.
    """
    sample, table = first_values(block), None
    if has_few_keys(block):
        texts = pa.schema((key, pa.string()) for key, value in sample.items() if type(value) is str)
        table = parse_quickly(block, texts, infer_others=True)
    if table is not None:
        columns = dict(zip(table.column_names, table.columns, strict=True))
        names = (name for name in sample | columns if name in columns)
        kinds = {name: _of_array(as_array(columns[name])) for name in names}
        # Arrow rounds to a float whatever does not fit an int, and nests without a limit.
        if not _has_risky_number(block, kinds) and not any(map(_too_deep, kinds.values())):
            _check_column_limit(kinds)
            return kinds, None if "'map'" in repr(kinds) else table
    found: dict[str, Any] = {}
    for _, text in block.records():
        with suppress(ValueError):
            record = parse_record(text)
            add_columns(found, {key: _of_value(value) for key, value in record.items()})
    return found, None


def _has_risky_number(block: Block, kinds: dict[str, Any]) -> bool:
    """Seeking a float's key is five times as fast as trying every number, if it is spelt so."""
    leaves = (leaf for name, kind in kinds.items() for leaf in _leaves(name, kind))
    endings = {re.split(r"(?a)\W", path)[-1] for path, kind in leaves if kind == "float"}
    if not endings:
        return False
    if "" in endings or len(endings) > _MOST_SOUGHT_KEYS or block.has(r"\\u"):
        return block.has(rf"[:,\[]{_RISKY_NUMBER}")
    return any(block.has(rf'{ending}"\s*:{_RISKY_NUMBER}') for ending in endings)


def add_columns(columns: dict[str, Any], more: dict[str, Any]) -> None:
    """Widen the types in `columns` to hold the values of `more` too."""
    _add_fields(columns, more)
    _check_column_limit(columns)


def _add_fields(fields: dict[str, Any], more: dict[str, Any]) -> None:
    for key, kind in more.items():
        if (known := fields.get(key)) != kind:
            fields[key] = _widen("null" if known is None else known, kind)


def _widen(one: Any, other: Any) -> Any:
    """The type that holds the values of both. It mutates `one`, to cost only `other`'s size."""
    if one in (other, "mixed") or other == "null":
        return one
    if one == "null":
        return other
    if isinstance(one, dict) and isinstance(other, dict):
        _add_fields(one, other)
        return one if len(one) <= MAX_RECORD_KEYS else "map"
    if isinstance(one, list) and isinstance(other, list):
        return [_widen(one[0], other[0])]
    names = {kind if isinstance(kind, str) else type(kind).__name__ for kind in (one, other)}
    if names <= _NUMBERS:
        return _WIDER.get(frozenset(names), "digits")
    return "map" if names == {"map", "dict"} else "mixed"


def _check_column_limit(keys: dict[str, Any]) -> None:
    if len(keys) > MAX_COLUMNS:
        raise ReaderError(
            f"records have more than the limit of {MAX_COLUMNS:,} different keys; "
            "read them with a contract that names the keys to keep"
        )


def within_limits(columns: dict[str, Any]) -> dict[str, Any]:
    """The types once every value has been seen, with `json` for what is too wide or too deep."""
    narrowed = {name: _narrowed(kind)[0] for name, kind in columns.items()}
    return {name: "deep" if _too_deep(kind) else kind for name, kind in narrowed.items()}


def _narrowed(kind: Any) -> tuple[Any, int]:
    """`kind` with "map" for each record that has too many fields, and how many fields are left."""
    if isinstance(kind, list):
        item, count = _narrowed(kind[0])
        return [item], count
    if not isinstance(kind, dict):
        return kind, 1
    fields = {key: _narrowed(child) for key, child in kind.items()}
    if (count := sum(count for _, count in fields.values())) > MAX_RECORD_FIELDS:
        return "map", 1
    return {key: child for key, (child, _) in fields.items()}, max(count, 1)


def _too_deep(kind: Any, parquet_levels: int = 0) -> bool:
    if isinstance(kind, list):
        return _too_deep(kind[0], parquet_levels + 2)
    if isinstance(kind, dict) and kind:
        return any(_too_deep(child, parquet_levels + 1) for child in kind.values())
    return kind == "deep" or parquet_levels > MAX_PARQUET_LEVELS


def json_notices(columns: dict[str, Any]) -> Iterator[str]:
    """A line for each reason why columns, or their parts, are `json`."""
    leaves = [leaf for name, kind in columns.items() for leaf in _leaves(name, kind)]
    for reason, held in _NOTICES.items():
        if paths := [quoted(path) for path, kind in leaves if kind == reason]:
            more = f" and {len(paths) - _MAX_NAMED:,} more" if paths[_MAX_NAMED:] else ""
            subject = "column {} holds" if len(paths) == 1 else "columns {} hold"
            named = subject.format(", ".join(paths[:_MAX_NAMED]) + more)
            yield f"{named} {held}, which are read as json; a contract overrides that"


def is_settled(columns: dict[str, Any]) -> bool:
    """Whether these types are likely to hold for further records, and call for no notice."""
    kinds = {kind for name, column in columns.items() for _, kind in _leaves(name, column)}
    return bool(kinds) and not kinds & {"null", *_NOTICES} and within_limits(columns) == columns


def has_mixed_values(kind: Any) -> bool:
    """Whether a column, or any part of it, holds values of several kinds."""
    return any(leaf == "mixed" for _, leaf in _leaves("", kind))


def _leaves(path: str, kind: Any) -> Iterator[tuple[str, str]]:
    if isinstance(kind, list):
        yield from _leaves(f"{path}[]", kind[0])
    elif isinstance(kind, dict):
        for key, child in kind.items():
            yield from _leaves(f"{path}.{key}", child)
    else:
        yield path, kind


def arrow_type(kind: Any) -> pa.DataType:
    """The Arrow type of `kind`, once every value has been seen."""
    if isinstance(kind, list):
        return pa.list_(arrow_type(kind[0]))
    if isinstance(kind, dict):
        fields = [(key, arrow_type(child)) for key, child in kind.items()]
        return pa.struct(fields) if fields else pa.json_()
    return _TYPES[kind]


def _of_array(values: pa.Array, depth: int = 1) -> Any:
    dtype = values.type
    if values.null_count == len(values) and not pa.types.is_nested(dtype):
        return "null"
    if pa.types.is_nested(dtype) and depth > MAX_LEVELS:
        return "deep"
    if pa.types.is_struct(dtype):
        if dtype.num_fields > MAX_RECORD_KEYS:
            return "map"
        children = zip(dtype, values.flatten(), strict=True)
        return {field.name: _of_array(child, depth + 1) for field, child in children}
    if pa.types.is_list(dtype):
        return [_of_array(values.flatten(), depth + 1)]
    if pa.types.is_integer(dtype):
        extremes = pc.min_max(values).as_py().values()
        largest = max(abs(extreme or 0) for extreme in extremes)
        return "long" if largest > LARGEST_EXACT_INTEGER else "int"
    # What Arrow takes for a timestamp stays text: it would drop the zone.
    return {pa.null(): "null", pa.bool_(): "bool", pa.float64(): "float"}.get(dtype, "text")


def _of_value(value: Any, depth: int = 1) -> Any:
    if isinstance(value, dict | list) and depth > MAX_LEVELS:
        return "deep"
    if isinstance(value, dict):
        if len(value) > MAX_RECORD_KEYS:
            return "map"
        return {key: _of_value(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [reduce(_widen, (_of_value(item, depth + 1) for item in value), "null")]
    if not isinstance(value, Number):
        return "null" if value is None else "bool" if isinstance(value, bool) else "text"
    if not (digits := value.lstrip("-")).isdigit():
        return "float" if survives_as_float(value) else "digits"
    if len(digits) > MAX_PRECISION:
        return "digits"
    if abs(number := int(value)) <= LARGEST_EXACT_INTEGER:
        return "int"
    return "long" if -(2**63) <= number < 2**63 else "huge"
