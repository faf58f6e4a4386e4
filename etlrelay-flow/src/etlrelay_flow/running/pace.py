"""A stream's rate and lag, for the terminal."""

import time
from collections import deque
from collections.abc import Iterable

from etlrelay_flow.running.reading import Reading

_SECONDS = 5


class Pace:
    """The rate and the lag of some feeds together, over the last few seconds."""

    def __init__(self, feeds: Iterable[Reading]) -> None:
        self._feeds = list(feeds)
        self._samples = deque([(time.monotonic(), 0)])

    def describe(self) -> str:
        """The rate and the lag, to end a progress line; empty if there are no feeds."""
        now, rows = time.monotonic(), sum(feed.rows for feed in self._feeds)
        while len(self._samples) > 1 and now - self._samples[0][0] > _SECONDS:
            self._samples.popleft()
        then, before = self._samples[0]
        self._samples.append((now, rows))
        lags = [feed.lag for feed in self._feeds if feed.lag is not None]
        rate = f", {(rows - before) / max(now - then, 1e-3):,.0f} rows/s" if self._feeds else ""
        return rate + (f", lag {sum(lags):,}" if lags else "")
