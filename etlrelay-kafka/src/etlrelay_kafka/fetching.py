"""Taking messages from the client, a partition at a time."""

import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, cast

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from etlrelay.plugins import Mark
from etlrelay_kafka.admin import Admin
from etlrelay_kafka.decoding import Fetched
from etlrelay_kafka.faults import TRANSIENT, Outage, retrying
from etlrelay_kafka.landmarks import fetch_landmarks, landmark_of
from etlrelay_kafka.offsets import Offsets
from etlrelay_kafka.stalls import Stalls

_MOST_MESSAGES, _BATCH_BYTES = 32_768, 4 * 1024 * 1024
_POLL_SECONDS, _RETRY_SECONDS, _REFRESH_SECONDS = 0.1, 0.5, 10
_PARTITION: Any = Message.partition


class Fetching:
    """Yields messages, and keeps `offsets` in step with what it has yielded."""

    def __init__(
        self, admin: Admin, consumer: Consumer, offsets: Offsets, most: int | None
    ) -> None:
        self._admin, self._consumer, self._offsets = admin, consumer, offsets
        self._cluster = cluster = admin.cluster
        self._most = min(most or _MOST_MESSAGES, _MOST_MESSAGES)
        self._size = min(256, self._most)
        self._readable: dict[int, int] = {}
        """Where each partition ends, short of any open transaction."""
        self._refused: set[int] = set()
        """The partitions that the client has stopped on, since their next offset is not there."""
        self._refresh_at = 0.0
        self._refreshing, self._identifying = Outage(cluster.outage), Outage(cluster.outage)
        self._topic_id = retrying(
            lambda: admin.topic_id() if admin.has_controller() else None, cluster.timeout
        )
        retrying(self._refresh, cluster.timeout)
        self._stalls = Stalls(cluster)

    def __iter__(self) -> Iterator[tuple[Fetched, Mark]]:
        offsets = self._offsets
        yield Fetched.of(0, []), offsets.mark()
        while not offsets.bounded or offsets.mark().active:
            events = self._consumer.consume(self._size, _POLL_SECONDS)
            drained = len(events) < self._size
            messages, ends = self._sort(events)
            # If the topic is recreated, the client silently goes on from the same offset.
            while events and not self._identifying.attempt(self._require_same_topic):
                yield Fetched.of(0, []), offsets.mark()
                time.sleep(_POLL_SECONDS)
            self._note_ends()
            for partition, group in groupby(sorted(messages, key=_PARTITION), _PARTITION):
                yield self._given(partition, list(group))
            for partition, end in ends.items():
                offsets.reach_end(partition, end)
            self._watch(drained=drained)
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
            fitting = _BATCH_BYTES * len(messages) // fetched.values.nbytes
            self._size = min(max(fitting, 1), self._most)
        return fetched, self._offsets.mark(partition)

    def _sort(self, events: list[Message]) -> tuple[list[Message], dict[int, int]]:
        """Split events into messages, and the end offsets of the partitions that ran out."""
        ends: dict[int, int] = {}
        if not any(map(Message.error, events)):
            return events, ends
        for event in events:
            if (error := event.error()) is None:
                continue
            if error.code() == KafkaError._PARTITION_EOF:
                ends[_PARTITION(event)] = cast(int, event.offset())
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                self._refused.add(_PARTITION(event))
                self._refresh_at = 0
            elif error.code() in TRANSIENT:
                self._cluster.note(error)  # The client tries again.
            elif event.topic() is not None or error.fatal():
                # Any other error is about the group, which reading does not need.
                raise self._cluster.failure(error)
        return [event for event in events if event.error() is None], ends

    def _note_ends(self) -> None:
        offsets = self._offsets
        for partition in () if offsets.bounded else offsets.ends:
            at = TopicPartition(self._cluster.topic, partition)
            # It is negative while the fetches fail.
            known = self._consumer.get_watermark_offsets(at, cached=True)
            offsets.ends[partition] = max(offsets.ends[partition], known[1] if known else 0)

    def _watch(self, *, drained: bool) -> None:
        """Keep up with the topic's ends and partitions, and notice when its brokers are gone."""
        offsets = self._offsets
        if offsets.bounded:
            self._refused = {n for n in self._refused if offsets.next[n] < offsets.ends[n]}
        due = time.monotonic() > self._refresh_at and (self._refused or not offsets.bounded)
        if due and not self._refreshing.attempt(self._refresh):
            self._refresh_at = time.monotonic() + _RETRY_SECONDS
        ends = offsets.ends if offsets.bounded else self._readable
        behind = {n: at for n, at in offsets.next.items() if at < ends[n]}
        self._stalls.check(behind, drained=drained)

    def _refresh(self) -> None:
        cluster, offsets = self._cluster, self._offsets
        bounds = self._admin.bounds()
        self._require_same_topic()
        new = {n: ends for n, ends in bounds.items() if n not in offsets.next}
        if new and not (offsets.bounded and offsets.next):
            offsets.add(new, partial(fetch_landmarks, cluster), self._admin.offsets_since)
            self._consumer.incremental_assign(self._places(list(new)))
            # Left to itself, the client may take a second to look for the partitions' leaders.
            with suppress(KafkaException):
                self._consumer.list_topics(cluster.topic, min(cluster.request_timeout, 1))
        if refused := sorted(self._refused & bounds.keys()):
            offsets.pass_gaps({n: bounds[n] for n in refused})
            self._consumer.incremental_unassign(self._places(refused))
            self._consumer.incremental_assign(self._places(refused))
            self._refused -= set(refused)
        for partition, (_, end) in bounds.items():
            self._readable[partition] = end
            if not offsets.bounded:
                offsets.ends[partition] = max(offsets.ends[partition], end)
        self._admin.client.poll(0)  # Or its error callbacks would pile up.
        cluster.trouble = None
        self._refresh_at = time.monotonic() + min(_REFRESH_SECONDS, 2 * cluster.timeout)

    def _places(self, partitions: list[int]) -> list[TopicPartition]:
        return [TopicPartition(self._cluster.topic, n, self._offsets.next[n]) for n in partitions]

    def _require_same_topic(self) -> None:
        if self._topic_id is not None and self._admin.topic_id() not in (self._topic_id, None):
            raise ValueError(
                "the topic was made anew during the run. To read it from its start, run "
                "etlrelay state reset FILE"
            )
