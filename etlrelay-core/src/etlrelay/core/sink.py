"""The protocol of sinks."""

from collections.abc import Iterable
from typing import Protocol, runtime_checkable

from etlrelay.core.batch import Batch


@runtime_checkable
class Sink(Protocol):
    """A destination for rows."""

    def write(self, batches: Iterable[Batch]) -> None:
        """Store `batches`. Close anything that was opened to do so, even on failure."""
