"""When a job is next due, over every minute around the changes of the clocks."""

from bisect import bisect_right
from datetime import UTC, date, datetime, timedelta
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from etlrelay_flow.scheduling.cron import next_due
from etlrelay_flow.scheduling.jobs import Job

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
NAMES = [
    "Europe/Berlin",
    "Australia/Lord_Howe",  # By half an hour.
    "America/Havana",  # Midnight is skipped, and comes twice.
    "America/Santiago",  # Back into the day before.
    "America/Nuuk",  # The last hour of a day is skipped.
    "Antarctica/Troll",  # By two hours.
]
ZONES = [ZoneInfo(name) for name in NAMES]
EVERY = range(60)
SCHEDULES = {
    "30 2 * * *": ([30], [2]),
    "0 0 * * *": ([0], [0]),
    "45 1,23 * * *": ([45], [1, 23]),
    "*/20 0-3 * * *": ([0, 20, 40], [0, 1, 2, 3]),
    "0 */2 * * *": ([0], range(0, 24, 2)),
    "* * * * *": (EVERY, EVERY),
    "15 * * * *": ([15], EVERY),
    "*/30 0-23 * * *": ([0, 30], EVERY),
}


@cache
def changes(zone):
    hours = (datetime(2026, 1, 1, tzinfo=UTC) + n * HOUR for n in range(365 * 24))
    offsets = ((hour, hour.astimezone(zone).utcoffset()) for hour in hours)
    return [hour for (_, old), (hour, new) in pairwise(offsets) if old != new]


def watching_the_clock(zone, around, minutes, hours, second):
    """The runs that someone would start who looks at the clock once a minute."""
    runs, latest = [], None
    for at in (around + n * MINUTE for n in range(-6 * 60, 30 * 60)):
        shown = at.astimezone(zone).replace(tzinfo=None)
        latest = latest or shown
        new = [latest + (n + 1) * MINUTE for n in range((shown - latest) // MINUTE)]
        for time in [shown] if hours is EVERY else new:
            if time.minute in minutes and time.hour in hours:
                runs.append(at + timedelta(seconds=second if time == shown else 0))
        latest = max(latest, shown)
    return sorted(runs)


@pytest.mark.slow
@pytest.mark.parametrize("zone", ZONES, ids=str)
@pytest.mark.parametrize("second", [None, 20])
def test_every_minute_around_both_changes(zone, second):
    assert len(changes(zone)) == 2
    for change in changes(zone):
        for five, (minutes, hours) in SCHEDULES.items():
            cron = five if second is None else f"{second} {five}"
            runs = watching_the_clock(zone, change, minutes, hours, second or 0)
            minutes_around = [change + n * MINUTE for n in range(-150, 150)]
            last_moments = [change + n * HOUR / 2 - timedelta(seconds=0.5) for n in range(-5, 6)]
            for now in minutes_around + last_moments:
                expected = runs[bisect_right(runs, now)]
                assert next_due(cron, zone, now).at == expected, (cron, now)


def test_a_time_that_came_before_the_clocks_went_back_is_not_due_again():
    job = Job.parse({"run": "p.yaml", "cron": "30 2 * * *", "timezone": "Europe/Berlin"})
    due = job.next_after(datetime.fromisoformat("2026-10-25T01:05Z"))
    assert due.isoformat() == "2026-10-26T02:30:00+01:00"


@pytest.mark.parametrize("zone", ZONES, ids=str)
@pytest.mark.parametrize("cron", ["30 1 * * *", "0 0 * * *", "30 23 * * *"])
def test_a_daily_job_is_for_each_day_once(zone, cron):
    runs = [next_due(cron, zone, datetime(2026, 1, 1, tzinfo=zone) - MINUTE)]
    while len(runs) < 365:
        runs.append(next_due(cron, zone, runs[-1].at))
    assert [run.day for run in runs] == [date(2026, 1, 1) + n * DAY for n in range(365)]
