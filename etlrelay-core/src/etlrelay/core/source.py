"""Where batches come from."""

from collections.abc import Iterable
from typing import Protocol, runtime_checkable

from etlrelay.core.batch import Batch


@runtime_checkable
class Source(Protocol):
    """Anything with rows to give."""

    def read(self) -> Iterable[Batch]:
        """Give the batches. Whoever stops early calls the iterator's `close()`, if it has one."""
        ...
