"""An optional ability of formats: messages that are written with a schema from a registry."""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

import pyarrow as pa

from etlrelay.plugins import Chunk, Violation

__all__ = ["HasMessageSchemas", "MessageSchema"]


class MessageSchema(Protocol):
    """One version of a schema."""

    @property
    def columns(self) -> pa.Schema:
        """The columns that its messages decode to."""

    @property
    def aliases(self) -> Mapping[str, str]:
        """For each name that a column had in earlier versions, its name in this one."""

    def default(self, column: str) -> pa.Scalar | None:
        """The value of a column in messages that were written without it, if it has one."""

    def decode(self, values: pa.Array) -> Chunk:
        """One row for each binary value. One that does not decode has a violation."""

    def encode(self, rows: pa.Table) -> tuple[pa.Array, Sequence[Violation]]:
        """One binary value for each row, which is null if the row has a violation.

        Raises ValueError if no row with these columns could be encoded.
        """


@runtime_checkable
class HasMessageSchemas(Protocol):
    """A `Format` that a topic can have. A schema is given as its text."""

    @property
    def schema_type(self) -> str:
        """The registry's name for this kind of schema, such as `AVRO`."""

    def message_schema(self, text: str, references: Sequence[str]) -> MessageSchema:
        """Parse a schema, after those that it refers to; ValueError if it cannot be used."""

    def schema_for(self, columns: pa.Schema, latest: str | None) -> str:
        """A schema for these columns: `latest` itself, or with more fields, or else a new one.

        Raises ValueError if the format cannot hold them.
        """
