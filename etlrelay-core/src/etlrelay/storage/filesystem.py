"""The protocols for reading and writing files. The caller closes every stream that it gets."""

from contextlib import AbstractContextManager
from typing import BinaryIO, Protocol, runtime_checkable


class FileSystemError(Exception):
    """A file to read does not exist. Any other failure is raised as a plain OSError."""


@runtime_checkable
class FileSystem(Protocol):
    """Opens streams of bytes by path."""

    def open_read(self, path: str) -> BinaryIO:
        """Open `path` for reading, or raise FileSystemError if it does not exist."""

    def open_write(self, path: str) -> BinaryIO:
        """Create or truncate `path`, and open it for writing. Its folder must exist."""


@runtime_checkable
class AtomicFileSystem(Protocol):
    """A storage that can replace a file atomically."""

    def open_atomic(self, path: str) -> AbstractContextManager[BinaryIO]:
        """A stream whose content becomes `path` if, and only if, the block ends without error."""


class StagedFile(Protocol):
    """The uncommitted new content of a file. It holds the lock on that file."""

    @property
    def stream(self) -> BinaryIO:
        """The stream to write the new content to."""

    def seal(self) -> None:
        """Finish the content and make it durable. After this, only `discard` deletes it."""

    def commit(self) -> None:
        """Publish the sealed content at the file's path."""

    def close(self) -> None:
        """Release the lock, and drop the content unless it was sealed."""


@runtime_checkable
class StagingFileSystem(FileSystem, Protocol):
    """A storage that stages new content under a run's id until it is committed."""

    def locate(self, path: str) -> str:
        """The canonical name of `path`, found without opening a file or connecting."""

    def stage(self, path: str, run: str, *, append: bool) -> StagedFile:
        """Lock `path`, and stage content to replace it or to `append`. Creates missing folders."""

    def is_published(self, path: str, run: str) -> bool:
        """Whether `path` exists, and the content that `run` sealed for it is no longer pending."""

    def complete(self, path: str, run: str, *, append: bool) -> None:
        """For recovery: commit the content that `run` sealed, or finish an interrupted commit."""

    def discard(self, path: str, run: str) -> None:
        """Delete everything that `run` staged for `path`."""
