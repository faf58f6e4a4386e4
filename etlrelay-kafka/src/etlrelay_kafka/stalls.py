"""Detecting a stalled partition: one that has unread messages but delivers none.

librdkafka retries some fetch errors for ever, without reporting them.
"""

import time
from collections.abc import Mapping
from contextlib import closing

from confluent_kafka import TopicPartition

from etlrelay_kafka.cluster import Cluster
from etlrelay_kafka.faults import RetryLog

_PROBE_SECONDS = 5


def stalled(cluster: Cluster, partition: int, offset: int) -> OSError:
    """The error for a stall. To find its cause, a client that logs tries the fetch once more."""
    earlier, cluster.trouble = cluster.trouble, None
    log, deadline = RetryLog(), time.monotonic() + min(cluster.timeout, _PROBE_SECONDS)
    with closing(cluster.consumer(None, log)) as consumer:
        consumer.assign([TopicPartition(cluster.topic, partition, offset)])
        while not (log.cause or cluster.trouble) and time.monotonic() < deadline:
            consumer.poll(0.1)
    trouble = cluster.trouble or earlier
    cause = log.cause or (trouble.str() if trouble else "they give no reason")
    return OSError(
        f"the brokers in {cluster.variable} have given no message of partition {partition} "
        f"for {cluster.outage:g} s: {cause}"
    )


class Stalls:
    """Counts how long each partition has been waited for."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._checked = cluster, time.monotonic()
        self._waited: dict[tuple[int, int], float] = {}

    def check(self, behind: Mapping[int, int], *, drained: bool) -> None:
        """OSError if a partition has been `behind`, at the same offset, for longer than an outage.

        Until the client's queue is `drained`, a partition may only be waiting for its turn.
        """
        before, self._checked = self._checked, time.monotonic()
        # Any time beyond this limit went on processing rows, not on waiting.
        seconds = min(self._checked - before, self._cluster.timeout + 1) if drained else 0
        self._waited = {
            place: self._waited[place] + seconds if place in self._waited else 0
            for place in behind.items()
        }
        for place, waited in self._waited.items():
            if waited > self._cluster.outage:
                raise stalled(self._cluster, *place)
