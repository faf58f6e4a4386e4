"""New content for a local file."""

import errno
import secrets
import shutil
import tempfile
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import IO, BinaryIO

from etlrelay.storage import rename, sync_file
from etlrelay_localfs.destination import Destination, keeps_files_inside, sibling

_SINGLE = "content"
STAGED = ".staged"


def ready(target: Path, run: str) -> Path:
    """The path where `run`'s sealed content for `target` waits to be committed."""
    return sibling(target, f"{run}.ready")


def pieces(target: Path, run: str) -> Path:
    """Where the workers of `run` write, each in a folder of its own."""
    return sibling(target, f"{run}.pieces")


def staged_ending(target: Path) -> str:
    """The suffix that keeps files staged inside a folder from being read as its data."""
    return STAGED if keeps_files_inside(target) else ""


class LocalPiece:
    """One worker's files for `target`."""

    def __init__(self, target: Path, run: str) -> None:
        if not sibling(target, "lock").exists():
            reason = "this worker does not see the run's folder; put it on a shared disk, or on S3"
            raise FileNotFoundError(errno.ENOENT, reason, str(target))
        self._folder = pieces(target, run) / secrets.token_hex(8)
        self._folder.parent.mkdir(0o700, exist_ok=True)
        self._folder.mkdir()
        self._ending = staged_ending(target)

    def create(self, path: str) -> BinaryIO:
        file = self._folder / (path + self._ending if path else _SINGLE)
        file.parent.mkdir(parents=True, exist_ok=True)
        return file.open("xb")

    def scratch(self) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def receipt(self) -> str:
        """Sync the files, so that the coordinator sees them, and return their folder's name."""
        for file in filter(Path.is_file, self._folder.rglob("*")):
            with file.open("rb+") as stream:
                sync_file(stream)
        return self._folder.name


class Staging:
    """The lock on `target`. Missing parent folders are created."""

    def __init__(self, target: Path) -> None:
        self._made = list(takewhile(lambda folder: not folder.exists(), target.parents))
        if target.parent.is_file():
            raise NotADirectoryError(f"{target.parent} is a file, so nothing can be written in it")
        target.parent.mkdir(parents=True, exist_ok=True)
        self.destination = Destination(target)

    def close(self) -> None:
        """Release the lock, and remove the folders that were created if they are still empty."""
        self.destination.close()
        with suppress(OSError):
            for folder in self._made:
                folder.rmdir()


class LocalStagedFile(Staging):
    """Content written beside `target`. Once sealed under a `run`, it outlives this process."""

    def __init__(self, target: Path, run: str | None = None, *, append: bool = False) -> None:
        super().__init__(target)
        self._append, self._run = append, str(run)
        self._content = self.destination.part if run is None else ready(target, run)
        try:
            self.stream = self.destination.start()
        except BaseException:
            super().close()
            raise

    def adopt(self, receipt: str) -> None:
        part, piece = self.destination.part, pieces(self.destination.target, self._run) / receipt
        self.stream.close()
        shutil.copymode(part, piece / _SINGLE)
        rename(piece / _SINGLE, part)
        self.stream = part.open("ab")

    def seal(self) -> None:
        sync_file(self.stream)
        self.stream.close()
        if self._content != self.destination.part:
            rename(self.destination.part, self._content)

    def commit(self) -> None:
        self.destination.publish(self._content, append=self._append)

    def close(self) -> None:
        # On a full disk the last flush fails again, and would hide the first error.
        with suppress(OSError):
            self.stream.close()
        super().close()
