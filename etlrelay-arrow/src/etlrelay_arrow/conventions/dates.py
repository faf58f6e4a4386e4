"""Dates and times as people write them."""

import re
from collections.abc import Callable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.diagnostics import quoted
from etlrelay.plugins import ReaderError
from etlrelay_arrow.contracts import each_distinct

Order = Literal["day", "month"]
"""Which comes first in a date such as 03/04/2026."""

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
_CLOCK = (
    r"(?P<h>\d\d?):(?P<rest>\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|[-+]\d\d(?::?\d\d)?)?"
)
_DATES = [
    re.compile(rf"{date}(?:(?:t|,? +){_CLOCK})?")
    for date in (
        r"(?P<y>\d{4})(?P<mark>[-/.])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?)",
        r"(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<y>\d{4})",
        r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[- ](?P<m>[a-z]{3,9})[.,]?[- ](?P<y>\d{4})",
        r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{4})",
    )
]
_YEAR_LAST = r"^\s*(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)[-/.]\d{4}"


def orders_shown(values: pa.Array) -> set[str]:
    """The orders that the dates prove, plus the separator, such as "/", of any ambiguous date."""
    parts = pc.extract_regex(values, _YEAR_LAST).drop_null().flatten()
    shown = set()
    for a, mark, b in set(zip(*(part.to_pylist() for part in parts), strict=True)):
        if min(int(a), int(b)) in range(1, 13) and int(a) != int(b) and max(int(a), int(b)) <= 31:
            shown.add("day" if int(a) > 12 else "month" if int(b) > 12 else mark)
    return shown


def date_order(
    name: str, shown: set[str], notify: Callable[[str], None], *, has_plain_dates: bool = False
) -> Order | None:
    """Choose column `name`'s date order from `orders_shown`; ReaderError if it is ambiguous.

    If the column `has_plain_dates` too, ambiguous dates are outliers, and become bad rows instead.
    """
    fix = 'give its format, as in fields: {NAME: {format: "%d/%m/%Y"}}'
    if {"day", "month"} <= shown:
        problem = f"column {quoted(name)} has dates both day first and month first"
    elif "month" in shown:
        notify(f"dates in column {quoted(name)} were read month first")
        return "month"
    # No country writes the month first between dots.
    elif "day" in shown or shown == {"."}:
        notify(f"dates in column {quoted(name)} were read day first")
        return "day"
    else:
        problem = f"nothing in column {quoted(name)} tells the day from the month"
    if shown and not has_plain_dates:
        raise ReaderError(f"{problem}; {fix}")
    return None


def iso_dates(values: pa.Array, dtype: pa.DataType, order: Order | None) -> pa.Array:
    """Rewrite the values in ISO form for `dtype`. Ambiguous or unreadable ones stay as they are."""

    def rewrite(text: str) -> str:
        tidy = " ".join(text.lower().split())
        if pa.types.is_time(dtype):
            return _clock(found.groupdict()) if (found := re.fullmatch(_CLOCK, tidy)) else text
        found = next(filter(None, (pattern.fullmatch(tidy) for pattern in _DATES)), None)
        if found is None or (day := _day(found.groupdict(), order)) is None:
            return text
        clock = _clock(found.groupdict()) if found["h"] else ""
        # A spreadsheet gives a date a time of midnight.
        is_whole_day = pa.types.is_date(dtype) and not clock.strip("0:.")
        return day if is_whole_day else f"{day} {clock}".strip()

    return each_distinct(values, pa.string(), rewrite)


def _day(parts: dict[str, str], order: Order | None) -> str | None:
    day, month = parts.get("d"), parts.get("m")
    if day is None or month is None:
        if order is None and int(parts["a"]) != int(parts["b"]):
            return None
        day, month = (parts["a"], parts["b"]) if order == "day" else (parts["b"], parts["a"])
    number = int(month) if month.isdecimal() else _MONTH_NUMBERS.get(month, 0)
    return f"{parts['y']}-{number:02}-{int(day):02}" if 1 <= number <= 12 else None


def _clock(parts: dict[str, str]) -> str:
    hour = int(parts["h"])
    if parts["half"]:
        hour = (hour % 12 + 12 * (parts["half"] == "pm")) if 1 <= hour <= 12 else 99
    zone = "Z" if parts["zone"] in ("z", "utc") else parts["zone"] or ""
    return f"{hour:02}:{parts['rest']}{zone}"
