"""The sink `kafka`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from etlrelay.columns import as_array, null_where
from etlrelay.plugins import Batch, Violation, WriterError
from etlrelay.types import is_binary, is_text, value_type
from etlrelay_arrow.jsontext import encode, encode_rows
from etlrelay_kafka.cluster import Cluster

_LARGEST_MESSAGE = 1_000_000
"""librdkafka's default for `message.max.bytes`."""
_FRAMING = 100
_ROWS_AT_A_TIME = 16_384


@dataclass
class TopicSink:
    """Returns from `write` only when the brokers have confirmed every message."""

    cluster: Cluster
    key: str | None
    delete_when: str | None

    def refusals(self, schema: pa.Schema) -> Sequence[str]:
        """None; but OSError if the topic cannot be reached."""
        with self._producer() as producer:
            self.cluster.partitions(producer)
        return ()

    def screen(self, table: pa.Table) -> Sequence[Violation]:
        """The rows that are too large, or hold a number that JSON cannot."""
        keys, values = self._messages(table, strict=False)
        most = int(self.cluster.settings.get("message.max.bytes", _LARGEST_MESSAGE))
        sizes = pc.add(*(pc.binary_length(one).fill_null(0) for one in (keys, values)))
        message = f"its message would be larger than message.max.bytes, which is {most:,}"
        violations = [Violation(pc.greater(sizes, most - _FRAMING), "max_length", message)]
        for name in (one.name for one in table.schema if pa.types.is_floating(one.type)):
            unfit = pc.invert(pc.is_finite(as_array(table[name]))).fill_null(False)
            violations.append(Violation(unfit, "type", f"{name} is no JSON number", name, (name,)))
        if self.key and self.delete_when:
            keyless = pc.and_(values.is_null(), keys.is_null())
            violations.append(Violation(keyless, "required", "a tombstone needs a key", self.key))
        return violations

    def write(self, batches: Iterable[Batch]) -> None:
        """WriterError if a message is not delivered. Those before it may have been."""
        tables = (
            one.table.slice(start, _ROWS_AT_A_TIME)
            for one in batches
            for start in range(0, one.table.num_rows, _ROWS_AT_A_TIME)
        )
        if (first := next(tables, None)) is None:
            return
        faults: list[KafkaError] = []

        def delivered(error: KafkaError | None, _: Message) -> None:
            faults.extend([error] if error and not faults else ())

        with self._producer() as producer:
            self.cluster.partitions(producer)
            for table in chain([first], tables):
                keys, values = (one.to_pylist() for one in self._messages(table, strict=True))
                for key, value in zip(keys, values, strict=True):
                    while not faults:
                        try:
                            producer.produce(self.cluster.topic, value, key, on_delivery=delivered)
                            break
                        except BufferError:
                            producer.poll(0.05)
                        except KafkaException as error:
                            faults.append(error.args[0])
            while not faults and producer.flush(0.1):
                pass
            if faults:
                brokers = f"the brokers in {self.cluster.variable}"
                raise WriterError(f"{brokers} did not take a message: {faults[0].str()}")

    @contextmanager
    def _producer(self) -> Iterator[Producer]:
        producer = self.cluster.producer()
        try:
            yield producer
        finally:
            producer.purge()  # Or closing would wait for what could not be sent.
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
