"""The protocol of processors."""

from typing import Protocol, runtime_checkable

from etlrelay.core.batch import Batch


@runtime_checkable
class Processor(Protocol):
    """Transforms rows: one batch in, one batch out."""

    def process(self, batch: Batch) -> Batch:
        """Return the transformed batch."""
