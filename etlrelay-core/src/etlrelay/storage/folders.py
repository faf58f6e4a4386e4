"""Optional abilities of a storage: listing files, and publishing a folder of them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO, BinaryIO, Protocol, runtime_checkable

MANIFEST = ".etlrelay-folder"
EMPTY_PART = ".empty"
_PLACEHOLDER = re.compile(rf"{re.escape(MANIFEST)}|part-[\w-]+{re.escape(EMPTY_PART)}(\.\w+)*")


def is_placeholder(path: str) -> bool:
    """Whether this file of a folder only records its columns. An append replaces no other."""
    return bool(_PLACEHOLDER.fullmatch(path))


@dataclass(frozen=True)
class Listed:
    """A file that exists."""

    path: str
    size: int
    version: str
    """Changes when the content does, as a time of modification would."""


@runtime_checkable
class ListingFileSystem(Protocol):
    """A storage with folders and globs."""

    def is_folder(self, path: str) -> bool:
        """Whether `path` is a folder now."""
        ...

    def list_files(self, pattern: str) -> Sequence[Listed]:
        """The file of that very name; or else those under that folder, or that match that glob.

        They come in the order of their paths. Those whose names start with `.` are left out.
        """
        ...


Replaced = Callable[[str], bool] | None
"""Which of a folder's old files go, by their paths within it. None to only add files."""


class StagedFolder(Protocol):
    """New files for a folder, and the lock on that folder. The methods are as in `StagedFile`."""

    def create(self, path: str) -> BinaryIO:
        """Start the file at `path` within the folder."""
        ...

    def scratch(self) -> IO[bytes]:
        """A temporary file, where there is room for the folder's content."""
        ...

    def seal(self) -> None:
        """Make the files complete and durable."""
        ...

    def commit(self, replaced: Replaced) -> None:
        """Publish them."""
        ...

    def close(self) -> None:
        """Release the lock, and drop the files unless they were sealed."""
        ...


@runtime_checkable
class FolderFileSystem(ListingFileSystem, Protocol):
    """A storage that stages folders. `is_published` and `discard` serve for them as for files."""

    def all_files(self, path: str) -> Sequence[str]:
        """Every file under the folder, hidden or not, by its path within it."""
        ...

    def stage_folder(self, path: str, run: str) -> StagedFolder:
        """Lock the folder and start its new files."""
        ...

    def complete_folder(self, path: str, run: str, replaced: Replaced) -> None:
        """Publish what `run` sealed, or finish doing so."""
        ...


@runtime_checkable
class KnowsMountPoints(Protocol):
    """A storage with folders that cannot be swapped, and so are published file by file."""

    def is_mount_point(self, path: str) -> bool:
        """Whether `path` is one."""
        ...
