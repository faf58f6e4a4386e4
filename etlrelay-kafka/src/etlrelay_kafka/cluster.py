"""Clients of one topic, and what to say when its brokers do not answer."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

logger = logging.getLogger("etlrelay.kafka")

OUTAGE = 12
"""How many time-outs long the brokers may be away during a run."""

_COMMON = {"allow.auto.create.topics": False, "log_level": 0, "client.id": "etlrelay"}
_CONSUMER = {
    "isolation.level": "read_committed",
    # By default a client whose queue is full stops fetching for a whole second.
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    "queued.max.messages.kbytes": 16_384,
    # Some brokers of other makes send more than they are asked for.
    "receive.message.max.bytes": 300_000_000,
}
_PRODUCER = {
    "partitioner": "murmur2_random",
    # This keeps the order across retries. Idempotence would too, but can take a second to start.
    "max.in.flight.requests.per.connection": 1,
    "acks": "all",
    "queue.buffering.max.kbytes": 32_768,
    "delivery.report.only.error": True,
}
_NO_SUCH_SETTING = "etlrelay.stop.here"


def objection_to(key: str, value: object) -> str | None:
    """What librdkafka has against a setting. With no value, only its name is judged."""
    try:
        # Settings are taken in order, so the second keeps a client from ever being made.
        Producer({key: "" if value is None else value, _NO_SUCH_SETTING: ""})
    except KafkaException as error:
        said = str(error.args[0].str())
        if _NO_SUCH_SETTING not in said and (value is not None or "No such" in said):
            return said
    except (TypeError, ValueError) as error:
        return str(error)
    return None


@contextmanager
def _refused() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise ValueError(f"{error.args[0].str()}; see config and config_env") from None


@dataclass
class Cluster:
    """The brokers in `variable`, and a topic there."""

    settings: Mapping[str, Any] = field(repr=False)
    variable: str
    topic: str
    timeout: float
    trouble: KafkaError | None = None
    """The last fault that a client reported of its connections, while it goes on trying."""

    def consumer(self, group: str | None) -> Consumer:
        """One that never joins its group, and commits only when told to."""
        ours = {
            "group.id": group or "etlrelay",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            # Since it never joins, this is only how long a commit waits for the brokers.
            "session.timeout.ms": int(self.timeout * 1000),
        }
        with _refused():
            return Consumer(self._with(_CONSUMER) | ours)

    def producer(self) -> Producer:
        """One that gives up on a message after an outage."""
        patience = {"message.timeout.ms": int(self.timeout * OUTAGE * 1000)}
        with _refused():
            return Producer(self._with(_PRODUCER | patience))

    def id(self) -> str:
        """What the cluster calls itself, through whichever broker it is reached."""
        with closing(self.consumer(None)) as consumer:
            try:
                return consumer.list_topics(self.topic, self.timeout).cluster_id or "unnamed"
            except KafkaException as error:
                raise self.unreachable(consumer) from error

    def partitions(self, client: Consumer | Producer) -> list[int]:
        """Those of the topic; OSError if it is missing, or no broker answers."""
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                found = client.list_topics(self.topic, self.timeout).topics[self.topic]
            except KafkaException as error:
                raise self.unreachable(client) from error
            if found.error is None:
                return sorted(found.partitions)
            if found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise OSError(f"the brokers in {self.variable} have no such topic; create it")
            if found.error.code() != KafkaError.LEADER_NOT_AVAILABLE or time.monotonic() > deadline:
                raise OSError(f"the brokers in {self.variable} say: {found.error.str()}")
            time.sleep(0.1)

    def bounds(self, consumer: Consumer, partition: int) -> tuple[int, int]:
        """The partition's first offset, and the one after its last."""
        try:
            found = consumer.get_watermark_offsets(
                TopicPartition(self.topic, partition), self.timeout
            )
        except KafkaException as error:
            raise OSError(f"the brokers in {self.variable} say: {error.args[0].str()}") from error
        if found is None:
            raise self.unreachable(None)
        return found

    def unreachable(self, client: Consumer | Producer | None) -> OSError:
        """The error, with what the client knows of the cause."""
        if isinstance(client, Producer) or (client is not None and not client.assignment()):
            client.poll(0)  # This is when it calls back.
        cause = f" ({self.trouble.str()})" if self.trouble else ""
        return OSError(f"no broker in {self.variable} answered within {self.timeout:g} s{cause}")

    def _with(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        return {**_COMMON, **defaults, **self.settings, "error_cb": self._note}

    def _note(self, error: KafkaError) -> None:
        logger.debug("The client reports: %s", error.str())
        if self.trouble is None or error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.trouble = error
