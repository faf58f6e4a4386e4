"""Creating the clients of one topic, and wording their errors."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, ClusterMetadata  # type: ignore[attr-defined]

from etlrelay_kafka.faults import NO_ANSWER, NO_TOPIC, TRANSIENT, RetryLog, TransientError
from etlrelay_kafka.settings import COMMON, CONSUMER, PRODUCER

logger = logging.getLogger("etlrelay.kafka")

_OUTAGE = 12  # How many timeouts an outage may last.
# The most that librdkafka takes.
_LONGEST_REQUEST_SECONDS, _LONGEST_DELIVERY_MS = 3600, 2**31 - 1


@contextmanager
def _explain_bad_settings() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise ValueError(f"{error.args[0].str()}; see config and config_env") from None


@dataclass
class Cluster:
    """One topic, at the brokers that the environment variable `variable` names."""

    settings: Mapping[str, Any] = field(repr=False)
    variable: str
    topic: str
    timeout: float
    trouble: KafkaError | None = None
    """The last error that a client reported while it kept retrying."""

    @property
    def outage(self) -> float:
        """How many seconds the brokers may be unreachable during a run."""
        return self.timeout * _OUTAGE

    @property
    def request_timeout(self) -> float:
        """The timeout of one request, in seconds."""
        return min(max(self.timeout, 0.001), _LONGEST_REQUEST_SECONDS)

    def admin(self) -> AdminClient:
        with _explain_bad_settings():
            return AdminClient(self._settings_over({}))

    def consumer(self, group: str | None, log: RetryLog | None = None) -> Consumer:
        """A consumer that never joins its group, and never commits."""
        ours = {
            "group.id": group or "etlrelay",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
        }
        with _explain_bad_settings():
            return Consumer(self._settings_over(CONSUMER) | ours | self._logging(log, "fetch"))

    def producer(self, log: RetryLog | None = None) -> Producer:
        """A producer that gives up on a message after `outage` seconds."""
        patience = {"message.timeout.ms": min(int(self.outage * 1000) + 10, _LONGEST_DELIVERY_MS)}
        settings = self._settings_over(PRODUCER | patience) | self._logging(log, "msg,eos")
        # The user's settings may rule idempotence out, as `acks: 1` does.
        with suppress(KafkaException):
            return Producer({"enable.idempotence": True} | settings)
        with _explain_bad_settings():
            return Producer(settings)

    def metadata(self, client: AdminClient | Producer) -> ClusterMetadata:
        """The metadata of the topic, which need not exist."""
        try:
            return client.list_topics(self.topic, self.request_timeout)
        except KafkaException as error:
            raise self.failure(error.args[0], client) from error

    def leaders(self, client: AdminClient | Producer) -> dict[int, int]:
        """The broker that leads each partition, or -1; OSError if the topic is missing."""
        found = self.metadata(client).topics.get(self.topic)
        if found is None or not (found.error or found.partitions):
            raise self.failure(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
        if found.error is not None:
            raise self.failure(found.error)
        return {n: partition.leader for n, partition in sorted(found.partitions.items())}

    def failure(self, error: KafkaError, client: AdminClient | Producer | None = None) -> OSError:
        """The exception to raise for `error`: a TransientError if a retry may succeed."""
        if error.code() in NO_ANSWER:
            if client is not None:
                client.poll(0)  # Its error callback runs only during a poll.
            cause = f" ({self.trouble.str()})" if self.trouble else ""
            message = f"no broker in {self.variable} answered within {self.timeout:g} s{cause}"
            return TransientError(message)
        if error.code() in NO_TOPIC:
            return TransientError(f"the brokers in {self.variable} have no such topic; create it")
        self.note(error)
        kind = TransientError if error.code() in TRANSIENT else OSError
        return kind(f"the brokers in {self.variable} say: {error.str()}")

    def note(self, error: KafkaError) -> None:
        """Remember `error` as the likely cause, in case the failure lasts."""
        logger.debug("The client reports: %s", error.str())
        if self.trouble is None or error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.trouble = error

    def _settings_over(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        return {**COMMON, **defaults, **self.settings, "error_cb": self.note}

    def _logging(self, log: RetryLog | None, contexts: str) -> dict[str, Any]:
        if log is None or self.settings.keys() & {"debug", "log_level"}:
            return {}  # A user who asks for the log gets it.
        return {"debug": contexts, "log_level": 7, "logger": log}
