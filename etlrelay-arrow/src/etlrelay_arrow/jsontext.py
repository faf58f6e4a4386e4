"""Values as JSON text, exactly: for JSON files, and for formats that have no nested types."""

import base64
import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array, list_items, list_offsets
from etlrelay.diagnostics import quoted
from etlrelay.plugins import WriterError
from etlrelay.types import is_binary, is_list, is_mixed, is_text
from etlrelay_arrow.distant_years import is_distant, with_any_year
from etlrelay_arrow.hexadecimal import uuids_as_text
from etlrelay_arrow.mixed import as_text_if_mixed

MAX_DEPTH = 64
"""How deeply values may be nested."""

_ENCODER = json.JSONEncoder(ensure_ascii=False)


class Number(str):
    """A JSON number as it was written, so that no digit is lost before its type is known."""


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("an object has a key twice")
    return record


DECODER = json.JSONDecoder(
    parse_int=Number,
    parse_float=Number,
    parse_constant=_refuse_constant,
    object_pairs_hook=_distinct,
)
"""The parser behind `loads`."""


def loads(text: str) -> Any:
    """Parse JSON strictly, with each number as a `Number`; ValueError if it is invalid."""
    try:
        value = DECODER.decode(text)
        if "\\u" in text:
            dumps(value).encode()  # This raises on half of a surrogate pair.
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value


def dumps(value: Any) -> str:
    """The inverse of `loads`."""
    if not isinstance(value, dict | list):
        return _dump_scalar(value)
    # A stack in place of recursion, which could not go as deep as `loads` does.
    pieces: list[str] = []
    pending: list[Any] = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
            continue
        is_object = isinstance(item, dict)
        pieces.append("{" if is_object else "[")
        pending.append("}" if is_object else "]")
        for index, entry in enumerate(reversed(item)):
            member = item[entry] if is_object else entry
            if index:
                pending.append(",")
            pending.append(member if isinstance(member, dict | list) else _dump_scalar(member))
            if is_object:
                pending.append(f"{_dump_scalar(entry)}:")
    return "".join(pieces)


def _dump_scalar(value: Any) -> str:
    return str(value) if isinstance(value, Number) else _ENCODER.encode(value)


def as_text(value: Any, dtype: pa.DataType) -> str | None:
    """A parsed value as the text from which a field of type `dtype` is decoded."""
    if value is None:
        return None
    if dtype == pa.json_() or pa.types.is_nested(dtype):
        return dumps(value)
    if isinstance(value, dict | list):
        raise ValueError("a single value was expected")
    return str(value) if isinstance(value, str) else dumps(value)


def flatten(table: pa.Table) -> pa.Table:
    """`table` with each nested or `json` column as JSON text, and UUIDs and intervals as text.

    A string in a mixed column has no quotes.
    """
    for index, field in enumerate(table.schema):
        if field.type == pa.json_() and is_mixed(field):
            text = as_text_if_mixed(field, as_array(table[index]))
            table = table.set_column(index, field.name, text)
        elif pa.types.is_nested(field.type) or field.type == pa.json_():
            table = table.set_column(index, field.name, encode(as_array(table[index]), field.name))
        elif field.type == pa.uuid():
            table = table.set_column(index, field.name, uuids_as_text(as_array(table[index])))
        elif pa.types.is_interval(field.type):
            text = pc.ascii_trim(_flat(as_array(table[index])), '"')
            table = table.set_column(index, field.name, text)
        elif is_distant(table[index]):
            text = with_any_year(as_array(table[index]), field.name)
            table = table.set_column(index, field.name, text)
    return table


def encode_rows(table: pa.Table, *, strict: bool = True) -> pa.Array:
    """Encode each row as a JSON object. `strict` is as in `encode`."""
    if strict:
        for name, column in zip(table.column_names, table.columns, strict=True):
            _require_finite(as_array(column), name)
    return _objects(table.column_names, [as_array(column) for column in table.columns], len(table))


def encode(values: pa.Array, name: str = "", *, strict: bool = True) -> pa.Array:
    """Each value as JSON text; null stays null.

    JSON has no NaN or infinity. If `strict` they are a WriterError, and otherwise text.
    """
    if strict:
        _require_finite(values, name)
    return _encode(values)


def _require_finite(values: pa.Array, name: str) -> None:
    if pa.types.is_struct(values.type):
        for child in values.flatten():
            _require_finite(child, name)
    elif pa.types.is_nested(values.type):
        _require_finite(list_items(values) if is_list(values.type) else values.values, name)
    elif pa.types.is_floating(values.type) and pc.is_finite(values).false_count:
        message = f"column {quoted(name)} holds NaN or infinity, which JSON cannot; make them null"
        raise WriterError(message)


def _encode(values: pa.Array) -> pa.Array:
    dtype = values.type
    if pa.types.is_dictionary(dtype):
        return _encode(values.dictionary_decode())
    if dtype == pa.json_():
        # Outside strings a line break is only white space, and inside them it is escaped.
        return pc.replace_substring_regex(values.storage, r"[\r\n]", " ")
    if dtype == pa.uuid():
        return _strings(uuids_as_text(values))
    if isinstance(dtype, pa.BaseExtensionType):
        return _encode(values.storage)
    if pa.types.is_struct(dtype):
        objects = _objects([field.name for field in dtype], values.flatten(), len(values))
        return pc.if_else(values.is_valid(), objects, _text(None))
    if pa.types.is_map(dtype):
        return _maps(values)
    if is_list(dtype):
        return _joined(values, _or_null(_encode(list_items(values))), "[]")
    return _flat(values)


def _flat(values: pa.Array) -> pa.Array:
    dtype = values.type
    if is_text(dtype):
        return _strings(values.cast(pa.string()))
    if is_binary(dtype):
        return _strings(_in_python(values, lambda data: base64.b64encode(data).decode()))
    if pa.types.is_interval(dtype):
        return _strings(_in_python(values, lambda gap: f"P{gap[0]}M{gap[1]}DT{gap[2] / 1e9}S"))
    if pa.types.is_floating(dtype):
        text = values.cast(pa.string())
        if (finite := pc.is_finite(values)).false_count:
            text = pc.if_else(finite, text, _strings(text))
        # With its point, a whole number is still a float when it is read back.
        return pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), _concat(text, ".0"), text)
    if pa.types.is_temporal(dtype) and not pa.types.is_duration(dtype):
        return _moments(values)
    return values.cast(pa.string())


def _moments(values: pa.Array) -> pa.Array:
    """ISO 8601, in UTC if it has a zone, with no more of a fraction than it needs."""
    dtype, is_timestamp = values.type, pa.types.is_timestamp(values.type)
    naive = values.cast(pa.timestamp(dtype.unit)) if is_timestamp else values
    text = with_any_year(naive, "") if is_distant(naive) else naive.cast(pa.string())
    if getattr(dtype, "unit", "s") != "s" and not pa.types.is_date(dtype):
        text = pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".")
    if is_timestamp:
        text = pc.replace_substring(text, " ", "T", max_replacements=1)
    return _concat('"', text, 'Z"' if is_timestamp and dtype.tz else '"')


def _strings(text: pa.Array) -> pa.Array:
    if pc.match_substring_regex(text, r'[\x00-\x1f"\\]').true_count:
        for character in '\\"\n\r\t':
            text = pc.replace_substring(text, character, json.dumps(character)[1:-1])
        if pc.match_substring_regex(text, r"[\x00-\x1f]").true_count:
            for code in range(0x20):
                text = pc.replace_substring(text, chr(code), f"\\u{code:04x}")
    return _concat('"', text, '"')


def _objects(names: list[str], columns: list[pa.Array], length: int) -> pa.Array:
    if not names:
        return pa.repeat(_text("{}"), length)
    pieces: list[str | pa.Array] = []
    for name, values in zip(names, columns, strict=True):
        pieces += [f"{',' if pieces else '{'}{dumps(name)}:", _or_null(_encode(values))]
    return _concat(*pieces, "}")


def _maps(values: pa.Array) -> pa.Array:
    lists = values.cast(pa.list_(values.type.field(0).type))
    keys, items = list_items(lists).flatten()
    keys = _strings(keys.cast(pa.string()))
    return _joined(lists, _concat(keys, ":", _or_null(_encode(items))), "{}")


def _joined(lists: pa.Array, items: pa.Array, brackets: str) -> pa.Array:
    offsets = list_offsets(pc.list_value_length(lists))
    regrouped = pa.ListArray.from_arrays(offsets, items, mask=lists.is_null())
    return _concat(brackets[0], pc.binary_join(regrouped, _text(",")), brackets[1])


def _in_python(values: pa.Array, show: Any) -> pa.Array:
    texts = (None if value is None else show(value) for value in values.to_pylist())
    return pa.array(texts, pa.string())


def _or_null(text: pa.Array) -> pa.Array:
    return text.fill_null(_text("null")) if text.null_count else text


def _concat(*pieces: str | pa.Array) -> pa.Array:
    arguments = [_text(piece) if isinstance(piece, str) else piece for piece in pieces]
    return pc.binary_join_element_wise(*arguments, _text(""))


def _text(value: str | None) -> pa.Scalar:
    return pa.scalar(value, pa.string())
