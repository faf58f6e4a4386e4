"""The sink `kafka`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from etlrelay.columns import empty_table
from etlrelay.plugins import Batch, Violation, WriterError
from etlrelay_kafka.cluster import Cluster
from etlrelay_kafka.encoding import Encoded, Encoder
from etlrelay_kafka.envelopes import Envelope
from etlrelay_kafka.faults import RetryLog, retrying

_LARGEST_MESSAGE = 1_000_000
"""librdkafka's default for `message.max.bytes`."""
_FRAMING = 100
_ROWS_AT_A_TIME = 16_384
_ANY_PARTITION, _NOW = -1, 0
_NO_IDEMPOTENCE = {KafkaError.CLUSTER_AUTHORIZATION_FAILED, KafkaError._UNSUPPORTED_FEATURE}


@dataclass
class TopicSink:
    """Returns from `write` only when the brokers have confirmed every message."""

    cluster: Cluster
    envelope: Envelope
    encoder: Encoder

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """Raises OSError if the topic or the registry cannot be reached."""
        self._count_partitions()
        if found := list(self.envelope.refusals(schema)):
            return found
        try:
            self._values(empty_table(schema), to_send=False)
        except ValueError as error:
            return [str(error)]
        return ()

    def screen(self, table: pa.Table) -> Sequence[Violation]:
        """The rows that are too large, or that the format or the envelope cannot hold."""
        values, violations = self._values(table, to_send=False)
        most = int(self.cluster.settings.get("message.max.bytes", _LARGEST_MESSAGE))
        sizes = pc.add(pc.binary_length(values).fill_null(0), self.envelope.sizes(table))
        message = f"its message would be larger than message.max.bytes, which is {most:,}"
        large = Violation(pc.greater(sizes, most - _FRAMING), "max_length", message)
        return [large, *violations, *self.envelope.violations(table, lambda: self._partitions)]

    @cached_property
    def _partitions(self) -> int:
        return self._count_partitions()

    def _count_partitions(self) -> int:
        with self._producer() as producer:
            return len(retrying(partial(self.cluster.leaders, producer), self.cluster.timeout))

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
            for message in self._messages(table):
                while not faults:
                    try:
                        producer.produce(self.cluster.topic, **message, on_delivery=delivered)
                        break
                    except BufferError:
                        producer.poll(0.05)
                    except KafkaException:
                        producer.poll(0)  # This raises the cause of a mere "Fatal error".
                        raise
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

    def _messages(self, table: pa.Table) -> Iterator[dict[str, Any]]:
        """The arguments of `produce` for each row."""
        envelope, (values, violations) = self.envelope, self._values(table, to_send=True)
        for violation in (one for one in violations if one.rows.true_count):
            raise WriterError(violation.message)  # Version 1 screens no rows.
        parts = {"value": values.to_pylist(), "key": envelope.keys(table).to_pylist()}
        if envelope.partition:
            parts["partition"] = envelope.partitions(table).fill_null(_ANY_PARTITION).to_pylist()
        if envelope.timestamp:
            parts["timestamp"] = envelope.times(table).fill_null(_NOW).to_pylist()
        if envelope.headers:
            lists = envelope.headers_of(table).to_pylist()
            parts["headers"] = [[(h["key"], h["value"]) for h in one or ()] for one in lists]
        return (dict(zip(parts, row, strict=True)) for row in zip(*parts.values(), strict=True))

    def _values(self, table: pa.Table, *, to_send: bool) -> Encoded:
        """A tombstone has none, so its other columns do not matter."""
        living, body = self.envelope.living(table), self.envelope.body(table)
        if not living.false_count:
            return self.encoder.encode(body, to_send=to_send)
        values, violations = self.encoder.encode(body.filter(living), to_send=to_send)
        spread = [replace(v, rows=pc.replace_with_mask(living, living, v.rows)) for v in violations]
        return pc.replace_with_mask(pa.nulls(len(living), pa.binary()), living, values), spread
