"""Requests about a topic, other than for its messages. Each is one try, with a time limit."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from etlrelay_kafka.cluster import Cluster

_SPEC: Any = OffsetSpec  # It has no annotations.
_EPOCH = datetime.fromtimestamp(0, UTC)
_GRACE_SECONDS = 5
"""How long after its own time limit the client may take to report a timeout."""


@dataclass(frozen=True)
class Admin:
    """Uses an admin client, since a consumer hides offset errors and commits with no timeout."""

    cluster: Cluster
    client: AdminClient

    def bounds(self) -> dict[int, tuple[int, int]]:
        """Each partition's first offset, and the one after the last that can be read."""
        leaders = self.cluster.leaders(self.client)
        if min(leaders.values()) < 0:
            raise self.cluster.failure(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
        firsts = self._offsets(leaders, _SPEC.earliest())
        ends = self._offsets(leaders, _SPEC.latest())
        if min(*firsts.values(), *ends.values()) < 0:
            raise self.cluster.failure(KafkaError(KafkaError.OFFSET_NOT_AVAILABLE))
        return {n: (firsts[n], max(firsts[n], ends[n])) for n in leaders}

    def offsets_since(self, partitions: Iterable[int], time: datetime) -> dict[int, int]:
        """The first message that is dated `time` or later, in each partition that has one."""
        since = -((_EPOCH - time) // timedelta(milliseconds=1))
        found = self._offsets(partitions, _SPEC.for_timestamp(max(since, 0)))
        return {n: offset for n, offset in found.items() if offset >= 0}

    def has_controller(self) -> bool:
        """Whether there is a broker to ask for `topic_id`."""
        found = self.cluster.metadata(self.client)
        return found.controller_id in found.brokers

    def topic_id(self) -> str | None:
        """The id, which changes when a topic is recreated. Not every broker gives one."""
        topic, timeout = self.cluster.topic, self.cluster.request_timeout
        asked = self.client.describe_topics(TopicCollection([topic]), request_timeout=timeout)
        found = self._result(asked[topic]).topic_id
        return str(found) if found and found.get_least_significant_bits() else None

    def commit(self, group: str, offsets: Mapping[int, int]) -> None:
        places = [TopicPartition(self.cluster.topic, *place) for place in offsets.items()]
        asked = self.client.alter_consumer_group_offsets(
            [ConsumerGroupTopicPartitions(group, places)],
            # A client that fails to connect waits this out, so leave time for another try.
            request_timeout=self.cluster.request_timeout / 2,
        )
        for partition in self._result(asked[group]).topic_partitions:
            if partition.error is not None:
                raise self.cluster.failure(partition.error)

    def _offsets(self, partitions: Iterable[int], which: OffsetSpec) -> dict[int, int]:
        level = str(self.cluster.settings.get("isolation.level", "read_committed"))
        asked = self.client.list_offsets(
            {TopicPartition(self.cluster.topic, n): which for n in partitions},
            isolation_level=IsolationLevel[level.upper()],
            request_timeout=self.cluster.request_timeout,
        )
        return {place.partition: self._result(future).offset for place, future in asked.items()}

    def _result(self, future: Future[Any]) -> Any:
        try:
            return future.result(self.cluster.request_timeout + _GRACE_SECONDS)
        except TimeoutError:
            raise self.cluster.failure(KafkaError(KafkaError._TIMED_OUT), self.client) from None
        except KafkaException as error:
            raise self.cluster.failure(error.args[0], self.client) from error
