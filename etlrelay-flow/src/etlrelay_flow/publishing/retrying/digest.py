"""A hash of the rows that a source gave, by which a retry is told from a new load."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay.columns import joined, list_items
from etlrelay.plugins import MAIN, Chunk, Output
from etlrelay.types import is_binary, is_list, is_text
from etlrelay_arrow.spool import serialize


class Digest(Protocol):
    """A running hash of a source's rows."""

    version: ClassVar[int]
    """The version of the stored formats that hold this hash."""

    def add(self, chunk: Chunk, outputs: Sequence[Output]) -> None:
        """Take a chunk, and the good and bad rows that were made of it."""

    def merge(self, value: bytes) -> None:
        """Take the `value` of a part that a worker has read."""

    def value(self) -> bytes:
        """The hash of all that has been added so far."""


class RowDigest:
    """A hash of the values alone, however a reader or its options cut them into batches.

    Each column is taken apart into streams that a cut does not change, such as the lengths of its
    texts and their bytes, and each stream has a hash of its own.
    """

    version: ClassVar[int] = 2

    def __init__(self) -> None:
        self._streams = defaultdict[str, "hashlib._Hash"](hashlib.sha256)
        self._lengths = defaultdict[str, int](int)

    def add(self, chunk: Chunk, outputs: Sequence[Output]) -> None:
        """Hash the rows. For a bad row, only the raw record counts."""
        for output in outputs:
            table = output.table if output.name == MAIN else output.table.select(["input"])
            for name, column in zip(table.column_names, table.columns, strict=True):
                for values in column.chunks:
                    self._add(f"{output.name} {name!r}", values)

    def merge(self, value: bytes) -> None:
        """Parts have to be merged in their order."""
        self._streams["parts"].update(value)

    def value(self) -> bytes:
        streams = sorted((name, stream.hexdigest()) for name, stream in self._streams.items())
        return hashlib.sha256(repr(streams).encode()).digest()

    def _add(self, name: str, values: pa.Array) -> None:
        values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
        values = getattr(values, "storage", values)
        start, self._lengths[name] = self._lengths[name], self._lengths[name] + len(values)
        if values.null_count:
            nulls = pc.indices_nonzero(values.is_null())
            self._add(f"{name} nulls", pc.add(nulls, pa.scalar(start, nulls.type)))
            values = values.drop_null()
        if len(values):
            self._add_present(name, values)

    def _add_present(self, name: str, values: pa.Array) -> None:
        dtype = values.type
        if pa.types.is_map(dtype):
            self._add_present(name, values.cast(pa.list_(dtype.field(0))))
        elif pa.types.is_struct(dtype):
            for field, part in zip(dtype, values.flatten(), strict=True):
                self._add(f"{name}.{field.name!r}", part)
        elif is_list(dtype):
            self._add(f"{name} lengths", pc.list_value_length(values).cast(pa.int32()))
            self._add(f"{name} items", list_items(values))
        elif is_text(dtype) or is_binary(dtype):
            values = values.cast(pa.binary())
            self._add(f"{name} lengths", pc.binary_length(values))
            self._streams[name].update(joined(values))
        elif pa.types.is_boolean(dtype):
            self._add_present(name, values.cast(pa.uint8()))
        elif pa.types.is_primitive(dtype) or pa.types.is_decimal(dtype):
            width = dtype.byte_width
            data = values.buffers()[1].slice(values.offset * width, len(values) * width)
            self._streams[name].update(data)
        else:
            self._streams[name].update(serialize(pa.table([values], [""])))
