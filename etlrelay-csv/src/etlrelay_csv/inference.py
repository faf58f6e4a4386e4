"""Which type a column of text can take without any value changing.

The candidates form a ladder, from the narrowest type to text. A column takes the lowest rung that
holds all of its values. Every test here judges values one by one, so the answer does not depend on
where the file was cut into blocks.
"""

import decimal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Column: TypeAlias = pa.ChunkedArray

_BOOLEANS = ["true", "True", "TRUE", "1", "false", "False", "FALSE", "0"]
_EXACT_DIGITS = 15
_LARGEST_EXACT_INTEGER = 2**53
_PLAIN_NUMBER = r"^-?(0|[1-9]\d*)(\.\d*)?$"
_ANY_NUMBER = r"^[-+]?(((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?|(?i:inf|infinity|nan))$"
_TRIAL_ROWS = 32


def _every(mask: Column) -> bool:
    return pc.all(mask).as_py() is not False


def _nothing(values: Column) -> bool:
    return bool(values.null_count == len(values))


def _integers(values: Column) -> bool:
    values.cast(pa.int64())
    # Arrow also takes 007, -0 and 0x1F, none of which would be written back the same.
    zero_led = pc.or_(pc.starts_with(values, "0"), pc.starts_with(values, "-0"))
    return _every(pc.equal(values.filter(zero_led), "0"))


def _booleans(values: Column) -> bool:
    return _every(pc.is_in(values.drop_null(), pa.array(_BOOLEANS)))


def _castable(dtype: pa.DataType, values: Column) -> bool:
    values.cast(dtype)
    return True


def _times(values: Column) -> bool:
    return _every(pc.match_substring_regex(values, r"^([01]\d|2[0-3]):[0-5]\d(:[0-5]\d)?$"))


def _floats(values: Column) -> bool:
    short = pc.less_equal(pc.binary_length(values), _EXACT_DIGITS)
    plain = pc.and_(short, pc.match_substring_regex(values, _PLAIN_NUMBER))
    others = values.filter(pc.invert(plain))
    if not _every(pc.match_substring_regex(others, _ANY_NUMBER)):
        return False
    numbers = others.cast(pa.float64())
    doubtful = others.filter(pc.not_equal(numbers.cast(pa.string()), others))
    return all(map(_survives_as_float, doubtful.unique().to_pylist()))


def _survives_as_float(text: str) -> bool:
    if text.lstrip("+-").isdigit():
        # With a plus it is a telephone number, and past 2**53 an id.
        return text[0] != "+" and abs(decimal.Decimal(text)) <= _LARGEST_EXACT_INTEGER
    written, number = decimal.Decimal(text), float(text)
    if not written.is_finite() or written == decimal.Decimal(repr(number)):
        return True
    # Programs also print floats with more digits than it takes to tell them apart.
    digits = decimal.Context(prec=len(written.as_tuple().digits))
    return digits.create_decimal_from_float(number) == written


@dataclass(frozen=True)
class Rung:
    """A type, and the test for its values. Arrow allows spaces around those that are `padded`."""

    dtype: pa.DataType
    test: Callable[[Column], bool]
    padded: bool = False

    def holds(self, values: Column) -> bool:
        """Whether every value passes. A wrong guess mostly fails on the first few, cheaply."""
        try:
            return self.test(values[:_TRIAL_ROWS]) and self.test(values)
        except pa.ArrowInvalid:
            return False


def _cast_rung(dtype: pa.DataType, *, padded: bool = False) -> Rung:
    return Rung(dtype, partial(_castable, dtype), padded)


LADDER = (
    Rung(pa.null(), _nothing),
    Rung(pa.string(), _nothing),  # Only the likes of NA, which then may well be Namibia.
    Rung(pa.int64(), _integers, padded=True),
    Rung(pa.bool_(), _booleans),
    _cast_rung(pa.date32(), padded=True),
    Rung(pa.time32("s"), _times, padded=True),
    # Microseconds are for fractions outside the years that nanoseconds reach, 1678 to 2261.
    *(_cast_rung(pa.timestamp(unit, zone)) for zone in (None, "UTC") for unit in ("s", "ns", "us")),
    Rung(pa.float64(), _floats, padded=True),
    Rung(pa.string(), lambda _: True),
)
EMPTY, ONLY_NULLS, TEXT = 0, 1, len(LADDER) - 1


def lowest_rung(values: Column, start: int, null_values: Sequence[str]) -> int:
    """The first rung from `start` that holds `values`, in which an empty cell is null."""
    if LADDER[start].holds(values):
        return start
    present = values.filter(pc.invert(pc.is_in(values, pa.array(null_values, pa.string()))))
    trimmed = pc.ascii_trim(present, " \t")
    return next(
        index
        for index, rung in enumerate(LADDER)
        if index >= max(start, ONLY_NULLS) and rung.holds(trimmed if rung.padded else present)
    )
