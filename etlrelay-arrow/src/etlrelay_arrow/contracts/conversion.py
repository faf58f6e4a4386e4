"""Changing a column's type without changing a value. What cannot be converted becomes null.

Each conversion first tries the whole column at once, so only a batch that holds a bad value pays to
find it. The outcome for a value never depends on its neighbours.
"""

import base64
import decimal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.contracts import Spelling
from etlrelay.diagnostics import quoted
from etlrelay.types import is_binary, is_list, is_number, is_text, type_name, value_type
from etlrelay_arrow.hexadecimal import uuids_as_text, uuids_from_text
from etlrelay_arrow.jsontext import loads

Cast = Callable[[pa.Array], pa.Array]

_EMPTY, _NULL, _EPOCH = pa.array(["", None, "1970-01-01 "], pa.string())
_TRUTHS = ["true", "t", "yes", "y", "on", "1", "false", "f", "no", "n", "off", "0"]
_TRUTH_WORDS = pa.array(_TRUTHS, pa.string())
_TRUTH_VALUES = pa.array([index < len(_TRUTHS) / 2 for index in range(len(_TRUTHS))], pa.bool_())
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?|(?i:inf|infinity|nan))$"
_TRIAL_ROWS = 32
LARGEST_EXACT_INTEGER = 2**53
"""Up to here, a float holds every whole number."""


def assignable(actual: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether a column of type `actual` may fill a field of type `wanted`, if each value fits."""
    if pa.types.is_dictionary(actual):
        return assignable(actual.value_type, wanted)
    if actual == wanted or pa.types.is_null(actual) or pa.types.is_null(wanted):
        return True
    if pa.types.is_struct(actual) and pa.types.is_struct(wanted):
        return {part.name for part in actual} == {part.name for part in wanted} and all(
            assignable(actual.field(part.name).type, part.type) for part in wanted
        )
    if is_list(actual) and is_list(wanted):
        return assignable(actual.value_type, wanted.value_type)
    if pa.types.is_timestamp(wanted):
        if pa.types.is_timestamp(actual):
            return bool(actual.tz) == bool(wanted.tz)
        return pa.types.is_date(actual) and not wanted.tz
    if wanted == pa.json_():
        return is_text(actual) or bool(pa.types.is_nested(actual))
    if actual in (pa.json_(), pa.uuid()):
        return is_text(wanted)
    families = (is_number, is_text, is_binary, pa.types.is_date, pa.types.is_time)
    return any(family(actual) and family(wanted) for family in families)


def readable(actual: pa.DataType, wanted: pa.DataType) -> bool:
    """Like `assignable`, but allow stand-ins for missing types, such as an integer for a bool."""
    if is_text(actual) or actual == pa.json_():
        return not is_number(wanted) or bool(pa.types.is_decimal(wanted))
    if pa.types.is_struct(actual) and pa.types.is_struct(wanted):
        types = {part.name: part.type for part in actual}
        return all(part.name in types and readable(types[part.name], part.type) for part in wanted)
    if is_list(actual) and is_list(wanted):
        return readable(actual.value_type, wanted.value_type)
    if pa.types.is_integer(actual) and pa.types.is_boolean(wanted):
        return True
    return assignable(actual, wanted)


def survives_as_float(text: str) -> bool:
    """Whether the number in `text` converts to a float without losing a digit."""
    if text.lstrip("+-").isdigit():
        # A leading plus suggests a telephone number, and a value past 2**53 an id.
        return text[0] != "+" and abs(decimal.Decimal(text)) <= LARGEST_EXACT_INTEGER
    if len(text.lower().partition("e")[2]) > len("-308"):
        return False
    written, number = decimal.Decimal(text), float(text)
    if not written.is_finite() or written == decimal.Decimal(repr(number)):
        return True
    # Programs also print floats with more digits than it takes to tell them apart.
    digits = decimal.Context(prec=len(written.as_tuple().digits))
    return digits.create_decimal_from_float(number) == written


def convert(values: pa.Array, dtype: pa.DataType, spelling: Spelling) -> pa.Array:
    """`values` as the flat type `dtype`, with null for each that does not fit."""
    if values.type == dtype:
        return values
    if pa.types.is_null(values.type):
        return pa.nulls(len(values), dtype)
    if values.type == pa.json_():
        return convert(values.storage, dtype, spelling)
    if values.type == pa.uuid():
        return convert(uuids_as_text(values), dtype, spelling)
    if is_text(values.type) or pa.types.is_boolean(dtype):
        return _from_text(values.cast(pa.string()), dtype, spelling)
    return _cast_or_null(values, dtype, lambda part: _cast_exactly(part, dtype))


def convert_option(given: object, dtype: pa.DataType, option: str) -> pa.Array:
    """Convert a YAML value to an array of length one; ValueError if it is not a valid `dtype`."""
    written = str(given).lower() if isinstance(given, bool) else str(given)
    text = pa.array([None if given is None else written], pa.string())
    value = convert(text, pa.string() if dtype == pa.null() else value_type(dtype), Spelling())
    if value.null_count > text.null_count:
        raise ValueError(f"{option}: {quoted(given)} is not a valid {type_name(dtype)}")
    return value


def _cast_exactly(values: pa.Array, dtype: pa.DataType) -> pa.Array:
    """Arrow's safe cast, which here also refuses to round between floats and decimals."""
    if pa.types.is_decimal(values.type) and pa.types.is_decimal(dtype):
        spare = dtype.scale - values.type.scale
        if 0 <= spare <= dtype.precision - values.type.precision:
            return values.cast(dtype)
    narrows = pa.types.is_decimal256(values.type) and pa.types.is_decimal128(dtype)
    if narrows and dtype.scale <= values.type.scale:
        # The digits are checked while all 256 bits are still there.
        return values.cast(pa.decimal256(dtype.precision, dtype.scale)).cast(dtype)
    if pa.types.is_decimal(dtype):
        return _decimals(values.cast(pa.string()), dtype)
    if pa.types.is_decimal(values.type) and pa.types.is_floating(dtype):
        floats = values.cast(pa.string()).cast(dtype)
        _require(pc.equal(_decimals(floats.cast(pa.string()), values.type), values))
        return floats
    return values.cast(dtype)


def _from_text(text: pa.Array, dtype: pa.DataType, spelling: Spelling) -> pa.Array:
    if is_text(dtype):
        return text
    if dtype == pa.json_():
        return each_distinct(text, pa.string(), _valid_json).cast(dtype)
    if dtype == pa.uuid():
        return uuids_from_text(text)
    if pa.types.is_binary(dtype):
        return each_distinct(text, dtype, _from_base64) if spelling.base64 else text.cast(dtype)
    if pa.types.is_boolean(dtype):
        words = pc.ascii_lower(pc.utf8_trim_whitespace(text))
        return _TRUTH_VALUES.take(pc.index_in(words, _TRUTH_WORDS))
    if pa.types.is_time(dtype):
        return _cast_or_null(pc.utf8_trim_whitespace(text), dtype, lambda part: _times(part, dtype))
    with suppress(pa.ArrowInvalid):
        return cast_text(text, dtype)
    text = pc.utf8_trim_whitespace(text)
    pattern = _NUMBER if is_number(dtype) else r"^\d{4}-"
    text = pc.if_else(pc.match_substring_regex(text, pattern), text, _NULL)
    if pa.types.is_integer(dtype):
        text = pc.replace_substring_regex(text, r"^\+?(-?\d+)(\.0*)?$", r"\1")
    return _cast_or_null(text, dtype, lambda part: cast_text(part, dtype))


def cast_text(text: pa.Array, dtype: pa.DataType) -> pa.Array:
    """Cast text in which every value is in plain form; ArrowInvalid for anything else."""
    if pa.types.is_time(dtype):
        return _times(text, dtype)
    if pa.types.is_decimal(dtype):
        return _decimals(text, dtype)
    # Arrow's cast does not stop at the first bad value, so a few are tried alone first.
    if len(text) > _TRIAL_ROWS:
        text[:_TRIAL_ROWS].cast(dtype)
    if pa.types.is_integer(dtype):
        return _integers(text, dtype)
    return _floats(text, dtype) if pa.types.is_floating(dtype) else text.cast(dtype)


def _integers(text: pa.Array, dtype: pa.DataType) -> pa.Array:
    numbers = text.cast(dtype)
    # Arrow takes hexadecimal too, and wraps 0xFFFFFFFFFFFFFFFF around to -1.
    if (zero_led := pc.starts_with(text, "0")).true_count:
        _require(pc.ascii_is_decimal(text.filter(zero_led)))
    return numbers


def _floats(text: pa.Array, dtype: pa.DataType) -> pa.Array:
    numbers = text.cast(dtype)
    if (infinite := pc.is_inf(numbers)).true_count:  # An overflow, such as 1e999, is refused.
        _require(pc.match_substring(text.filter(infinite), "inf", ignore_case=True))
    return numbers


def _decimals(text: pa.Array, dtype: pa.DataType) -> pa.Array:
    # Arrow overflows silently on more digits, or a larger exponent, than it has room for.
    plain = pc.match_substring_regex(text, r"^[-+]?\d{0,18}(\.\d{0,18})?$")
    if not plain.false_count and dtype.scale <= 18:
        return text.cast(dtype)
    _require(pc.match_substring_regex(text, r"^[-+]?\d*\.?\d*([eE][-+]?\d{1,2})?$"))
    numbers = [None if value is None else _decimal(value, dtype) for value in text.to_pylist()]
    return pa.array(numbers, dtype)


def _decimal(text: str, dtype: pa.DataType) -> Any:
    exact = decimal.Context(prec=dtype.precision, traps=[decimal.Inexact, decimal.InvalidOperation])
    try:
        step = decimal.Decimal(1).scaleb(-dtype.scale)
        return decimal.Decimal(text).quantize(step, context=exact)
    except decimal.DecimalException as error:
        raise pa.ArrowInvalid("a value would change") from error


def _times(text: pa.Array, dtype: pa.DataType) -> pa.Array:
    _require(pc.match_substring_regex(text, r"^\d\d:\d\d"))
    moments = pc.binary_join_element_wise(_EPOCH, text, _EMPTY)
    return moments.cast(pa.timestamp(dtype.unit)).cast(dtype)


def _valid_json(text: str) -> str:
    loads(text)
    return text


def _from_base64(text: str) -> bytes:
    return base64.b64decode(text, validate=True)


def _require(mask: pa.Array) -> None:
    if mask.false_count:
        raise pa.ArrowInvalid("a value would change")


def _cast_or_null(values: pa.Array, dtype: pa.DataType, cast: Cast) -> pa.Array:
    """Apply `cast`, with null for each value that fails. Bisecting finds those values."""

    def bisect(part: pa.Array) -> list[pa.Array]:
        try:
            return [cast(part)]
        except pa.ArrowInvalid:
            if len(part) == 1:
                return [pa.nulls(1, dtype)]
            return bisect(part[: len(part) // 2]) + bisect(part[len(part) // 2 :])

    try:
        return cast(values)
    except pa.ArrowInvalid:
        encoded = values.dictionary_encode()
        return pa.concat_arrays(bisect(encoded.dictionary)).take(encoded.indices)


def each_distinct(values: pa.Array, dtype: pa.DataType, work: Callable[[Any], Any]) -> pa.Array:
    """Call `work` in Python, once for each distinct value. A ValueError from it gives null."""

    def attempt(value: Any) -> Any:
        try:
            return work(value)
        except ValueError:
            return None

    encoded = values.dictionary_encode()
    return pa.array(map(attempt, encoded.dictionary.to_pylist()), dtype).take(encoded.indices)
