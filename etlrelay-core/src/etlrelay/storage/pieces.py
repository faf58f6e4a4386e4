"""Optional storage protocols: remote storage, and writing from several machines."""

from collections.abc import Mapping
from typing import IO, Any, BinaryIO, Protocol, runtime_checkable

from etlrelay.storage.filesystem import FileSystem


@runtime_checkable
class RemoteFileSystem(Protocol):
    """A remote storage. Offline checks never contact it, and its files cannot be appended to."""

    def is_folder(self, path: str) -> bool:
        """Whether `path` is a folder. Raise an error if the system cannot be reached."""

    def guarantee(self, *, folder: bool, append: bool) -> str:
        """Tell users what a crash during the commit can leave behind."""


class StagedPiece(Protocol):
    """The files that one worker writes. They are published only if the stage adopts them."""

    def create(self, path: str) -> BinaryIO:
        """Create the file at `path` within the folder. An empty `path` is a single-file output."""

    def scratch(self) -> IO[bytes]:
        """Open a temporary file."""

    def receipt(self) -> Any:
        """Once the files are closed, return a plain value by which the stage can adopt them."""


@runtime_checkable
class PieceFileSystem(Protocol):
    """A storage whose staged files and folders have `adopt(receipt)`.

    `discard` removes the pieces that were not adopted, such as those of a worker that died.
    """

    def stage_piece(self, path: str, run: str) -> StagedPiece:
        """Start a worker's files for the stage that `run` has open for `path`."""


@runtime_checkable
class SharesAccess(FileSystem, Protocol):
    """A remote storage that a library can reach with a client of its own."""

    def access(self) -> Mapping[str, str]:
        """The address and the current credentials, named as the system's environment variables.

        They are secret, and may expire.
        """
