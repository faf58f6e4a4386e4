"""Where each partition of a topic has been read to."""

from collections.abc import Callable, Mapping
from typing import Any

from etlrelay.plugins import Mark
from etlrelay_kafka.landmarks import Landmark

FORMAT_VERSION = 2
"""Version 1 has no landmarks."""
WAY_OUT = "to go on without them, start over with etlrelay state reset, or --full-refresh"


def lost(partition: int | None, offset: int | None = None, first: int | None = None) -> ValueError:
    """The error for messages that are gone before they were read."""
    which = f"offsets {offset} to {first - 1}" if first else "the next messages"
    return ValueError(
        f"retention has removed {which} of partition {partition}, which were not read; {WAY_OUT}"
    )


class Offsets:
    """The next offset of each partition. With `bounded`, none goes past where it ended at first."""

    def __init__(self, topic: str, position: Any, *, latest: bool, bounded: bool) -> None:
        if position is not None and position["format_version"] > FORMAT_VERSION:
            raise ValueError("its offsets were stored by a later ETLRelay; upgrade")
        if position is not None and position["topic"] != topic:
            raise ValueError(
                f'the checkpoint has the offsets of the topic "{position["topic"]}"; if this '
                "is a copy of that, run etlrelay state adopt; or start over with etlrelay state "
                "reset, or --full-refresh"
            )
        self._topic, self.bounded = topic, bounded
        self._stored = {int(n): at for n, at in (position or {}).get("offsets", {}).items()}
        landmarks = (position or {}).get("landmarks", {})
        self.landmarks: dict[int, Landmark] = {int(n): one for n, one in landmarks.items()}
        self._from_end = latest and position is None
        self._placed = position is not None or latest
        self.next: dict[int, int] = {}
        self.ends: dict[int, int] = {}
        """As last heard."""

    def add(self, bounds: Mapping[int, tuple[int, int]]) -> None:
        """Start on these partitions; ValueError if one does not go on where it was left."""
        for partition in self._stored.keys() - bounds.keys() - self.next.keys():
            raise ValueError(f"partition {partition} is gone, so the topic is new; {WAY_OUT}")
        for partition, (first, end) in bounds.items():
            offset = self._stored.get(partition, end if self._from_end else first)
            if offset < first:
                raise lost(partition, offset, first)
            if offset > end:
                raise ValueError(
                    f"partition {partition} was read to offset {offset} and now ends at {end}, so "
                    f"messages were lost, or the topic was made anew; {WAY_OUT}"
                )
            self.next[partition], self.ends[partition] = offset, end
        self._from_end = False  # All of a partition that is added later is new.

    def verify(
        self,
        bounds: Mapping[int, tuple[int, int]],
        fetch: Callable[[Mapping[int, int]], Mapping[int, Landmark]],
    ) -> None:
        """After `add`: ValueError if a message that was read is another one now."""
        last = {n: self.landmarks.get(n, [self.next[n] - 1])[0] for n in bounds}
        for partition, found in fetch(
            {n: at for n, at in last.items() if at >= bounds[n][0]}
        ).items():
            if self.landmarks.setdefault(partition, found) != found:
                raise ValueError(
                    f"offset {found[0]} of partition {partition} is not the message that was read "
                    "there, so this is another cluster or a topic made anew. To read it from its "
                    "start, run etlrelay state reset FILE; or if it is a copy with the same "
                    "offsets, etlrelay state adopt FILE. With several sources, add --source"
                )

    def reach(self, partition: int, offset: int) -> None:
        """Everything before `offset` has been given."""
        limit = self.ends[partition] if self.bounded else offset
        self._placed = self._placed or min(offset, limit) > self.next[partition]
        self.next[partition] = max(self.next[partition], min(offset, limit))

    def reach_end(self, partition: int, end: int) -> None:
        """Nothing more can be read now: the rest are markers of transactions, or in an open one."""
        self.reach(partition, end)
        if self.bounded:
            self.ends[partition] = self.next[partition]

    def mark(self, partition: int | None = None) -> Mark:
        """For a chunk of that partition."""
        lags = {n: max(self.ends[n] - offset, 0) for n, offset in self.next.items()}
        active = frozenset(str(n) for n, lag in lags.items() if lag)
        offsets = {str(n): offset for n, offset in sorted(self.next.items())}
        position = {"format_version": FORMAT_VERSION, "topic": self._topic, "offsets": offsets}
        position["landmarks"] = {str(n): one for n, one in sorted(self.landmarks.items())}
        return Mark(
            position if self._placed else None,
            None if partition is None else str(partition),
            active,
            frozenset() if self.bounded else frozenset(offsets) - active,
            sum(lags.values()),
        )
