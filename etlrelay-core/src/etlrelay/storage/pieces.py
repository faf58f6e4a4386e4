"""Optional abilities of a storage: being far away, and being written from several machines."""

from typing import IO, Any, BinaryIO, Protocol, runtime_checkable


@runtime_checkable
class RemoteFileSystem(Protocol):
    """A storage that `check` may ask nothing, and whose files cannot be appended to."""

    def is_folder(self, path: str) -> bool:
        """Whether it is one; an error if the system cannot be reached."""
        ...

    def guarantee(self, *, folder: bool, append: bool) -> str:
        """What a crash during publication can leave."""
        ...


class StagedPiece(Protocol):
    """Files that one worker writes. They count only if the run's stage adopts their receipt."""

    def create(self, path: str) -> BinaryIO:
        """Start the file at `path` within the folder; or with no path, the single file."""
        ...

    def scratch(self) -> IO[bytes]:
        """A temporary file."""
        ...

    def receipt(self) -> Any:
        """Once the files are closed: a plain value by which another process can take them."""
        ...


@runtime_checkable
class PieceFileSystem(Protocol):
    """A storage whose staged files and folders have `adopt(receipt)`.

    `discard` removes the pieces that were not adopted, such as those of a worker that died.
    """

    def stage_piece(self, path: str, run: str) -> StagedPiece:
        """Start on files for the stage that `run` has open for `path`."""
        ...
