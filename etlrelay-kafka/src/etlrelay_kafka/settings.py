"""The settings of librdkafka: our defaults, and checking and adapting the user's."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaException, Producer

COMMON = {"allow.auto.create.topics": False, "log_level": 0, "client.id": "etlrelay"}
CONSUMER = {
    "isolation.level": "read_committed",
    # By default a client whose queue is full stops fetching for a whole second.
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    "queued.max.messages.kbytes": 16_384,
    # Some brokers of other makes send more than they are asked for.
    "receive.message.max.bytes": 300_000_000,
}
PRODUCER = {
    "partitioner": "murmur2_random",
    # This keeps the order across retries, even where idempotence is turned off.
    "max.in.flight.requests.per.connection": 1,
    "acks": "all",
    "queue.buffering.max.kbytes": 32_768,
    "delivery.report.only.error": True,
}
_MEMBERSHIP = {
    "group.protocol",
    "group.protocol.type",
    "group.remote.assignor",
    "heartbeat.interval.ms",
    "max.poll.interval.ms",
    "partition.assignment.strategy",
    "session.timeout.ms",
}
"""Dropped: no client joins a group, and librdkafka refuses some combinations of these."""
_PATH = re.compile(r"(ssl|https)\..+\.location|sasl\.kerberos\.keytab|sasl\..+\.file")
_NO_SUCH_SETTING = "etlrelay.stop.here"


def refusal_of(key: str, value: object) -> str | None:
    """Why librdkafka refuses a setting, or None. With no value, only the name is checked."""
    try:
        # Settings are applied in order, so the invalid second one stops a client being made.
        Producer({key: "" if value is None else value, _NO_SUCH_SETTING: ""})
    except KafkaException as error:
        said = str(error.args[0].str())
        if _NO_SUCH_SETTING not in said and (value is not None or "No such" in said):
            return said
    except (TypeError, ValueError) as error:
        return str(error)
    return None


def for_clients(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The user's settings that apply, with relative paths starting in `folder`."""
    return {
        key: _resolve_path(str(value), folder) if value and _PATH.fullmatch(key) else value
        for key, value in settings.items()
        if key not in _MEMBERSHIP
    }


def _resolve_path(path: str, folder: Path) -> str:
    # Anything else is left to librdkafka: `probe`, or a file in the working directory.
    return str((folder / path).absolute()) if (folder / path).exists() else path
