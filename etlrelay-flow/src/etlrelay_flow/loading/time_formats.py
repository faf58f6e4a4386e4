"""Dates and times that a system keeps as text, in a format that `fields` gives."""

import re
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from etlrelay.types import is_text
from etlrelay_arrow.contracts import each_distinct


def is_format(pattern: str) -> bool:
    """Whether strptime can parse what strftime writes with `pattern`."""
    try:
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(pattern), pattern)
    except (ValueError, re.error):
        return False
    return "%" in pattern


def parse_times(values: pa.Array, pattern: str, dtype: pa.DataType) -> pa.Array:
    """Text as `dtype`, with null where it does not follow `pattern`."""
    if not is_text(values.type):
        return values

    # Python's strptime, because Arrow's takes 30 February for a day in March.
    def parse(text: str) -> Any:
        moment = datetime.strptime(text.strip(), pattern)
        if pa.types.is_timestamp(dtype):
            return moment
        return moment.date() if pa.types.is_date(dtype) else moment.time()

    return each_distinct(values, dtype, parse)


def format_times(values: pa.Array, pattern: str) -> pa.Array:
    """The values as text."""
    return each_distinct(values, pa.string(), lambda moment: moment.strftime(pattern))
