"""Taking messages from the client, a partition at a time."""

import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, cast

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from etlrelay.plugins import Mark
from etlrelay_kafka.cluster import OUTAGE, Cluster
from etlrelay_kafka.decoding import Fetched
from etlrelay_kafka.landmarks import fetch_landmarks, landmark_of
from etlrelay_kafka.offsets import Offsets, lost

_MOST_MESSAGES, _BATCH_BYTES = 32_768, 4 * 1024 * 1024
_POLL_SECONDS, _REFRESH_SECONDS = 0.1, 10
_PARTITION: Any = Message.partition


class Fetching:
    """Gives messages, and keeps `offsets` in step with those that it has given."""

    def __init__(self, cluster: Cluster, consumer: Consumer, offsets: Offsets) -> None:
        self._cluster, self._consumer, self._offsets = cluster, consumer, offsets
        self._size = 256
        self._asked = self._answered = self._fetched = time.monotonic()
        self._fault: KafkaError | None = None
        self._assign()

    def __iter__(self) -> Iterator[tuple[Fetched, Mark]]:
        offsets = self._offsets
        yield Fetched.of(0, []), offsets.mark()
        while not offsets.bounded or offsets.mark().active:
            messages, ends = self._consume()
            for partition, group in groupby(sorted(messages, key=_PARTITION), _PARTITION):
                yield self._given(partition, list(group))
            for partition, end in ends.items():
                offsets.reach_end(partition, end)
            if ends or not messages:
                yield Fetched.of(0, []), offsets.mark()

    def _given(self, partition: int, messages: Sequence[Message]) -> tuple[Fetched, Mark]:
        self._offsets.reach(partition, cast(int, messages[-1].offset()) + 1)
        if self._offsets.bounded:
            end: Any = self._offsets.ends[partition]
            messages = messages[: bisect_left(messages, end, key=Message.offset)]
        fetched = Fetched.of(partition, messages)
        if messages:
            self._offsets.landmarks[partition] = landmark_of(messages[-1])
            # A batch is sized in bytes, since messages may be of any size.
            self._size = min(
                max(_BATCH_BYTES * len(messages) // fetched.values.nbytes, 1), _MOST_MESSAGES
            )
        return fetched, self._offsets.mark(partition)

    def _consume(self) -> tuple[list[Message], dict[int, int]]:
        """Messages, and the offsets at which some partitions were seen to end."""
        messages, ends = self._consumer.consume(self._size, _POLL_SECONDS), {}
        if any(map(Message.error, messages)):
            for event in messages:
                if (error := event.error()) is None:
                    continue
                if error.code() == KafkaError._AUTO_OFFSET_RESET:
                    raise lost(event.partition())
                if event.topic() is None and not error.fatal():
                    continue  # It is about the group, which reading does not need.
                if error.code() != KafkaError._PARTITION_EOF:
                    raise OSError(f"the brokers in {self._cluster.variable} say: {error.str()}")
                ends[cast(int, event.partition())] = cast(int, event.offset())
            messages = [one for one in messages if one.error() is None]
        self._watch(busy=bool(messages))
        return messages, ends

    def _watch(self, *, busy: bool) -> None:
        """Keep up with the topic's ends and partitions, and notice when its brokers are gone."""
        now, offsets = time.monotonic(), self._offsets
        for partition in () if offsets.bounded else offsets.ends:
            at = TopicPartition(self._cluster.topic, partition)
            known = self._consumer.get_watermark_offsets(at, cached=True)
            offsets.ends[partition] = max(offsets.ends[partition], known[1] if known else 0)
        if busy:
            self._cluster.trouble, self._answered = None, now
        # The brokers may answer everything but a fetch.
        self._fault = self._cluster.trouble or self._fault
        if busy or not (self._fault and offsets.mark().active):
            self._fault, self._fetched = None, now
        elif now - self._fetched > OUTAGE * self._cluster.timeout:
            brokers = f"the brokers in {self._cluster.variable}"
            raise OSError(f"{brokers} have given no message for too long: {self._fault.str()}")
        if now - self._asked > _REFRESH_SECONDS or (
            self._cluster.trouble and now - self._asked > 1
        ):
            try:
                self._assign()
            except OSError:
                if time.monotonic() - self._answered > OUTAGE * self._cluster.timeout:
                    raise

    def _assign(self) -> None:
        self._asked = time.monotonic()
        cluster, offsets = self._cluster, self._offsets
        new = [n for n in cluster.partitions(self._consumer) if n not in offsets.next]
        if new and not (offsets.bounded and offsets.next):
            offsets.add(bounds := {n: cluster.bounds(self._consumer, n) for n in new})
            offsets.verify(bounds, partial(fetch_landmarks, cluster))
            starts = [TopicPartition(cluster.topic, n, offsets.next[n]) for n in new]
            self._consumer.incremental_assign(starts)
        cluster.trouble, self._answered = None, time.monotonic()
