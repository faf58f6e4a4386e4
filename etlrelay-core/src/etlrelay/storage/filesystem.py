"""Where files are kept. The caller closes every stream that it is given."""

from contextlib import AbstractContextManager
from typing import BinaryIO, Protocol, runtime_checkable


class FileSystemError(Exception):
    """A file to read does not exist. Other faults are raised as the OSError that they are."""


@runtime_checkable
class FileSystem(Protocol):
    """Opens streams of bytes by path."""

    def open_read(self, path: str) -> BinaryIO:
        """Open `path` at its start; FileSystemError if it is not there."""
        ...

    def open_write(self, path: str) -> BinaryIO:
        """Create or empty `path`. Its folder must exist."""
        ...


@runtime_checkable
class AtomicFileSystem(Protocol):
    """A storage that can swap a file for a new one in a single step."""

    def open_atomic(self, path: str) -> AbstractContextManager[BinaryIO]:
        """A stream whose content becomes `path` if, and only if, the block ends without error."""
        ...
