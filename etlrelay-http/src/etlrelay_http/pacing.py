"""When the next request may be sent."""

import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from weakref import WeakValueDictionary

_POLL_SECONDS = 0.1


class Pace:
    """One server's, which all the datasets and steps that are using it share."""

    def __init__(self) -> None:
        self._lock, self._next = threading.Lock(), 0.0

    @classmethod
    def of(cls, origin: Hashable) -> "Pace":
        return _shared.setdefault(origin, cls())

    def take_turn(self, interval: float, stopping: Callable[[], bool]) -> None:
        """Wait for a turn, and put the next one `interval` seconds later."""
        while not stopping():
            with self._lock:
                if (left := self._next - time.monotonic()) <= 0:
                    self._next = time.monotonic() + interval
                    return
            pause(min(left, _POLL_SECONDS), stopping)
        raise KeyboardInterrupt

    def hold(self, seconds: float) -> None:
        """Give no turn for so long."""
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)


_shared = WeakValueDictionary[Hashable, Pace]()


def pause(seconds: float, stopping: Callable[[], bool]) -> None:
    """Sleep, but not once the run is stopping."""
    end = time.monotonic() + seconds
    while not stopping() and (left := end - time.monotonic()) > 0:
        time.sleep(min(left, _POLL_SECONDS))


def retry_after(header: str) -> float | None:
    """The seconds that `Retry-After` asks for, as a number or a date; None if it is neither."""
    if header.replace(".", "", 1).isdecimal():
        return float(header)
    with suppress(ValueError):
        when = parsedate_to_datetime(header)
        return max((when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0)
    return None
