"""The options of the source and the sink `kafka`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal, Self

import pyarrow as pa
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from etlrelay.diagnostics import Problem
from etlrelay.plugins import (
    Component,
    Context,
    Extent,
    OptionsError,
    PluginError,
    Text,
    Traits,
    VariableName,
    context_of,
    microseconds,
    single_value,
)
from etlrelay_kafka.cluster import Cluster
from etlrelay_kafka.decoding import METADATA, Decoder, Tombstones
from etlrelay_kafka.encoding import Encoder, JsonEncoder, RawEncoder, RegisteredEncoder
from etlrelay_kafka.envelopes import Envelope
from etlrelay_kafka.offsets import Start
from etlrelay_kafka.registry import Registry
from etlrelay_kafka.resolving import RegisteredValues
from etlrelay_kafka.scan import TopicScan
from etlrelay_kafka.settings import for_clients, refusal_of
from etlrelay_kafka.sink import TopicSink
from etlrelay_kafka.values import VALUE, JsonValues, RawValues, Values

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


def _start(given: object) -> Start:
    if given == "earliest" or given == "latest":
        return given
    with suppress(ValueError):
        if (time := datetime.fromisoformat(str(given))).tzinfo:
            return time
    raise ValueError("must be earliest, latest, or a time with its zone, such as 2026-01-02T03:00Z")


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

    format: Literal["json", "avro", "raw"] = "json"
    """What a message's value is. `raw` leaves it as bytes."""
    schema_registry_env: VariableName | None = None
    """The variable that holds the schema registry's URL. `avro` needs one; `json` may have one."""
    subject: Text | None = None
    """The registry's subject for the topic's values; by default `TOPIC-value`."""

    @model_validator(mode="after")
    def _check_format(self, info: ValidationInfo) -> Self:
        if self.format == "avro":
            try:
                context_of(info).plugins.format(self.format)
            except PluginError as error:
                raise OptionsError([Problem(("format",), str(error), error.code)]) from error
        has_registry = self.schema_registry_env is not None
        if not has_registry and (self.format == "avro" or self.subject):
            option = "subject" if self.subject else "format"
            raise OptionsError([Problem((option,), "needs schema_registry_env")])
        if has_registry and self.format == "raw":
            raise OptionsError([Problem(("schema_registry_env",), "has no use with format: raw")])
        return self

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

    def _registry(self, context: Context, cluster: Cluster) -> Registry | None:
        if (name := self.schema_registry_env) is None:
            return None
        if not (url := context.getenv(name)):
            raise ValueError(f"the variable {name} is not set")
        subject = self.subject or f"{self.topic}-value"
        return Registry(url, name, subject, cluster.request_timeout, cluster.outage)

    def _where(self) -> tuple[str, str]:
        return f"topic {self.topic}", f"topic {self.topic} at ${self.brokers_env}"


class KafkaSource(_Topic):
    """Reads a topic of JSON objects, Avro records or bytes. In a flow, it never ends."""

    group: Text | None = None
    """The consumer group to which each checkpoint's offsets are committed, for lag monitors."""
    start: Annotated[Any, BeforeValidator(_start, json_schema_input_type=str)] = "earliest"
    """Where the first run begins: `earliest`, `latest`, or a time such as `2026-01-02T03:00Z`."""
    tombstones: Tombstones = "reject"
    """What a message with no value becomes: a bad row, nothing, or a row of nulls.
    With `format: raw` the default is `keep`."""
    on_gap: Literal["stop", "skip"] = "stop"
    """When retention has removed unread messages: fail, or warn and go on after them."""

    def traits(self, context: Context) -> Traits:
        label, destination = self._where()
        return Traits(label, Extent.ENDLESS, METADATA, destination)

    def describe_position(self, position: Any) -> str:
        return ", ".join(f"partition {n} at {offset}" for n, offset in position["offsets"].items())

    def build(self, context: Context) -> TopicScan:
        cluster = self._cluster(context)
        keeps = self.format == "raw" and "tombstones" not in self.model_fields_set
        decoder = Decoder(self._values(context, cluster), "keep" if keeps else self.tombstones)
        skip_gaps = self.on_gap == "skip"
        return TopicScan(cluster, self.group, decoder, start=self.start, skip_gaps=skip_gaps)

    def _values(self, context: Context, cluster: Cluster) -> Values:
        registry = self._registry(context, cluster)
        if self.format == "avro" and registry is not None:
            return RegisteredValues(registry, _format(context, self.format))
        if self.format == "raw":
            return RawValues()
        return JsonValues(_format(context, "jsonl").reader(), framed=registry is not None)


class KafkaSink(_Topic):
    """Sends each row to a topic as a message, at least once."""

    key: Text | None = None
    """The column that is the message's key. It chooses the partition as Java's producer would."""
    delete_when: Text | None = None
    """A bool column, not itself sent. Where it is true, the message is a tombstone."""
    value: Text | None = None
    """With `format: raw`: the column that is the message's value; by default `value`."""
    headers: Text | None = None
    """A column, not itself sent, of headers: a record, a map, or a list of `{key, value}`."""
    timestamp: Text | None = None
    """The column that dates the message, to the millisecond; by default the time of sending."""
    partition: Text | None = None
    """The column that has the number of the message's partition, in place of the key's choice."""

    def traits(self, context: Context) -> Traits:
        """Sent messages cannot be rolled back."""
        if self.delete_when and not self.key:
            raise OptionsError([Problem(("delete_when",), "a tombstone needs a key")])
        if self.value and self.format != "raw":
            raise OptionsError([Problem(("value",), "needs format: raw")])
        for key in _ACKS & self.config.keys():
            if str(self.config[key]) == "0":
                raise OptionsError([Problem(("config", key), "with 0, messages could be lost")])
        label, destination = self._where()
        guarantee = "sent once every output is checked, before the others commit: may repeat"
        return Traits(label, destination=destination, guarantee=guarantee)

    def offline_refusals(self, schema: pa.Schema) -> list[str]:
        return list(self._envelope.refusals(schema))

    def build(self, context: Context) -> TopicSink:
        cluster = self._cluster(context)
        for key in _ACKS & self.config_env.keys():
            if cluster.settings[key].strip() == "0":
                raise ValueError(f"{key} is off, so messages could be lost")
        return TopicSink(cluster, self._envelope, self._encoder(context, cluster))

    @property
    def _envelope(self) -> Envelope:
        value = (self.value or VALUE) if self.format == "raw" else None
        about = self.headers, self.timestamp, self.partition
        return Envelope(self.key, self.delete_when, value, *about)

    def _encoder(self, context: Context, cluster: Cluster) -> Encoder:
        registry = self._registry(context, cluster)
        if self.format == "avro" and registry is not None:
            return RegisteredEncoder(registry, _format(context, self.format))
        return RawEncoder(self.value or VALUE) if self.format == "raw" else JsonEncoder(registry)


def _format(context: Context, name: str) -> Any:
    return context.plugins.format(name).parse({}, context)
