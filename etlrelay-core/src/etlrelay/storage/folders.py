"""Optional storage protocols: listing files, and publishing a folder of files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO, BinaryIO, Protocol, runtime_checkable

MANIFEST = ".etlrelay-folder"
EMPTY_PART = ".empty"
_PLACEHOLDER = re.compile(rf"{re.escape(MANIFEST)}|part-[\w-]+{re.escape(EMPTY_PART)}(\.\w+)*")


def is_placeholder(path: str) -> bool:
    """Whether the file only records a folder's columns. An append replaces only such files."""
    return bool(_PLACEHOLDER.fullmatch(path))


@dataclass(frozen=True)
class Listed:
    """A file in a listing."""

    path: str
    """What `open_read` takes."""
    size: int
    """In bytes."""
    version: str
    """A string that changes when the content does, such as the modification time."""


@runtime_checkable
class ListingFileSystem(Protocol):
    """A storage with folders and globs."""

    def is_folder(self, path: str) -> bool:
        """Whether `path` is a folder now."""

    def list_files(self, pattern: str) -> Sequence[Listed]:
        """List the file with exactly this name, or else the files in this folder or glob.

        The files are sorted by path. Those whose names start with `.` are left out.
        """


Replaced = Callable[[str], bool] | None
"""Says, by relative path, which of a folder's old files a commit deletes. None deletes none."""


class StagedFolder(Protocol):
    """The uncommitted new files of a folder. It holds the lock on that folder."""

    def create(self, path: str) -> BinaryIO:
        """Create a staged file at `path`, relative to the folder, and open it for writing."""

    def scratch(self) -> IO[bytes]:
        """Open a temporary file on a disk that has room for the folder's content."""

    def seal(self) -> None:
        """Finish the files and make them durable. After this, only `discard` deletes them."""

    def commit(self, replaced: Replaced) -> None:
        """Publish the sealed files, and delete the old files that `replaced` selects."""

    def close(self) -> None:
        """Release the lock, and drop the files unless they were sealed."""


@runtime_checkable
class FolderFileSystem(ListingFileSystem, Protocol):
    """A storage that stages folders. Its `is_published` and `discard` accept folders too."""

    def all_files(self, path: str) -> Sequence[str]:
        """The relative path of every file under the folder, including hidden files."""

    def stage_folder(self, path: str, run: str) -> StagedFolder:
        """Lock the folder, and start staging new files for it."""

    def complete_folder(self, path: str, run: str, replaced: Replaced) -> None:
        """For recovery: commit the files that `run` sealed, or finish an interrupted commit."""


@runtime_checkable
class KnowsMountPoints(Protocol):
    """A storage with mount points, which cannot be swapped and so are published file by file."""

    def is_mount_point(self, path: str) -> bool:
        """Whether the folder `path` is a mount point."""
