"""New files for a local folder, published by swapping the whole folder for another.

Beside the siblings of `destination`, a folder has these:

- `.ID.ready` holds the entry `.ID`, until the swap leaves the old folder under that name.
- `.ID.moving` has files that are being moved in one by one, for an append or a mount point. In it,
  `.replaced` lists the old files that go afterwards.
- `.old` is the old folder, for a moment, where two folders cannot be swapped in one step.
"""

import ctypes
import errno
import json
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, BinaryIO

from etlrelay.storage import Replaced, is_placeholder, rename, sync_file, sync_folder
from etlrelay_localfs.destination import (
    INSIDE,
    Destination,
    keep_access,
    keeps_files_inside,
    remove,
    sibling,
)
from etlrelay_localfs.staging import STAGED, Staging, pieces, ready, staged_ending

FORMAT_VERSION = 1
_REPLACED = ".replaced"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def files_under(folder: Path) -> list[str]:
    """Every file and link, by its path within `folder`."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    names = (path.relative_to(folder).as_posix() for path in paths)
    return sorted(name for name in names if not name.startswith(f"{INSIDE}/"))


def is_waiting(target: Path, run: str) -> bool:
    """Whether `run` has sealed a file or a folder for `target`, and published none of it yet."""
    content = ready(target, run)
    return content.is_file() or (content / f".{run}").exists()


class LocalStagedFolder(Staging):
    """A folder written beside `target`."""

    def __init__(self, target: Path, run: str) -> None:
        super().__init__(target)
        self._run, self._part = run, self.destination.part
        self._ending = staged_ending(target)

    def create(self, path: str) -> BinaryIO:
        return self._place(path + self._ending).open("xb")

    def scratch(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self._part.parent, prefix=self._part.name)

    def adopt(self, receipt: str) -> None:
        piece = pieces(self.destination.target, self._run) / receipt
        if not (paths := files_under(piece)):
            raise FileNotFoundError(errno.ENOENT, "a worker's files are gone", str(piece))
        for path in paths:
            (piece / path).replace(self._place(path))

    def seal(self) -> None:
        self._place(f".{self._run}").mkdir()  # A file would be taken for a part after the swap.
        for path in (*self._part.rglob("*"), self._part):
            if path.is_dir():
                sync_folder(path)
            else:
                with path.open("rb+") as stream:
                    sync_file(stream)
        rename(self._part, ready(self.destination.target, self._run))

    def commit(self, replaced: Replaced) -> None:
        publish_folder(self.destination, self._run, replaced)

    def _place(self, path: str) -> Path:
        if not self._part.exists():
            self._part.mkdir()
            keep_access(self.destination.target, self._part)
        (self._part / path).parent.mkdir(parents=True, exist_ok=True)
        return self._part / path


def publish_folder(destination: Destination, run: str, replaced: Replaced) -> None:
    """Publish the files that `run` sealed. It is safe to repeat after an interruption."""
    target = destination.target
    content, moving = ready(target, run), sibling(target, f"{run}.moving")
    if is_waiting(target, run):
        if not target.exists():
            rename(content, target)
        elif replaced in (None, is_placeholder) or keeps_files_inside(target):
            _list_replaced(target, content, replaced)
            rename(content, moving)
        else:
            _link_kept_files(target, content, replaced)
            _swap(content, target)
    for path in (name for name in files_under(moving) if name != _REPLACED):
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        rename(moving / path, target / path.removesuffix(STAGED))
    _remove_replaced(target, moving / _REPLACED)
    remove(target / f".{run}")
    remove(moving)
    remove(content)


def _list_replaced(old: Path, new: Path, replaced: Replaced) -> None:
    """Record which old files to delete, since they cannot be told from the new ones later."""
    if replaced is not None:
        fresh = {path.removesuffix(STAGED) for path in files_under(new)}
        paths = [path for path in files_under(old) if replaced(path) and path not in fresh]
        with (new / _REPLACED).open("wb") as stream:
            stream.write(json.dumps({"format_version": FORMAT_VERSION, "paths": paths}).encode())
            sync_file(stream)
        sync_folder(new)


def _remove_replaced(target: Path, listing: Path) -> None:
    for path in map(Path, json.loads(listing.read_bytes())["paths"] if listing.exists() else ()):
        (target / path).unlink(missing_ok=True)
        for folder in path.parents:
            if folder.name:
                with suppress(OSError):
                    (target / folder).rmdir()
            sync_folder(target / folder)


def _link_kept_files(old: Path, new: Path, replaced: Replaced) -> None:
    """Link the files that stay into the new folder, so that they are not even copied."""
    for path in files_under(old):
        if replaced and not replaced(path) and not os.path.lexists(new / path):
            (new / path).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(old / path, new / path, follow_symlinks=False)
            except PermissionError:  # The file is another account's, or the disk has no links.
                shutil.copy2(old / path, new / path, follow_symlinks=False)
                with (new / path).open("rb") as copy:
                    sync_file(copy)
    for folder in (new, *(entry for entry in new.rglob("*") if entry.is_dir())):
        keep_access(old / folder.relative_to(new), folder)
        sync_folder(folder)


def _swap(new: Path, target: Path) -> None:
    if _exchange(os.fsencode(new), os.fsencode(target)):
        sync_folder(target.parent)
        return
    rename(target, sibling(target, "old"))
    rename(new, target)
    remove(sibling(target, "old"))


def _exchange(first: bytes, second: bytes) -> bool:
    """Swap two names in one step, if the system and the file system can."""
    libc = ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None
    if libc is None or not hasattr(libc, "renameat2"):
        return False
    if libc.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _RENAME_EXCHANGE) == 0:
        return True
    if (code := ctypes.get_errno()) in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
        return False
    raise OSError(code, os.strerror(code), os.fsdecode(second))
