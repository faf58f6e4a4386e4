"""Encoding batches as bytes. The stream is the caller's: a writer never closes it."""

from collections.abc import Iterable
from typing import BinaryIO, Protocol, runtime_checkable

from etlrelay.core.batch import Batch


class WriterError(Exception):
    """For writers to raise when their batches cannot be encoded."""


@runtime_checkable
class TabularWriter(Protocol):
    """Turns batches into bytes."""

    def write(self, batches: Iterable[Batch], stream: BinaryIO) -> None:
        """Encode `batches` as one file. After a failure `stream` may hold part of it."""
