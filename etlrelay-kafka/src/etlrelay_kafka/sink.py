"""The sink `kafka`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from etlrelay.columns import as_array, null_where
from etlrelay.plugins import Batch, Violation, WriterError
from etlrelay.types import is_binary, is_text, value_type
from etlrelay_arrow.jsontext import encode, encode_rows
from etlrelay_kafka.cluster import Cluster
from etlrelay_kafka.faults import RetryLog, retrying
from etlrelay_kafka.finite import not_finite

_LARGEST_MESSAGE = 1_000_000
"""librdkafka's default for `message.max.bytes`."""
_FRAMING = 100
_ROWS_AT_A_TIME = 16_384
_NO_IDEMPOTENCE = {KafkaError.CLUSTER_AUTHORIZATION_FAILED, KafkaError._UNSUPPORTED_FEATURE}


@dataclass
class TopicSink:
    """Returns from `write` only when the brokers have confirmed every message."""

    cluster: Cluster
    key: str | None
    delete_when: str | None

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """Any columns are accepted. Raises OSError if the topic cannot be reached."""
        with self._producer() as producer:
            retrying(partial(self.cluster.leaders, producer), self.cluster.timeout)
        return ()

    def screen(self, table: pa.Table) -> Sequence[Violation]:
        """The rows that are too large, or hold a number that JSON cannot."""
        keys, values = self._messages(table, strict=False)
        most = int(self.cluster.settings.get("message.max.bytes", _LARGEST_MESSAGE))
        sizes = pc.add(*(pc.binary_length(part).fill_null(0) for part in (keys, values)))
        message = f"its message would be larger than message.max.bytes, which is {most:,}"
        violations = [Violation(pc.greater(sizes, most - _FRAMING), "max_length", message)]
        for name, column in zip(table.column_names, table.columns, strict=True):
            if (unfit := not_finite(as_array(column))) is not None:
                nested = pa.types.is_nested(column.type)
                what = "holds NaN or infinity, which is" if nested else "is"
                message = f"{name} {what} no JSON number"
                violations.append(Violation(unfit, "type", message, name, (name,)))
        if self.key and self.delete_when:
            keyless = pc.and_(values.is_null(), keys.is_null())
            violations.append(Violation(keyless, "required", "a tombstone needs a key", self.key))
        return violations

    def write(self, batches: Iterable[Batch]) -> None:
        """WriterError if a message is not delivered. Those before it may have been."""
        tables = (
            batch.table.slice(start, _ROWS_AT_A_TIME)
            for batch in batches
            for start in range(0, batch.table.num_rows, _ROWS_AT_A_TIME)
        )
        if (first := next(tables, None)) is None:
            return
        log, cluster = RetryLog(), self.cluster
        with self._producer(log) as producer:
            retrying(partial(cluster.leaders, producer), cluster.outage)
            try:
                # A second reply makes the client ask for its producer id now, not in half a second.
                with suppress(OSError):
                    cluster.metadata(producer)
                self._send(producer, chain([first], tables))
            except KafkaException as error:
                raise WriterError(self._delivery_error(error.args[0], log)) from error

    def _send(self, producer: Producer, tables: Iterable[pa.Table]) -> None:
        """Every wait ends, since each message is delivered or fails within `message.timeout.ms`."""
        faults: list[KafkaError] = []

        def delivered(error: KafkaError | None, _: Message) -> None:
            faults.extend([error] if error and not faults else ())

        for table in tables:
            keys, values = (message.to_pylist() for message in self._messages(table, strict=True))
            for key, value in zip(keys, values, strict=True):
                while not faults:
                    try:
                        producer.produce(self.cluster.topic, value, key, on_delivery=delivered)
                        break
                    except BufferError:
                        producer.poll(0.05)
            producer.poll(0)
            if faults:
                break
        while not faults and producer.flush(0.1):
            pass
        if faults:
            raise KafkaException(faults[0])

    def _delivery_error(self, error: KafkaError, log: RetryLog) -> str:
        text = f"the brokers in {self.cluster.variable} did not take a message: {error.str()}"
        cause = log.cause or (self.cluster.trouble and self.cluster.trouble.str())
        if error.code() == KafkaError._MSG_TIMED_OUT and cause:
            return f"{text} ({cause})"
        if error.code() in _NO_IDEMPOTENCE:
            return f"{text}; if they allow no idempotence, set enable.idempotence: false in config"
        return text

    @contextmanager
    def _producer(self, log: RetryLog | None = None) -> Iterator[Producer]:
        producer = self.cluster.producer(log)
        try:
            yield producer
        finally:
            producer.purge()  # Or closing would wait for what could not be sent.
            with suppress(KafkaException):  # It would repeat a fatal error, in place of ours.
                producer.close()

    def _messages(self, table: pa.Table, *, strict: bool) -> tuple[pa.Array, pa.Array]:
        keys = _as_key(as_array(table[self.key])) if self.key else pa.nulls(len(table), pa.binary())
        sent = table.drop_columns([self.delete_when]) if self.delete_when else table
        values = encode_rows(sent, strict=strict).cast(pa.binary())
        if self.delete_when:
            values = null_where(values, as_array(table[self.delete_when]).cast(pa.bool_()))
        return keys, values


def _as_key(values: pa.Array) -> pa.Array:
    """Text and bytes as they are, and anything else as in the message, without quotes."""
    values = values.cast(value_type(values.type))
    if not (is_text(values.type) or is_binary(values.type)):
        values = pc.utf8_trim(encode(values, strict=False), '"')
    return values.cast(pa.binary())
