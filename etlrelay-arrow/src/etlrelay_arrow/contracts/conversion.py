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


def assignable(actual: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether a column of type `actual` may fill a field of type `wanted`, if each value fits."""
    if pa.types.is_dictionary(actual):
        return assignable(actual.value_type, wanted)
    if actual == wanted or pa.types.is_null(actual) or pa.types.is_null(wanted):
        return True
    if pa.types.is_struct(actual) and pa.types.is_struct(wanted):
        return {one.name for one in actual} == {one.name for one in wanted} and all(
            assignable(actual.field(one.name).type, one.type) for one in wanted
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
    """As `assignable`, allowing for what typed systems use in place of a type that they lack."""
    if is_text(actual) or actual == pa.json_():
        return not is_number(wanted) or bool(pa.types.is_decimal(wanted))
    if pa.types.is_struct(actual) and pa.types.is_struct(wanted):
        types = {one.name: one.type for one in actual}
        return all(one.name in types and readable(types[one.name], one.type) for one in wanted)
    if is_list(actual) and is_list(wanted):
        return readable(actual.value_type, wanted.value_type)
    if pa.types.is_integer(actual) and pa.types.is_boolean(wanted):
        return True
    return assignable(actual, wanted)


def survives_as_float(text: str) -> bool:
    """Whether the number `text` means the same, to its last digit, once it is a float."""
    if text.lstrip("+-").isdigit():
        # With a plus it is a telephone number, and past 2**53 an id.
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
    if is_text(values.type):
        return _from_text(values.cast(pa.string()), dtype, spelling)
    if pa.types.is_boolean(dtype):
        return _from_text(values.cast(pa.string()), dtype, spelling)
    return _where_possible(values, dtype, lambda some: _exactly(some, dtype))


def convert_option(given: object, dtype: pa.DataType, option: str) -> pa.Array:
    """A value from YAML as an array of one; ValueError if it is not of type `dtype`."""
    written = str(given).lower() if isinstance(given, bool) else str(given)
    text = pa.array([None if given is None else written], pa.string())
    value = convert(text, pa.string() if dtype == pa.null() else value_type(dtype), Spelling())
    if value.null_count > text.null_count:
        raise ValueError(f"{option}: {quoted(given)} is not a valid {type_name(dtype)}")
    return value


def _exactly(values: pa.Array, dtype: pa.DataType) -> pa.Array:
    """Arrow's safe cast, made safe where it rounds between floats and decimals."""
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
        return _TRUTH_VALUES.take(pc.index_in(pc.ascii_lower(_trimmed(text)), _TRUTH_WORDS))
    if pa.types.is_time(dtype):
        return _where_possible(_trimmed(text), dtype, lambda some: _times(some, dtype))
    with suppress(pa.ArrowInvalid):
        return cast_text(text, dtype)
    text = _trimmed(text)
    text = pc.if_else(
        pc.match_substring_regex(text, _NUMBER if is_number(dtype) else r"^\d{4}-"), text, _NULL
    )
    if pa.types.is_integer(dtype):
        text = pc.replace_substring_regex(text, r"^\+?(-?\d+)(\.0*)?$", r"\1")
    return _where_possible(text, dtype, lambda some: cast_text(some, dtype))


def cast_text(text: pa.Array, dtype: pa.DataType) -> pa.Array:
    """Text in which every value is written plainly, as `dtype`; ArrowInvalid for any other."""
    if pa.types.is_time(dtype):
        return _times(text, dtype)
    # Arrow's cast does not stop at the first bad value, so a few are tried alone first.
    if len(text) > _TRIAL_ROWS and not pa.types.is_decimal(dtype):
        text[:_TRIAL_ROWS].cast(dtype)
    return next((cast for applies, cast in _CASTS if applies(dtype)), _cast)(text, dtype)


def _trimmed(text: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(text)


def _cast(text: pa.Array, dtype: pa.DataType) -> pa.Array:
    return text.cast(dtype)


def _integers(text: pa.Array, dtype: pa.DataType) -> pa.Array:
    numbers = text.cast(dtype)
    # Arrow takes hexadecimal too, and wraps 0xFFFFFFFFFFFFFFFF around to -1.
    if (zero_led := pc.starts_with(text, "0")).true_count:
        _require(pc.ascii_is_decimal(text.filter(zero_led)))
    return numbers


def _floats(text: pa.Array, dtype: pa.DataType) -> pa.Array:
    numbers = text.cast(dtype)
    if (infinite := pc.is_inf(numbers)).true_count:  # As 1e999 would be.
        _require(pc.match_substring(text.filter(infinite), "inf", ignore_case=True))
    return numbers


def _decimals(text: pa.Array, dtype: pa.DataType) -> pa.Array:
    # Arrow overflows without a word on more digits, or a larger exponent, than it has room for.
    plain = pc.match_substring_regex(text, r"^[-+]?\d{0,18}(\.\d{0,18})?$")
    if not plain.false_count and dtype.scale <= 18:
        return text.cast(dtype)
    _require(pc.match_substring_regex(text, r"^[-+]?\d*\.?\d*([eE][-+]?\d{1,2})?$"))
    return pa.array(
        [None if one is None else _decimal(one, dtype) for one in text.to_pylist()], dtype
    )


_CASTS = (
    (pa.types.is_integer, _integers),
    (pa.types.is_floating, _floats),
    (pa.types.is_decimal, _decimals),
)


def _decimal(text: str, dtype: pa.DataType) -> Any:
    exact = decimal.Context(prec=dtype.precision, traps=[decimal.Inexact, decimal.InvalidOperation])
    try:
        return decimal.Decimal(text).quantize(
            decimal.Decimal(1).scaleb(-dtype.scale), context=exact
        )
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


def _where_possible(values: pa.Array, dtype: pa.DataType, cast: Cast) -> pa.Array:
    """Apply `cast`, halving the distinct values until those that make it fail stand alone."""

    def halving(some: pa.Array) -> list[pa.Array]:
        try:
            return [cast(some)]
        except pa.ArrowInvalid:
            if len(some) == 1:
                return [pa.nulls(1, dtype)]
            return halving(some[: len(some) // 2]) + halving(some[len(some) // 2 :])

    try:
        return cast(values)
    except pa.ArrowInvalid:
        encoded = values.dictionary_encode()
        return pa.concat_arrays(halving(encoded.dictionary)).take(encoded.indices)


def each_distinct(values: pa.Array, dtype: pa.DataType, work: Callable[[Any], Any]) -> pa.Array:
    """Call `work` in Python, once for each distinct value. A ValueError from it gives null."""

    def attempt(value: Any) -> Any:
        try:
            return work(value)
        except ValueError:
            return None

    encoded = values.dictionary_encode()
    return pa.array(map(attempt, encoded.dictionary.to_pylist()), dtype).take(encoded.indices)
