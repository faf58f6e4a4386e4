"""The source `kafka`."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

from confluent_kafka import Consumer, KafkaException, TopicPartition

from etlrelay.plugins import (
    Batch,
    Chunk,
    Identity,
    ReadRequest,
    strict_batches,
)
from etlrelay_arrow.concurrency import ahead
from etlrelay_kafka.cluster import Cluster
from etlrelay_kafka.decoding import Decoder
from etlrelay_kafka.fetching import Fetching
from etlrelay_kafka.offsets import Offsets

logger = logging.getLogger("etlrelay.kafka")


class TopicScan:
    """Reads every partition itself, from the offsets of the checkpoint."""

    def __init__(self, cluster: Cluster, group: str | None, latest: bool, decoder: Decoder) -> None:
        self._cluster, self._group, self._latest, self._decoder = cluster, group, latest, decoder
        self._consumer: Consumer | None = None

    def scan(self, request: ReadRequest) -> Generator[Chunk, None, None]:
        """A chunk has the messages of one partition, or none."""
        topic, bounded = self._cluster.topic, request.until_caught_up
        offsets = Offsets(topic, request.position, latest=self._latest, bounded=bounded)
        decode = self._decoder.for_request(request)
        if self._latest and request.position is None and not decode.knows_columns:
            raise ValueError("with start: latest no message tells its columns; give it a contract")
        try:
            with closing(self._cluster.consumer(self._group)) as self._consumer:
                fetching = Fetching(self._cluster, self._consumer, offsets)
                with closing(ahead(iter(fetching))) as batches:
                    for fetched, mark in batches:
                        yield from decode.chunks(fetched, mark)
                        if not decode.knows_columns and request.stopping():
                            return
        finally:
            self._consumer = None

    def read(self) -> Iterator[Batch]:
        """For version 1: what the topic holds now. A bad message is a ReaderError."""
        with closing(self.scan(ReadRequest(until_caught_up=True))) as chunks:
            yield from strict_batches(chunks, "position")

    def identity(self) -> Identity:
        """The cluster and the topic. One that is made anew is told by the position's landmarks."""
        return Identity(self._cluster.id(), self._cluster.topic)

    def adopt(self, positions: Sequence[Any]) -> Any:
        """The same offsets, in this topic."""
        return {**positions[0], "topic": self._cluster.topic, "landmarks": {}}

    def acknowledge(self, position: Any) -> None:
        """Commit to the group. Nothing depends on that, so a failure is a warning."""
        if self._group is None:
            return
        topic = self._cluster.topic
        offsets = [TopicPartition(topic, int(n), at) for n, at in position["offsets"].items()]
        consumer = self._consumer or self._cluster.consumer(self._group)
        try:
            answers = consumer.commit(offsets=offsets, asynchronous=False)
            faults = [one.error for one in answers or () if one.error]
        except KafkaException as error:
            faults = [error.args[0]]
        finally:
            if consumer is not self._consumer:
                consumer.close()
        for fault in faults[:1]:
            logger.warning('The group "%s" was not given the offsets: %s', self._group, fault.str())

    def content(self) -> dict[str, str]:
        """Where each partition that has messages ends."""
        with closing(self._cluster.consumer(None)) as consumer:
            bounds = {
                n: self._cluster.bounds(consumer, n) for n in self._cluster.partitions(consumer)
            }
        return {str(n): str(end) for n, (first, end) in bounds.items() if end > first}
