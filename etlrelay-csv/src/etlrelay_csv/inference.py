"""Which type a column of text can take without any value changing.

The candidates form a ladder, from the narrowest type to text. A column takes the lowest rung that
holds all of its values. Every conversion here judges values one by one, so the answer does not
depend on where the file was cut into blocks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import as_array
from etlrelay.types import is_number
from etlrelay_arrow.contracts import survives_as_float
from etlrelay_arrow.conventions import ambiguous, plain_numbers

Column: TypeAlias = pa.ChunkedArray

_TRIAL_ROWS = 32
_PLAIN_NUMBER = r"^-?(0|[1-9]\d*)(\.\d*)?$"
_ANY_NUMBER = r"^[-+]?(((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?|(?i:inf|infinity|nan))$"
_CODE = r"^(\d{1,15}|\d+E\d+|\d\d+e\d+)$"
_WORD_OF_A_TYPE = r"(?i)^\s*[-+]?(true|false|inf|infinity|nan)\s*$"
_TIME = r"^([01]\d|2[0-3]):[0-5]\d(:[0-5]\d)?$"

# Made once, and with their types: Arrow is slow to infer the type of a Python value.
_EXACT_DIGITS = pa.scalar(15, pa.int32())
_EMPTY, _NULL, _ZERO, _EPOCH = pa.array(["", None, "0", "1970-01-01 "], pa.string())
_BOOLEANS = pa.array(["true", "True", "TRUE", "1", "false", "False", "FALSE", "0"], pa.string())


def _require(mask: Column) -> None:
    if pc.all(mask).as_py() is False:
        raise pa.ArrowInvalid("a value would change")


def _cast(values: Column, dtype: pa.DataType) -> Column:
    return values.cast(dtype)


def _integers(values: Column, dtype: pa.DataType) -> Column:
    numbers = values.cast(dtype)
    # Arrow also takes 007, 0x1F and -0, none of which would be written back the same.
    for start in ("0", "-0") if (pc.min(numbers).as_py() or 0) <= 0 else ("0",):
        if pc.any(led := pc.starts_with(values, start)).as_py():
            _require(pc.equal(values.filter(led), _ZERO))
    return numbers


def _booleans(values: Column, dtype: pa.DataType) -> Column:
    _require(pc.is_in(values.drop_null(), _BOOLEANS))
    return values.cast(dtype)


def _times(values: Column, dtype: pa.DataType) -> Column:
    _require(pc.match_substring_regex(values, _TIME))
    # Arrow casts text to a timestamp, but not to a time.
    return pc.binary_join_element_wise(_EPOCH, values, _EMPTY).cast(pa.timestamp("s")).cast(dtype)


def _codes(values: Column, _dtype: pa.DataType) -> Column:
    _require(pc.match_substring_regex(values, _CODE))
    return values


def _floats(values: Column, dtype: pa.DataType) -> Column:
    numbers = values.cast(dtype)
    short = pc.less_equal(pc.binary_length(values), _EXACT_DIGITS)
    unusual = pc.invert(pc.and_(short, pc.match_substring_regex(values, _PLAIN_NUMBER)))
    if pc.any(unusual).as_py():
        written = values.filter(unusual)
        _require(pc.match_substring_regex(written, _ANY_NUMBER))
        doubtful = written.filter(pc.not_equal(numbers.filter(unusual).cast(pa.string()), written))
        if not all(map(survives_as_float, doubtful.unique().to_pylist())):
            raise pa.ArrowInvalid("a value would change")
    return numbers


@dataclass(frozen=True)
class Rung:
    """A type, and its cast from text. If `padded`, values may have spaces around them."""

    dtype: pa.DataType
    cast: Callable[[Column, pa.DataType], Column] = _cast
    padded: bool = False
    telling: str = ""
    """Among the values that it holds, this finds some that no lower rung does."""

    def attempt(self, values: Column) -> Column | None:
        """`values` in this type, or None if any of them would not keep its meaning."""
        try:
            # Arrow's cast does not stop at the first bad value, so a few are tried alone first.
            if self.cast is not _times:
                values[:_TRIAL_ROWS].cast(self.dtype)
            return self.cast(values, self.dtype)
        except pa.ArrowInvalid:
            return None


LADDER = (
    Rung(pa.null()),
    Rung(pa.string()),  # Only null markers such as NA, which may then be data (Namibia).
    Rung(pa.int64(), _integers, padded=True, telling=r"\d"),
    Rung(pa.bool_(), _booleans, telling="[a-zA-Z]"),
    Rung(pa.date32(), padded=True, telling=r"\d-\d"),
    Rung(pa.time32("s"), _times, padded=True, telling=":"),
    # Microseconds are for fractions outside the years that nanoseconds reach, 1678 to 2261.
    *(
        Rung(pa.timestamp(unit, zone), telling=telling)
        for zone in (None, "UTC")
        for unit, telling in (("s", r"\d[T ]\d"), ("ns", r"\.\d*[1-9]"), ("us", ""))
    ),
    # Codes such as 12E3, with no fraction to show they are numbers.
    Rung(pa.string(), _codes, telling=r"^0\d"),
    Rung(pa.float64(), _floats, padded=True, telling=r"\.\d"),
    Rung(pa.string(), telling=r"[^-+.,:\d\sTZetzE]"),
)
EMPTY, ONLY_NULLS, TEXT = 0, 1, len(LADDER) - 1


class Converter:
    """Converts columns to rungs of the ladder. Outside text, `null_values` become null."""

    def __init__(self, null_values: Sequence[str], decimal: str | None) -> None:
        self._decimal = decimal
        self._null_values = pa.array(null_values, pa.string())
        self._could_mistake_a_null = partial(_reads_any, tuple(null_values))

    def convert(self, values: Column, index: int) -> Column | None:
        """`values` on the rung at `index`, or None if it does not hold them."""
        if index == TEXT:
            return values
        if index == EMPTY:
            empty = not pc.max(pc.binary_length(values)).as_py()
            return pa.chunked_array([pa.nulls(len(values))]) if empty else None
        if index == ONLY_NULLS:
            nulls = pc.is_in(values.drop_null(), self._null_values)
            return None if pc.all(nulls).as_py() is False else values
        rung = LADDER[index]
        if rung.cast is _codes:
            present = values.filter(pc.invert(pc.is_in(values, self._null_values)))
            return None if rung.attempt(pc.ascii_trim(present, " \t")) is None else values
        # 1.234 is a float to Arrow, but it is 1234 where the decimal mark is a comma.
        foreign = self._decimal != "." and is_number(rung.dtype)
        direct = not (
            (foreign and pa.types.is_floating(rung.dtype)) or self._could_mistake_a_null(index)
        )
        if direct and (plain := rung.attempt(values)) is not None:
            return plain
        if pc.any(absent := pc.is_in(values, self._null_values)).as_py():
            values = pc.if_else(absent, _NULL, values)
        if foreign and self._decimal:
            values = plain_numbers(values, self._decimal)
        elif foreign and pc.any(ambiguous(values)).as_py():
            return None
        converted = rung.attempt(values)
        if converted is None and rung.padded:
            return rung.attempt(pc.ascii_trim(values, " \t"))
        return converted

    def lowest_rung(self, values: Column, start: int) -> int:
        return next(i for i in range(start, TEXT + 1) if self.convert(values, i) is not None)

    def lowest_rungs(self, values: Column, counts: Sequence[int]) -> list[int]:
        """The lowest rung of each run of `values`, of which `counts` are the lengths.

        Each run fits the rung of them all. One with a value that fits no lower rung needs no trial.
        """
        joint, settled = self.lowest_rung(values, EMPTY), set[int]()
        if joint == EMPTY:
            return [EMPTY] * len(counts)
        ends = list(accumulate(counts))
        if self._decimal == "." and (pattern := LADDER[joint].telling):
            doubtful = pc.is_in(values, self._null_values)
            if joint == TEXT:
                doubtful = pc.or_(doubtful, pc.match_substring_regex(values, _WORD_OF_A_TYPE))
            telling = as_array(pc.and_not(pc.match_substring_regex(values, pattern), doubtful))
            runs = pa.ListArray.from_arrays(pa.array([0, *ends], pa.int32()), telling)
            settled = set(pc.list_parent_indices(runs).filter(telling).unique().to_pylist())
        return [
            joint if run in settled else self.lowest_rung(values[end - count : end], EMPTY)
            for run, (count, end) in enumerate(zip(counts, ends, strict=True))
        ]


@cache
def _reads_any(null_values: tuple[str, ...], index: int) -> bool:
    nulls = (pa.chunked_array([[text]], pa.string()) for text in null_values)
    return any(LADDER[index].attempt(column) is not None for column in nulls)
