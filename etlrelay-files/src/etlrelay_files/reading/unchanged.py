"""Noticing that a local file is overwritten while it is read."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from etlrelay.plugins import ReaderError

_SAMPLE_BYTES = 16 * 1024


@contextmanager
def unchanged(stream: BinaryIO) -> Iterator[BinaryIO]:
    """ReaderError after the block if the file has changed, other than by growing at its end."""
    if (before := _status(stream)) is None:
        yield stream
        return
    ends = _ends(stream, before.st_size)
    try:
        yield stream
    finally:
        after = _status(stream) or before
        grew = after.st_size > before.st_size
        touched = (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns)
        if touched and not (grew and _ends(stream, before.st_size) == ends):
            raise ReaderError("the file changed while it was read; run again once it is complete")


def _status(stream: BinaryIO) -> os.stat_result | None:
    """None unless it is a regular file: so for a pipe, a remote object or a closed stream."""
    try:
        status = os.fstat(stream.fileno())
        return status if stat.S_ISREG(status.st_mode) and stream.seekable() else None
    except (OSError, ValueError, TypeError, AttributeError):
        return None


def _ends(stream: BinaryIO, size: int) -> list[bytes]:
    """Samples from the start and the end of the file's first `size` bytes."""
    position, samples = stream.tell(), []
    for start in (0, max(0, size - _SAMPLE_BYTES)):
        stream.seek(0, os.SEEK_END)  # This drops what the stream has buffered.
        stream.seek(start)
        samples.append(stream.read(min(size, _SAMPLE_BYTES)))
    stream.seek(position)
    return samples
