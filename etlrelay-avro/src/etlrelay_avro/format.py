"""The options of `avro`."""

import json
from collections.abc import Sequence
from typing import ClassVar

import pyarrow as pa

from etlrelay.plugins import Format
from etlrelay_avro.container import Compression
from etlrelay_avro.deriving import schema_for
from etlrelay_avro.files import AvroReader, AvroWriter
from etlrelay_avro.records import Records


class AvroFormat(Format):
    """Apache Avro."""

    extensions = (".avro",)
    writing_only = frozenset({"compression"})
    schema_type: ClassVar[str] = "AVRO"

    compression: Compression = "snappy"
    """How to compress the blocks of a file that is written."""

    def reader(self) -> AvroReader:
        return AvroReader()

    def writer(self) -> AvroWriter:
        return AvroWriter(self.compression)

    def message_schema(self, text: str, references: Sequence[str]) -> Records:
        return Records(text, references)

    def schema_for(self, columns: pa.Schema, latest: str | None) -> str:
        old = None if latest is None else json.loads(latest)
        new = schema_for(columns, old)
        return latest if latest is not None and new == old else json.dumps(new)
