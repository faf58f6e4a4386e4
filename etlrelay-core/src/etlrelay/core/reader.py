"""Decoding a stream of bytes. The stream is the caller's: a reader never closes it."""

from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO, Protocol, runtime_checkable

from etlrelay.core.batch import Batch


class ReaderError(Exception):
    """For readers to raise when their input cannot be decoded."""


@runtime_checkable
class TabularReader(Protocol):
    """Turns bytes into batches."""

    def read(self, stream: BinaryIO) -> Iterable[Batch]:
        """Decode `stream`, which the caller keeps open until it has taken the last batch."""


@runtime_checkable
class KeyValueReader(Protocol):
    """Turns bytes into one document, such as a configuration."""

    def read(self, stream: BinaryIO) -> Mapping[str, Any]:
        """Decode all of `stream` before returning."""
