"""New files for a local folder, published by swapping the whole folder for another.

Beside the siblings of `destination`, a folder has these:

- `.ID.ready` holds the file `.ID`, until the swap leaves the old folder under that name.
- `.ID.moving` is an append whose files are being moved in.
- `.old` is the old folder, for a moment, where two folders cannot be swapped in one step.
"""

import ctypes
import errno
import os
import sys
import tempfile
from pathlib import Path
from typing import IO, BinaryIO

from etlrelay.storage import Replaced, rename, sync_file, sync_folder
from etlrelay_localfs.destination import Destination, keep_access, remove, sibling
from etlrelay_localfs.staging import Staging, pieces, ready

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def files_under(folder: Path) -> list[str]:
    """Every file and link, by its path within `folder`."""
    paths = (one for one in folder.rglob("*") if one.is_symlink() or not one.is_dir())
    return sorted(one.relative_to(folder).as_posix() for one in paths)


def is_waiting(target: Path, run: str) -> bool:
    """Whether `run` has a file or a folder ready for `target`, of which nothing shows yet."""
    content = ready(target, run)
    return content.is_file() or (content / f".{run}").exists()


class LocalStagedFolder(Staging):
    """A folder written beside `target`."""

    def __init__(self, target: Path, run: str) -> None:
        super().__init__(target)
        self._run, self._part = run, self.destination.part

    def create(self, path: str) -> BinaryIO:
        """Start a file."""
        if not self._part.exists():
            self._part.mkdir()
            keep_access(self.destination.target, self._part)
        (self._part / path).parent.mkdir(parents=True, exist_ok=True)
        return (self._part / path).open("xb")

    def scratch(self) -> IO[bytes]:
        """A file with no name, on the same disk."""
        return tempfile.TemporaryFile(dir=self._part.parent, prefix=self._part.name)

    def adopt(self, receipt: str) -> None:
        """Take a worker's files."""
        piece = pieces(self.destination.target, self._run) / receipt
        if not (paths := files_under(piece)):
            raise FileNotFoundError(errno.ENOENT, "a worker's files are gone", str(piece))
        for path in paths:
            self.create(path).close()
            (piece / path).replace(self._part / path)

    def seal(self) -> None:
        """Make every file durable."""
        self.create(f".{self._run}").close()
        for path in (*self._part.rglob("*"), self._part):
            if path.is_dir():
                sync_folder(path)
            else:
                with path.open("rb+") as stream:
                    sync_file(stream)
        rename(self._part, ready(self.destination.target, self._run))

    def commit(self, replaced: Replaced) -> None:
        """Put the sealed files in place."""
        publish_folder(self.destination, self._run, replaced)


def publish_folder(destination: Destination, run: str, replaced: Replaced) -> None:
    """Publish what `run` has ready. If this is cut short, it can be done again."""
    target = destination.target
    content, moving = ready(target, run), sibling(target, f"{run}.moving")
    if is_waiting(target, run):
        if not target.exists():
            rename(content, target)
        elif replaced is None:
            rename(content, moving)
        else:
            _keep_others(target, content, replaced)
            _swap(content, target)
    for path in files_under(moving):
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        rename(moving / path, target / path)
    (target / f".{run}").unlink(missing_ok=True)
    remove(moving)
    remove(content)


def _keep_others(old: Path, new: Path, replaced: Replaced) -> None:
    """Link the files that stay into the new folder, so that they are not even copied."""
    for path in files_under(old):
        if replaced and not replaced(path) and not os.path.lexists(new / path):
            (new / path).parent.mkdir(parents=True, exist_ok=True)
            os.link(old / path, new / path, follow_symlinks=False)
    for folder in (new, *(one for one in new.rglob("*") if one.is_dir())):
        keep_access(old / folder.relative_to(new), folder)
        sync_folder(folder)


def _swap(new: Path, target: Path) -> None:
    if _exchange(os.fsencode(new), os.fsencode(target)):
        sync_folder(target.parent)
        return
    rename(target, sibling(target, "old"))
    rename(new, target)
    remove(sibling(target, "old"))


def _exchange(one: bytes, other: bytes) -> bool:
    """Swap two names in one step, if the system and the file system can."""
    if sys.platform != "linux" or not hasattr(
        libc := ctypes.CDLL(None, use_errno=True), "renameat2"
    ):
        return False
    if libc.renameat2(_AT_FDCWD, one, _AT_FDCWD, other, _RENAME_EXCHANGE) == 0:
        return True
    if (code := ctypes.get_errno()) in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
        return False
    raise OSError(code, os.strerror(code), os.fsdecode(other))
