"""Where each partition of a topic has been read to."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from etlrelay.plugins import Mark
from etlrelay_kafka.landmarks import Landmark

FORMAT_VERSION = 2
"""Version 1 has no landmarks."""
WAY_OUT = "to go on without them, start over with etlrelay state reset, or --full-refresh"

Bounds = Mapping[int, tuple[int, int]]
"""By partition, its first offset and the one after its last."""
Start = Literal["earliest", "latest"] | datetime
OffsetsSince = Callable[[Iterable[int], datetime], Mapping[int, int]]
FetchLandmarks = Callable[[Mapping[int, int]], Mapping[int, Landmark]]


def _require_within(starts: Mapping[int, int], bounds: Bounds) -> None:
    for partition, (_, end) in bounds.items():
        if starts[partition] > end:
            raise ValueError(
                f"partition {partition} was read to offset {starts[partition]} and now ends at "
                f"{end}, so messages were lost, or the topic was made anew; {WAY_OUT}"
            )


class Offsets:
    """The next offset of each partition. With `bounded`, reading stops at the initial ends."""

    def __init__(
        self, topic: str, position: Any, *, start: Start, bounded: bool, skip_gaps: bool
    ) -> None:
        if position is not None and position["format_version"] > FORMAT_VERSION:
            raise ValueError("its offsets were stored by a later ETLRelay; upgrade")
        if position is not None and position["topic"] != topic:
            raise ValueError(
                f'the checkpoint has the offsets of the topic "{position["topic"]}"; if this '
                "is a copy of that, run etlrelay state adopt; or start over with etlrelay state "
                "reset, or --full-refresh"
            )
        self._topic, self.bounded, self._skip_gaps = topic, bounded, skip_gaps
        self._stored = {int(n): at for n, at in (position or {}).get("offsets", {}).items()}
        landmarks = (position or {}).get("landmarks", {})
        self.landmarks: dict[int, Landmark] = {int(n): mark for n, mark in landmarks.items()}
        self._first_run, self._start = position is None, start
        self._placed = position is not None or start != "earliest"
        self.next: dict[int, int] = {}
        self.ends: dict[int, int] = {}
        """Each partition's end offset, as last reported."""
        self.warnings: deque[str] = deque()
        """Warnings about skipped gaps, for another thread to take."""

    def add(self, bounds: Bounds, fetch: FetchLandmarks, since: OffsetsSince) -> None:
        """Start on these partitions; ValueError if one cannot resume from its stored offset.

        If a request fails, nothing has changed.
        """
        for partition in self._stored.keys() - bounds.keys() - self.next.keys():
            raise ValueError(f"partition {partition} is gone, so the topic is new; {WAY_OUT}")
        if self._first_run:
            starts = self._first_offsets(bounds, since)
        else:  # All of a partition that is added later is new.
            starts = {n: self._stored.get(n, 0) for n in bounds}
        _require_within(starts, bounds)
        self._verify(starts, bounds, fetch)
        self._resume_at(starts, bounds)
        self.ends |= {n: end for n, (_, end) in bounds.items()}
        self._first_run = False

    def _first_offsets(self, bounds: Bounds, since: OffsetsSince) -> dict[int, int]:
        if not isinstance(self._start, datetime):
            return {n: ends[self._start == "latest"] for n, ends in bounds.items()}
        if self._start > datetime.now(UTC):
            raise ValueError("start is in the future; give a time that has passed, or latest")
        found = since(bounds, self._start)
        return {n: min(found.get(n, end), end) for n, (_, end) in bounds.items()}

    def pass_gaps(self, bounds: Bounds) -> None:
        """For partitions whose next offset the brokers refuse: skip the gap, or ValueError."""
        starts = {n: self.next[n] for n in bounds}
        _require_within(starts, bounds)
        for partition in (n for n, (first, _) in bounds.items() if starts[n] >= first):
            raise ValueError(
                f"partition {partition} no longer goes on from offset {starts[partition]}, so "
                f"messages were lost, or the topic was made anew; {WAY_OUT}"
            )
        self._resume_at(starts, bounds)

    def _resume_at(self, starts: Mapping[int, int], bounds: Bounds) -> None:
        gaps = [
            f"offsets {starts[n]} to {first - 1} of partition {n}"
            for n, (first, _) in bounds.items()
            if starts[n] < first
        ]
        if gaps and not self._skip_gaps:
            raise ValueError(
                f"retention has removed {' and '.join(gaps)}, which were not read; to go on "
                "without them, set on_gap: skip. Or start over with etlrelay state reset, or "
                "--full-refresh"
            )
        self.warnings += (
            f"retention has removed {gap}, which were not read; they are skipped" for gap in gaps
        )
        self.next |= {n: max(starts[n], first) for n, (first, _) in bounds.items()}
        self._placed = self._placed or bool(gaps)

    def _verify(self, starts: Mapping[int, int], bounds: Bounds, fetch: FetchLandmarks) -> None:
        """Raise ValueError if the last message that was read has been replaced by another."""
        last = {n: self.landmarks.get(n, [starts[n] - 1])[0] for n in bounds}
        retained = {n: at for n, at in last.items() if at >= bounds[n][0]}
        for partition, found in fetch(retained).items():
            if self.landmarks.setdefault(partition, found) != found:
                raise ValueError(
                    f"offset {found[0]} of partition {partition} is not the message that was read "
                    "there, so this is another cluster or a topic made anew. To read it from its "
                    "start, run etlrelay state reset FILE; or if it is a copy with the same "
                    "offsets, etlrelay state adopt FILE. With several sources, add --source"
                )

    def reach(self, partition: int, offset: int) -> None:
        """Record that every message before `offset` has been yielded."""
        limit = self.ends[partition] if self.bounded else offset
        self._placed = self._placed or min(offset, limit) > self.next[partition]
        self.next[partition] = max(self.next[partition], min(offset, limit))

    def reach_end(self, partition: int, end: int) -> None:
        """Record that nothing more is readable: the rest is transaction markers or uncommitted."""
        self.reach(partition, end)
        if self.bounded:
            self.ends[partition] = self.next[partition]

    def mark(self, partition: int | None = None) -> Mark:
        lags = {n: max(self.ends[n] - offset, 0) for n, offset in self.next.items()}
        active = frozenset(str(n) for n, lag in lags.items() if lag)
        offsets = {str(n): offset for n, offset in sorted(self.next.items())}
        position = {"format_version": FORMAT_VERSION, "topic": self._topic, "offsets": offsets}
        position["landmarks"] = {str(n): mark for n, mark in sorted(self.landmarks.items())}
        name = None if partition is None else str(partition)
        waiting = frozenset[str]() if self.bounded else frozenset(offsets) - active
        return Mark(position if self._placed else None, name, active, waiting, sum(lags.values()))
