"""When a cron expression is next due, also where the clocks change.

cronsim is asked only about wall-clock times, with no zone. Given a zone, it can answer with a time
that has passed, and it treats five fields and six differently.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from cronsim import CronSim

_SECOND = timedelta(seconds=1)


@dataclass(frozen=True, order=True)
class Due:
    """One run of a job."""

    at: datetime
    """Has a fixed offset, since Python compares two times of one zone by their wall clocks."""
    day: date
    """The day that the run is for. A 23:30 that the clocks skip runs on the next day."""


def next_due(expression: str, zone: ZoneInfo, now: datetime) -> Due:
    """The first run strictly after `now`.

    A job of every hour runs whenever the clock shows one of its times. Any other runs once for
    each of its times: when the clock first shows it, or jumps over it.
    """
    now = now.astimezone(UTC).replace(microsecond=0)
    wall = _wall(now, zone)
    hourly = len(CronSim(expression, wall).hours) == 24

    def runs(after: datetime) -> Iterator[Due]:
        for time in CronSim(expression, after):
            for at in _showing(time, zone) if hourly else [_reaching(time, zone)]:
                if at > now:
                    offset = timezone(_wall(at, zone) - at.replace(tzinfo=None))
                    yield Due(at.astimezone(offset), time.date())

    starts = [wall]
    if hourly and (again := _showing(wall, zone)[-1]) > now:  # The clocks are about to go back.
        starts.append(_wall(_change(now, again, zone), zone) - _SECOND)
    return min(next(runs(start)) for start in starts)


def _wall(at: datetime, zone: ZoneInfo) -> datetime:
    return at.astimezone(zone).replace(tzinfo=None, fold=0)


def _by_either_offset(time: datetime, zone: ZoneInfo) -> list[datetime]:
    return sorted({time.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)})


def _showing(time: datetime, zone: ZoneInfo) -> list[datetime]:
    """The instants at which the clock shows `time`: one, two or none."""
    return [at for at in _by_either_offset(time, zone) if _wall(at, zone) == time]


def _reaching(time: datetime, zone: ZoneInfo) -> datetime:
    if shown := _showing(time, zone):
        return shown[0]
    before, after = _by_either_offset(time, zone)
    return _change(before, after, zone)


def _change(before: datetime, after: datetime, zone: ZoneInfo) -> datetime:
    """The instant between these two at which the clocks change."""

    def has_changed(seconds: int) -> bool:
        return (before + seconds * _SECOND).astimezone(zone).utcoffset() == offset

    offset, span = after.astimezone(zone).utcoffset(), range((after - before) // _SECOND)
    return before + bisect_left(span, True, key=has_changed) * _SECOND
