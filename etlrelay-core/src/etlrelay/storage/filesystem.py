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


class StagedFile(Protocol):
    """New content for a file, and the lock on that file."""

    @property
    def stream(self) -> BinaryIO:
        """Where to write it."""
        ...

    def seal(self) -> None:
        """Make it complete and durable. From here on only `discard` removes it."""
        ...

    def commit(self) -> None:
        """Publish it."""
        ...

    def close(self) -> None:
        """Release the lock, and drop the content unless it was sealed."""
        ...


@runtime_checkable
class StagingFileSystem(FileSystem, Protocol):
    """A storage that keeps content aside, under the id of a run, until it is published."""

    def locate(self, path: str) -> str:
        """One name for `path` however it is spelt, found without opening or connecting."""
        ...

    def stage(self, path: str, run: str, *, append: bool) -> StagedFile:
        """Lock `path` and start its new content, or its new end. Folders are created."""
        ...

    def is_published(self, path: str, run: str) -> bool:
        """Whether `path` exists, and the content that `run` sealed for it no longer waits."""
        ...

    def complete(self, path: str, run: str, *, append: bool) -> None:
        """Publish what `run` sealed, or finish doing so."""
        ...

    def discard(self, path: str, run: str) -> None:
        """Remove whatever `run` left."""
        ...
