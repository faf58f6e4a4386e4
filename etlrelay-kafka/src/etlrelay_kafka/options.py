"""The options of the source and the sink `kafka`."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from etlrelay.diagnostics import Problem, no_such
from etlrelay.plugins import (
    Component,
    Context,
    Extent,
    OptionsError,
    Text,
    Traits,
    VariableName,
    microseconds,
    single_value,
)
from etlrelay.types import type_name
from etlrelay_kafka.cluster import Cluster
from etlrelay_kafka.decoding import METADATA, Decoder, Tombstones
from etlrelay_kafka.scan import TopicScan
from etlrelay_kafka.settings import for_clients, refusal_of
from etlrelay_kafka.sink import TopicSink

_RESERVED = {
    **dict.fromkeys(("bootstrap.servers", "metadata.broker.list"), "use brokers_env"),
    "group.id": "use group",
    "auto.offset.reset": "use start",
    **dict.fromkeys(
        ("enable.auto.commit", "enable.partition.eof", "transactional.id"),
        "the delivery guarantees depend on it",
    ),
}
_ACKS = {f"{scope}{key}" for scope in ("", "topic.") for key in ("acks", "request.required.acks")}
_SECRET = re.compile(r"password|secret|passphrase|key\.pem|jaas|oauthbearer\.config")


def _topic(name: str) -> str:
    if not re.fullmatch(r"([A-Za-z0-9._-]|\$\{\w+\}){1,249}", name):
        raise ValueError("a topic's name is made of letters, digits, ., _ and -")
    return name


class _Topic(Component):
    brokers_env: VariableName
    """The environment variable that holds the brokers, as `host:port,host:port`."""
    topic: Annotated[str, AfterValidator(_topic)]
    """The topic, which has to exist."""
    config: Mapping[str, Annotated[Any, AfterValidator(single_value)]] = {}
    """Settings of librdkafka, such as `security.protocol: SASL_SSL`."""
    config_env: Mapping[str, VariableName] = {}
    """Settings of librdkafka, each read from a variable, as in `sasl.password: KAFKA_KEY`."""
    timeout: Annotated[
        int, BeforeValidator(microseconds, json_schema_input_type=str), Field(gt=0)
    ] = Field(default="5s", validate_default=True)
    """How long to wait for an answer. An outage during a run may last 12 times as long."""

    @field_validator("config", "config_env")
    @classmethod
    def _allowed(cls, settings: Mapping[str, Any], info: Any) -> Mapping[str, Any]:
        def problems() -> Iterator[Problem]:
            for key, value in settings.items():
                in_file = info.field_name == "config"
                if key in _RESERVED:
                    yield Problem((key,), f"is set by ETLRelay: {_RESERVED[key]}", in_key=True)
                elif in_file and _SECRET.search(key):
                    yield Problem((key,), "is a secret; name it under config_env", in_key=True)
                elif refusal := refusal_of(key, value if in_file else None):
                    yield Problem((key,), refusal, in_key=True)

        if found := list(problems()):
            raise OptionsError(found)
        return settings

    def lineage_name(self, context: Context) -> tuple[str, str]:
        """The first broker, and the topic."""
        first = (context.getenv(self.brokers_env) or "").split(",")[0]
        return f"kafka://{first.rpartition('@')[2].rpartition('://')[2].strip()}", self.topic

    def _cluster(self, context: Context) -> Cluster:
        names = {"bootstrap.servers": self.brokers_env, **self.config_env}
        values = {key: context.getenv(name) or "" for key, name in names.items()}
        for key in (key for key, value in values.items() if not value.strip()):
            raise ValueError(f"the variable {names[key]} is not set")
        settings = for_clients({**self.config, **values}, context.folder)
        return Cluster(settings, self.brokers_env, self.topic, self.timeout / 1e6)

    def _where(self) -> tuple[str, str]:
        return f"topic {self.topic}", f"topic {self.topic} at ${self.brokers_env}"


class KafkaSource(_Topic):
    """Reads a topic whose messages are JSON objects. In a flow, it never ends."""

    group: Text | None = None
    """The consumer group to which each checkpoint's offsets are committed, for lag monitors."""
    start: Literal["earliest", "latest"] = "earliest"
    """Where the first run begins."""
    tombstones: Tombstones = "reject"
    """What a message with no value becomes: a bad row, nothing, or a row of nulls."""
    on_gap: Literal["stop", "skip"] = "stop"
    """When retention has removed unread messages: fail, or warn and go on after them."""

    def traits(self, context: Context) -> Traits:
        label, destination = self._where()
        return Traits(label, Extent.ENDLESS, METADATA, destination)

    def describe_position(self, position: Any) -> str:
        return ", ".join(f"partition {n} at {offset}" for n, offset in position["offsets"].items())

    def build(self, context: Context) -> TopicScan:
        json_lines: Any = context.plugins.format("jsonl").parse({}, context)
        decoder = Decoder(json_lines.reader(), self.tombstones)
        cluster = self._cluster(context)
        latest, skip_gaps = self.start == "latest", self.on_gap == "skip"
        return TopicScan(cluster, self.group, decoder, latest=latest, skip_gaps=skip_gaps)


class KafkaSink(_Topic):
    """Sends each row to a topic as a JSON object, at least once."""

    key: Text | None = None
    """The column that is the message's key. It chooses the partition as Java's producer would."""
    delete_when: Text | None = None
    """A bool column, not itself sent. Where it is true, the message is a tombstone."""

    def traits(self, context: Context) -> Traits:
        """Sent messages cannot be rolled back."""
        if self.delete_when and not self.key:
            raise OptionsError([Problem(("delete_when",), "a tombstone needs a key")])
        for key in _ACKS & self.config.keys():
            if str(self.config[key]) == "0":
                raise OptionsError([Problem(("config", key), "with 0, messages could be lost")])
        label, destination = self._where()
        guarantee = "sent once every output is checked, before the others commit: may repeat"
        return Traits(label, destination=destination, guarantee=guarantee)

    def offline_refusals(self, schema: pa.Schema) -> list[str]:
        named = {"key": self.key, "delete_when": self.delete_when}
        found = [
            f"{option}: {no_such('column', name, schema.names, 'no')}"
            for option, name in named.items()
            if name and name not in schema.names
        ]
        if self.delete_when and not found:
            dtype = schema.field(self.delete_when).type
            if dtype not in (pa.bool_(), pa.null()):
                found.append(f"delete_when: the column is {type_name(dtype)}, not bool")
        return found

    def build(self, context: Context) -> TopicSink:
        cluster = self._cluster(context)
        for key in _ACKS & self.config_env.keys():
            if cluster.settings[key].strip() == "0":
                raise ValueError(f"{key} is off, so messages could be lost")
        return TopicSink(cluster, self.key, self.delete_when)
