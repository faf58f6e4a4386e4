"""The type that holds all of a JSON field's values unchanged.

While values are being seen, a type is a name from `_TYPES`, a list of one type, or a dict of types.
"""

import re
from contextlib import suppress
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.contracts import LARGEST_EXACT_INTEGER, survives_as_float
from etlrelay.jsontext import MAX_DEPTH, Number
from etlrelay.layout import MAX_COLUMNS
from etlrelay.plugins import ReaderError
from etlrelay.types import MAX_PRECISION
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
    "json": pa.json_(),  # Values of several kinds, or numbers that no type keeps.
}
_WIDER = {
    frozenset(pair): pair[1]
    for pair in (("int", "long"), ("int", "huge"), ("long", "huge"), ("int", "float"))
}
_KEY, _SAMPLE_BYTES, _MANY_KEYS = re.compile(rb'"([^"]*)"\s*:'), 32_768, 500
_RISKY_NUMBER = r"[:,\[]\s*-?([0-9.]{16}[-+0-9.eE]*|[0-9.]+[eE][-+]?\d{3,})\s*[,}\]]"


def survey_block(block: Block) -> tuple[dict[str, Any], pa.Table | None]:
    """The type of each field in `block`, and its rows too if Arrow has read them exactly.

    Malformed records are left for the reading to report.
    """
    sample, table = first_values(block), None
    # Arrow makes a column as long as the block for each key, so the sample has to show few.
    if len(set(_KEY.findall(block.data[:_SAMPLE_BYTES]))) < _MANY_KEYS:
        texts = pa.schema((key, pa.string()) for key, one in sample.items() if type(one) is str)
        table = parse_quickly(block, texts, infer_others=True)
    if table is not None:
        names = dict.fromkeys(
            name for name in (*sample, *table.column_names) if name in table.column_names
        )
        kinds = {name: _of_array(as_array(table[name])) for name in names}
        # Arrow rounds to a float whatever does not fit an int.
        if "'float'" not in repr(kinds) or not _has_risky_number(block):
            return kinds, table
    found: dict[str, Any] = {}
    for _, text in block.records():
        with suppress(ValueError):
            kinds = _of_value(parse_record(text), 0)
            found.update((key, widen(found.get(key, "null"), one)) for key, one in kinds.items())
            _require_few(found)
    return found, None


def _has_risky_number(block: Block) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(block.data, pa.binary()), _RISKY_NUMBER).as_py())


def widen(one: Any, other: Any) -> Any:
    """The type that holds the values of both."""
    if one == other or other == "null":
        return one
    if one == "null":
        return other
    if isinstance(one, dict) and isinstance(other, dict):
        _require_few(keys := one | other)
        return {key: widen(one.get(key, "null"), other.get(key, "null")) for key in keys}
    if isinstance(one, list) and isinstance(other, list):
        return [widen(one[0], other[0])]
    if isinstance(one, str) and isinstance(other, str):
        return _WIDER.get(frozenset((one, other)), "json")
    return "json"


def _require_few(keys: dict[str, Any]) -> None:
    if len(keys) > MAX_COLUMNS:
        raise ReaderError(
            f"objects have more than the limit of {MAX_COLUMNS:,} different keys; "
            "read them with a contract, in which such a field can be of type json"
        )


def arrow_type(kind: Any) -> pa.DataType:
    """The type, once every value has been seen."""
    if isinstance(kind, list):
        return pa.list_(arrow_type(kind[0]))
    if isinstance(kind, dict):
        return (
            pa.struct((key, arrow_type(one)) for key, one in kind.items()) if kind else pa.json_()
        )
    return _TYPES[kind]


def _of_array(values: pa.Array, depth: int = 1) -> Any:
    dtype = values.type
    if values.null_count == len(values) and not pa.types.is_nested(dtype):
        return "null"
    if pa.types.is_nested(dtype) and depth >= MAX_DEPTH:
        return "json"
    if pa.types.is_struct(dtype):
        children = zip(dtype, values.flatten(), strict=True)
        return {field.name: _of_array(child, depth + 1) for field, child in children}
    if pa.types.is_list(dtype):
        return [_of_array(values.flatten(), depth + 1)]
    if pa.types.is_integer(dtype):
        extremes = pc.min_max(values).as_py().values()
        return "long" if max(abs(one or 0) for one in extremes) > LARGEST_EXACT_INTEGER else "int"
    # What Arrow takes for a timestamp stays text: it would drop the zone.
    return {pa.null(): "null", pa.bool_(): "bool", pa.float64(): "float"}.get(dtype, "text")


def _of_value(value: Any, depth: int) -> Any:
    if isinstance(value, dict | list) and depth >= MAX_DEPTH:
        return "json"
    if isinstance(value, dict):
        return {key: _of_value(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [reduce(widen, (_of_value(item, depth + 1) for item in value), "null")]
    if not isinstance(value, Number):
        return "null" if value is None else "bool" if isinstance(value, bool) else "text"
    if not (digits := value.lstrip("-")).isdigit():
        return "float" if survives_as_float(value) else "json"
    if len(digits) > MAX_PRECISION:
        return "json"
    if abs(number := int(value)) <= LARGEST_EXACT_INTEGER:
        return "int"
    return "long" if -(2**63) <= number < 2**63 else "huge"
