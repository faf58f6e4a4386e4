"""Dates past the year 32767, for which Arrow writes `<value out of range>` in place of text."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.diagnostics import quoted
from etlrelay.plugins import WriterError

_DAYS_IN_400_YEARS = 146_097
_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def is_distant(values: Any) -> bool:
    """Whether a column holds a date or timestamp too distant for Arrow to format."""
    if not (pa.types.is_date32(values.type) or pa.types.is_timestamp(values.type)):
        return False
    extremes = (extreme.value or 0 for extreme in pc.min_max(values).values())
    return max(map(abs, extremes)) > 70 * _cycle(values.type)


def with_any_year(values: pa.Array, name: str) -> pa.Array:
    """Format dates of any year as text. WriterError for DuckDB's infinity, the largest integer."""
    dtype = values.type
    utc = pa.timestamp(dtype.unit, dtype.tz and "UTC") if pa.types.is_timestamp(dtype) else dtype

    def text(number: int) -> str:
        if abs(number) >= 2 ** (dtype.bit_width - 1) - 1:
            column = f"column {quoted(name)}" if name else "a column"
            raise WriterError(f"{column} holds an infinite date; make it null")
        # The calendar repeats itself every 400 years.
        cycles, rest = divmod(number, _cycle(dtype))
        near = str(pa.scalar(rest, utc).cast(pa.string()))
        return f"{int(near[:4]) + 400 * cycles:04}{near[4:]}"

    return pa.array((text(day.value) if day.is_valid else None for day in values), pa.string())


def _cycle(dtype: pa.DataType) -> int:
    return _DAYS_IN_400_YEARS * (_PER_DAY[dtype.unit] if pa.types.is_timestamp(dtype) else 1)
