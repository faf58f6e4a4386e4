"""The protocol of sources."""

from collections.abc import Iterable
from typing import Protocol, runtime_checkable

from etlrelay.core.batch import Batch


@runtime_checkable
class Source(Protocol):
    """Produces rows in batches."""

    def read(self) -> Iterable[Batch]:
        """Yield the batches. A caller that stops early calls the iterator's `close()`, if any."""
