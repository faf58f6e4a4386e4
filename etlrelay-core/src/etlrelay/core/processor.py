"""What happens to batches on the way."""

from typing import Protocol, runtime_checkable

from etlrelay.core.batch import Batch


@runtime_checkable
class Processor(Protocol):
    """One batch in, one batch out."""

    def process(self, batch: Batch) -> Batch:
        """Make the output for `batch`."""
        ...
