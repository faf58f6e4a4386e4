"""Which errors are worth another try, and for how long."""

import re
import time
from collections.abc import Callable
from typing import TypeVar

from confluent_kafka import KafkaError

T = TypeVar("T")

NO_ANSWER = {
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._DESTROY_BROKER,
    KafkaError._RESOLVE,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
}
NO_TOPIC = {KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC}
TRANSIENT = {
    *NO_ANSWER,
    *NO_TOPIC,  # A broker may not yet have heard of it.
    KafkaError._NOENT,  # "No leaders found", just after a broker has hung up.
    KafkaError._UNKNOWN_BROKER,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._WAIT_COORD,
    KafkaError.BROKER_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.FETCH_SESSION_ID_NOT_FOUND,
    KafkaError.INVALID_FETCH_SESSION_EPOCH,
    KafkaError.KAFKA_STORAGE_ERROR,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.LISTENER_NOT_FOUND,
    KafkaError.NETWORK_EXCEPTION,
    KafkaError.NOT_CONTROLLER,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_ENOUGH_REPLICAS,
    KafkaError.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.REPLICA_NOT_AVAILABLE,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.THROTTLING_QUOTA_EXCEEDED,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.UNKNOWN_TOPIC_ID,
}
"""`KafkaError.retriable` is only set for transactions. Listing the permanent errors instead is
unsafe: after some, such as a batch that cannot be decompressed, the client skips the batch."""


class TransientError(OSError):
    """The same request may succeed later."""


def retrying(ask: Callable[[], T], seconds: float) -> T:
    """Call `ask`, retrying transient errors for up to `seconds`."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while True:
        try:
            return ask()
        except TransientError:
            if (left := deadline - time.monotonic()) <= 0:
                raise
        time.sleep(min(pause, left))
        pause = min(pause * 2, 0.5)


class Outage:
    """As `retrying`, for a caller that has other things to do between the tries."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._since: float | None = None

    def attempt(self, ask: Callable[[], object]) -> bool:
        """Whether `ask` succeeded; OSError if it has kept failing for too long."""
        started = time.monotonic()
        try:
            ask()
        except TransientError as error:
            self._since = self._since or started
            if time.monotonic() - self._since > self._seconds:
                raise OSError(f"after {self._seconds:g} s of trying: {error}") from error
            return False
        self._since = None
        return True


class RetryLog:
    """A client's `logger`. An error that librdkafka retries by itself shows only in its log."""

    _ERROR = re.compile(
        r"(?:backoff for \d+ms|encountered error|acquire PID.*): (Broker: (?!No more)[^(]+)"
    )

    def __init__(self) -> None:
        self.cause: str | None = None

    def log(self, _level: int, _template: str, *parts: object) -> None:
        """Keep the last retried error, and drop every other line."""
        if found := self._ERROR.search(str(parts[-1])):
            self.cause = found[1].strip()
