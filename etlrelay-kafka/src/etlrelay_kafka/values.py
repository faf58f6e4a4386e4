"""Reading the values of messages, as JSON or as they are."""

from dataclasses import dataclass, replace
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.contracts import Contract, Field
from etlrelay.plugins import Chunk, DecodesMessages, Violation
from etlrelay_kafka.registry import is_framed, unframed

VALUE = "value"
_EMPTY = pa.scalar(b"{}", pa.binary())


class Values(DecodesMessages, Protocol):
    """A topic's format. A tombstone is a row of nulls."""

    def declared(self) -> Contract | None:
        """The columns for a run with no contract, if they are known before any message."""


@dataclass(frozen=True)
class JsonValues:
    """With `framed`, a message may start with a registry's frame, which says nothing of use."""

    reader: DecodesMessages
    framed: bool

    def declared(self) -> None:
        return None

    def messages(self, values: pa.Array, contract: Contract | None) -> Chunk:
        if not (frames := is_framed(values)).true_count:
            return self.reader.messages(values.fill_null(_EMPTY), contract)
        bare = pc.if_else(frames, unframed(values) if self.framed else _EMPTY, values)
        chunk = self.reader.messages(bare.fill_null(_EMPTY), contract)
        fix = "set schema_registry_env, and if it is Avro, format: avro"
        fault = Violation(frames, "malformed", f"the message has a registry's frame; {fix}")
        return chunk if self.framed else replace(chunk, violations=[fault, *chunk.violations])


class RawValues:
    """The one column `value` has the bytes."""

    def declared(self) -> Contract:
        return Contract("", (Field.of(VALUE, pa.binary()),))

    def messages(self, values: pa.Array, contract: Contract | None) -> Chunk:
        return Chunk(pa.table({VALUE: values}))
