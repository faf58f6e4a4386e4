"""Messages as rows."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import TIMESTAMP_NOT_AVAILABLE, Message

from etlrelay.contracts import Contract, Field
from etlrelay.diagnostics import quoted
from etlrelay.plugins import Chunk, Mark, ReadRequest, Violation
from etlrelay_arrow.contracts import conform
from etlrelay_kafka.envelopes import HEADERS
from etlrelay_kafka.values import RawValues, Values

Tombstones = Literal["reject", "skip", "keep"]

METADATA = {
    "key": pa.string(),
    "partition": pa.int64(),
    "offset": pa.int64(),
    "timestamp": pa.timestamp("us", "UTC"),
    "raw": pa.string(),
    "tombstone": pa.bool_(),
    "key_bytes": pa.binary(),
    "raw_bytes": pa.binary(),
    "headers": HEADERS,
}
_NO_FIELDS = Contract("", ())
_LATEST_MS = (2**63 - 1) // 1000


@dataclass(frozen=True)
class Fetched:
    """Some messages of one partition."""

    partition: int
    messages: Sequence[Message]
    values: pa.Array

    @classmethod
    def of(cls, partition: int, messages: Sequence[Message]) -> "Fetched":
        """Extract the values now. Other columns are built on demand."""
        return cls(partition, messages, pa.array(list(map(Message.value, messages)), pa.binary()))

    def column(self, fact: str) -> pa.Array:
        """The column named `fact`: one of `METADATA`, or `position`."""
        if fact in ("key", "raw"):
            return _as_text(self.column(f"{fact}_bytes"))
        if fact in ("raw_bytes", "tombstone"):
            return self.values if fact == "raw_bytes" else self.values.is_null()
        if fact == "position":
            start, offsets = f"partition {self.partition}, offset", self.column("offset")
            return pc.binary_join_element_wise(start, offsets.cast(pa.string()), " ")
        values: Iterable[Any] = [self.partition] * len(self.messages)
        if fact == "timestamp":
            times = self._times()
            values = (None if ms is None or abs(ms) > _LATEST_MS else ms * 1000 for ms in times)
        elif fact == "headers":
            values = (message.headers() or [] for message in self.messages)
        elif fact != "partition":
            values = map(Message.offset if fact == "offset" else Message.key, self.messages)
        return pa.array(list(values), METADATA[fact])

    def out_of_range_times(self) -> pa.Array:
        """True for each message whose time is out of a timestamp's range."""
        return pa.array([abs(ms or 0) > _LATEST_MS for ms in self._times()], pa.bool_())

    def _times(self) -> Iterator[int | None]:
        # A producer that has no time to give sends -1.
        for kind, ms in map(Message.timestamp, self.messages):
            yield None if kind == TIMESTAMP_NOT_AVAILABLE or ms == -1 else ms


def _as_text(values: pa.Array) -> pa.Array:
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid:
        decode = partial(bytes.decode, errors="backslashreplace")
        return pa.array([v if v is None else decode(v) for v in values.to_pylist()], pa.string())


@dataclass
class Decoder:
    """Decodes a batch at a time with `reader`."""

    reader: Values
    tombstones: Tombstones
    timed: bool = False
    """Whether the rows get their message's timestamp. Only then is its range checked."""

    def for_request(self, request: ReadRequest) -> "Decoding":
        """The decoding for one scan: by its contract, by what is declared, or by inference."""
        decoder = replace(self, timed="timestamp" in request.metadata)
        archives = request.metadata & {"raw", "raw_bytes"} and not isinstance(
            self.reader, RawValues
        )
        contract = request.contract or (_NO_FIELDS if archives else self.reader.declared())
        if contract is not None:
            return Decoding(decoder, contract)
        return _Inferring(decoder, (request.position or {}).get("columns"))

    def finish(self, chunk: Chunk, fetched: Fetched) -> Chunk:
        """Add the rows' origin, and apply the `tombstones` option."""
        origin = {fact: partial(fetched.column, fact) for fact in (*METADATA, "position")}
        chunk, absent = replace(chunk, origin=origin), fetched.values.is_null()
        if self.timed and (absurd := fetched.out_of_range_times()).true_count:
            violation = Violation(absurd, "type", "the message's timestamp is out of range")
            chunk = replace(chunk, violations=[*chunk.violations, violation])
        if not absent.true_count:
            return chunk
        if self.tombstones == "reject":
            message = "the message is a tombstone; to take such messages, set tombstones"
            violation = Violation(absent, "tombstone", message)
            return replace(chunk, violations=[violation, *chunk.violations])
        if self.tombstones == "keep":
            return replace(chunk, absent=absent)
        return chunk.only(pc.invert(absent))


class Decoding:
    """Decodes the fields of `contract`. If it has none, the messages are not parsed."""

    knows_columns = True

    def __init__(self, decoder: Decoder, contract: Contract) -> None:
        self._decoder, self._contract = decoder, contract

    def chunks(self, fetched: Fetched, mark: Mark) -> Iterator[Chunk]:
        """Yield the chunks that are ready. Inference may hold some back."""
        if self._contract.fields:
            chunk = self._decoder.reader.messages(fetched.values, self._contract)
        else:
            chunk = Chunk(pa.table({"": fetched.values}).select([]))
        yield replace(self._decoder.finish(chunk, fetched), mark=mark)


class _Inferring(Decoding):
    """Infers the columns from the first messages with any field; the position stores them."""

    def __init__(self, decoder: Decoder, stored: str | None) -> None:
        super().__init__(decoder, _NO_FIELDS)
        self._waiting: list[tuple[Fetched, Mark]] = []
        self._set_columns(pa.ipc.read_schema(pa.py_buffer(b64decode(stored))) if stored else [])

    def chunks(self, fetched: Fetched, mark: Mark) -> Iterator[Chunk]:
        self._waiting += [(fetched, mark)] if self.knows_columns or fetched.messages else []
        if not self.knows_columns:
            self._set_columns(self._decoder.reader.messages(fetched.values, None).table.schema)
        if not self.knows_columns and sum(len(held.values) for held, _ in self._waiting) > 10_000:
            raise ValueError("its first messages have no fields to infer; give it a contract")
        while self.knows_columns and self._waiting:
            fetched, mark = self._waiting.pop(0)
            columns = {"columns": b64encode(self._contract.schema.serialize()).decode()}
            mark = replace(mark, position=mark.position and mark.position | columns)
            yield replace(self._decode(fetched), mark=mark)

    def _set_columns(self, fields: Iterable[pa.Field]) -> None:
        types = ((f.name, pa.json_() if f.type == pa.null() else f.type) for f in fields)
        self._contract = Contract("", tuple(Field.of(name, dtype) for name, dtype in types))
        self.knows_columns = bool(self._contract.fields)

    def _decode(self, fetched: Fetched) -> Chunk:
        """A message with a field that was not inferred is a bad row."""
        reader, values = self._decoder.reader, fetched.values
        found = reader.messages(values, None).table
        chunk = reader.messages(values, self._contract)
        table, violations = conform(chunk.table, self._contract, chunk.spelling, chunk.violations)
        for field in found.schema:
            name = field.name
            if name not in table.column_names or _has_new_field(field.type, table[name].type):
                message = f"{quoted(name)} is unlike the first messages; give the topic a contract"
                present = found[name].combine_chunks().is_valid()
                violations.append(Violation(present, "type", message))
        return self._decoder.finish(Chunk(table, violations, textual=True), fetched)


def _has_new_field(found: pa.DataType, known: pa.DataType) -> bool:
    """Whether `found` has a nested field that `known` lacks."""
    if pa.types.is_list(found) and pa.types.is_list(known):
        return _has_new_field(found.value_type, known.value_type)
    if not (pa.types.is_struct(found) and pa.types.is_struct(known)):
        return False
    types = {field.name: field.type for field in known}
    return any(f.name not in types or _has_new_field(f.type, types[f.name]) for f in found)
