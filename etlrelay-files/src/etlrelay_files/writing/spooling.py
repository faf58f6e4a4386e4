"""An almost atomic write, for a destination that has no atomic write."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast


@contextmanager
def copy_when_complete(open_destination: Callable[[], BinaryIO]) -> Iterator[BinaryIO]:
    """Write to a temporary file, and open the destination only once that has succeeded."""
    with tempfile.TemporaryFile() as spool:
        yield cast(BinaryIO, spool)
        spool.seek(0)
        with open_destination() as stream:
            shutil.copyfileobj(spool, stream)
